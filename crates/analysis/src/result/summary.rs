//! One metric over several runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One metric over the counted runs. With one run, only its mean can be had.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub n: usize,
    pub mean: f64,
    pub stdev: Option<f64>,
    pub cv: Option<f64>,
    /// The 95% interval of the mean.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// A 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mode {
    pub mean: f64,
    pub share: f64,
    /// Numbered from 1 over all runs given, the invalid ones too.
    pub runs: Vec<usize>,
}
