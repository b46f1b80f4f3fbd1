//! Why a run was stopped.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a run ended before its plan did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Interrupted,
    MaxTime,
    MaxTotalTokens,
    MaxCost,
    /// With no limit on spending given, it was about to pass twice the dry run's estimate.
    TwiceEstimate,
    CorpusSpent,
    /// A window of a search had shown what it was for.
    Decided,
    MaxErrorRate,
    AllFailed,
    /// The server asked for a longer wait than [`Failure::MAX_RETRY_AFTER`](crate::Failure::MAX_RETRY_AFTER).
    RetryAfter,
    ServerLost,
    ServerChanged,
    CannotSave,
    ClientFailed,
    /// The process died, and the run was rebuilt from its records.
    Killed,
}

impl StopReason {
    /// A bound that the user set was reached, which is no fault.
    pub fn is_a_limit(self) -> bool {
        matches!(
            self,
            Self::MaxTime
                | Self::MaxTotalTokens
                | Self::MaxCost
                | Self::TwiceEstimate
                | Self::CorpusSpent
                | Self::Decided
        )
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupted => "it was interrupted",
            Self::MaxTime => "--max-time was reached",
            Self::MaxTotalTokens => "--max-total-tokens was reached",
            Self::MaxCost => "--max-cost was reached",
            Self::TwiceEstimate => {
                "it could have passed twice the dry run's estimate; --max-total-tokens or --max-cost sets another limit"
            }
            Self::RetryAfter => "the server's Retry-After asked for a wait of over 10 minutes",
            Self::CorpusSpent => "--no-repeat-corpus had no row left for the run",
            Self::Decided => "its outcome was clear",
            Self::MaxErrorRate => "--max-error-rate was passed",
            Self::AllFailed => "every request of a run failed",
            Self::ServerLost => "the server stopped taking connections",
            Self::ServerChanged => "the server was restarted or replaced",
            Self::CannotSave => "its records could not be written",
            Self::ClientFailed => "the client could not go on",
            Self::Killed => "the process was killed",
        })
    }
}
