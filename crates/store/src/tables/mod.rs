//! Tables of runs and of claims. What is ambiguous is an error that names its line.

mod claims;
mod header_detect;
mod load;
mod runs;

pub use claims::parse_claims;
pub use runs::{RowLabels, RunTable, TRACE_PREFIX, TableRun, parse_runs};
