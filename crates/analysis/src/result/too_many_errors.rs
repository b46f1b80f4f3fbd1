//! Runs with more failed requests than their limit allows.

use std::fmt;

use tailmark_core::{ErrorLimit, metric};
use tailmark_util::text::{counted, grouped, percent};

use crate::result::{Run, RunResult};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TooManyErrors {
    pub errors: u64,
    pub rate: f64,
    pub limit: ErrorLimit,
}

impl TooManyErrors {
    /// The worst of the `runs` that are past `limit`.
    pub fn find<'a>(limit: ErrorLimit, runs: impl IntoIterator<Item = &'a Run>) -> Option<Self> {
        let rate = |run: &Run| run.metrics.get(metric::ERROR_RATE).unwrap_or(0.0);
        let is_past = |run: &&Run| match limit {
            ErrorLimit::Rate(limit) => rate(run) > limit,
            ErrorLimit::Count(limit) => run.metrics.count(metric::ERRORS) > limit,
        };
        let worst = runs.into_iter().filter(is_past).max_by(|a, b| rate(a).total_cmp(&rate(b)))?;
        Some(Self { errors: worst.metrics.count(metric::ERRORS), rate: rate(worst), limit })
    }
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
        TooManyErrors::find(self.plan.error_limit.unwrap_or_default(), self.counted_runs())
    }
}

impl crate::result::sweep::Sweep {
    /// A sweep overloads its server on purpose, so it fails only where every point that has metrics is past the limit.
    pub fn too_many_errors(&self) -> Option<TooManyErrors> {
        let limit = self.series.plan.error_limit.unwrap_or_default();
        let measured = self.points.iter().filter(|point| !point.summary.is_empty());
        let each: Option<Vec<_>> =
            measured.map(|point| TooManyErrors::find(limit, point.runs.iter().filter(|run| run.valid))).collect();
        each?.into_iter().min_by(|a, b| a.rate.total_cmp(&b.rate))
    }
}
