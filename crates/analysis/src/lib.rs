//! Records to metrics, warnings and verdicts. Everything here is a pure function of what was recorded.

mod compare;
mod run;
mod summary;

pub use compare::compare;
pub use run::{Row, RunContext, Tally};
pub use summary::{CV_LIMIT, conclude};
