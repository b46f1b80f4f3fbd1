//! The recipe of a measurement: what is sent, how fast, and for how long.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::metric::{self, Latency, Stat};
use crate::text::counted;
use crate::time::seconds;
use crate::{Lengths, Mix, Nanos, Peeking, Slo, serde_as_text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub target: Target,
    /// With a `mix`, these two span all its classes.
    pub prompt_tokens: Lengths,
    pub output_tokens: Lengths,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mix: Option<Mix>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefixes: Option<Prefixes>,
    pub seed: u64,
    /// Each run draws its own lengths and arrivals.
    #[serde(default)]
    pub vary_seed: bool,
    pub cache: Cache,
    pub shape: Shape,
    pub warmup: Extent,
    pub length: Extent,
    /// With `peeking`, the most runs.
    pub repeat: NonZeroU32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peeking: Option<Peeking>,
    #[serde(rename = "cooldown_s", with = "seconds")]
    pub cooldown: Nanos,
    #[serde(rename = "timeout_s", with = "seconds")]
    pub timeout: Nanos,
    #[serde(default, skip_serializing_if = "Slo::is_empty")]
    pub slo: Slo,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            target: Target::default(),
            prompt_tokens: Lengths::exactly(256),
            output_tokens: Lengths::exactly(64),
            mix: None,
            prefixes: None,
            seed: 0,
            vary_seed: false,
            peeking: None,
            cache: Cache::Cold,
            shape: Shape::Closed { concurrency: const { NonZeroU32::new(8).unwrap() } },
            warmup: Extent::Time(Nanos::from_secs(10)),
            length: Extent::Time(Nanos::from_secs(30)),
            repeat: const { NonZeroU32::new(3).unwrap() },
            cooldown: Nanos::ZERO,
            timeout: Nanos::from_secs(600),
            slo: Slo::default(),
        }
    }
}

impl Plan {
    /// The tokens of a prompt and of a reply, on average.
    pub fn mean_tokens(&self) -> (f64, f64) {
        let (prompt, output) =
            self.mix.as_ref().map_or((self.prompt_tokens.mean(), self.output_tokens.mean()), Mix::means);
        (prompt, if self.target.api.generates() { output } else { 0.0 })
    }

    /// The metrics that the table of runs shows, and on which reproducibility is judged.
    pub fn headlines(&self) -> Vec<String> {
        let without_output = [metric::INPUT_THROUGHPUT.into(), metric::REQUEST_RATE.into()].into_iter();
        let latencies = [Stat::P50, Stat::P95].map(|stat| Latency::E2e.at(stat).key());
        if self.target.api.generates() { metric::headlines() } else { without_output.chain(latencies).collect() }
    }

    /// Whether the seed has any say in what is sent, or when.
    pub fn is_random(&self) -> bool {
        let is_range = |lengths: Lengths| lengths.least() < lengths.most();
        let has_random_arrivals = matches!(self.shape, Shape::Open { arrivals, .. } if arrivals != Arrivals::Constant);
        let has_choice = self.prefixes.is_some_and(|prefixes| prefixes.count.get() > 1);
        is_range(self.prompt_tokens) || is_range(self.output_tokens) || has_random_arrivals || has_choice
    }
}

/// Beginnings that prompts share, as system prompts are shared. Each request draws one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefixes {
    pub count: NonZeroU32,
    /// Part of a prompt's length.
    pub tokens: NonZeroU32,
}

/// Where requests go and what they ask for, with every secret left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// `None` for the simulator in virtual time.
    pub url: Option<String>,
    pub model: String,
    pub api: Api,
    pub stream: bool,
    #[serde(default)]
    pub limit_field: LimitField,
    /// The fields that each request carries beside its model, prompt and token limit.
    #[serde(default)]
    pub body: serde_json::Map<String, serde_json::Value>,
    /// Names only: values may be secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            url: None,
            model: String::new(),
            api: Api::Chat,
            stream: true,
            limit_field: LimitField::default(),
            body: serde_json::Map::new(),
            headers: Vec::new(),
        }
    }
}

/// The field that carries a request's limit on output. Some servers know only one, and some ignore the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitField {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
    MaxOutputTokens,
}

impl fmt::Display for LimitField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Chat,
    Completions,
    Responses,
    Messages,
    Embeddings,
}

impl Api {
    pub fn generates(self) -> bool {
        self != Self::Embeddings
    }

    /// Whether the server wraps a prompt in the model's chat template.
    pub fn is_chat(self) -> bool {
        matches!(self, Self::Chat | Self::Responses | Self::Messages)
    }
}

impl FromStr for Api {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "chat" => Ok(Self::Chat),
            "completions" => Ok(Self::Completions),
            "responses" => Ok(Self::Responses),
            "messages" => Ok(Self::Messages),
            "embeddings" => Ok(Self::Embeddings),
            _ => Err("expected chat, completions, responses, messages or embeddings".into()),
        }
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a run may find of earlier runs in the server's prefix cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    /// Nothing: each run has its own text.
    Cold,
    /// All that the server kept: every run has the same text.
    Warm,
    /// Nothing: the same text, and the server is told to empty its cache before each run.
    Reset,
}

impl FromStr for Cache {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "cold" => Ok(Self::Cold),
            "warm" => Ok(Self::Warm),
            "reset" => Ok(Self::Reset),
            _ => Err("expected cold, warm or reset".into()),
        }
    }
}

/// What decides when a request falls due.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shape {
    /// Each of `concurrency` users sends a request when its last has ended.
    Closed { concurrency: NonZeroU32 },
    /// Requests arrive whatever the server does. Past `cap` in flight they wait, and the wait counts.
    Open { rate: Rate, arrivals: Arrivals, cap: Option<NonZeroU32> },
    /// `batch` requests at once, again when all have ended.
    Gated { batch: NonZeroU32 },
}

impl Shape {
    /// The most requests that can be in flight, where the shape bounds them.
    pub fn width(self) -> Option<u32> {
        match self {
            Self::Closed { concurrency: width } | Self::Gated { batch: width } => Some(width.get()),
            Self::Open { cap, .. } => cap.map(NonZeroU32::get),
        }
    }

    pub fn rate(self) -> Option<f64> {
        match self {
            Self::Open { rate, .. } => Some(rate.per_second()),
            _ => None,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed { concurrency } => write!(f, "concurrency {concurrency}"),
            Self::Gated { batch } => write!(f, "gated batches of {batch}"),
            Self::Open { rate, arrivals, cap } => {
                write!(f, "{} req/s, {arrivals} arrivals", rate.per_second())?;
                cap.map_or(Ok(()), |cap| write!(f, ", at most {cap} in flight"))
            }
        }
    }
}

/// Requests a second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(f64);

impl Rate {
    pub fn per_second(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Rate {
    type Error = String;

    fn try_from(rate: f64) -> Result<Self, String> {
        match rate {
            1e-4..=1e6 => Ok(Self(rate)),
            _ => {
                Err("expected requests a second, from 0.0001 to 1000000; for no pause at all, use --concurrency".into())
            }
        }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().trim_end_matches("/s").parse().unwrap_or(f64::NAN).try_into()
    }
}

/// How the gaps between arrivals are spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrivals {
    Poisson,
    Constant,
    /// A shape of 1 is Poisson; less is burstier.
    Gamma(f64),
}

impl FromStr for Arrivals {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "poisson" => Ok(Self::Poisson),
            "constant" => Ok(Self::Constant),
            other => match other.strip_prefix("gamma:").map(str::parse) {
                Some(Ok(shape @ 0.01..=1000.0)) => Ok(Self::Gamma(shape)),
                _ => Err("expected poisson, constant, or gamma:K with K from 0.01 (bursty) to 1000 (even)".into()),
            },
        }
    }
}

impl fmt::Display for Arrivals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Poisson => f.write_str("poisson"),
            Self::Constant => f.write_str("constant"),
            Self::Gamma(shape) => write!(f, "gamma:{shape}"),
        }
    }
}
serde_as_text!(Arrivals);

/// How long a part of a run lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    #[serde(rename = "requests")]
    Requests(u64),
    #[serde(rename = "seconds", with = "seconds")]
    Time(Nanos),
}

impl Extent {
    pub fn is_empty(self) -> bool {
        matches!(self, Self::Requests(0) | Self::Time(Nanos::ZERO))
    }
}

/// A bare whole number counts requests; a time needs its unit.
impl FromStr for Extent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "expected a number of requests such as 20, or a time with its unit such as 10s".to_string();
        match text.trim().parse() {
            Ok(requests) => Ok(Self::Requests(requests)),
            Err(_) if text.trim().parse::<f64>().is_ok() => Err(expected()),
            Err(_) => text.parse().map(Self::Time).map_err(|_| expected()),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requests(count) => f.write_str(&counted(*count, "request")),
            Self::Time(span) => span.fmt(f),
        }
    }
}
