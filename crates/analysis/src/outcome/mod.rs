//! What a result came to. The exit code, a report's verdict and JUnit all follow from its [`Outcome`].

mod experiment;
mod measurement;
mod reason;
mod tune;

use std::fmt;

use tailmark_core::{GateCheck, GateOutcome, metric};

pub use self::reason::{Reason, Status};
use crate::slo::SloFinding;

/// What a result or a comparison came to. It displays as its reasons, in one sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub status: Status,
    /// The one that decides the status comes first. Empty for a pass.
    pub reasons: Vec<Reason>,
    pub checks: Vec<Check>,
    /// In an experiment: what is inconclusive beside a fault, and outranks it if that counts as a failure.
    undecided: Option<Reason>,
}

/// One thing that a result was checked for: a test case, in CI.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub kind: CheckKind,
    pub outcome: GateOutcome,
    /// May be empty.
    pub reason: String,
}

/// What a [`Check`] is about. It displays as the check's name.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckKind {
    ValidMeasurement,
    /// One limit of a gate, by its metric.
    Gate(String),
    Slo(SloFinding),
    SloAtSomePoint,
    ConfirmedCapacity,
    FeasibleSetting,
    TunedSetting,
    ExperimentEnded,
    Stage(String),
    /// A stage, and an arm that it left out.
    StageArm(String, String),
    AllGates,
    ValidLatestResult,
    /// In a history, by its metric.
    NoWorse(String),
}

impl Outcome {
    /// Passed where there is no reason.
    pub fn new(reasons: impl IntoIterator<Item = Reason>) -> Self {
        let reasons: Vec<_> = reasons.into_iter().collect();
        let status = reasons.first().map_or(Status::Passed, Reason::status);
        Self { status, reasons, checks: Vec::new(), undecided: None }
    }

    /// A `fault` comes before a gate and an SLO, except that errors or a crash still fail a gate.
    pub fn judge(fault: Option<Reason>, gate: Option<GateOutcome>, slo: Option<GateOutcome>) -> Self {
        let reasons = match (fault, gate.max(slo)) {
            (Some(errors @ Reason::TooManyErrors(_)), _) if slo == Some(GateOutcome::Fail) => {
                vec![Reason::SloMissed, errors]
            }
            (Some(fault), _) if fault.status() == Status::NoMeasurement && gate == Some(GateOutcome::Fail) => {
                vec![Reason::GateFailed, fault]
            }
            (Some(fault), _) => vec![fault],
            (None, None | Some(GateOutcome::Pass)) => Vec::new(),
            (None, worst) => {
                let reasons = match worst == Some(GateOutcome::Fail) {
                    true => [Reason::GateFailed, Reason::SloMissed],
                    false => [Reason::GateInconclusive, Reason::SloInconclusive],
                };
                [gate, slo].into_iter().zip(reasons).filter(|(it, _)| *it == worst).map(|(_, it)| it).collect()
            }
        };
        Self::new(reasons)
    }

    /// Of several comparisons with one baseline: the worst of their gates.
    pub fn of_gates(gates: impl IntoIterator<Item = Option<GateOutcome>>) -> Self {
        Self::judge(None, gates.into_iter().flatten().max(), None)
    }

    /// With an inconclusive gate or SLO counted as `counts_as`, which is what `--on-inconclusive` chooses.
    pub fn with_inconclusive_as(mut self, counts_as: GateOutcome) -> Self {
        let undecided = match self.status {
            Status::Inconclusive => self.reasons.clone(),
            Status::NoMeasurement if counts_as == GateOutcome::Fail => self.undecided.take().into_iter().collect(),
            Status::NoMeasurement | Status::Passed | Status::Failed | Status::Interrupted => Vec::new(),
        };
        // A search that did not finish is no gate.
        if matches!(undecided[..], [] | [Reason::SearchUnfinished(_)]) {
            return self;
        }
        let teardown = self.reasons.last().filter(|it| **it == Reason::TeardownFailed).cloned();
        let failure = undecided.into_iter().chain([Reason::InconclusiveFails]).chain(teardown);
        match counts_as {
            GateOutcome::Pass => Self { status: Status::Passed, reasons: Vec::new(), ..self },
            GateOutcome::Inconclusive => self,
            GateOutcome::Fail => Self { status: Status::Failed, reasons: failure.collect(), ..self },
        }
    }

    /// What went wrong with the measurement itself. `None` for one that succeeded, whatever it found.
    pub fn fault(&self) -> Option<&Reason> {
        self.reasons.iter().find(|it| matches!(it.status(), Status::NoMeasurement | Status::Interrupted))
    }

    fn with_checks(mut self, checks: impl IntoIterator<Item = Check>) -> Self {
        self.checks.extend(checks);
        self
    }

    fn with_gate_checks<'a>(self, checks: impl IntoIterator<Item = &'a GateCheck>) -> Self {
        let check = |it: &GateCheck| Check::new(CheckKind::Gate(it.metric.clone()), it.outcome, &it.reason);
        self.with_checks(checks.into_iter().map(check))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reasons.iter().enumerate().try_for_each(|(place, reason)| match reason {
            _ if place == 0 => write!(f, "{reason}"),
            Reason::InconclusiveFails => write!(f, ", {reason}"),
            Reason::TeardownFailed => write!(f, "; and {reason}"),
            _ => write!(f, ", and {reason}"),
        })
    }
}

impl From<Status> for GateOutcome {
    /// As a test case: a result without a valid measurement fails.
    fn from(status: Status) -> Self {
        match status {
            Status::Passed => Self::Pass,
            Status::Inconclusive => Self::Inconclusive,
            Status::Failed | Status::NoMeasurement | Status::Interrupted => Self::Fail,
        }
    }
}

impl Check {
    fn new(kind: CheckKind, outcome: GateOutcome, reason: impl Into<String>) -> Self {
        Self { kind, outcome, reason: reason.into() }
    }
}

impl fmt::Display for CheckKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ValidMeasurement => f.write_str("a valid measurement"),
            Self::Gate(key) => write!(f, "gate: {}", metric::label(key)),
            Self::Slo(SloFinding { limit, .. }) => {
                write!(f, "SLO: {} within {}", metric::label(&limit.metric.key()), limit.limit)
            }
            Self::SloAtSomePoint => f.write_str("some point meets the SLO"),
            Self::ConfirmedCapacity => f.write_str("a confirmed capacity"),
            Self::FeasibleSetting => f.write_str("a feasible setting, in simulation"),
            Self::TunedSetting => f.write_str("a setting to use"),
            Self::ExperimentEnded => f.write_str("the experiment came to its end"),
            Self::Stage(stage) => write!(f, "stage {stage}"),
            Self::StageArm(stage, arm) => write!(f, "stage {stage}, arm {arm}"),
            Self::AllGates => f.write_str("all gates"),
            Self::ValidLatestResult => f.write_str("a valid latest result"),
            Self::NoWorse(key) => write!(f, "no worse: {}", metric::label(key)),
        }
    }
}
