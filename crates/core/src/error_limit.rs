//! How many of a run's requests may fail. Failed requests have no latency, so past a few the rest are a biased sample.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Threshold, metric};

pub const DEFAULT_MAX_ERROR_RATE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorLimit {
    Rate(f64),
    Count(u64),
}

impl Default for ErrorLimit {
    fn default() -> Self {
        Self::Rate(DEFAULT_MAX_ERROR_RATE)
    }
}

impl ErrorLimit {
    /// That of `--max-error-rate`, or else a gate's.
    pub fn chosen<'a>(max_error_rate: Option<f64>, gate: impl IntoIterator<Item = &'a Threshold>) -> Option<Self> {
        let of_gate = gate.into_iter().find_map(|limit| match *limit {
            Threshold::Cap { metric: metric::ERRORS, max } => Some(Self::Count(max as u64)),
            Threshold::Cap { max, .. } => Some(Self::Rate(max)),
            _ => None,
        });
        max_error_rate.map(Self::Rate).or(of_gate)
    }
}
