//! The recipe of a measurement: what is sent, how fast, and for how long.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::{counted, grouped};
use crate::time::seconds;
use crate::{Nanos, Peeking, Slo, serde_as_text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub target: Target,
    pub prompt_tokens: Lengths,
    pub output_tokens: Lengths,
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
}

impl FromStr for Api {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "chat" => Ok(Self::Chat),
            "completions" => Ok(Self::Completions),
            _ => Err("expected chat or completions".into()),
        }
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Chat => "chat",
            Self::Completions => "completions",
        })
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

/// Token counts drawn evenly from a range, which may be a single number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    least: u32,
    most: u32,
}

impl Lengths {
    pub const LIMIT: u32 = 10_000_000;

    pub const fn exactly(tokens: u32) -> Self {
        Self { least: tokens, most: tokens }
    }

    pub fn least(self) -> u32 {
        self.least
    }

    pub fn most(self) -> u32 {
        self.most
    }

    pub fn mean(self) -> f64 {
        f64::from(self.least).midpoint(f64::from(self.most))
    }
}

impl FromStr for Lengths {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (least, most) = text.split_once("..").or_else(|| text.split_once('-')).unwrap_or((text, text));
        match (least.trim().parse(), most.trim().parse()) {
            (Ok(least @ 1..), Ok(most @ ..=Self::LIMIT)) if least <= most => Ok(Self { least, most }),
            _ => Err(format!(
                "expected a number of tokens from 1 to {}, or a rising range such as 100..500",
                grouped(Self::LIMIT.into())
            )),
        }
    }
}

impl fmt::Display for Lengths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.least == self.most { write!(f, "{}", self.least) } else { write!(f, "{}..{}", self.least, self.most) }
    }
}
serde_as_text!(Lengths);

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
