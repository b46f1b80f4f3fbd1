//! The kinds of result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
        }
    }
}
