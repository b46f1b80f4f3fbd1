//! Runs to their summary, and whether they agree.

use std::collections::BTreeMap;

use tailmark_record::text::{counted, percent};
use tailmark_record::{Measurement, Reproducibility, Run, Steadiness, Summary, metric};
use tailmark_stats::Sample;

/// Runs agree when each headline metric's CV is under this.
pub const CV_LIMIT: f64 = 0.05;

/// Sets all that follows from a measurement's runs.
pub fn conclude(measurement: &mut Measurement) {
    let runs = measurement.counted_runs();
    let summary = summarise(&runs);
    let reproducibility = reproducibility(measurement, &runs, &summary);
    let is_judged = !measurement.plan.slo.is_empty() && !runs.is_empty();
    measurement.slo_met = is_judged.then(|| runs.iter().flat_map(|run| &run.slo).all(|check| check.met));
    (measurement.summary, measurement.reproducibility) = (summary, reproducibility);
}

pub(crate) fn columns(runs: &[&Run]) -> BTreeMap<String, Vec<f64>> {
    let mut columns = BTreeMap::<String, Vec<f64>>::new();
    for (key, value) in runs.iter().flat_map(|run| run.metrics.iter()) {
        columns.entry(key.into()).or_default().push(value);
    }
    columns
}

fn summarise(runs: &[&Run]) -> BTreeMap<String, Summary> {
    columns(runs).into_iter().filter_map(|(key, values)| Some((key, summary_of(Sample::of(&values)?)))).collect()
}

pub(crate) fn summary_of(sample: Sample) -> Summary {
    let (low, high) = sample.interval(0.95).map(|interval| (interval.low, interval.high)).unzip();
    Summary { n: sample.n, mean: sample.mean, stdev: sample.stdev(), cv: sample.cv(), low, high }
}

fn reproducibility(measurement: &Measurement, runs: &[&Run], summary: &BTreeMap<String, Summary>) -> Reproducibility {
    let unsteady = metric::headlines().into_iter().filter_map(|key| {
        let cv = summary.get(&key)?.cv.filter(|cv| *cv >= CV_LIMIT)?;
        Some(format!("{} has a CV of {}", metric::label(&key), percent(cv)))
    });
    let mut reasons: Vec<_> = unsteady.collect();
    let errors: u64 = runs.iter().map(|run| run.metrics.count(metric::ERRORS)).sum();
    let invalid = measurement.runs.iter().filter(|run| !run.valid).count() as u64;
    match runs.len() {
        0 => reasons.push("no run is valid".into()),
        1 => reasons.push("one run can't show how much is luck".into()),
        _ => {}
    }
    if invalid > 0 && !runs.is_empty() {
        reasons.push(format!("{} left out", counted(invalid, "invalid run")));
    }
    if errors > 0 {
        reasons.push(format!("{} failed", counted(errors, "request")));
    }
    Reproducibility { verdict: if reasons.is_empty() { Steadiness::Pass } else { Steadiness::Warn }, reasons }
}
