//! The outcome of an experiment.

use tailmark_core::{GateOutcome, WarningCode};

use super::{Check, CheckKind, Outcome, Reason};
use crate::result::RunResult;
use crate::result::experiment::{ArmResult, Experiment, ExperimentStop, StageOutcome, StageResult};

/// The exit codes of a stage's command that measured what it should.
const PASSED: Option<i32> = Some(0);
const FAILED: Option<i32> = Some(1);
const INCONCLUSIVE: Option<i32> = Some(3);

impl Experiment {
    /// What it came to: the first reason that holds, and a failed teardown beside any other.
    pub fn outcome(&self) -> Outcome {
        self.outcome_if(Reason::of_unfinished(&self.header))
    }

    /// For an invocation that has just ended. Stages that it was not asked to run are no fault of it.
    pub fn invocation_outcome(&self) -> Outcome {
        self.outcome_if(None)
    }

    fn outcome_if(&self, unfinished: Option<Reason>) -> Outcome {
        // Its gates and SLOs have yet to see all their runs.
        if unfinished == Some(Reason::Running) {
            return Outcome::new(unfinished).with_checks(self.checks());
        }
        let undecided = self.undecided();
        let teardown = self.hosts.iter().any(|host| host.teardown_failed).then_some(Reason::TeardownFailed);
        let mut reasons: Vec<_> = self.failure().into_iter().chain(teardown).collect();
        if reasons.is_empty() {
            reasons.extend(unfinished.or(undecided.clone()));
        }
        Outcome { undecided, ..Outcome::new(reasons) }.with_checks(self.checks())
    }

    fn exit_codes(&self) -> impl Iterator<Item = Option<i32>> {
        self.stages.iter().flat_map(|stage| &stage.commands).map(|command| command.exit_code)
    }

    /// The labels of the arms of which something `holds`, if there are any.
    fn arms_where(&self, holds: fn(&RunResult) -> bool) -> Option<Vec<String>> {
        let labels: Vec<_> = self.arms.iter().filter(|arm| holds(&arm.result)).map(ArmResult::label).collect();
        (!labels.is_empty()).then_some(labels)
    }

    fn failure(&self) -> Option<Reason> {
        let is_empty = self.exit_codes().next().is_none() && self.arms.iter().all(|arm| arm.result.runs.is_empty());
        let has_changed = |it: &RunResult| it.runs.iter().any(|run| run.warns(WarningCode::ServerChanged));
        let reasons = [
            (self.stopped == Some(ExperimentStop::Interrupted)).then_some(Reason::ExperimentInterrupted),
            (self.gate == Some(GateOutcome::Fail)).then_some(Reason::SomeGateFailed),
            self.arms_where(|it| it.slo_outcome() == Some(GateOutcome::Fail)).map(Reason::ArmsMissSlo),
            self.exit_codes().any(|code| code == FAILED).then_some(Reason::CommandFailed),
            is_empty.then_some(Reason::NothingMeasured(self.stopped)),
            self.arms_where(|it| !it.runs.is_empty() && it.counted_runs().is_empty()).map(Reason::ArmsWithoutRuns),
            self.arms_where(|it| it.too_many_errors().is_some()).map(Reason::ArmsWithErrors),
            self.stopped.filter(|stop| !stop.is_a_limit()).map(Reason::ExperimentStopped),
            self.broken_stage().map(Reason::StageBroken),
            self.arms_where(has_changed).map(Reason::ServerChanged),
        ];
        reasons.into_iter().flatten().next()
    }

    fn broken_stage(&self) -> Option<String> {
        let described = |stage: &StageResult| {
            let verb = match stage.outcome {
                StageOutcome::Failed => "failed",
                StageOutcome::Skipped => "was skipped",
                _ if !stage.skipped.is_empty() => "left out an arm",
                StageOutcome::Pending | StageOutcome::Passed | StageOutcome::Inconclusive => return None,
            };
            let why = stage.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            Some(format!("stage {} {verb}{why}", stage.name.as_ref()?))
        };
        let has_gap = self.stages.iter().any(|stage| !stage.skipped.is_empty())
            || self.exit_codes().any(|code| ![PASSED, INCONCLUSIVE].contains(&code));
        self.stages.iter().find_map(described).or(has_gap.then(|| "a stage's command measured nothing".into()))
    }

    fn undecided(&self) -> Option<Reason> {
        (self.gate == Some(GateOutcome::Inconclusive))
            .then_some(Reason::SomeGateInconclusive)
            .or(self.arms_where(|it| it.slo_inconclusive).map(Reason::ArmsInconclusive))
            .or(self.exit_codes().any(|code| code == INCONCLUSIVE).then_some(Reason::CommandInconclusive))
    }

    fn checks(&self) -> Vec<Check> {
        let (ended, why) = match self.stopped {
            Some(stop) if stop.is_a_limit() => (GateOutcome::Inconclusive, stop.to_string()),
            Some(stop) => (GateOutcome::Fail, stop.to_string()),
            None if let Some(why) = Reason::of_unfinished(&self.header) => (GateOutcome::Fail, why.to_string()),
            None => (GateOutcome::Pass, String::new()),
        };
        let mut checks = vec![Check::new(CheckKind::ExperimentEnded, ended, why)];
        for stage in &self.stages {
            let Some(name) = &stage.name else { continue };
            let outcome = match stage.outcome {
                StageOutcome::Failed | StageOutcome::Skipped => Some(GateOutcome::Fail),
                StageOutcome::Inconclusive => Some(GateOutcome::Inconclusive),
                StageOutcome::Pending | StageOutcome::Passed => None,
            };
            let why = stage.reason.as_deref().unwrap_or("");
            checks.extend(outcome.map(|outcome| Check::new(CheckKind::Stage(name.clone()), outcome, why)));
            checks.extend(stage.skipped.iter().map(|(arm, why)| {
                Check::new(CheckKind::StageArm(name.clone(), arm.clone()), GateOutcome::Fail, format!("skipped: {why}"))
            }));
        }
        checks.extend(self.gate.map(|it| Check::new(CheckKind::AllGates, it, "the worst of the experiment's gates")));
        checks
    }
}
