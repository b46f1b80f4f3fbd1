//! What every stored result begins with, and its kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{Environment, StopReason, Warning};

pub const FORMAT: &str = "tailmark/1";

/// The fields that all kinds of result have. Each kind flattens it into its JSON, and dereferences to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResultHeader<Stop = StopReason> {
    pub format: String,
    #[schemars(with = "tailmark_core::time::Timestamp")]
    pub started_at: jiff::Timestamp,
    /// Less was measured than planned, or the measurement is still going on.
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stop>,
    /// In an experiment, only the client's: each arm has its server's. In a simulated sweep, the default setting's.
    pub environment: Environment,
    /// Those that concern the whole result.
    pub warnings: Vec<Warning>,
    /// It is unfinished, and a process was writing its file when that was read. Not stored.
    #[serde(skip)]
    pub is_running: bool,
}

impl<Stop> ResultHeader<Stop> {
    /// Of a measurement that has just begun.
    pub fn new(environment: Environment, started_at: jiff::Timestamp) -> Self {
        let (format, warnings) = (FORMAT.into(), Vec::new());
        Self { format, started_at, partial: true, stopped: None, environment, warnings, is_running: false }
    }

    /// Adds `warning`, unless there is one with its code.
    pub fn warn(&mut self, warning: Warning) {
        if self.warnings.iter().all(|known| known.code != warning.code) {
            self.warnings.push(warning);
        }
    }

    /// Ends the measurement, which stays partial only if it was stopped.
    pub fn finish(&mut self) {
        self.partial = self.stopped.is_some();
    }

    /// It is still running, or its process was killed.
    pub fn is_unfinished(&self) -> bool {
        self.partial && self.stopped.is_none()
    }
}

/// Makes the fields of a result's `header` read as its own, as they are in its JSON.
macro_rules! deref_to_header {
    ($result:ty $(, $stop:ty)?) => {
        impl std::ops::Deref for $result {
            type Target = $crate::result::header::ResultHeader$(<$stop>)?;

            fn deref(&self) -> &Self::Target {
                &self.header
            }
        }

        impl std::ops::DerefMut for $result {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.header
            }
        }
    };
}
pub(super) use deref_to_header;

/// The kind of a result that is not a plain run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultKind {
    Experiment,
    Sweep,
    Capacity,
    Eval,
    Drift,
    SimSweep,
    Tune,
}

impl ResultKind {
    /// With its article.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Experiment => "an experiment",
            Self::Sweep => "a sweep",
            Self::Capacity => "a capacity search",
            Self::Eval => "an eval",
            Self::Drift => "a drift check",
            Self::SimSweep => "a simulated sweep of settings",
            Self::Tune => "a search for server settings",
        }
    }
}
