//! Why a run was stopped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

crate::labelled! {
    /// Why a run ended before its plan did.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    pub enum StopReason {
        Interrupted = "it was interrupted";
        MaxTime = "--max-time was reached";
        MaxTotalTokens = "--max-total-tokens was reached";
        MaxCost = "--max-cost was reached";
        /// With no limit on spending given, it was about to pass twice the dry run's estimate.
        TwiceEstimate =
            "it could have spent over twice the dry run's estimate; --max-total-tokens or --max-cost sets \
             another limit";
        CorpusSpent = "--no-repeat-corpus had no row left for the run";
        /// A window of a search had shown what it was for.
        Decided = "its outcome was clear";
        MaxErrorRate = "--max-error-rate was exceeded";
        AllFailed = "every request of a run failed";
        /// The server asked for a longer wait than [`Failure::MAX_RETRY_AFTER`](crate::Failure::MAX_RETRY_AFTER).
        RetryAfter = "the server's Retry-After asked for a wait of over 10 minutes";
        ServerLost = "the server stopped accepting connections";
        ServerChanged = "the server was restarted or replaced";
        CannotSave = "its records could not be written";
        ClientFailed = "the client could not continue";
        /// The process died, and the run was rebuilt from its records.
        Killed = "the process was killed";
    }
}

impl StopReason {
    /// A bound that the user set was reached, which is no fault.
    pub fn is_a_limit(self) -> bool {
        use StopReason::*;
        matches!(self, MaxTime | MaxTotalTokens | MaxCost | TwiceEstimate | CorpusSpent | Decided)
    }
}
