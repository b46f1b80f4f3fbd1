//! Whether a set of runs shows that an SLO is met.

use tailmark_core::metric::Latency;
use tailmark_core::{GateOutcome, Nanos, Plan, SloLimit, WarningCode, metric};
use tailmark_stats::{Interval, MeanEstimate, Sectioning, median, t_quantile};

use crate::result::{Run, SloCheck};
use crate::statistic::{min_samples, tail_share};

/// One-sided, of the bound for the noise between samples of traffic. The allowance for a longer run comes on top.
const CONFIDENCE: f64 = 0.85;
/// In logarithms: the noise of one sample of traffic that has too few requests to show its own.
const ASSUMED_TRAFFIC_NOISE: f64 = 0.2;

/// What the runs say of one limit.
#[derive(Clone, Debug, PartialEq)]
pub struct SloFinding {
    pub limit: SloLimit,
    pub outcome: GateOutcome,
    /// The runs that were inside the limit.
    pub runs_inside: usize,
    /// `None` where a run has no finite value.
    pub worst_ms: Option<f64>,
    /// Why it is inconclusive.
    pub doubt: Option<String>,
    /// The value is calculated from the measured calls.
    pub is_projected: bool,
}

/// For each limit of the plan's SLO that `runs` were checked against.
pub fn judge_slo(plan: &Plan, runs: &[&Run]) -> Vec<SloFinding> {
    plan.slo.0.iter().filter_map(|limit| judge(*limit, plan, runs)).collect()
}

/// The worst. `None` without an SLO, or without runs.
pub fn slo_outcome(findings: &[SloFinding]) -> Option<GateOutcome> {
    findings.iter().map(|finding| finding.outcome).max()
}

fn judge(limit: SloLimit, plan: &Plan, runs: &[&Run]) -> Option<SloFinding> {
    let key = limit.metric.key();
    let is_own = |check: &&SloCheck| check.metric == key && check.limit_ms == limit.limit.millis();
    let checks: Vec<_> = runs.iter().filter_map(|run| run.slo.iter().find(is_own)).collect();
    let values: Option<Vec<_>> = checks.iter().map(|check| check.value_ms).collect();
    let runs_inside = checks.iter().filter(|check| check.met).count();
    let (is_inside, mean) =
        (runs_inside == checks.len(), values.as_deref().and_then(MeanEstimate::of).map(|it| it.mean));
    let is_projected = limit.metric.latency == Latency::Session && plan.steady_state().is_some();
    let shown = |millis: f64| Nanos::from_millis_f64(millis).to_string();
    let in_most = |holds: fn(&Run) -> bool| 2 * runs.iter().filter(|run| holds(run)).count() > runs.len();
    let doubt = match values.as_deref().zip(mean).filter(|(_, mean)| *mean <= limit.limit.millis()) {
        // Where each run has its own traffic, the limit is on the long run, which one bad sample does not refute.
        Some((_, mean)) if !is_inside => plan.varies().then(|| format!("the mean of the runs is {}", shown(mean))),
        Some(_) if plan.is_steady_open_loop() && in_most(|run| run.warns(WarningCode::QueueGrowing)) => {
            Some("the queue was growing".into())
        }
        Some(_) if plan.max_turns() > 1 && in_most(|run| run.still_filling) => {
            Some("the server was still filling with sessions".into())
        }
        Some(_) if in_most(|run| run.still_filling) => Some("the server was still filling with replies".into()),
        Some(_) if let Some(lack) = too_few_requests(limit, plan, runs) => Some(lack),
        Some((values, mean)) => {
            let bound = mean * (traffic_margin(plan, runs, &key, values) + long_run_margin(&checks)).exp();
            (bound > limit.limit.millis())
                .then(|| format!("{} may reach {}", if is_projected { "it" } else { "a longer run" }, shown(bound)))
        }
        None if limit.metric.latency == Latency::Session && !is_inside => {
            let has_no_miss = checks.iter().all(|check| check.met || check.value_ms.is_none());
            let has_no_errors = runs.iter().all(|run| run.metrics.count(metric::ERRORS) == 0);
            (has_no_miss && has_no_errors).then(|| "too many sessions outlasted the window".into())
        }
        None if runs.iter().all(|run| may_be_cut_only(run, limit)) && !is_inside => {
            Some("the run was cut short with requests in flight".into())
        }
        None => None,
    };
    let outcome = match doubt {
        Some(_) => GateOutcome::Inconclusive,
        None if is_inside => GateOutcome::Pass,
        None => GateOutcome::Fail,
    };
    let worst_ms = values.and_then(|values| values.into_iter().reduce(f64::max));
    (!checks.is_empty()).then_some(SloFinding { limit, outcome, runs_inside, worst_ms, doubt, is_projected })
}

/// Fewer requests than pin a tail percentile may all be fast, although a share of the traffic is past the limit.
fn too_few_requests(limit: SloLimit, plan: &Plan, runs: &[&Run]) -> Option<String> {
    let stat = limit.metric.stat;
    let is_tail = (f64::MIN_POSITIVE..0.5).contains(&tail_share(stat));
    // Gaps and sessions are not counted in requests, and a replay is no sample.
    let is_sample =
        !matches!(limit.metric.latency, Latency::Itl | Latency::Session) && plan.shape.replay_speed().is_none();
    let counts = runs.iter().map(|run| run.metrics.count(metric::REQUESTS));
    let count = if plan.is_random() && !plan.varies() { counts.max()? } else { counts.sum() };
    (is_tail && is_sample && count < min_samples(stat))
        .then(|| format!("{stat} needs at least {} requests, and there were {count}", min_samples(stat)))
}

/// Whether the run was stopped, and the requests that did end leave room for the limit to be met.
fn may_be_cut_only(run: &Run, limit: SloLimit) -> bool {
    let get = |key| run.metrics.get(key).unwrap_or(0.0);
    let over = (1.0 - get(metric::SLO_SHARE)) * get(metric::REQUESTS) - get(metric::UNFINISHED);
    run.stopped.is_some() && over.round() <= tail_share(limit.metric.stat) * get(metric::REQUESTS)
}

/// In logarithms: how far the mean over all samples of this traffic may lie above that of these runs.
fn traffic_margin(plan: &Plan, runs: &[&Run], key: &str, values: &[f64]) -> f64 {
    // A replay is the traffic that was asked about, and no sample of it.
    if !plan.is_random() || plan.shape.replay_speed().is_some() {
        return 0.0;
    }
    let logs: Vec<_> = values.iter().filter(|value| **value > 0.0).map(|value| value.ln()).collect();
    let between = MeanEstimate::of(&logs)
        .filter(|_| plan.varies())
        .and_then(|it| Some(it.interval(2.0 * CONFIDENCE - 1.0)?.high - it.mean));
    let within = || {
        let bounds = runs.iter().filter_map(|run| run.trace.get(key));
        let errors = bounds.map(|it| Sectioning::error_of(Interval { low: it.low, high: it.high }));
        t_quantile(CONFIDENCE, f64::INFINITY) * errors.reduce(f64::max).unwrap_or(ASSUMED_TRAFFIC_NOISE)
    };
    between.unwrap_or_else(within)
}

/// In logarithms, by the median run.
fn long_run_margin(checks: &[&SloCheck]) -> f64 {
    let margins = checks.iter().filter_map(|check| Some((check.long_run_ms? / check.value_ms?).ln()));
    median(margins.filter(|it| it.is_finite())).unwrap_or(0.0)
}
