//! Exit codes, and the errors that end a command.

use std::process::ExitCode;

use tailmark::{Error, Status};
use tailmark_util::text::printable;

use crate::console;

pub const HELP: &str = "Exit codes: 0 fine, 1 a gate or SLO failed, 2 bad usage or input, 3 a gate or SLO is inconclusive, \
                        4 no valid measurement, 130 interrupted (what was measured is saved).";

/// The exit codes other than 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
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
}

/// A command can end with a code other than 0 only by a [`CliError`], whose reason is printed last.
pub type Outcome = Result<(), CliError>;

/// Ends a command as `outcome` says.
pub fn conclude(outcome: &tailmark::Outcome) -> Outcome {
    let exit = match outcome.status {
        Status::Passed => return Ok(()),
        Status::Failed => Exit::Failed,
        Status::Inconclusive => Exit::Inconclusive,
        Status::NoMeasurement => Exit::NoMeasurement,
        Status::Interrupted => Exit::Interrupted,
    };
    Err(exit.because(outcome))
}

#[derive(Debug)]
pub struct CliError {
    pub exit: Exit,
    pub message: String,
}

impl CliError {
    pub fn usage(message: impl ToString) -> Self {
        Exit::Usage.because(message)
    }

    /// Prints the reason.
    pub fn report(self) -> ExitCode {
        match self.exit {
            Exit::Usage | Exit::NoMeasurement => console::error(&self.message),
            Exit::Failed | Exit::Inconclusive | Exit::Interrupted => {
                console::note(format!("Exit code {}: {}\n", self.exit as u8, printable(&self.message, 2000)));
            }
        }
        (self.exit as u8).into()
    }
}

impl<E: Into<Error>> From<E> for CliError {
    fn from(error: E) -> Self {
        match error.into() {
            Error::Usage(message) => Exit::Usage.because(message),
            Error::NoMeasurement(message) => Exit::NoMeasurement.because(message),
            Error::Interrupted(message) => Exit::Interrupted.because(message),
        }
    }
}
