//! A file for each command.

pub mod audit;
pub mod capacity;
pub mod compare;
pub mod completions;
pub mod corpus;
pub mod demo;
pub mod doctor;
pub mod env;
pub mod eval;
pub mod experiment;
pub mod export;
pub mod import;
mod measure;
pub mod merge;
pub mod noise;
pub mod recover;
pub mod report;
pub mod run;
mod saving;
pub mod schema;
pub mod shard;
pub mod sim;
pub mod supervise;
pub mod sweep;
mod sweep_common;

use tailmark::PreparedRun;
use tailmark_analysis::RunSet;
use tailmark_analysis::result::RunResult;
use tailmark_host::system::ProvenanceInputs;

use crate::exit::CliError;

/// A measurement with no runs yet.
fn begin(ready: &PreparedRun, salt: u64, notes: &[(String, String)]) -> RunResult {
    let (target, mut environment) = (&ready.plan.target, ready.environment.clone());
    // Only another machine can fail to answer, and none is asked.
    let _ = ProvenanceInputs {
        url: target.url.as_deref(),
        model: Some(&target.model),
        notes,
        ..ProvenanceInputs::default()
    }
    .fill(&mut environment);
    let mut measurement = RunResult::new(ready.plan.clone(), salt, environment, jiff::Timestamp::now());
    measurement.warnings = ready.warnings.clone();
    measurement
}

fn require_valid(side: &RunSet) -> Result<(), CliError> {
    if side.counted().next().is_some() {
        return Ok(());
    }
    let mut warnings = side.trials.iter().flat_map(|trial| &trial.run.warnings);
    let why = warnings.find(|warning| warning.code.invalidates()).map(|warning| format!(": {}", warning.message));
    let killed = side.trials.is_empty().then(|| "; if its process was killed, try `tailmark recover`".into());
    Err(CliError::no_measurement(format!("{} has no valid run{}", side.name, why.or(killed).unwrap_or_default())))
}

fn require_one_workload(sides: &[&RunSet], any_workload: bool) -> Result<(), CliError> {
    if any_workload {
        return Ok(());
    }
    if let Some((names, differences)) = tailmark_analysis::table_load_differences(sides) {
        return require_none(differences, names, "give each workload a table of its own");
    }
    let mut plans = sides.iter().flat_map(|side| side.setups.iter().map(|setup| (&side.name, &setup.plan)));
    let Some((first_name, first)) = plans.next() else { return Ok(()) };
    plans.try_for_each(|(name, plan)| {
        let advice = match plan.imported.as_ref().is_some_and(|origin| origin.part.is_some()) {
            true => "name single runs of a file as FILE:N",
            false => "measure one workload",
        };
        require_none(tailmark_analysis::workload_differences(first, plan), [first_name, name], advice)
    })
}

fn require_none(differences: Vec<String>, [first, other]: [&String; 2], advice: &str) -> Result<(), CliError> {
    if differences.is_empty() {
        return Ok(());
    }
    Err(CliError::usage(format!(
        "{} different workloads ({}), so a difference would not be the server's; {advice}, or give \
         --allow-different-workloads",
        if first == other { format!("{first} holds") } else { format!("{first} and {other} have") },
        differences.join("; ")
    )))
}
