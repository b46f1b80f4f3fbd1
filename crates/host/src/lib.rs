//! What surrounds a run: the machines at both ends, their GPUs and limits, and what an engine shows of itself.

pub mod process;
mod shell;
pub mod system;
pub mod telemetry;

pub use shell::{Output, Shell};

/// A machine or a source of telemetry that could not be asked, or whose answer can't be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProbeError(pub String);

impl From<String> for ProbeError {
    fn from(message: String) -> Self {
        Self(message)
    }
}
