//! What decides when requests fall due.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;

use crate::serde_as_text;

/// With sessions it governs their first turns, and a session keeps its place until its last has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LoadModel {
    /// Each of `concurrency` users sends a request when its last has ended.
    Closed { concurrency: NonZeroU32 },
    /// Requests arrive whatever the server does. Past `cap` in flight they wait, and the wait counts.
    Open { rate: Rate, arrivals: Arrivals, cap: Option<NonZeroU32> },
    /// `batch` requests at once, again when all have ended.
    Gated { batch: NonZeroU32 },
}

impl LoadModel {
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

    /// The speed, where arrivals are a corpus's own.
    pub fn replay_speed(self) -> Option<f64> {
        match self {
            Self::Open { arrivals: Arrivals::Recorded(speed), .. } => Some(speed),
            _ => None,
        }
    }
}

impl fmt::Display for LoadModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed { concurrency } => write!(f, "concurrency {concurrency}"),
            Self::Gated { batch } => write!(f, "gated batches of {batch}"),
            Self::Open { rate, arrivals, cap } => {
                match arrivals {
                    Arrivals::Recorded(1.0) => f.write_str("replayed at the recorded times")?,
                    Arrivals::Recorded(speed) => write!(f, "replayed at {speed} times the recorded speed")?,
                    _ => write!(f, "{} req/s, {arrivals} arrivals", rate.per_second())?,
                }
                cap.map_or(Ok(()), |cap| write!(f, ", at most {cap} in flight"))
            }
        }
    }
}

/// Requests a second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Rate(f64);

impl Rate {
    const RANGE: std::ops::RangeInclusive<f64> = 1e-4..=1e6;

    pub fn nearest(rate: f64) -> Self {
        Self(rate.max(*Self::RANGE.start()).min(*Self::RANGE.end()))
    }

    pub fn per_second(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Rate {
    type Error = ParseError;

    fn try_from(rate: f64) -> Result<Self, ParseError> {
        let expected = "expected requests a second, from 0.0001 to 1000000; for no pause at all, use --concurrency";
        if Self::RANGE.contains(&rate) { Ok(Self(rate)) } else { Err(expected.into()) }
    }
}

impl FromStr for Rate {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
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
    /// As in the corpus, at this speed.
    Recorded(f64),
}

impl FromStr for Arrivals {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.to_lowercase().as_str() {
            "poisson" => Ok(Self::Poisson),
            "constant" => Ok(Self::Constant),
            other => match other.split_once(':').map(|(kind, number)| (kind, number.parse())) {
                Some(("gamma", Ok(shape @ 0.01..=1000.0))) => Ok(Self::Gamma(shape)),
                Some(("recorded", Ok(speed @ 1e-6..=1e6))) => Ok(Self::Recorded(speed)),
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
            Self::Recorded(speed) => write!(f, "recorded:{speed}"),
        }
    }
}
serde_as_text!(Arrivals);
