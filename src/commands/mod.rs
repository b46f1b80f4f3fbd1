//! A file for each command.

mod asking;
pub mod audit;
pub mod capacity;
pub mod compare;
pub mod completions;
pub mod corpus;
pub mod demo;
pub mod doctor;
pub mod drift;
pub mod env;
pub mod eval;
pub mod experiment;
pub mod export;
pub mod import;
pub mod keep;
pub mod merge;
pub mod noise;
pub mod recover;
pub mod report;
pub mod run;
mod saving;
pub mod schema;
mod series;
pub mod shard;
pub mod sim;
pub mod sweep;

use std::path::PathBuf;

use tailmark_analysis::Side;
use tailmark_lab::Ready;
use tailmark_probe::Survey;
use tailmark_record::Measurement;

use crate::exit::Fault;

/// A measurement with no runs yet.
fn begin(ready: &Ready, salt: u64, notes: &[(String, String)]) -> Measurement {
    let (target, mut environment) = (&ready.plan.target, ready.environment.clone());
    // Only another machine can fail to answer, and none is asked.
    let _ = Survey { url: target.url.as_deref(), model: Some(&target.model), notes, ..Survey::default() }
        .fill(&mut environment);
    let mut measurement = Measurement::new(ready.plan.clone(), salt, environment, jiff::Timestamp::now());
    measurement.warnings = ready.warnings.clone();
    measurement
}

/// The runs in these files and folders, of which at least one must be valid.
fn load_valid(paths: &[PathBuf], any_workload: bool) -> Result<Side, Fault> {
    let side = tailmark_lab::load_side(paths)?;
    require_valid(&side)?;
    require_one_workload(&[&side], any_workload)?;
    Ok(side)
}

fn require_valid(side: &Side) -> Result<(), Fault> {
    if side.counted().next().is_some() {
        return Ok(());
    }
    let mut warnings = side.trials.iter().flat_map(|trial| &trial.run.warnings);
    let why = warnings.find(|warning| warning.code.invalidates()).map(|warning| format!(": {}", warning.message));
    let killed = side.trials.is_empty().then(|| "; if its process was killed, try `tailmark recover`".into());
    Err(Fault::no_measurement(format!("{} has no valid run{}", side.name, why.or(killed).unwrap_or_default())))
}

fn require_one_workload(sides: &[&Side], any_workload: bool) -> Result<(), Fault> {
    let mut plans = sides.iter().flat_map(|side| side.setups.iter().map(|setup| (&side.name, &setup.plan)));
    let Some((first_name, first)) = plans.next().filter(|_| !any_workload) else { return Ok(()) };
    plans.try_for_each(|(name, plan)| match tailmark_analysis::workload_differences(first, plan).join("; ") {
        differences if differences.is_empty() => Ok(()),
        differences => Err(Fault::usage(format!(
            "{} different workloads ({differences}), so a difference would not be the server's; \
             {}, or give --allow-different-workloads",
            if name == first_name { format!("{name} holds") } else { format!("{first_name} and {name} have") },
            match plan.imported.as_ref().is_some_and(|origin| origin.part.is_some()) {
                true => "name single runs of a file as FILE:N",
                false => "measure one workload",
            }
        ))),
    })
}
