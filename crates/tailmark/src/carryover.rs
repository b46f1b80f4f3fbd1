//! What a server's replies in one run mean for the next.

use std::sync::{Mutex, PoisonError};

use tailmark_core::{Nanos, RequestRecord, TokenUsage};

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
