//! How a run is sampled, and what its samples and tokens are set against.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::seconds;
use crate::{Nanos, Prices, TelemetrySample};

/// It names no URL or command, since those may hold secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Telemetry {
    pub sampled: bool,
    /// The longest wait between two samples of a source.
    #[serde(rename = "period_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub period: Nanos,
    /// How many serve the model, over all replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<NonZeroU32>,
    /// Which of a source's GPUs those are. Empty for all that hold memory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_ids: Vec<String>,
    /// Dollars for one GPU and one hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_price: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_prices: Option<Prices>,
    /// One GPU's peak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_bandwidth_gb_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footprint: Option<ModelMemory>,
}

impl Default for Telemetry {
    fn default() -> Self {
        Self {
            sampled: true,
            period: TelemetrySample::DEFAULT_PERIOD,
            gpus: None,
            gpu_ids: Vec::new(),
            gpu_price: None,
            token_prices: None,
            gpu_bandwidth_gb_s: None,
            footprint: None,
        }
    }
}

impl Telemetry {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_price(&self) -> bool {
        self.gpu_price.is_some() || self.token_prices.is_some()
    }

    /// `None` where nothing is sampled.
    pub fn sampling_period(&self) -> Option<Nanos> {
        self.sampled.then_some(self.period)
    }
}

/// The bytes of a model that a step of decoding may have to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelMemory {
    /// The weights that every token uses.
    pub shared_bytes: f64,
    /// All the routed experts, and the share of them that one token uses.
    pub expert_bytes: f64,
    pub active_share: f64,
    /// For each token of context, in the layers that attend to all of it.
    pub kv_bytes_per_token: f64,
    /// The same in the layers that attend only to the last `window_tokens`.
    pub windowed_kv_bytes_per_token: f64,
    pub window_tokens: f64,
}
