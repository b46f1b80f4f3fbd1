//! A study's exit code, with its reason.

use tailmark_analysis::ExperimentOutcome;
use tailmark_analysis::result::experiment::{ArmResult, Experiment, StageOutcome};
use tailmark_core::{GateOutcome, WarningCode};

use crate::exit::{CliError, Exit, Outcome};

const UNRELEASED: &str = "a teardown failed, so its host may still cost money";

pub fn of(study: &Experiment, when_undecided: Exit) -> Outcome {
    let arms = |applies: fn(&&ArmResult) -> bool| {
        study.arms.iter().filter(applies).map(ArmResult::label).collect::<Vec<_>>().join(", ")
    };
    let stopped = || study.stopped.map(|halt| format!("the study ended because {halt}"));
    let fault = match ExperimentOutcome::of(study) {
        ExperimentOutcome::Interrupted => Exit::Interrupted.because("the study was interrupted"),
        ExperimentOutcome::GateFailed => Exit::Failed.because("a gate failed"),
        ExperimentOutcome::SloMissed => {
            let names = arms(|cell| cell.result.slo_outcome() == Some(GateOutcome::Fail));
            Exit::Failed.because(format!("the SLO was missed by {names}"))
        }
        ExperimentOutcome::CommandFailed => Exit::Failed.because("a stage's command failed its gate or its SLO"),
        ExperimentOutcome::Undecided if when_undecided == Exit::Fine => return Ok(Exit::Fine),
        ExperimentOutcome::Undecided => when_undecided.for_undecided(what_is_undecided(study)),
        _ if when_undecided == Exit::Failed && ExperimentOutcome::has_undecided_gate(study) => {
            when_undecided.for_undecided(what_is_undecided(study))
        }
        ExperimentOutcome::NothingMeasured | ExperimentOutcome::Halted => {
            CliError::no_measurement(stopped().unwrap_or("nothing was measured".into()))
        }
        ExperimentOutcome::ArmWithoutRuns => {
            let names = arms(|cell| !cell.result.runs.is_empty() && cell.result.counted_runs().is_empty());
            CliError::no_measurement(format!("there is no valid run of {names}"))
        }
        ExperimentOutcome::TooManyErrors => {
            let names = arms(|cell| cell.result.too_many_errors().is_some());
            CliError::no_measurement(format!("too many requests of {names} failed"))
        }
        ExperimentOutcome::StageBroken => CliError::no_measurement(broken_stage(study)),
        ExperimentOutcome::ServerChanged => {
            let names = arms(|cell| cell.result.runs.iter().any(|run| run.warns(WarningCode::ServerChanged)));
            CliError::no_measurement(format!("the server of {names} changed during the study"))
        }
        ExperimentOutcome::TeardownFailed => return Err(CliError::no_measurement(UNRELEASED)),
        ExperimentOutcome::Fine => return Ok(Exit::Fine),
    };
    let is_unreleased = study.hosts.iter().any(|host| host.teardown_failed);
    Err(if is_unreleased { fault.exit.because(format!("{}; and {UNRELEASED}", fault.message)) } else { fault })
}

fn what_is_undecided(study: &Experiment) -> String {
    let of_slo: Vec<_> = study.arms.iter().filter(|cell| cell.result.slo_inconclusive).map(ArmResult::label).collect();
    match (study.gate, &of_slo[..]) {
        (Some(GateOutcome::Inconclusive), _) => "a gate is inconclusive".into(),
        (_, []) => "a stage's command is inconclusive".into(),
        _ => format!("the SLO is inconclusive for {}", of_slo.join(", ")),
    }
}

fn broken_stage(study: &Experiment) -> String {
    let broken = study.stages.iter().find_map(|stage| {
        let verb = match stage.outcome {
            StageOutcome::Failed => "failed",
            StageOutcome::Skipped => "was skipped",
            _ if !stage.skipped.is_empty() => "left out an arm",
            _ => return None,
        };
        let why = stage.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        Some(format!("stage {} {verb}{why}", stage.name.as_ref()?))
    });
    broken.unwrap_or("a stage's command measured nothing".into())
}
