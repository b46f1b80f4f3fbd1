//! The outcome of setting one result against another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Warning;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub metrics: BTreeMap<String, MetricChange>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricChange {
    pub baseline: f64,
    pub current: f64,
    /// A fraction of the baseline, or with `absolute` a difference in the metric's unit.
    pub delta: f64,
    pub absolute: bool,
    /// The 95% interval of `delta`, not corrected for the number of metrics.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// At 5%, after Holm's correction over the metrics.
    pub significant: bool,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Better,
    Worse,
    Inconclusive,
}
