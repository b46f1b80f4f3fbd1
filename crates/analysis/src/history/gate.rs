//! A gate on a history: each metric's latest level against its first, by the rule of every gate.
//!
//! A level needs several results, so the latest result is also tested alone. It fails the gate if it is significantly
//! past the limit, and it prevents a verdict on the level that it contradicts. What keeps a comparison of the first
//! result with the latest from passing, such as failed requests or shorter replies, does so here too.

use tailmark_core::{GateCheck, GateOutcome, Threshold};
use tailmark_stats::{Difference, GateDecision, Worsening, holm};
use tailmark_util::ParseError;
use tailmark_util::text::counted;

use super::{History, HistorySeries, LEVEL, MetricHistory};
use crate::MetricThreshold;
use crate::compare::gate::cap;
use crate::compare::{CompareOptions, VALIDITY_CHECK, compare};
use crate::gate::{GateScale, explain};

impl History {
    /// Fills in each series' `gate_checks`. Fails for a limit on a metric that no series' latest result has.
    pub fn apply_gate(&mut self, limits: &[Threshold], allow_different_workloads: bool) -> Result<(), ParseError> {
        let resolve =
            |limit| self.series.iter().map(|it| MetricThreshold::new(limit, &it.latest)).min_by_key(Result::is_err);
        let limits = limits.iter().filter_map(resolve).collect::<Result<Vec<_>, _>>()?;
        let level = LEVEL / self.series.len() as f64;
        let options = CompareOptions { gate: limits, allow_different_workloads, ..CompareOptions::default() };
        for series in self.series.iter_mut().filter(|_| !options.gate.is_empty()) {
            let of_ends = compare(&series.first, &series.latest, &options).gate_checks.into_iter();
            series.gate_checks = series.check(&options.gate, level);
            series.gate_checks.extend(of_ends.filter(|check| check.metric == VALIDITY_CHECK));
        }
        Ok(())
    }
}

impl HistorySeries {
    /// `level` is the chance of a false failure that the limits share.
    fn check(&self, limits: &[MetricThreshold], level: f64) -> Vec<GateCheck> {
        let is_in_latest = |it: &&MetricHistory| it.points.last().is_some_and(|it| it.result + 1 == self.results.len());
        let gated = |threshold: &MetricThreshold| {
            let MetricThreshold::Change { key, limit } = threshold else { return None };
            Some(GatedMetric::new(self.metrics.iter().filter(is_in_latest).find(|it| it.key == *key)?, *limit))
        };
        let gated: Vec<_> = limits.iter().map(gated).collect();
        let changes = gated.iter().flatten().flat_map(|it| it.changes);
        let p_values: Vec<_> = changes.map(|change| change.map_or(1.0, Difference::p_above)).collect();
        let mut significant = holm(&p_values).into_iter().map(|p| p < level);
        let check = |(threshold, gated): (&MetricThreshold, Option<GatedMetric>)| match threshold {
            MetricThreshold::Cap { key, max } => cap(&self.latest, key, *max),
            MetricThreshold::Change { key, limit } => {
                let (outcome, reason) = match gated {
                    Some(gated) => gated.judge([(); 2].map(|()| significant.next() == Some(true))),
                    None => (GateOutcome::Inconclusive, "the latest result lacks this metric".into()),
                };
                GateCheck::new(key, Some(*limit), outcome, reason)
            }
        };
        limits.iter().zip(gated).map(check).collect()
    }
}

struct GatedMetric {
    scale: GateScale,
    /// From the first level to the latest level, and to the latest result. Larger is worse.
    changes: [Option<Difference>; 2],
    /// Two levels understate a steady rise by half, so a trend that is not ruled out must also be inside the limit.
    as_trend: Option<Difference>,
    results: usize,
}

impl GatedMetric {
    fn new(history: &MetricHistory, limit: f64) -> Self {
        let scale = GateScale::new(limit, history.is_absolute, history.points[0].fitted);
        let worsening = |it: Difference| Difference { estimate: scale.sign * it.estimate, ..it };
        let changes = [history.level_change, history.latest_change].map(|change| change.map(worsening));
        Self { scale, changes, as_trend: history.rival_change.map(worsening), results: history.points.len() }
    }

    /// `significant` is for each of the changes.
    fn judge(&self, significant: [bool; 2]) -> (GateOutcome, String) {
        use GateDecision::{Fail, MayBeNoise, Pass};
        let decide = |change: Difference, is_significant| {
            let (estimate, bound) = (change.estimate, Some(change.interval(1.0 - 2.0 * LEVEL).high));
            (Worsening { estimate, bound, is_significant }.against(self.scale.limit), estimate)
        };
        let [level, latest] = [0, 1].map(|at| Some(decide(self.changes[at]?, significant[at])));
        let doubt = self.as_trend.map(|change| decide(change, false)).filter(|(it, _)| !matches!(it, Pass(_)));
        let explained = |subject: &str, (decision, estimate)| {
            let (outcome, reason) = explain(decision, estimate, self.scale.limit, |value| self.scale.shown(value));
            (outcome, format!("{subject}: {reason}"))
        };
        let (of_level, of_latest) = ("first to latest level", "first level to latest result");
        match (level, latest) {
            (Some((Fail, estimate)), Some((Pass(_), _))) => {
                let seen = self.scale.shown(estimate);
                (
                    GateOutcome::Inconclusive,
                    format!("{of_level}: {seen}, but the latest result is back inside the limit"),
                )
            }
            (Some(level @ (Fail, _)), _) => explained(of_level, level),
            (_, Some(latest @ (Fail, _))) | (Some((Pass(_), _)), Some(latest @ (MayBeNoise(_), _))) => {
                explained(of_latest, latest)
            }
            (Some((Pass(_), _)), _) if let Some((_, estimate)) = doubt => {
                let (seen, limit) = (self.scale.shown(estimate), self.scale.shown(self.scale.limit));
                let reason = format!("a trend of {seen} is not ruled out, and may be past the limit of {limit}");
                (GateOutcome::Inconclusive, reason)
            }
            (Some(level), _) => explained(of_level, level),
            (None, _) => {
                let (has, advice) = (counted(self.results as u64, "result"), "`tailmark compare` gates two");
                (GateOutcome::Inconclusive, format!("a gate needs 3 results and this history has {has}; {advice}"))
            }
        }
    }
}
