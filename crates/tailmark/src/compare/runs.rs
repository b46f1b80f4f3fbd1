//! Compares sets of runs: results, tables, and the arms of an experiment.

use tailmark_analysis::result::Comparison;
use tailmark_analysis::{CompareOptions, RunSet};
use tailmark_core::{GateOutcome, Slo, metric};
use tailmark_store::{compare_with_records, reanalyse};

use super::checks::{require_one_workload, require_valid};
use crate::error::Error;
use crate::spec::VerdictSpec;

/// With the metrics that only its records give: those of another `slo`, and the gate's percentiles.
pub fn with_metrics(mut runs: RunSet, slo: Option<&Slo>, verdict: &VerdictSpec) -> Result<RunSet, Error> {
    let needs_records = |error| Error::usage(format!("{error}; another SLO or percentile needs the raw records"));
    reanalyse(&mut runs, slo, &verdict.percentiles()).map_err(needs_records)?;
    Ok(runs)
}

/// Each of the other `sets` against the first. `main` names the main metrics, where they are not the default ones.
pub fn against_first(sets: &[&RunSet], verdict: &VerdictSpec, main: &[String]) -> Result<Vec<Comparison>, Error> {
    let (baseline, candidates) = (sets[0], &sets[1..]);
    require_valid(baseline)?;
    require_one_workload(sets, verdict.allow_different_workloads)?;
    let rules = CompareOptions { main: main.into(), ..verdict.rules(baseline, candidates.len())? };
    candidates.iter().map(|candidate| judge(baseline, candidate, &rules)).collect()
}

fn judge(baseline: &RunSet, candidate: &RunSet, rules: &CompareOptions) -> Result<Comparison, Error> {
    let comparison = compare_with_records(baseline, candidate, rules);
    // Errors or a crash fail a gate even where they left no valid run.
    if comparison.current.runs == 0 && comparison.gate == Some(GateOutcome::Fail) {
        return Ok(comparison);
    }
    require_valid(candidate)?;
    let gated = || rules.gate.iter().map(|test| test.key());
    let has = |key: &str| candidate.counted().any(|(_, entry)| entry.run.metrics.get(key).is_some());
    let problem = if let Some(key) = gated().find(|key| !has(key)) {
        format!("--fail-on-regression: {}", candidate.lacks(key))
    } else if let Some(key) = gated().find(|key| metric::is_of_slo(key) && !baseline.shares_slo(candidate)) {
        format!("--fail-on-regression: the results have {key} under different SLOs; give one with --slo")
    } else if comparison.metrics.is_empty() {
        let advice = "give the columns the same names and units, as in ttft_p95_ms";
        format!("{} and {} have no metric in common; {advice}", baseline.name, candidate.name)
    } else {
        return Ok(comparison);
    };
    Err(Error::Usage(problem))
}
