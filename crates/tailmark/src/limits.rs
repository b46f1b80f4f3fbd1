//! What ends a measurement early.

use tailmark_core::{Budget, Nanos};

/// Bounds on a whole measurement, which load and questions share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Of tokens and dollars.
    pub budget: Budget,
    /// On the backend's clock.
    pub max_time: Option<Nanos>,
    /// The share of a run's requests that may fail.
    pub max_error_rate: Option<f64>,
}
