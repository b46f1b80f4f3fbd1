//! The worst of several runs: one warning for each code, and failed requests past their limit.

use std::fmt;

use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{ErrorLimit, Warning, WarningCode};
use tailmark_util::text::{counted, grouped, percent};

use crate::result::{Run, RunResult};

/// The worst warning of each kind among numbered runs, with the numbers of all that have that kind, its own first.
pub fn worst_warnings<'a>(runs: impl IntoIterator<Item = (usize, &'a Run)>) -> Vec<(&'a Warning, Vec<usize>)> {
    let mut kinds: Vec<(&Warning, Option<f64>, Vec<usize>)> = Vec::new();
    for (number, run) in runs {
        for warning in &run.warnings {
            let severity = severity(warning, run);
            match kinds.iter_mut().find(|(known, ..)| known.code == warning.code) {
                Some((worst, highest, numbers)) if severity > *highest => {
                    (*worst, *highest) = (warning, severity);
                    numbers.insert(0, number);
                }
                Some((.., numbers)) => numbers.push(number),
                None => kinds.push((warning, severity, vec![number])),
            }
        }
    }
    kinds.into_iter().map(|(worst, _, numbers)| (worst, numbers)).collect()
}

/// Orders warnings of one kind, by a metric of the run or else by their own magnitude. `None` where neither says.
fn severity(warning: &Warning, run: &Run) -> Option<f64> {
    use WarningCode::*;
    let get = |key: &str| run.metrics.get(key);
    let delivered = || Some(get(metric::OUTPUT_TOKENS)? / get(metric::ASKED_OUTPUT_TOKENS)?);
    match warning.code {
        Errors | ClientResources => get(metric::ERROR_RATE),
        Partial => get(metric::UNFINISHED),
        ClientLag | ClientOverloaded => get(metric::LAG_P99),
        ClientCpu => run.client.map(|client| client.busiest_thread_cpu),
        RateShortfall => Some(get(metric::CAP_WAIT).unwrap_or(0.0) + get(metric::CONNECT_WAIT)?),
        FewSamples => Some(get(metric::ERRORS)? - get(metric::REQUESTS)?),
        CoarseWindow => run.edge_errors.values().copied().reduce(f64::max),
        ShortOutput => delivered().map(|share| -share),
        LongOutput => delivered(),
        CacheHits => get(metric::HIT_RATE),
        FewHangUps => Some(-get(metric::HUNG_UP)? / get(metric::REQUESTS)?),
        CorpusRepeated => get(metric::REQUESTS),
        QueueGrowing | Unsettled | LoadStopped => run.metrics.latency(Latency::E2e, Stat::Max),
        ShardsAskew | ShardsApart => run
            .shards
            .and_then(|it| [it.late, it.early, it.idle].into_iter().flatten().map(|it| it.by.secs()).reduce(f64::max)),
        _ => warning.magnitude,
    }
}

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
