//! How a run ended, how far a simulated one left its profile's range, and how the ends of its shards combine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::seconds;
use crate::{Nanos, Plan, RequestRecord, RunLength, ShardSync, Skew, StopReason, Straggler, TokenUsage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    #[serde(rename = "from_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub from: Nanos,
    #[serde(rename = "to_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub to: Nanos,
}

impl Window {
    pub fn span(self) -> Nanos {
        self.to - self.from
    }

    pub fn holds(self, instant: Nanos) -> bool {
        (self.from..=self.to).contains(&instant)
    }
}

/// What the records of a run don't show.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunEnd {
    /// The stretch in which measured requests fell due, for a run of a set duration that got past its warm-up.
    pub window: Option<Window>,
    pub stop: Option<StopReason>,
    /// When the drain reached its limit, if measured requests were still to end.
    pub load_stopped: Option<Nanos>,
    /// All that the command has spent so far.
    pub spent: TokenUsage,
    /// `None` in virtual time.
    pub client: Option<ClientLoad>,
    /// Of a simulator with a fitted profile.
    pub extrapolation: Option<Extrapolation>,
    pub shards: Option<ShardSync>,
}

/// How hard the client worked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClientLoad {
    pub io_threads: u32,
    /// The share of one core that the busiest I/O thread used.
    pub busiest_thread_cpu: f64,
    /// The cores that the whole process used; with shards, the busiest one.
    pub process_cpu: f64,
    /// How long after the run's set time a shard was ready.
    #[serde(rename = "late_s", with = "seconds", default, skip_serializing_if = "Nanos::is_zero")]
    #[schemars(with = "f64")]
    pub late: Nanos,
    /// Where the server runs on the client's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostLoad>,
}

/// The CPU use of a machine that client and server share, in cores, as a mean over a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostLoad {
    pub cores: u32,
    /// By all processes.
    pub busy_cpu: f64,
    /// By neither the client nor the server. `None` where the server's processes can't be identified.
    pub other_cpu: Option<f64>,
}

/// One shard's part of a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct ShardRun {
    /// `None` for a shard that was lost.
    pub end: Option<RunEnd>,
    /// Of its records.
    pub last_end: Nanos,
    /// When its last session was due.
    last_begun: Nanos,
}

impl ShardRun {
    pub fn add(&mut self, record: &RequestRecord) {
        self.last_end = self.last_end.max(record.end);
        self.last_begun = self.last_begun.max(if record.turn == 0 { record.due } else { Nanos::ZERO });
    }
}

impl RunEnd {
    /// Of the whole run. `parts` are in the order of their shards.
    pub fn of_shards(plan: &Plan, parts: &[ShardRun], skew: Option<Skew>) -> Self {
        let ends = || (0..).zip(parts).filter_map(|(shard, part)| Some((shard, part.end?, part.last_end)));
        let worst = |stragglers: &mut dyn Iterator<Item = (u32, Nanos)>| {
            let straggler = stragglers.max_by_key(|(_, by)| *by).filter(|(_, by)| !by.is_zero());
            straggler.map(|(shard, by)| Straggler { shard, by })
        };
        let loaded_until = |end: RunEnd, last_end| end.window.map_or(last_end, |window| window.to);
        let last = ends().map(|(_, end, last_end)| loaded_until(end, last_end)).max().unwrap_or_default();
        let stopped = ends().filter(|(_, end, _)| end.stop.is_some());
        // One client would have given those sessions to whichever user was free.
        let runs_out = plan.shape.rate().is_none() && matches!(plan.length, RunLength::Requests(_));
        let last_begun = parts.iter().map(|part| part.last_begun).max().unwrap_or_default();
        let done = ends().filter(|(_, end, _)| runs_out && end.stop.is_none());
        let sync = ShardSync {
            idle: worst(&mut done.map(|(shard, _, last_end)| (shard, last_begun - last_end))),
            count: parts.len() as u32,
            late: worst(&mut ends().filter_map(|(shard, end, _)| Some((shard, end.client?.late)))),
            early: worst(&mut stopped.map(|(shard, end, last_end)| (shard, last - loaded_until(end, last_end)))),
            lost: (0..).zip(parts).find_map(|(shard, part)| part.end.is_none().then_some(shard)),
            skew,
        };
        let stops = ends().filter_map(|(_, end, _)| end.stop);
        let widest = |a: Window, b: Window| Window { from: a.from.min(b.from), to: a.to.max(b.to) };
        let busiest = |a: ClientLoad, b: ClientLoad| ClientLoad {
            io_threads: a.io_threads.saturating_add(b.io_threads),
            busiest_thread_cpu: a.busiest_thread_cpu.max(b.busiest_thread_cpu),
            process_cpu: a.process_cpu.max(b.process_cpu),
            late: a.late.max(b.late),
            host: a.host.or(b.host),
        };
        Self {
            window: ends().filter_map(|(_, end, _)| end.window).reduce(widest),
            stop: sync.lost.map(|_| StopReason::ClientFailed).or(stops.min_by_key(|stop| stop.is_a_limit())),
            load_stopped: ends().filter_map(|(_, end, _)| end.load_stopped).min(),
            spent: ends().map(|(_, end, _)| end.spent).fold(TokenUsage::default(), TokenUsage::plus),
            client: ends().filter_map(|(_, end, _)| end.client).reduce(busiest),
            shards: Some(sync),
            extrapolation: None,
        }
    }
}

/// The most that any step of an engine held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepLimits {
    pub sequences: u32,
    pub prefill_tokens: u32,
    /// Of one sequence.
    pub context_tokens: u32,
    /// Of all its sequences together.
    pub batch_tokens: u32,
}

impl StepLimits {
    /// A straight line is trusted this far past its data.
    const SLACK: f64 = 1.25;

    pub fn join(self, other: Self) -> Self {
        Self {
            sequences: self.sequences.max(other.sequences),
            prefill_tokens: self.prefill_tokens.max(other.prefill_tokens),
            context_tokens: self.context_tokens.max(other.context_tokens),
            batch_tokens: self.batch_tokens.max(other.batch_tokens),
        }
    }

    /// Each dimension in which it is well past `fitted`: what it counts, its own size, and the fitted one.
    pub fn past(self, fitted: Self) -> impl Iterator<Item = (&'static str, u32, u32)> {
        let dimensions = [
            ("sequences in a step", self.sequences, fitted.sequences),
            ("prefill tokens in a step", self.prefill_tokens, fitted.prefill_tokens),
            ("tokens of context", self.context_tokens, fitted.context_tokens),
            ("tokens of context in a whole step", self.batch_tokens, fitted.batch_tokens),
        ];
        dimensions.into_iter().filter(|(_, own, limit)| f64::from(*own) > Self::SLACK * f64::from(*limit))
    }
}

/// How far a simulated run went outside the range that its profile was fitted on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extrapolation {
    pub fitted: StepLimits,
    pub reached: StepLimits,
    /// Of the engine's busy time.
    pub share: f64,
}
