//! Exit codes, and the errors that end a command.

use std::process::ExitCode;

use tailmark::{Error, Status};
use tailmark_util::text::printable;

use crate::console;

pub const HELP: &str = "Exit codes: 0 success, 1 a gate or SLO failed, 2 bad usage or input, 3 a gate or SLO is inconclusive, \
                        4 no valid measurement, 130 interrupted (what was measured is saved).";

const USAGE_CODE: u8 = 2;

/// A command can end with a code other than 0 only by a [`CliError`], whose reason is printed last.
pub type Outcome = Result<(), CliError>;

/// Ends a command as `outcome` says.
pub fn conclude(outcome: &tailmark::Outcome) -> Outcome {
    match outcome.status {
        Status::Passed => Ok(()),
        status => Err(CliError::Ended(status, outcome.to_string())),
    }
}

#[derive(Debug)]
pub enum CliError {
    Usage(String),
    /// With any status but `Passed`.
    Ended(Status, String),
}

impl CliError {
    pub fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }

    pub fn code_and_reason(&self) -> (u8, &str) {
        match self {
            Self::Usage(why) => (USAGE_CODE, why),
            Self::Ended(status, why) => (status.exit_code(), why),
        }
    }

    /// Prints the reason.
    pub fn report(self) -> ExitCode {
        let (code, why) = self.code_and_reason();
        match self {
            Self::Usage(_) | Self::Ended(Status::NoMeasurement, _) => console::error(why),
            Self::Ended(..) => console::note(format!("Exit code {code}: {}\n", printable(why, 2000))),
        }
        code.into()
    }
}

impl<E: Into<Error>> From<E> for CliError {
    fn from(error: E) -> Self {
        match error.into() {
            Error::Usage(why) => Self::Usage(why),
            Error::NoMeasurement(why) => Self::Ended(Status::NoMeasurement, why),
            Error::Interrupted(why) => Self::Ended(Status::Interrupted, why),
        }
    }
}
