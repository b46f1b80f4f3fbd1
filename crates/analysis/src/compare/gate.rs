//! A gate on run sets: each limit against its metric, and what would decide one that is inconclusive.

use std::collections::BTreeSet;

use tailmark_core::{GateCheck, GateOutcome, metric};
use tailmark_stats::{ConservativeDifference, Interval, Worsening, holm, size_to_decide, t_quantile};
use tailmark_util::text::{counted, percent};

use super::bursts;
use super::compared_sets::ComparedSets;
use super::metric_test::MetricTest;
use super::options::{LEVEL, MetricThreshold};
use super::restart::{self, ADVICE};
use crate::RunSet;
use crate::gate::{GateScale, explain};

pub(super) const MAX_REPEATS: u64 = 1000;
/// In standard errors of the measured noise: how far more runs may move an estimate.
const MAX_DRIFT: f64 = 3.0;

/// A change as a gate sees it: on the scale of the tests, and the larger the worse.
pub(super) struct Regression {
    pub evidence: MetricTest,
    contrast: ConservativeDifference,
    pub limit: f64,
    scale: GateScale,
}

impl Regression {
    pub fn new(evidence: MetricTest, limit: f64) -> Self {
        let scale = GateScale::new(limit, evidence.absolute, evidence.baseline);
        let contrast = if scale.sign > 0.0 { evidence.contrast.clone() } else { evidence.contrast.clone().negated() };
        Self { evidence, contrast, limit: scale.limit, scale }
    }

    /// `None` for a cap, and for a metric that a run set lacks.
    pub fn of(compared: &ComparedSets, test: &MetricThreshold) -> Option<Self> {
        let (key, limit) = test.as_change()?;
        Some(Self::new(compared.evidence(key)?, limit))
    }

    fn shown(&self, value: f64) -> String {
        self.scale.shown(value)
    }

    fn judge(&self, is_significant: bool) -> (GateOutcome, String) {
        let bound = self.contrast.interval(1.0 - 2.0 * self.evidence.level).map(|it| it.high);
        let worsening = Worsening { estimate: self.contrast.estimate, bound, is_significant };
        explain(worsening.against(self.limit), worsening.estimate, self.limit, |value| self.shown(value))
    }

    /// Whether the assumed noise alone would leave the gate undecided, wherever more runs may move the estimate.
    pub fn is_out_of_reach(&self) -> bool {
        let (assumed, estimate) = (self.evidence.assumed_error, self.contrast.estimate);
        let Some(whole) = self.contrast.standard_error().filter(|_| assumed > 0.0) else { return false };
        let drift = MAX_DRIFT * (whole.powi(2) - assumed.powi(2)).max(0.0).sqrt();
        let margin = restart::gate_margin(assumed);
        estimate - drift > self.limit - margin && estimate + drift < self.limit.max(margin)
    }

    /// In each run set, if the estimate and the noise stay as they are.
    fn repeats_needed(&self, gated: usize) -> Option<u64> {
        let MetricTest { units: [before, after], level, assumed_error, .. } = self.evidence;
        let variance = before.variance.or(after.variance)? + after.variance.or(before.variance)?;
        let estimate = self.contrast.estimate;
        let level = if estimate > self.limit { level / gated as f64 } else { level };
        let project = |n: f64, shift: f64| {
            let error = (variance / n).sqrt();
            let assumed = t_quantile(1.0 - level, f64::INFINITY) * assumed_error;
            Interval::around(estimate + shift * error, assumed.hypot(t_quantile(1.0 - level, 2.0 * n - 2.0) * error))
        };
        size_to_decide(estimate, self.limit, MAX_REPEATS, project).map(|n| n.max(before.n.min(after.n) as u64 + 1))
    }

    /// What would decide an inconclusive gate, with the repeats where more would.
    fn advice(&self, compared: &ComparedSets, gated: usize) -> (String, Option<u64>) {
        let has_own_traffic = compared.differ_in_trace && !compared.sets.iter().all(|set| set.varies_traffic());
        let repeats = self.repeats_needed(gated).filter(|_| !has_own_traffic && self.evidence.doubt.is_none());
        let counts_starts = self.evidence.counts_starts && !compared.sets.iter().all(|set| set.is_ungrouped_table());
        let unit = if counts_starts { "server start" } else { "run" };
        let advice = match repeats {
            _ if let Some(doubt) = self.evidence.doubt => doubt.to_string(),
            _ if has_own_traffic => "send both the same traffic, with one --seed and one length".into(),
            Some(repeats) => format!("about {} of each would decide it", counted(repeats, unit)),
            None if !self.contrast.is_testable() => "give each at least three runs".into(),
            None if self.evidence.assumed_error > 0.0 => {
                format!("more runs can't decide it, because noise between server starts is assumed; {ADVICE}")
            }
            None => "it lies so near the limit that no number of runs is likely to decide it".into(),
        };
        (advice, repeats)
    }
}

/// The chance of a false failure is shared among this many `gates`.
pub(super) fn check(compared: &ComparedSets, tests: &[MetricThreshold], gates: usize) -> Vec<GateCheck> {
    let changes: Vec<_> = tests.iter().map(|test| Regression::of(compared, test)).collect();
    let p_values: Vec<_> = changes.iter().flatten().map(|it| it.evidence.p_worse(&it.contrast)).collect();
    let mut adjusted = holm(&p_values).into_iter();
    let check = |(test, change): (&MetricThreshold, Option<Regression>)| {
        let (key, limit) = match test {
            MetricThreshold::Cap { key, max } => return cap(compared.sets[1], key, *max),
            MetricThreshold::Change { key, limit } => (key, *limit),
        };
        let inconclusive = |reason| GateCheck::new(key, Some(limit), GateOutcome::Inconclusive, reason);
        let Some(change) = change else { return inconclusive("a result has no valid run with this metric".into()) };
        let doubt = || bursts::doubt(compared, key, limit).or_else(|| worse_unpaired(compared, key, limit));
        match change.judge(adjusted.next().is_some_and(|p| p < LEVEL / gates as f64)) {
            (GateOutcome::Inconclusive, reason) => {
                let (advice, repeats_needed) = change.advice(compared, p_values.len() * gates);
                GateCheck { repeats_needed, ..inconclusive(format!("{reason}; {advice}")) }
            }
            (GateOutcome::Pass, _) if let Some(doubt) = doubt() => {
                inconclusive(format!("{} is inside the limit, but {doubt}", change.shown(change.contrast.estimate)))
            }
            (outcome, reason) => GateCheck::new(key, Some(limit), outcome, reason),
        }
    };
    tests.iter().zip(changes).map(check).collect()
}

/// Why the paired runs are no pass, where the candidate has others too and those would fail.
fn worse_unpaired(compared: &ComparedSets, key: &str, limit: f64) -> Option<String> {
    let current = compared.columns[1].get(key).filter(|_| compared.unpaired_runs() > 0)?;
    let paired: BTreeSet<_> = compared.traces.iter().flat_map(|[_, runs]| runs).collect();
    let unpaired = current.with_values(|run| current.value_of(run).filter(|_| !paired.contains(&run)));
    let change =
        Regression::new(compared.completed(MetricTest::of([compared.columns[0].get(key)?, &unpaired])?), limit);
    let (outcome, _) = change.judge(change.evidence.p_worse(&change.contrast) < LEVEL);
    let seen = change.shown(change.contrast.estimate);
    (outcome == GateOutcome::Fail)
        .then(|| format!("it is {seen} in the runs that have no pair; give the baseline as many"))
}

/// No test: every run counts, valid or not.
pub(crate) fn cap(current: &RunSet, key: &str, max: f64) -> GateCheck {
    let shown = |value: f64| if key == metric::ERRORS { value.to_string() } else { percent(value) };
    let limit = shown(max);
    let values = || current.entries.iter().map(|entry| entry.run.metrics.get(key));
    let (outcome, reason) = match values().flatten().reduce(f64::max) {
        Some(worst) if worst > max => {
            (GateOutcome::Fail, format!("a run had {}, and the limit is {limit}", shown(worst)))
        }
        Some(_) if values().all(|it| it.is_some()) => (GateOutcome::Pass, format!("no run had more than {limit}")),
        _ => (GateOutcome::Inconclusive, "not every run has this metric".into()),
    };
    GateCheck::new(key, Some(max), outcome, reason)
}
