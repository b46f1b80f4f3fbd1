//! How much of each metric is noise.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::Warning;

use crate::result::{Bounds, Mode, Summary};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Noise {
    /// Those that count.
    pub runs: usize,
    /// The server starts that they span.
    pub sittings: usize,
    pub simulated: bool,
    /// Each run had its own traffic, so the run-to-run interval covers the noise of the trace too.
    pub varied_traffic: bool,
    pub metrics: BTreeMap<String, MetricNoise>,
    /// The requests that carry the modes of `forensics.metric`, the largest shift first.
    pub flips: Vec<BimodalRequest>,
    pub forensics: Option<ModeAttribution>,
    pub warnings: Vec<Warning>,
}

/// How much of one metric is noise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricNoise {
    /// Its interval says whether this trace would give the same number again.
    #[serde(flatten)]
    pub summary: Summary,
    /// One more run falls within this share of the mean, 95 times in 100.
    pub one_run_error: Option<f64>,
    pub one_run_suffices: bool,
    pub repeats_needed: RepeatsNeeded,
    /// From the lowest up; one where there is one.
    pub modes: Vec<Mode>,
    /// How well this trace pins the service's true value.
    pub trace: Option<Bounds>,
    /// The fitted change from the first run to the last, as a share of the mean, where it is significant.
    pub trend: Option<f64>,
    /// In the order of the runs.
    pub values: Vec<f64>,
}

/// For a 95% interval of this half-width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RepeatsNeeded {
    #[serde(rename = "10%")]
    pub for_10_percent: Option<u64>,
    #[serde(rename = "5%")]
    pub for_5_percent: Option<u64>,
}

/// A request whose latency differs between the runs of the lowest mode and those of the highest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BimodalRequest {
    /// Its id in the raw records.
    pub request: u64,
    pub shift_ms: f64,
    pub low_ms: f64,
    pub high_ms: f64,
    /// After the first measured request.
    pub arrival_s: f64,
    pub prompt_tokens: u32,
    pub output_tokens: u32,
    /// In the low mode, and in the high one.
    pub cached_tokens: Option<[u32; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModeAttribution {
    /// The metric whose modes are explained.
    pub metric: String,
    /// Which latency of each request was looked at.
    pub latency: String,
    /// The requests that every run of both modes measured.
    pub requests: usize,
    /// The median size of the shift of those that don't flip.
    pub rest_shift_ms: f64,
    /// What sets the flipping requests apart.
    pub findings: Vec<String>,
}
