//! What holds the runs on one server back: the user's limits, and what the server's replies have shown.

use std::sync::{Mutex, PoisonError};

use tailmark_core::{Budget, Nanos, RequestRecord, TokenUsage};

/// Bounds on a whole measurement, which load and questions share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Of tokens and dollars.
    pub budget: Budget,
    /// On the backend's clock.
    pub max_time: Option<Nanos>,
    /// The share of a run's requests that may fail.
    pub max_error_rate: Option<f64>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Carryover {
    /// As [`Budget::excess`](tailmark_core::Budget::excess).
    pub excess: TokenUsage,
    /// When the last `Retry-After` runs out.
    pub retry_at: Nanos,
}

impl Carryover {
    pub fn add(&mut self, record: &RequestRecord) {
        let retry_at = record.failure().and_then(|failure| failure.retry_after).map(|wait| record.end + wait);
        (self.excess, self.retry_at) =
            (self.excess.max(record.excess()), self.retry_at.max(retry_at.unwrap_or_default()));
    }
}

/// Shared by all protocols that use one server. Its time is on the backend's clock.
#[derive(Default)]
pub struct SharedCarryover(Mutex<Carryover>);

impl SharedCarryover {
    pub(crate) fn get(&self) -> Carryover {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn extend(&self, more: Carryover) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known = Carryover { excess: known.excess.max(more.excess), retry_at: known.retry_at.max(more.retry_at) };
    }
}
