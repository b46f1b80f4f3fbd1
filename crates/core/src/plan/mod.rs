//! The recipe of a measurement: what is sent, how fast, and for how long.

mod auto_length;
mod content;
mod imported;
mod load_model;
mod load_schedule;
mod part_way;
mod shard;
mod size;
mod steady_state;
mod target;
mod telemetry;

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;
use tailmark_util::text::counted;

pub use self::auto_length::{AutoLength, RunExtent};
pub use self::content::{
    CacheBusting, CacheMode, CorpusConfig, HistoryMode, ImageSize, Images, Prefixes, Sessions, ThinkTime,
};
pub use self::imported::{BenchTool, ImportDetail, ImportSource};
pub use self::load_model::{Arrivals, LoadModel, Rate};
pub use self::load_schedule::LoadSchedule;
pub use self::shard::{Shard, ShardId, ShardStartTimes};
pub use self::steady_state::{CallTime, CriticalPath, SessionStart, SteadyState};
pub use self::target::{Target, WeightedModel};
pub use self::telemetry::{ModelMemory, Telemetry};
use crate::metric::{self, Latency, Stat};
use crate::random::mix;
use crate::time::seconds;
use crate::{ErrorLimit, LengthDistribution, Mix, Nanos, SequentialStopping, Slo};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub target: Target,
    /// The preset that the content came from, with its version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corpus: Option<CorpusConfig>,
    /// With a `mix`, these two span all its classes; with a corpus, the first spans its prompts.
    pub prompt_tokens: LengthDistribution,
    pub output_tokens: LengthDistribution,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mix: Option<Mix>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefixes: Option<Prefixes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sessions: Option<Sessions>,
    /// `None` keeps a corpus's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub think: Option<ThinkTime>,
    #[serde(default, skip_serializing_if = "HistoryMode::is_real")]
    pub history: HistoryMode,
    /// The share of requests whose client leaves in the middle of the reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hang_up: Option<f64>,
    pub seed: u64,
    /// Each run draws its own lengths and arrivals.
    #[serde(default)]
    pub vary_seed: bool,
    pub cache: CacheMode,
    pub shape: LoadModel,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub course: Option<LoadSchedule>,
    pub warmup: RunLength,
    pub length: RunLength,
    /// The user gave no length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_length: Option<AutoLength>,
    /// With sequential testing, the most runs.
    pub repeat: NonZeroU32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peeking: Option<SequentialStopping>,
    #[serde(rename = "cooldown_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub cooldown: Nanos,
    #[serde(rename = "timeout_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub timeout: Nanos,
    #[serde(default, skip_serializing_if = "Slo::is_empty")]
    pub slo: Slo,
    /// In place of the default limit on a run's failed requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_limit: Option<ErrorLimit>,
    #[serde(default, skip_serializing_if = "Telemetry::is_default")]
    pub telemetry: Telemetry,
    /// Another tool made the runs, and this is the first one's origin. The other fields then only come near to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Box<ImportSource>>,
    /// Only this part of the load is sent. The other fields are those of the whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            target: Target::default(),
            prompt_tokens: LengthDistribution::exactly(256),
            output_tokens: LengthDistribution::exactly(64),
            mix: None,
            prefixes: None,
            preset: None,
            corpus: None,
            images: None,
            sessions: None,
            think: None,
            hang_up: None,
            course: None,
            history: HistoryMode::Real,
            seed: 0,
            vary_seed: false,
            peeking: None,
            cache: CacheMode::Cold,
            shape: LoadModel::Closed { concurrency: const { NonZeroU32::new(8).unwrap() } },
            warmup: RunLength::Time(Self::DEFAULT_WARMUP),
            length: RunLength::Time(Self::DEFAULT_LENGTH),
            auto_length: None,
            repeat: const { NonZeroU32::new(3).unwrap() },
            cooldown: Nanos::ZERO,
            timeout: Nanos::from_secs(600),
            slo: Slo::default(),
            error_limit: None,
            telemetry: Telemetry::default(),
            imported: None,
            shard: None,
        }
    }
}

impl Plan {
    /// The tokens of a prompt and of a reply, on average.
    pub fn mean_tokens(&self) -> (f64, f64) {
        let (first, output) = match (&self.corpus, &self.mix) {
            (Some(corpus), _) => (corpus.mean_prompt_tokens, corpus.mean_output_tokens),
            (_, Some(mix)) => mix.means(),
            _ => (self.prompt_tokens.mean(), self.output_tokens.mean()),
        };
        let history = self.sessions.map_or(0.0, |Sessions { turns, turn_tokens }| {
            let earlier_turns = turns.mean_of(|turns| turns * (turns - 1.0) / 2.0) / turns.mean();
            earlier_turns * (output + turn_tokens.mean())
        });
        (first + history, if self.target.api.generates() { output } else { 0.0 })
    }

    /// The most tokens of a prompt, with its history, and of a reply.
    pub fn max_tokens(&self) -> (u32, u32) {
        let output = self.corpus.as_ref().map_or(self.output_tokens.max(), |corpus| corpus.most_output_tokens);
        (self.prompt_tokens.max().saturating_add(self.max_history(output)), output)
    }

    /// What a synthetic session may add to its first prompt, with replies of `output_tokens`.
    pub fn max_history(&self, output_tokens: u32) -> u32 {
        self.sessions.map_or(0, |it| (it.turns.max() - 1).saturating_mul(output_tokens + it.turn_tokens.max()))
    }

    /// 1 without sessions.
    pub fn max_turns(&self) -> u32 {
        let of_corpus = self.corpus.as_ref().map(|corpus| corpus.most_turns);
        of_corpus.or(self.sessions.map(|sessions| sessions.turns.max())).unwrap_or(1).max(1)
    }

    pub fn mean_turns(&self) -> f64 {
        let of_corpus = self.corpus.as_ref().map(|corpus| corpus.requests as f64 / corpus.rows.max(1) as f64);
        of_corpus.or(self.sessions.map(|sessions| sessions.turns.mean())).unwrap_or(1.0)
    }

    /// From a reply to the next turn.
    pub fn mean_think(&self) -> Nanos {
        match self.think {
            _ if self.max_turns() == 1 => Nanos::ZERO,
            Some(think) => think.mean(),
            None => Nanos::from_secs_f64(self.corpus.as_ref().map_or(0.0, |corpus| corpus.mean_think_s)),
        }
    }

    /// Whether the server should count in each prompt just the tokens that were planned.
    pub fn has_exact_lengths(&self) -> bool {
        self.max_turns() == 1 && self.images.is_none() && self.corpus.as_ref().is_none_or(|corpus| !corpus.has_text)
    }

    /// Whether each run sends other requests than the one before.
    pub fn varies(&self) -> bool {
        (self.vary_seed && self.is_random()) || self.corpus.as_ref().is_some_and(|corpus| corpus.no_repeat)
    }

    /// Whether the traffic of each run follows from [`Self::seed_of_run`] alone, and differs from run to run.
    pub fn draws_each_run(&self) -> bool {
        self.varies() && self.corpus.as_ref().is_none_or(|corpus| !corpus.no_repeat)
    }

    /// Of run `index`, from 0. It is the same in every result of one seed, so that their runs pair.
    pub fn seed_of_run(&self, index: u32) -> u64 {
        if self.vary_seed && self.is_random() && index > 0 { mix(self.seed, index.into()) } else { self.seed }
    }

    /// Whether requests arrive at one mean rate for as long as a run lasts, so that a queue could go on growing.
    pub fn is_steady_open_loop(&self) -> bool {
        self.shape.rate().is_some() && self.shape.replay_speed().is_none() && self.course.is_none()
    }

    /// The arrivals to expect in half a second at this client, at the most.
    pub fn burst(&self) -> usize {
        let by_rate = self.shape.rate().map_or(0.0, |rate| rate * CorpusConfig::BURST.secs());
        (by_rate.max(self.corpus.as_ref().map_or(0.0, |corpus| corpus.burst.into())) * self.own_share()) as usize
    }

    /// The load and how it changes, in words.
    pub fn load(&self) -> String {
        if let Some(origin) = &self.imported {
            return origin.load().unwrap_or_else(|| "an unknown load".into());
        }
        match (&self.course, self.shape) {
            (Some(levels), LoadModel::Open { arrivals, cap, .. }) => {
                let cap = cap.map(|cap| format!(", at most {cap} in flight")).unwrap_or_default();
                format!("{levels} req/s, {arrivals} arrivals{cap}")
            }
            (Some(levels), _) => format!("concurrency in {levels}"),
            (None, shape) => shape.to_string(),
        }
    }

    /// The metrics that the table of runs shows, and on which reproducibility is judged.
    pub fn headlines(&self) -> Vec<String> {
        let without_output = [metric::INPUT_THROUGHPUT.into(), metric::REQUEST_RATE.into()].into_iter();
        let latencies = [Stat::P50, Stat::P95].map(|stat| Latency::E2e.at(stat).key());
        if self.target.api.generates() { metric::headlines() } else { without_output.chain(latencies).collect() }
    }

    /// Whether requests differ from each other, so that a run is one draw of the traffic among many.
    pub fn is_random(&self) -> bool {
        let is_range = |lengths: LengthDistribution| lengths.min() < lengths.max();
        let has_random_arrivals =
            matches!(self.shape, LoadModel::Open { arrivals, .. } if arrivals != Arrivals::Constant);
        let has_choice = self.prefixes.is_some_and(|prefixes| prefixes.count.get() > 1);
        let has_draws = self.sessions.is_some() || self.hang_up.is_some() || !self.target.models.is_empty();
        let has_rows = self.corpus.is_some() || self.imported.is_some();
        let has_ranges = is_range(self.prompt_tokens) || is_range(self.output_tokens);
        has_ranges || has_random_arrivals || has_choice || has_draws || has_rows
    }
}

/// How long a part of a run lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunLength {
    #[serde(rename = "requests")]
    Requests(u64),
    #[serde(rename = "seconds", with = "seconds")]
    #[schemars(with = "f64")]
    Time(Nanos),
}

impl RunLength {
    pub fn is_empty(self) -> bool {
        matches!(self, Self::Requests(0) | Self::Time(Nanos::ZERO))
    }
}

/// A bare whole number counts requests; a time needs its unit.
impl FromStr for RunLength {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let expected = || "expected a number of requests such as 20, or a time with its unit such as 10s".into();
        match text.trim().parse() {
            Ok(requests) => Ok(Self::Requests(requests)),
            Err(_) if text.trim().parse::<f64>().is_ok() => Err(expected()),
            Err(_) => text.parse().map(Self::Time).map_err(|_| expected()),
        }
    }
}

impl fmt::Display for RunLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requests(count) => f.write_str(&counted(*count, "request")),
            Self::Time(span) => span.fmt(f),
        }
    }
}
