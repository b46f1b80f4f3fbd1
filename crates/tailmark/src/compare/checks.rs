//! What runs must be before they are compared: valid, and of one workload.

use std::path::PathBuf;

use tailmark_analysis::result::LoadLevel;
use tailmark_analysis::{RunConfig, RunSet, table_load_differences, workload_differences};
use tailmark_core::Plan;

use crate::error::Error;
use crate::spec::VerdictSpec;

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
    if differences.is_empty() {
        return Ok(());
    }
    Err(Error::usage(format!(
        "{} different workloads ({}), so a difference would not be the server's; {advice}, or give \
         --allow-different-workloads",
        if first == other { format!("{first} holds") } else { format!("{first} and {other} have") },
        differences.join("; ")
    )))
}
