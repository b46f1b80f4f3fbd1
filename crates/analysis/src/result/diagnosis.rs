//! What held a run back, in words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub cause: Bottleneck,
    /// The evidence, and what to try.
    pub message: String,
}

/// In the order in which a run lists them: each may explain those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bottleneck {
    Client,
    Throttling,
    Preemption,
    Queueing,
    PrefillStalls,
    ArrivalBound,
    /// From a later release.
    #[serde(other)]
    Other,
}

impl Bottleneck {
    pub fn label(self) -> &'static str {
        match self {
            Self::Client => "the client",
            Self::Throttling => "throttling",
            Self::Preemption => "preemption",
            Self::Queueing => "queueing",
            Self::PrefillStalls => "prefill stalls",
            Self::ArrivalBound => "arrival-bound",
            Self::Other => "other",
        }
    }
}
