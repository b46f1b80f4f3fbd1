//! What surrounds a run: the machines at both ends, their GPUs and limits, and what an engine shows of itself.

pub mod process;
mod shell;
pub mod system;
pub mod telemetry;

pub use shell::{Output, Shell};
pub use tailmark_core::prometheus;

/// A machine that could not be asked, or whose answer can't be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProbeError(pub String);
