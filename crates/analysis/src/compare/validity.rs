//! What keeps a gate from passing, whatever its metrics show.

use tailmark_core::{GateCheck, GateOutcome, WarningCode, metric};
use tailmark_util::text::{counted, percent};

use super::compared_sets::ComparedSets;
use super::options::MetricThreshold;
use crate::result::{Run, TooManyErrors};
use crate::{RunEntry, RunSet};

/// What the check has in place of a metric.
pub(crate) const VALIDITY_CHECK: &str = "runs";
/// Of a run set's runs. Past it, those that are left may be a biased sample.
pub const MAX_LOST_SHARE: f64 = 0.2;
/// Failed requests have no latency, so a gate that says nothing of errors can't pass on many more of them.
const MAX_EXTRA_ERROR_RATE: f64 = 0.01;

/// `gain_hides_errors`: a gated latency improved while more requests failed.
pub(super) fn check(compared: &ComparedSets, tests: &[MetricThreshold], gain_hides_errors: bool) -> Option<GateCheck> {
    let has_crashed = compared.sets[1].entries.iter().any(|entry| entry.run.warns(WarningCode::ServerLost));
    let crash = has_crashed.then(|| (GateOutcome::Fail, "the server was lost during a run".to_string()));
    let caps_errors = tests.iter().any(|test| matches!(test, MetricThreshold::Cap { .. }));
    let doubt = || {
        let of_runs = compared.sets.iter().find_map(|set| lost_runs(set, tests).or_else(|| only_cut_runs(set)));
        let more_errors = more_errors(compared, gain_hides_errors).filter(|_| !caps_errors);
        let of_errors =
            || more_errors.or(unseen_errors(compared)).or(too_many_errors(compared).filter(|_| !caps_errors));
        let of_work =
            || compared.unwanted_work().map(|work| format!("{work}; --allow-different-workloads accepts that"));
        of_runs.or_else(of_errors).or_else(of_work).map(|reason| (GateOutcome::Inconclusive, reason))
    };
    let (outcome, reason) = crash.or_else(doubt)?;
    Some(GateCheck::new(VALIDITY_CHECK, None, outcome, reason))
}

fn lost_runs(set: &RunSet, tests: &[MetricThreshold]) -> Option<String> {
    let gated = || tests.iter().filter_map(MetricThreshold::as_change);
    let lacks_metric = |run: &Run| gated().any(|(key, _)| run.metrics.get(key).is_none());
    let is_lost = |entry: &&RunEntry| entry.run.was_lost() || (entry.run.is_whole() && lacks_metric(&entry.run));
    let (lost, all) = (set.entries.iter().filter(is_lost).count(), set.entries.len());
    let runs = counted(all as u64, "run");
    let reason =
        format!("{lost} of {runs} of {} are invalid or lack a gated metric, and over a fifth is too many", set.name);
    (lost as f64 > MAX_LOST_SHARE * all as f64).then_some(reason)
}

fn only_cut_runs(set: &RunSet) -> Option<String> {
    let reason = format!("{} has no whole run, and one that was cut short lacks its slowest requests", set.name);
    (!set.has_whole_run()).then_some(reason)
}

fn more_errors(compared: &ComparedSets, gain_hides_errors: bool) -> Option<String> {
    let extra = compared.evidence(metric::ERROR_RATE).map(|rate| rate.current - rate.baseline);
    let extra = extra.filter(|extra| *extra > MAX_EXTRA_ERROR_RATE);
    let how_many =
        extra.map(|extra| format!("{} more of the", percent(extra))).or(gain_hides_errors.then(|| "more".into()))?;
    Some(format!("{how_many} requests failed, and they have no latency; say how many may, as with errors:0"))
}

/// As many in both run sets raise no error rate, and leave latencies of only some requests all the same.
fn too_many_errors(compared: &ComparedSets) -> Option<String> {
    let current = compared.sets[1];
    let limit = current.setup().and_then(|setup| setup.plan.error_limit).unwrap_or_default();
    let errors = TooManyErrors::find(limit, current.runs())?;
    Some(format!("in {}, {errors}; say how many may, as with error_rate:10%", current.name))
}

/// Some tools' summaries count only the requests that succeeded.
fn unseen_errors(compared: &ComparedSets) -> Option<String> {
    let hides_errors = |entry: &RunEntry| entry.run.origin.is_some() && entry.run.metrics.get(metric::ERRORS).is_none();
    let [before, after] =
        [0, 1].map(|at| Some(compared.columns[at].get(metric::REQUESTS)?.sample(|value| value)?.mean));
    let (fewer, current) = (1.0 - after? / before?, compared.sets[1]);
    let reason = format!(
        "{} completed {} fewer requests, and doesn't say whether they failed; give files that list their requests",
        current.name,
        percent(fewer)
    );
    (fewer > MAX_EXTRA_ERROR_RATE && current.entries.iter().any(hides_errors)).then_some(reason)
}
