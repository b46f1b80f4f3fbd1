//! What a result came to. The exit code, a report's verdict and JUnit all follow from its [`Outcome`].

mod experiment;
mod measurement;
mod reason;
mod types;

pub use reason::{Reason, Status};
pub use types::{Check, CheckKind, Outcome};
