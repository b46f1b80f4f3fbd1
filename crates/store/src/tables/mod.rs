//! Tables of runs and of claims. What is ambiguous is an error that names its line.

mod claims;
pub(crate) mod dated;
mod header_detect;
mod runs;

pub use claims::parse_claims;
pub(crate) use header_detect::FILE_COLUMN;
pub(crate) use runs::TRACE_PREFIX;
pub use runs::{RunTable, parse_runs};
