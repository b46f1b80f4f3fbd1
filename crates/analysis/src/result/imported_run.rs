//! One run as another tool's file has it.

use tailmark_core::{ImportSource, RequestRecord, Warning, Window};

use crate::result::{ErrorCount, Metrics};

/// A run as read from another tool's file, before any analysis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImportedRun {
    pub origin: ImportSource,
    /// As in [`crate::Run::stated`].
    pub stated: Metrics,
    /// Empty for [`ImportDetail::Summary`].
    pub records: Vec<RequestRecord>,
    /// The stretch that rates are taken over, where the records don't show it.
    pub window: Option<Window>,
    /// Those that a summary lists.
    pub errors: Vec<ErrorCount>,
    pub warnings: Vec<Warning>,
}

impl ImportedRun {
    /// The names under `stated` of the requests that the tool counts as successes, and of the time that it divides by.
    pub const COMPLETED: &str = "completed";
    pub const DURATION: &str = "duration_s";
}
