//! How many of a run's requests may fail. Failed requests have no latency, so past a few the rest are a biased sample.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{counted, grouped, percent};
use crate::{Run, RunResult, Threshold, metric};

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
            Threshold::Cap { metric: metric::ERRORS, most } => Some(Self::Count(most as u64)),
            Threshold::Cap { most, .. } => Some(Self::Rate(most)),
            _ => None,
        });
        max_error_rate.map(Self::Rate).or(of_gate)
    }

    /// The worst of the `runs` that are past it.
    pub fn check<'a>(self, runs: impl IntoIterator<Item = &'a Run>) -> Option<TooManyErrors> {
        let rate = |run: &Run| run.metrics.get(metric::ERROR_RATE).unwrap_or(0.0);
        let is_past = |run: &&Run| match self {
            Self::Rate(limit) => rate(run) > limit,
            Self::Count(limit) => run.metrics.count(metric::ERRORS) > limit,
        };
        let worst = runs.into_iter().filter(is_past).max_by(|a, b| rate(a).total_cmp(&rate(b)))?;
        Some(TooManyErrors { errors: worst.metrics.count(metric::ERRORS), rate: rate(worst), limit: self })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TooManyErrors {
    pub errors: u64,
    pub rate: f64,
    pub limit: ErrorLimit,
}

impl fmt::Display for TooManyErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            ErrorLimit::Rate(limit) => {
                write!(f, "{} of a run's requests failed, and the limit is {}", percent(self.rate), percent(limit))
            }
            ErrorLimit::Count(limit) => {
                write!(f, "{} of a run failed, and the limit is {}", counted(self.errors, "request"), grouped(limit))
            }
        }
    }
}

impl RunResult {
    /// A measurement that has them has failed, whatever its metrics show.
    pub fn too_many_errors(&self) -> Option<TooManyErrors> {
        self.plan.error_limit.unwrap_or_default().check(self.counted_runs())
    }
}

impl crate::sweep::Sweep {
    /// A sweep overloads its server on purpose, so it fails only where every point that has figures is past the limit.
    pub fn too_many_errors(&self) -> Option<TooManyErrors> {
        let limit = self.series.plan.error_limit.unwrap_or_default();
        let measured = self.points.iter().filter(|point| !point.summary.is_empty());
        let each: Option<Vec<_>> =
            measured.map(|point| limit.check(point.runs.iter().filter(|run| run.valid))).collect();
        each?.into_iter().min_by(|a, b| a.rate.total_cmp(&b.rate))
    }
}
