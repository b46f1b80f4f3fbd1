//! Exit codes, and the errors that end a command.

use std::process::ExitCode;

use tailmark::Error;
use tailmark::spec::{OnInconclusive, VerdictSpec};
use tailmark_analysis::Status;
use tailmark_core::{GateOutcome, StopReason};
use tailmark_util::text::printable;

use crate::console;

pub const HELP: &str = "Exit codes: 0 fine, 1 a gate or SLO failed, 2 bad usage or input, 3 a gate or SLO is inconclusive, \
                        4 no valid measurement, 130 interrupted (what was measured is saved).";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    Failed = 1,
    Usage = 2,
    Inconclusive = 3,
    NoMeasurement = 4,
    Interrupted = 130,
}

impl Exit {
    pub fn because(self, reason: impl ToString) -> CliError {
        CliError { exit: self, message: reason.to_string() }
    }

    /// As the code that `--on-inconclusive` chose.
    pub fn for_undecided(self, reason: String) -> CliError {
        let rule = if self == Self::Failed { ", which --on-inconclusive fail counts as a failure" } else { "" };
        self.because(reason + rule)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        (exit as u8).into()
    }
}

/// `None` where a command ran to its end, or to a limit of the user's.
pub fn fault_of_stop(stop: Option<StopReason>) -> Option<CliError> {
    let stop = stop.filter(|stop| !stop.is_a_limit())?;
    let exit = if stop == StopReason::Interrupted { Exit::Interrupted } else { Exit::NoMeasurement };
    Some(exit.because(format!("the measurement stopped because {stop}")))
}

/// A command ends with any other code than 0 by a [`CliError`], whose reason is printed last.
pub type Outcome = Result<Exit, CliError>;

/// Ends a command as `outcome` says.
pub fn conclude(outcome: &tailmark_analysis::Outcome) -> Outcome {
    let exit = match outcome.status {
        Status::Passed => return Ok(Exit::Fine),
        Status::Failed => Exit::Failed,
        Status::Inconclusive => Exit::Inconclusive,
        Status::NoMeasurement => Exit::NoMeasurement,
        Status::Interrupted => Exit::Interrupted,
    };
    Err(exit.because(outcome))
}

/// What a command that measured soundly ends with. `when_undecided` is the code of what is inconclusive.
pub fn judged(gate: Option<GateOutcome>, slo: Option<GateOutcome>, when_undecided: Exit) -> Outcome {
    let worst = gate.max(slo);
    let reason = |words: [&str; 2]| {
        let reasons = [gate, slo].into_iter().zip(words).filter(|(outcome, _)| *outcome == worst);
        reasons.map(|(_, words)| words).collect::<Vec<_>>().join(", and ")
    };
    match worst {
        Some(GateOutcome::Fail) => Err(Exit::Failed.because(reason(["the gate failed", "the SLO was missed"]))),
        Some(GateOutcome::Inconclusive) if when_undecided != Exit::Fine => {
            Err(when_undecided.for_undecided(reason(["the gate is inconclusive", "the SLO is inconclusive"])))
        }
        _ => Ok(Exit::Fine),
    }
}

/// The exit codes that the verdict's settings lead to.
pub trait VerdictExit {
    /// The exit code of a gate or an SLO that is inconclusive.
    fn when_undecided(&self) -> Exit;

    fn outcome(&self, gate: Option<GateOutcome>, slo: Option<GateOutcome>) -> Outcome {
        judged(gate, slo, self.when_undecided())
    }
}

impl VerdictExit for VerdictSpec {
    fn when_undecided(&self) -> Exit {
        match self.on_inconclusive {
            Some(OnInconclusive::Fail) => Exit::Failed,
            Some(OnInconclusive::Pass) => Exit::Fine,
            None => Exit::Inconclusive,
        }
    }
}

#[derive(Debug)]
pub struct CliError {
    pub exit: Exit,
    pub message: String,
}

impl CliError {
    pub fn usage(message: impl ToString) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub fn no_measurement(message: impl ToString) -> Self {
        Self { exit: Exit::NoMeasurement, message: message.to_string() }
    }

    /// Errors or a crash fail a gate even where they left no valid measurement.
    pub fn under(self, gate: Option<GateOutcome>) -> Self {
        match (self.exit, gate) {
            (Exit::NoMeasurement, Some(GateOutcome::Fail)) => {
                Exit::Failed.because(format!("the gate failed, and {}", self.message))
            }
            _ => self,
        }
    }

    pub fn report(self) -> Exit {
        match self.exit {
            Exit::Usage | Exit::NoMeasurement => console::error(&self.message),
            exit => console::note(format!("Exit code {}: {}\n", exit as u8, printable(&self.message, 2000))),
        }
        self.exit
    }
}

impl<E: Into<Error>> From<E> for CliError {
    fn from(error: E) -> Self {
        match error.into() {
            Error::Usage(message) => Self::usage(message),
            Error::Interrupted(message) => Exit::Interrupted.because(message),
            Error::NoMeasurement(message) => Self::no_measurement(message),
        }
    }
}
