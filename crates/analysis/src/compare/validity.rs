//! What keeps a gate from passing, whatever its metrics show.

use tailmark_core::{GateCheck, GateOutcome, WarningCode, metric};
use tailmark_util::text::{counted, percent};

use super::options::{MetricThreshold};
use super::sides::Sides;
use crate::{RunEntry, RunSet};

/// Of a side's runs. Past it, those that are left may be the lucky ones.
pub const MAX_LOST_SHARE: f64 = 0.2;
/// Failed requests have no latency, so a gate that says nothing of errors can't pass on many more of them.
const MAX_EXTRA_ERROR_RATE: f64 = 0.01;

/// `gain_hides_errors`: a gated latency improved while more requests failed.
pub(super) fn check(sides: &Sides, tests: &[MetricThreshold], gain_hides_errors: bool) -> Option<GateCheck> {
    let has_crashed = sides.sides[1].trials.iter().any(|trial| trial.run.warns(WarningCode::ServerLost));
    let crash = has_crashed.then(|| (GateOutcome::Fail, "the server was lost during a run".to_string()));
    let caps_errors = tests.iter().any(|test| matches!(test, MetricThreshold::Cap { .. }));
    let doubt = || {
        let of_runs = sides.sides.iter().find_map(|side| lost_runs(side, tests).or_else(|| only_cut_runs(side)));
        let more_errors = more_errors(sides, gain_hides_errors).filter(|_| !caps_errors);
        let of_errors = || more_errors.or(unseen_errors(sides)).or(too_many_errors(sides).filter(|_| !caps_errors));
        let of_work = || sides.unwanted_work().map(|work| format!("{work}; --allow-different-workloads accepts that"));
        of_runs.or_else(of_errors).or_else(of_work).map(|reason| (GateOutcome::Inconclusive, reason))
    };
    let (outcome, reason) = crash.or_else(doubt)?;
    Some(GateCheck::new("runs", None, outcome, reason))
}

fn lost_runs(side: &RunSet, tests: &[MetricThreshold]) -> Option<String> {
    let lacks = |trial: &RunEntry, test: &MetricThreshold| matches!(test, MetricThreshold::Change { key, .. } if trial.run.metrics.get(key).is_none());
    let is_lost = |trial: &&RunEntry| {
        trial.run.was_lost() || (trial.run.is_whole() && tests.iter().any(|test| lacks(trial, test)))
    };
    let (lost, all) = (side.trials.iter().filter(is_lost).count(), side.trials.len());
    let runs = counted(all as u64, "run");
    let reason =
        format!("{lost} of {runs} of {} are invalid or lack a gated figure, and over a fifth is too many", side.name);
    (lost as f64 > MAX_LOST_SHARE * all as f64).then_some(reason)
}

fn only_cut_runs(side: &RunSet) -> Option<String> {
    let reason = format!("{} has no whole run, and one that was cut short lacks its slowest requests", side.name);
    (!side.has_whole_run()).then_some(reason)
}

fn more_errors(sides: &Sides, gain_hides_errors: bool) -> Option<String> {
    let extra = sides
        .evidence(metric::ERROR_RATE)
        .map(|rate| rate.current - rate.baseline)
        .filter(|it| *it > MAX_EXTRA_ERROR_RATE);
    let how_many =
        extra.map(|extra| format!("{} more of the", percent(extra))).or(gain_hides_errors.then(|| "more".into()))?;
    Some(format!("{how_many} requests failed, and they have no latency; say how many may, as with errors:0"))
}

/// As many on both sides raise no error rate, and leave latencies of only some requests all the same.
fn too_many_errors(sides: &Sides) -> Option<String> {
    let current = sides.sides[1];
    let limit = current.setup().and_then(|setup| setup.plan.error_limit).unwrap_or_default();
    let errors = crate::result::TooManyErrors::find(limit, current.runs())?;
    Some(format!("in {}, {errors}; say how many may, as with error_rate:10%", current.name))
}

/// Some tools' summaries count only the requests that succeeded.
fn unseen_errors(sides: &Sides) -> Option<String> {
    let hides_errors = |trial: &RunEntry| trial.run.origin.is_some() && trial.run.metrics.get(metric::ERRORS).is_none();
    let [before, after] = [0, 1].map(|at| Some(sides.columns[at].get(metric::REQUESTS)?.sample(|value| value)?.mean));
    let (fewer, current) = (1.0 - after? / before?, sides.sides[1]);
    let reason = format!(
        "{} completed {} fewer requests, and doesn't say whether they failed; give files that list their requests",
        current.name,
        percent(fewer)
    );
    (fewer > MAX_EXTRA_ERROR_RATE && current.trials.iter().any(hides_errors)).then_some(reason)
}
