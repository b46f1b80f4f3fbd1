//! Limits on regressions, on failed requests and on the width of intervals, and the rule by which a measurement stops.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_util::ParseError;
use tailmark_util::text::printable;

use crate::{metric, serde_as_text};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    Pass,
    Inconclusive,
    Fail,
}

impl GateOutcome {
    pub fn pass_if(holds: bool) -> Self {
        if holds { Self::Pass } else { Self::Fail }
    }

    /// From the two fields in which results store an SLO's outcome.
    pub fn of_slo(met: Option<bool>, is_inconclusive: bool) -> Option<Self> {
        met.map(|met| match (met, is_inconclusive) {
            (true, _) => Self::Pass,
            (false, true) => Self::Inconclusive,
            (false, false) => Self::Fail,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateCheck {
    pub metric: String,
    /// A signed fraction of the baseline; for `errors` and `error_rate`, the most that a run may have.
    pub limit: Option<f64>,
    pub outcome: GateOutcome,
    pub reason: String,
    /// The runs (or server starts, where they are the unit) of each run set that would likely decide it.
    pub repeats_needed: Option<u64>,
}

impl GateCheck {
    pub fn new(metric: &str, limit: Option<f64>, outcome: GateOutcome, reason: impl Into<String>) -> Self {
        Self { metric: metric.into(), limit, outcome, reason: reason.into(), repeats_needed: None }
    }

    /// The outcome of a gate that has these checks. `None` without any.
    pub fn worst(checks: &[Self]) -> Option<GateOutcome> {
        checks.iter().map(|check| check.outcome).max()
    }
}

/// One part of `--fail-on-regression`.
#[derive(Clone, Debug, PartialEq)]
pub enum Threshold {
    /// The metric may get worse by this share of the baseline.
    Change { metric: String, share: f64, sign: Option<Sign> },
    /// No run may have more of `errors` or `error_rate`.
    Cap { metric: &'static str, max: f64 },
    /// `accuracy` may fall, or `drift` rise, by this share of all answers.
    Points { metric: &'static str, max: f64 },
}

impl Threshold {
    /// As it was written.
    pub fn metric(&self) -> &str {
        match self {
            Self::Change { metric, .. } => metric,
            Self::Cap { metric, .. } | Self::Points { metric, .. } => metric,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Plus,
    Minus,
}

/// The shares that come back as they were when a result stores them as percentages.
pub const STORABLE: RangeInclusive<f64> = 1e-9..=1e4;

/// `METRIC:VALUE`, with the metric in lower case.
fn split<'a>(text: &'a str, example: &str) -> Result<(String, &'a str), ParseError> {
    let parts = text.split_once(':').filter(|(metric, _)| !metric.trim().is_empty());
    let (metric, value) =
        parts.ok_or_else(|| format!("'{}' needs a metric and a limit, as in {example}", printable(text, 60)))?;
    Ok((printable(metric, 200).to_lowercase(), value.trim()))
}

fn percent(text: &str) -> Option<f64> {
    text.strip_suffix('%')?.trim().parse::<f64>().ok().filter(|it| it.is_finite()).map(|percent| percent / 100.0)
}

impl FromStr for Threshold {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, value) = split(text, "ttft_p95:10%")?;
        let expected = |what| format!("'{}' needs {what}", printable(text, 60));
        match name.as_str() {
            metric::ERRORS => {
                let max =
                    value.parse::<u32>().map_err(|_| expected("a count, as in errors:0; error_rate takes a share"))?;
                Ok(Self::Cap { metric: metric::ERRORS, max: max.into() })
            }
            metric::ERROR_RATE => {
                let max = percent(value).or((value == "0").then_some(0.0)).filter(|max| (0.0..=1.0).contains(max));
                let max = max.ok_or_else(|| expected("a share, as in error_rate:1%"))?;
                Ok(Self::Cap { metric: metric::ERROR_RATE, max })
            }
            // With a sign for per cent, it may be the column of a table.
            metric::ACCURACY | metric::DRIFT if !value.ends_with('%') => {
                let points = value.replace('−', "-").parse::<f64>().ok().map(f64::abs).filter(|it| *it <= 100.0);
                let points = points.ok_or_else(|| expected("a limit in points, as in accuracy:-1 or drift:10"))?;
                let metric = if name == metric::ACCURACY { metric::ACCURACY } else { metric::DRIFT };
                Ok(Self::Points { metric, max: points / 100.0 })
            }
            _ => {
                let share =
                    percent(value).ok_or_else(|| expected("a percentage, as in ttft_p95:10% or throughput:-10%"))?;
                let sign =
                    [('+', Sign::Plus), ('-', Sign::Minus)].into_iter().find(|(sign, _)| value.starts_with(*sign));
                Ok(Self::Change { metric: name, share: share.abs(), sign: sign.map(|(_, sign)| sign) })
            }
        }
    }
}

/// One part of `--until`: the half-width that a metric's interval must reach, as a share of its mean.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetCiWidth {
    /// As results name it.
    pub metric: String,
    pub share: f64,
}

impl FromStr for TargetCiWidth {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, value) = split(text, "ttft_p95:5%")?;
        let metric =
            metric::key_of(&name).ok_or(format!("'{name}' is not a metric; try ttft_p95, e2e_p50 or throughput"))?;
        let share = percent(value.trim_start_matches('±')).filter(|share| STORABLE.contains(share));
        let expected = "a percentage above 0 and up to a million, as in ttft_p95:5%";
        Ok(Self { metric, share: share.ok_or(format!("'{}' needs {expected}", printable(text, 60)))? })
    }
}

impl fmt::Display for TargetCiWidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}%", self.metric, (self.share * 1e11).round() / 1e9)
    }
}
serde_as_text!(TargetCiWidth);

/// A measurement that looks at its results after each run, and stops when they are enough.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SequentialStopping {
    /// The run after which it first looks. The plan's `repeat` is the last.
    pub from_run: u32,
    pub until: Vec<TargetCiWidth>,
    /// It also goes on until a gate is decided.
    pub for_gate: bool,
}

/// Failed requests have no latency, so past a few the rest are a biased sample.
pub const DEFAULT_MAX_ERROR_RATE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorLimit {
    Rate(f64),
    Count(u64),
}

impl Default for ErrorLimit {
    fn default() -> Self {
        Self::Rate(DEFAULT_MAX_ERROR_RATE)
    }
}

impl ErrorLimit {
    /// That of `--max-error-rate`, or else a gate's.
    pub fn chosen<'a>(max_error_rate: Option<f64>, gate: impl IntoIterator<Item = &'a Threshold>) -> Option<Self> {
        let of_gate = gate.into_iter().find_map(|limit| match *limit {
            Threshold::Cap { metric: metric::ERRORS, max } => Some(Self::Count(max as u64)),
            Threshold::Cap { max, .. } => Some(Self::Rate(max)),
            _ => None,
        });
        max_error_rate.map(Self::Rate).or(of_gate)
    }
}
