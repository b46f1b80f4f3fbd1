//! Whether this client can measure a load, and whether a server lets itself be measured.
//!
//! [`host`], [`link`], [`rehearsal`] and [`questions`] observe, and decide nothing. What can't be observed is `None` or
//! an error, never a guess. [`judge`] turns observations into lines, and does no I/O.

pub mod checks;
pub mod host;
pub mod link;
pub mod probe_requests;
pub mod self_test;
#[cfg(test)]
mod test_fixtures;

use tailmark_core::{Observer, RequestRecord, StopReason, Tick};

/// Keeps a run's records, and ends it at the first failure: after one, the rest would only cost time or money.
#[derive(Default)]
struct RecordCollector(Vec<RequestRecord>);

impl Observer for RecordCollector {
    fn record(&mut self, record: RequestRecord) {
        self.0.push(record);
    }

    fn pulse(&mut self, _: Tick) -> Option<StopReason> {
        self.0.iter().any(|record| record.failure().is_some()).then_some(StopReason::MaxErrorRate)
    }
}
