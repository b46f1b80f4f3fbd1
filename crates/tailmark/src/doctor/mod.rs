//! Whether this client can measure a load, and whether a server lets itself be measured.
//!
//! What can't be observed is `None` or an error, never a guess. The checks turn observations into lines, with no I/O.

mod checks;
mod probe_requests;
mod run;
mod self_test;
mod spec;
#[cfg(test)]
mod test_fixtures;

use tailmark_core::{Observer, RequestRecord, StopReason, Tick};

pub use self::run::{DoctorResult, Step, check};
pub use self::spec::DoctorSpec;

/// Keeps a run's records, and ends it at the first failure: after one, the rest would only cost time or money.
#[derive(Default)]
struct RecordCollector(Vec<RequestRecord>);

impl Observer for RecordCollector {
    fn record(&mut self, record: RequestRecord) {
        self.0.push(record);
    }

    fn tick(&mut self, _: Tick) -> Option<StopReason> {
        self.0.iter().any(|record| record.failure().is_some()).then_some(StopReason::MaxErrorRate)
    }
}
