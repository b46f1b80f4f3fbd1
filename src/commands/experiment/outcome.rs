//! A study's exit code, with its reason.

use tailmark_analysis::StudyOutcome;
use tailmark_record::experiment::{Cell, Experiment, StageOutcome};
use tailmark_record::{Gate, WarningCode};

use crate::exit::{Exit, Fault, Outcome};

const UNRELEASED: &str = "a teardown failed, so its host may still cost money";

pub fn of(study: &Experiment, when_undecided: Exit) -> Outcome {
    let arms =
        |applies: fn(&&Cell) -> bool| study.arms.iter().filter(applies).map(Cell::label).collect::<Vec<_>>().join(", ");
    let stopped = || study.stopped.map(|halt| format!("the study ended because {halt}"));
    let fault = match StudyOutcome::of(study) {
        StudyOutcome::Interrupted => Exit::Interrupted.because("the study was interrupted"),
        StudyOutcome::GateFailed => Exit::Failed.because("a gate failed"),
        StudyOutcome::SloMissed => {
            let names = arms(|cell| cell.result.slo_outcome() == Some(Gate::Fail));
            Exit::Failed.because(format!("the SLO was missed by {names}"))
        }
        StudyOutcome::CommandFailed => Exit::Failed.because("a stage's command failed its gate or its SLO"),
        StudyOutcome::Undecided if when_undecided == Exit::Fine => return Ok(Exit::Fine),
        StudyOutcome::Undecided => when_undecided.for_undecided(what_is_undecided(study)),
        _ if when_undecided == Exit::Failed && StudyOutcome::has_undecided_gate(study) => {
            when_undecided.for_undecided(what_is_undecided(study))
        }
        StudyOutcome::NothingMeasured | StudyOutcome::Halted => {
            Fault::no_measurement(stopped().unwrap_or("nothing was measured".into()))
        }
        StudyOutcome::ArmWithoutRuns => {
            let names = arms(|cell| !cell.result.runs.is_empty() && cell.result.counted_runs().is_empty());
            Fault::no_measurement(format!("there is no valid run of {names}"))
        }
        StudyOutcome::TooManyErrors => {
            let names = arms(|cell| cell.result.too_many_errors().is_some());
            Fault::no_measurement(format!("too many requests of {names} failed"))
        }
        StudyOutcome::StageBroken => Fault::no_measurement(broken_stage(study)),
        StudyOutcome::ServerChanged => {
            let names = arms(|cell| cell.result.runs.iter().any(|run| run.warns(WarningCode::ServerChanged)));
            Fault::no_measurement(format!("the server of {names} changed during the study"))
        }
        StudyOutcome::TeardownFailed => return Err(Fault::no_measurement(UNRELEASED)),
        StudyOutcome::Fine => return Ok(Exit::Fine),
    };
    let is_unreleased = study.hosts.iter().any(|host| host.teardown_failed);
    Err(if is_unreleased { fault.exit.because(format!("{}; and {UNRELEASED}", fault.message)) } else { fault })
}

fn what_is_undecided(study: &Experiment) -> String {
    let of_slo: Vec<_> = study.arms.iter().filter(|cell| cell.result.slo_inconclusive).map(Cell::label).collect();
    match (study.gate, &of_slo[..]) {
        (Some(Gate::Inconclusive), _) => "a gate is inconclusive".into(),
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
