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

pub use self::run::{DoctorResult, Step, check};
pub use self::spec::DoctorSpec;
