//! Runs to their summary, and whether they agree.

use std::collections::BTreeMap;

use tailmark_core::metric::Stat;
use tailmark_core::{GateOutcome, TargetCiWidth, metric};
use tailmark_stats::{MeanEstimate, samples_to_bound};

use crate::column::Column;
use crate::reproducibility::reproducibility;
use crate::result::{Breakdown, RunResult, Summary};
use crate::{RunSet, judge_slo, slo_outcome};

/// A measurement that stops when its interval is tight favours intervals that are too tight. Taken at this level, they
/// hold the truth 95 times in 100 all the same.
const SEQUENTIAL_CONFIDENCE: f64 = 0.98;

pub(crate) fn confidence(set: &RunSet) -> f64 {
    if set.is_sequential() { SEQUENTIAL_CONFIDENCE } else { 0.95 }
}

/// Sets all that follows from a measurement's runs.
pub fn conclude(measurement: &mut RunResult) {
    let mut set = RunSet::of("", measurement);
    let (columns, confidence) = (set.columns(), confidence(&set));
    measurement.summary = summarise(&columns, confidence);
    measurement.reproducibility = reproducibility(measurement, &set, &columns);
    let mut of_group = |grouping, place: usize| {
        let runs = set.entries.iter_mut().map(|entry| &mut entry.run);
        runs.for_each(|run| run.metrics = run.groups.by(grouping).get(place).cloned().unwrap_or_default());
        summarise(&set.columns(), confidence)
    };
    measurement.groups = Breakdown::new(&measurement.plan, |grouping, count| {
        (0..count).map(|place| of_group(grouping, place)).collect()
    });
    let slo = slo_outcome(&judge_slo(&measurement.plan, &measurement.counted_runs()));
    measurement.slo_met = slo.map(|outcome| outcome == GateOutcome::Pass);
    measurement.slo_inconclusive = slo == Some(GateOutcome::Inconclusive);
}

fn summarise(columns: &BTreeMap<String, Column>, confidence: f64) -> BTreeMap<String, Summary> {
    columns.iter().filter_map(|(key, column)| Some((key.clone(), summary_of(column, confidence)?))).collect()
}

/// Over several server starts, the interval is as wide as either their means or the runs make it.
pub(crate) fn summary_of(column: &Column, confidence: f64) -> Option<Summary> {
    let runs = column.sample(|value| value)?;
    let half_width = |sample: MeanEstimate| sample.interval(confidence).map(|interval| interval.high - sample.mean);
    let of_units = column.sample_of_units(|value| value).and_then(half_width).unwrap_or(0.0);
    let half = half_width(runs).map(|half| half.max(of_units));
    let (low, high) = half.map(|half| (runs.mean - half, runs.mean + half)).unzip();
    Some(Summary { n: runs.n, mean: runs.mean, stdev: runs.stdev(), cv: runs.cv(), low, high })
}

/// Whether the runs behind a summary had too few requests for a percentile.
pub fn is_thin(summary: &BTreeMap<String, Summary>, stat: Stat) -> bool {
    let mean = |key| summary.get(key).map_or(0.0, |it: &Summary| it.mean);
    matches!(stat, Stat::Percentile(rank) if mean(metric::REQUESTS) - mean(metric::ERRORS) < samples_to_bound(rank / 100.0) as f64)
}

/// The parts of `--until` that are not met, each with the half-width reached.
pub fn loose_metrics(measurement: &RunResult) -> Vec<(&TargetCiWidth, Option<f64>)> {
    let reached = |wanted: &TargetCiWidth| {
        let summary = measurement.summary.get(&wanted.metric)?;
        let half_width = summary.high? - summary.mean;
        Some(if half_width == 0.0 { 0.0 } else { half_width / summary.mean.abs() })
    };
    let wanted = measurement.plan.peeking.iter().flat_map(|sequential| &sequential.until);
    wanted.map(|it| (it, reached(it))).filter(|(it, got)| got.is_none_or(|got| got > it.share)).collect()
}
