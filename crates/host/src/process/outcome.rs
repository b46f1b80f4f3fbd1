//! How commands ended, and what they left behind.

use std::collections::BTreeMap;
use std::fmt;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tailmark_core::Nanos;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessExit {
    Code(i32),
    Signal(i32),
    TimedOut(Nanos),
    Interrupted,
    /// It could not be started or followed, or what it returned can't be read.
    Failed(String),
}

impl ProcessExit {
    pub fn is_success(&self) -> bool {
        *self == Self::Code(0)
    }
}

/// Reads on from "the server" or "the hook".
impl fmt::Display for ProcessExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(127) => f.write_str("exited with code 127, which usually means that a program was not found"),
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(number) => {
                write!(f, "was ended by {}", Signal::try_from(*number).map_or("a signal", Signal::as_str))
            }
            Self::TimedOut(limit) => write!(f, "did not end within {limit}"),
            Self::Interrupted => f.write_str("was interrupted"),
            Self::Failed(why) => write!(f, "failed: {why}"),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HookOutcome {
    pub ending: ProcessExit,
    /// What it returned, even if it then failed. They may be secret.
    pub values: BTreeMap<String, String>,
}

/// What it took to end a server, or the hooks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShutdownReport {
    /// Of the stop command or the teardown, if there was one.
    pub last_command: Option<ProcessExit>,
    /// All have been ended, but for any that is [`LeakKind::Unkillable`].
    pub leaks: Vec<Leak>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leak {
    pub pid: i32,
    /// Its command line, short and without secrets.
    pub name: String,
    pub kind: LeakKind,
}

tailmark_core::labelled! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    pub enum LeakKind {
        LeftGroup = "had left its process group";
        LeftSession = "had left its session";
        Orphaned = "had outlived its parent";
        IgnoredSigterm = "ignored SIGTERM, and was killed";
        /// Another user's, or stuck in a driver.
        Unkillable = "could not be killed, and is still running";
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} ({}) {}", self.pid, self.name, self.kind)
    }
}
