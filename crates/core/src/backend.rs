//! The seam between protocols and whatever serves their requests.
//!
//! A protocol sees time only through its [`Backend`], so it runs against the simulator in virtual time unchanged.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::time::seconds;
use crate::{Budget, Extrapolation, Nanos, Phase, Plan, RequestRecord, ShardSync, TelemetrySample, TokenUsage};

pub trait Backend {
    /// Sends one run's load, and hands the observer a record of each request that fell due.
    fn run(
        &mut self,
        order: &RunInput,
        source: &dyn RequestSource,
        observer: &mut dyn Observer,
    ) -> Result<RunEnd, BackendError>;

    /// Sends nothing for `span`.
    fn pause(&mut self, span: Nanos);

    fn reset_cache(&mut self) -> Result<(), BackendError>;

    /// The time since the backend was made, on its own clock.
    fn elapsed(&self) -> Nanos;

    /// How long it is until the wall clock shows `time`. In virtual time, nothing is waited for.
    fn time_until(&self, _time: Timestamp) -> Nanos {
        Nanos::ZERO
    }

    /// The requests that the server has running or waiting now. `None` where it doesn't say.
    fn outstanding(&mut self) -> Option<u64> {
        None
    }

    /// How the server differs now from the one that was checked before the first run. It generates nothing.
    fn server_change(&self) -> Option<String> {
        None
    }
}

/// The backend could not do its own part. A request that fails is a record, not this.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackendError(pub String);

pub struct RunInput<'a> {
    pub plan: &'a Plan,
    /// Which repeat this is, from 0.
    pub index: u32,
    /// Begins the id that each request carries to the server's log.
    pub tag: &'a str,
    pub budget: Budget,
}

/// A run's requests, in sessions of one turn or more. Each is a pure function of its lane, session and turn.
pub trait RequestSource: Sync {
    /// `None` past the end of the lane, or of the session.
    fn request(&self, lane: RequestStream, session: u64, turn: u32) -> Option<Request>;

    /// Called ahead of need and off the I/O threads; never by the simulator. `replies` are the server's to the turns
    /// before, where the history is real.
    fn render(&self, request: &Request, replies: &[String]) -> Result<Prompt, BackendError>;

    /// The request's prompt, and its reply where a later turn carries that. For the simulator.
    fn layout(&self, request: &Request) -> Result<Vec<PromptSegment>, BackendError>;

    /// The tokens in a reply, for servers that don't count. `None` without a tokenizer.
    fn count_tokens(&self, text: &str) -> Option<u32>;

    /// Where the requests follow from the plan and a salt, so that another process can make them too.
    fn salt(&self) -> Option<u64> {
        None
    }
}

/// The warm-up has its own sequence of sessions, so that its length never changes the measured ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RequestStream {
    Warmup,
    Main,
}

impl Phase {
    pub fn lane(self) -> RequestStream {
        if self == Self::Warmup { RequestStream::Warmup } else { RequestStream::Main }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub id: u64,
    pub lane: RequestStream,
    pub session: u64,
    /// From 0.
    pub turn: u32,
    pub turns: u32,
    /// With the history.
    pub prompt_tokens: u32,
    /// See [`RequestRecord::min_prompt_tokens`].
    pub min_prompt_tokens: Option<u32>,
    /// Of the prompt's tokens, what earlier requests of the run share with it.
    pub reusable_tokens: u32,
    pub output_tokens: u32,
    /// Its length is only a limit, and the server is not told to reach it.
    pub may_end_early: bool,
    pub stream: bool,
    /// Its client leaves after this many chunks of output.
    pub hangs_up_after: Option<u32>,
    /// In an open loop, the time from this session's arrival to the next's.
    pub gap: Nanos,
    /// From the end of the turn before.
    pub think: Nanos,
    /// Its places among the plan's classes, models and replicas.
    pub class: Option<u8>,
    pub model: Option<u16>,
    pub replica: Option<u8>,
}

impl Request {
    /// The warm-up's sessions may go on into the window, so with sessions its ids begin here.
    pub const FIRST_OF_WARMUP: u64 = 1_000_000_000_000_000;

    /// Each session has room for the plan's most turns.
    pub fn id_for(plan: &Plan, lane: RequestStream, session: u64, turn: u32) -> u64 {
        let first = if lane == RequestStream::Warmup && plan.most_turns() > 1 { Self::FIRST_OF_WARMUP } else { 0 };
        first + session * u64::from(plan.most_turns()) + u64::from(turn)
    }

    pub fn has_next_turn(&self) -> bool {
        self.turn + 1 < self.turns
    }
}

/// A piece of a prompt. Equal keys mean equal text from the prompt's start to the piece's end, or the shorter piece's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PromptSegment {
    pub key: u64,
    pub tokens: u32,
}

pub struct Prompt {
    pub wording: PromptBody,
    /// Fields of its own, which take the place of the plan's.
    pub fields: Map<String, Value>,
    /// Its length by a local tokenizer, for servers that don't count.
    pub tokens: Option<u32>,
}

pub enum PromptBody {
    Text(String),
    /// Objects with a `role` and a `content`.
    Messages(Vec<Value>),
}

pub trait Observer {
    /// Asked of a shard, once it is ready to send. The answer may take its time.
    fn start(&mut self) -> Start {
        Start::Now
    }

    /// Called once, as soon as the run's clock has started, with its time.
    fn began(&mut self, _now: Nanos) {}

    fn record(&mut self, record: RequestRecord);

    /// Each source's samples come in the order of their times.
    fn sample(&mut self, _sample: TelemetrySample) {}

    /// Called about ten times a second of the run's clock. An answer ends the run at once.
    fn pulse(&mut self, pulse: Tick) -> Option<StopReason>;
}

/// When a run's clock starts.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    Now,
    /// Even where that has passed.
    At(Timestamp),
    Never(StopReason),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tick {
    pub now: Nanos,
    pub phase: Phase,
    pub window_start: Option<Nanos>,
    pub in_flight: u64,
}

impl Tick {
    pub const PERIOD: Nanos = Nanos::from_millis(100);
}

/// Why a run ended before its plan did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Interrupted,
    MaxTime,
    MaxTotalTokens,
    MaxCost,
    /// With no limit on spending given, it was about to pass twice the dry run's estimate.
    TwiceEstimate,
    CorpusSpent,
    /// A window of a search had shown what it was for.
    Decided,
    MaxErrorRate,
    AllFailed,
    /// The server asked for a longer wait than [`Failure::MAX_RETRY_AFTER`](crate::Failure::MAX_RETRY_AFTER).
    RetryAfter,
    ServerLost,
    ServerChanged,
    CannotSave,
    ClientFailed,
    /// The process died, and the run was rebuilt from its records.
    Killed,
}

impl StopReason {
    /// A bound that the user set was reached, which is no fault.
    pub fn is_a_limit(self) -> bool {
        matches!(
            self,
            Self::MaxTime
                | Self::MaxTotalTokens
                | Self::MaxCost
                | Self::TwiceEstimate
                | Self::CorpusSpent
                | Self::Decided
        )
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupted => "it was interrupted",
            Self::MaxTime => "--max-time was reached",
            Self::MaxTotalTokens => "--max-total-tokens was reached",
            Self::MaxCost => "--max-cost was reached",
            Self::TwiceEstimate => {
                "it could have passed twice the dry run's estimate; --max-total-tokens or --max-cost sets another limit"
            }
            Self::RetryAfter => "the server's Retry-After asked for a wait of over 10 minutes",
            Self::CorpusSpent => "--no-repeat-corpus had no row left for the run",
            Self::Decided => "its outcome was clear",
            Self::MaxErrorRate => "--max-error-rate was passed",
            Self::AllFailed => "every request of a run failed",
            Self::ServerLost => "the server stopped taking connections",
            Self::ServerChanged => "the server was restarted or replaced",
            Self::CannotSave => "its records could not be written",
            Self::ClientFailed => "the client could not go on",
            Self::Killed => "the process was killed",
        })
    }
}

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

/// What the records of a run don't tell.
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
    pub excursion: Option<Extrapolation>,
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
