//! Telemetry: what an engine or a GPU showed at one moment of a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Nanos;
use crate::random::mix;
use crate::time::seconds;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TelemetrySample {
    /// On the run's clock. One that was taken just before the run is at 0.
    #[serde(rename = "at_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub at: Nanos,
    /// Its place among the run's engines, or among its sources of GPU readings.
    pub source: u16,
    #[serde(flatten)]
    pub reading: TelemetryValue,
}

impl TelemetrySample {
    pub const DEFAULT_PERIOD: Nanos = Nanos::from_secs(1);

    /// The wait after a run's sample of this number, from 0. The first are short, so that a brief run has a few; all
    /// vary, so that they can't fall in step with a steady load.
    pub fn wait_after(number: u64, period: Nanos) -> Nanos {
        let longest = period.0.min(Nanos::from_millis(50).0 << number.min(20));
        Nanos(longest - mix(number, 0) % (longest / 2 + 1))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the large one is the common one")]
pub enum TelemetryValue {
    Engine(EngineReading),
    Gpus(Vec<GpuReading>),
    /// Why a source that should have answered did not.
    NoEngine(String),
    NoGpus(String),
}

/// Summed over the engine's labels. `None` is a value that it does not show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EngineReading {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<f64>,
    /// Those of `waiting` that may be in prefill or in a transfer of their KV instead, since it does not tell them apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_or_prefill: Option<f64>,
    /// It sets its gauges only at a prefill and once in so many decode steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps_between_updates: Option<u32>,
    /// It only prefills, for requests that wait at a decode server meanwhile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_prefill_only: bool,
    /// The share of its fullest KV pool that is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_usage: Option<f64>,

    // Counters, which go on rising through a restart of the engine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemptions: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_queries: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_hits: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drafts: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_tokens: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted_tokens: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<f64>,

    // The engine's own recent averages, where it has no counters for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hit_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acceptance_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acceptance_length: Option<f64>,

    /// Some counter had fallen since the reading before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_reset: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GpuReading {
    /// Its index, or whatever else tells it from the others of its source.
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_w: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_limit_w: Option<f64>,
    /// A counter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_j: Option<f64>,
    /// The share of the last moment in which any kernel ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub utilization: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mib: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_mhz: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_clock_mhz: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature_c: Option<f64>,
    /// Masks of [`Throttle::bit`]: the reasons that the source reports, and those that held.
    pub throttles_known: u32,
    pub throttles: u32,
}

impl GpuReading {
    pub fn is_under(&self, reason: Throttle) -> Option<bool> {
        (self.throttles_known & reason.bit() != 0).then_some(self.throttles & reason.bit() != 0)
    }

    pub fn set_throttle(&mut self, reason: Throttle, holds: bool) {
        self.throttles_known |= reason.bit();
        self.throttles |= if holds { reason.bit() } else { 0 };
    }

    /// From NVML's mask, which reports all its reasons.
    pub fn set_throttle_mask(&mut self, mask: u64) {
        for reason in Throttle::ALL.into_iter().filter(|reason| *reason != Throttle::Unspecified) {
            self.set_throttle(reason, mask & u64::from(reason.bit()) != 0);
        }
    }
}

crate::labelled! {
    /// Why a GPU's clocks are held down, in the order of NVML's bits.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Throttle {
        Idle = "throttle_idle_share", "idle clocks";
        AppClocks = "throttle_app_clocks_share", "set clocks";
        PowerCap = "throttle_power_cap_share", "power cap";
        HwSlowdown = "throttle_hw_slowdown_share", "hardware slowdown";
        SyncBoost = "throttle_sync_boost_share", "sync boost";
        SwThermal = "throttle_sw_thermal_share", "thermal slowdown";
        HwThermal = "throttle_hw_thermal_share", "hardware thermal slowdown";
        PowerBrake = "throttle_power_brake_share", "power brake";
        DisplayClock = "throttle_display_clock_share", "display clock";
        /// amd-smi says that a GPU is throttled, and not why.
        Unspecified = "throttle_unspecified_share", "unspecified throttling";
    }
}

impl Throttle {
    /// The metric of the share of samples under it, and its name for people.
    pub fn names(self) -> (&'static str, &'static str) {
        (self.name(), self.label())
    }

    pub fn bit(self) -> u32 {
        1 << self as u32
    }
}
