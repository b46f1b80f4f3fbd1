//! What an experiment came to. Its exit code and its report both follow from this.

use tailmark_core::{GateOutcome, WarningCode};

use crate::result::experiment::{Experiment, ExperimentStop, StageOutcome};

/// The first of these that holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExperimentOutcome {
    Interrupted,
    GateFailed,
    SloMissed,
    /// A stage's own command failed its gate or its SLO.
    CommandFailed,
    NothingMeasured,
    /// An arm ran, and no run of it counts.
    ArmWithoutRuns,
    TooManyErrors,
    /// By its machine, and not by a limit of the user's.
    Halted,
    /// A stage failed or was skipped, left out an arm, or had a command that measured nothing.
    StageBroken,
    /// An arm was given up for that.
    ServerChanged,
    /// A host may still cost money.
    TeardownFailed,
    Undecided,
    Fine,
}

/// The exit codes of a command that measured what it should.
const PASSED: Option<i32> = Some(0);
const FAILED: Option<i32> = Some(1);
const UNDECIDED: Option<i32> = Some(3);

fn codes(study: &Experiment) -> impl Iterator<Item = Option<i32>> {
    study.stages.iter().flat_map(|stage| &stage.commands).map(|done| done.exit_code)
}

impl ExperimentOutcome {
    pub fn of(study: &Experiment) -> Self {
        let results = || study.arms.iter().map(|cell| &cell.result);
        let has_broken_stage = study.stages.iter().any(|stage| {
            let has_not_passed = matches!(stage.outcome, StageOutcome::Skipped | StageOutcome::Failed);
            !stage.skipped.is_empty() || (stage.name.is_some() && has_not_passed)
        });
        match () {
            () if study.stopped == Some(ExperimentStop::Interrupted) => Self::Interrupted,
            () if study.gate == Some(GateOutcome::Fail) => Self::GateFailed,
            () if results().any(|it| it.slo_outcome() == Some(GateOutcome::Fail)) => Self::SloMissed,
            () if codes(study).any(|code| code == FAILED) => Self::CommandFailed,
            () if codes(study).next().is_none() && results().all(|it| it.runs.is_empty()) => Self::NothingMeasured,
            () if results().any(|it| !it.runs.is_empty() && it.counted_runs().is_empty()) => Self::ArmWithoutRuns,
            () if results().any(|it| it.too_many_errors().is_some()) => Self::TooManyErrors,
            () if matches!(
                study.stopped,
                Some(ExperimentStop::NoHost | ExperimentStop::NotIdle | ExperimentStop::CannotSave)
            ) =>
            {
                Self::Halted
            }
            () if has_broken_stage || codes(study).any(|code| ![PASSED, UNDECIDED].contains(&code)) => {
                Self::StageBroken
            }
            () if results().flat_map(|it| &it.runs).any(|run| run.warns(WarningCode::ServerChanged)) => {
                Self::ServerChanged
            }
            () if study.hosts.iter().any(|host| host.teardown_failed) => Self::TeardownFailed,
            () if Self::has_undecided_gate(study) => Self::Undecided,
            () => Self::Fine,
        }
    }

    /// Whatever else went wrong.
    pub fn has_undecided_gate(study: &Experiment) -> bool {
        study.gate == Some(GateOutcome::Inconclusive)
            || study.arms.iter().any(|cell| cell.result.slo_inconclusive)
            || codes(study).any(|code| code == UNDECIDED)
    }
}
