//! Whether a server gave the same results from run to run.

use std::collections::BTreeMap;

use tailmark_core::metric::{self, Direction};
use tailmark_core::{Plan, WarningCode};
use tailmark_stats::{SECTIONS, find_modes, variance_ratio_tail};
use tailmark_util::text::{counted, percent};

use crate::RunSet;
use crate::column::Column;
use crate::result::{Reproducibility, ReproducibilityVerdict, RunResult};

/// Runs agree when each headline metric's CV is under this.
pub const CV_LIMIT: f64 = 0.05;
/// For each metric, of the test that runs differ by more than their traffic explains.
const EXCESS_LEVEL: f64 = 0.002;

pub(crate) fn reproducibility(result: &RunResult, set: &RunSet, columns: &BTreeMap<String, Column>) -> Reproducibility {
    let plan = &result.plan;
    let unsteady = plan.headlines().into_iter().filter_map(|key| unsteady(plan, set, &key, columns.get(&key)?));
    let (mut reasons, runs): (Vec<_>, _) = (unsteady.collect(), result.counted_runs());
    let errors: u64 = runs.iter().map(|run| run.metrics.count(metric::ERRORS)).sum();
    let invalid = result.runs.iter().filter(|run| run.was_lost()).count() as u64;
    match runs.len() {
        0 => reasons.push("no run is valid".into()),
        1 => reasons.push("one run can't show how much is noise".into()),
        _ => {}
    }
    if invalid > 0 && !runs.is_empty() {
        reasons.push(format!("{} left out", counted(invalid, "invalid run")));
    }
    if errors > 0 {
        reasons.push(format!("{} failed", counted(errors, "request")));
    } else if runs.iter().any(|run| run.warns(WarningCode::Errors)) {
        reasons.push("requests of a warm-up or a drain failed".into());
    }
    let is_patchy = |key: &String| columns.get(key).is_some_and(|column| column.values.len() < runs.len());
    let patchy = plan.headlines().into_iter().filter(is_patchy);
    reasons.extend(patchy.map(|key| format!("not every run has {}", metric::label(&key))));
    Reproducibility {
        verdict: if reasons.is_empty() { ReproducibilityVerdict::Pass } else { ReproducibilityVerdict::Warn },
        reasons,
    }
}

fn unsteady(plan: &Plan, set: &RunSet, key: &str, column: &Column) -> Option<String> {
    let (label, modes) = (metric::label(key), find_modes(&column.values).len());
    let cv = column.sample(|value| value)?.cv().filter(|cv| *cv >= CV_LIMIT).map(percent);
    match () {
        () if plan.varies() => {
            let cv = cv.filter(|_| exceeds_traffic(plan, set, key, column) == Some(true))?;
            Some(format!("{label} has a CV of {cv}, more than its traffic explains"))
        }
        () if modes > 0 => Some(format!("{label} has {modes} modes")),
        () => Some(format!("{label} has a CV of {}", cv?)),
    }
}

/// Sets the variance between runs against that of the sections within them, which met the same server and other traffic.
fn exceeds_traffic(plan: &Plan, set: &RunSet, key: &str, column: &Column) -> Option<bool> {
    // In an open loop, the arrivals set the rates.
    let is_the_traffic = plan.shape.rate().is_some() && metric::direction(key) == Some(Direction::Higher);
    let (logs, traffic) = (column.sample(f64::ln)?, set.traffic_noise(key).filter(|_| !is_the_traffic)?);
    let ratio = logs.variance? / (traffic.powi(2) + (CV_LIMIT / 2.0).powi(2));
    Some(variance_ratio_tail(ratio, (logs.n - 1) as f64, (logs.n * (SECTIONS - 1)) as f64) < EXCESS_LEVEL)
}
