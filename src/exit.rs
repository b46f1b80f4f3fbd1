//! Exit codes, and the errors that end a command.

use std::process::ExitCode;

use tailmark_lab::PreflightError;
use tailmark_load::SetupError;
use tailmark_probe::TooFewDescriptors;
use tailmark_record::store::FileError;
use tailmark_record::{Gate, Stop};
use tailmark_sim::ProfileError;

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
    pub fn of_gate(gate: Option<Gate>) -> Self {
        match gate {
            Some(Gate::Fail) => Self::Failed,
            Some(Gate::Inconclusive) => Self::Inconclusive,
            Some(Gate::Pass) | None => Self::Fine,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        (exit as u8).into()
    }
}

/// `None` where a command ran to its end, or to a limit of the user's.
pub fn exit_of_stop(stop: Option<Stop>) -> Option<Exit> {
    let stop = stop.filter(|stop| !stop.is_a_limit())?;
    Some(if stop == Stop::Interrupted { Exit::Interrupted } else { Exit::NoMeasurement })
}

pub type Outcome = Result<Exit, Fault>;

#[derive(Debug)]
pub struct Fault {
    pub exit: Exit,
    pub message: String,
}

impl Fault {
    pub fn usage(message: impl ToString) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub fn no_measurement(message: impl ToString) -> Self {
        Self { exit: Exit::NoMeasurement, message: message.to_string() }
    }

    pub fn report(self) -> Exit {
        console::error(&self.message);
        self.exit
    }
}

impl From<PreflightError> for Fault {
    fn from(error: PreflightError) -> Self {
        match error {
            PreflightError::Usage(message) => Self::usage(message),
            PreflightError::Unavailable(message) => Self::no_measurement(message),
        }
    }
}

macro_rules! bad_input {
    ($($error:ty),*) => {$(
        impl From<$error> for Fault {
            fn from(error: $error) -> Self {
                Self::usage(error)
            }
        }
    )*};
}
bad_input!(FileError, ProfileError, SetupError, TooFewDescriptors);
