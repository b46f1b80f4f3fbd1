//! Compares sets of runs: results, tables, and the arms of an experiment. They must be valid, and of one workload.

use std::path::PathBuf;

use tailmark_analysis::result::{Comparison, LoadLevel};
use tailmark_analysis::{CompareOptions, RunConfig, RunSet, table_load_differences, workload_differences};
use tailmark_core::{ErrorLimit, GateOutcome, Plan, Slo, metric};
use tailmark_store::{compare_with_records, reanalyse};

use crate::error::{Error, refuse_if};
use crate::spec::VerdictSpec;

/// With the metrics that only its records give: those of another `slo`, and the gate's percentiles.
pub fn with_metrics(mut runs: RunSet, slo: Option<&Slo>, verdict: &VerdictSpec) -> Result<RunSet, Error> {
    let is_own = !runs.setups.is_empty() && runs.setups.iter().all(|setup| setup.plan.imported.is_none());
    let unsaved = (is_own && runs.entries.iter().all(|entry| entry.records.is_none())).then(|| runs.name.clone());
    let needs_records = |error| match unsaved {
        Some(name) => {
            Error::usage(format!("{name} was not saved, and another percentile needs its records; set `output`"))
        }
        None => Error::usage(format!("{error}; another SLO or percentile needs the raw records")),
    };
    reanalyse(&mut runs, slo, &verdict.percentiles()).map_err(needs_records)?;
    Ok(runs)
}

impl VerdictSpec {
    /// A gate's limit on errors takes the place of the one that `plan` was measured under.
    pub(crate) fn set_error_limit(&self, plan: &mut Plan) {
        plan.error_limit = ErrorLimit::chosen(None, &self.fail_on_regression).or(plan.error_limit);
    }
}

pub fn with_error_limit(mut runs: RunSet, verdict: &VerdictSpec) -> RunSet {
    runs.setups.iter_mut().for_each(|setup| verdict.set_error_limit(&mut setup.plan));
    runs
}

pub(super) fn against_first(
    sets: &[&RunSet],
    verdict: &VerdictSpec,
    main: &[String],
) -> Result<Vec<Comparison>, Error> {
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

/// The runs in these files and folders, of which at least one must be valid.
pub fn load_valid(paths: &[PathBuf], any_workload: bool) -> Result<RunSet, Error> {
    let runs = tailmark_store::load_run_set(paths)?;
    require_valid(&runs)?;
    require_one_workload(&[&runs], any_workload)?;
    Ok(runs)
}

pub fn require_valid(runs: &RunSet) -> Result<(), Error> {
    if runs.counted().next().is_some() {
        return Ok(());
    }
    let mut warnings = runs.entries.iter().flat_map(|entry| &entry.run.warnings);
    let why = warnings.find(|warning| warning.code.invalidates()).map(|warning| format!(": {}", warning.message));
    let killed = runs.entries.is_empty().then(|| "; if its process was killed, try `tailmark recover`".into());
    Err(Error::no_measurement(format!("{} has no valid run{}", runs.name, why.or(killed).unwrap_or_default())))
}

pub fn require_one_workload(sets: &[&RunSet], any_workload: bool) -> Result<(), Error> {
    if any_workload {
        return Ok(());
    }
    if let Some((names, differences)) = table_load_differences(sets) {
        return require_none(differences, names, "give each workload a table of its own");
    }
    let mut plans = sets.iter().flat_map(|runs| runs.setups.iter().map(|setup| (&runs.name, &setup.plan)));
    let Some((first_name, first)) = plans.next() else { return Ok(()) };
    plans.try_for_each(|(name, plan)| {
        let is_part = plan.imported.as_ref().is_some_and(|source| source.part.is_some());
        let advice = if is_part { "name single runs of a file as FILE:N" } else { "measure one workload" };
        require_none(workload_differences(first, plan), [first_name, name], advice)
    })
}

/// Refuses two series of loads whose content differs. Their levels may.
pub fn require_one_content(named: [(&str, &Plan); 2], level: LoadLevel, verdict: &VerdictSpec) -> Result<(), Error> {
    let [baseline, candidate] = named.map(|(name, plan)| {
        let setup = RunConfig { plan: level.over(plan), environment: Default::default(), simulated: false };
        RunSet { name: name.into(), setups: vec![setup], ..RunSet::default() }
    });
    require_one_workload(&[&baseline, &candidate], verdict.allow_different_workloads)
}

fn require_none(differences: Vec<String>, [first, other]: [&String; 2], advice: &str) -> Result<(), Error> {
    let subject = if first == other { format!("{first} holds") } else { format!("{first} and {other} have") };
    let why = format!("different workloads ({}), so a difference may not be the server's", differences.join("; "));
    refuse_if!(!differences.is_empty(), "{subject} {why}; {advice}, or give --allow-different-workloads");
    Ok(())
}
