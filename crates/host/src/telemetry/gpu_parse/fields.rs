//! One GPU's fields, under any tool's names, to a reading.

use std::collections::BTreeMap;

use tailmark_core::{GpuReading, Throttle};
use tailmark_util::text::printable;

/// Each with its factor to the reading's unit. The first that holds a number counts.
type Names = &'static [(&'static str, f64)];

const PERCENT: f64 = 0.01;
const BYTES: f64 = 1.0 / (1 << 20) as f64;
/// dcgm-exporter's stand-ins for a missing metric are larger.
const LARGEST: f64 = 1e9;
const LARGEST_ENERGY: f64 = 1e15;

const POWER: Names = &[
    ("power_draw", 1.0),
    ("power_draw_average", 1.0),
    ("power_draw_instant", 1.0),
    ("gpu_power_readings_power_draw", 1.0),
    ("gpu_power_readings_average_power_draw", 1.0),
    ("gpu_power_readings_instant_power_draw", 1.0),
    ("power_readings_power_draw", 1.0),
    ("power_socket_power", 1.0),
    ("power_average_socket_power", 1.0),
    ("power_current_power", 1.0),
    ("socket_power", 1.0),
    ("power_usage", 1.0),
    ("dcgm_fi_dev_power_usage", 1.0),
    ("nv_gpu_power_usage", 1.0),
];
const POWER_LIMIT: Names = &[
    ("enforced_power_limit", 1.0),
    ("power_limit", 1.0),
    ("gpu_power_readings_current_power_limit", 1.0),
    ("power_readings_enforced_power_limit", 1.0),
    ("power_power_limit", 1.0),
    ("dcgm_fi_dev_enforced_power_limit", 1.0),
    ("dcgm_fi_dev_power_mgmt_limit", 1.0),
    ("nv_gpu_power_limit", 1.0),
];
/// Not amd-smi's, which some releases scale wrongly.
const ENERGY: Names = &[("dcgm_fi_dev_total_energy_consumption", 0.001), ("nv_energy_consumption", 1.0)];
const UTILIZATION: Names = &[
    ("utilization_gpu", PERCENT),
    ("utilization_gpu_util", PERCENT),
    ("usage_gfx_activity", PERCENT),
    ("gfx_activity", PERCENT),
    ("dcgm_fi_dev_gpu_util", PERCENT),
    ("nv_gpu_utilization", 1.0),
];
const MEMORY: Names = &[
    ("memory_used", 1.0),
    ("fb_memory_usage_used", 1.0),
    ("mem_usage_used_vram", 1.0),
    ("used_vram", 1.0),
    ("dcgm_fi_dev_fb_used", 1.0),
    ("nv_gpu_memory_used_bytes", BYTES),
];
const CLOCK: Names = &[
    ("clocks_current_sm", 1.0),
    ("clocks_sm", 1.0),
    ("clocks_sm_clock", 1.0),
    ("clocks_current_graphics", 1.0),
    ("clock_gfx_0_clk", 1.0),
    ("gfx_0_clk", 1.0),
    ("dcgm_fi_dev_sm_clock", 1.0),
];
const MEMORY_CLOCK: Names = &[
    ("clocks_current_memory", 1.0),
    ("clocks_memory", 1.0),
    ("clocks_mem_clock", 1.0),
    ("clock_mem_0_clk", 1.0),
    ("mem_0_clk", 1.0),
    ("dcgm_fi_dev_mem_clock", 1.0),
];
const TEMPERATURE: Names = &[
    ("temperature_gpu", 1.0),
    ("temperature_gpu_temp", 1.0),
    ("temperature_gpu_current_temp", 1.0),
    ("temperature_hotspot", 1.0),
    ("temperature_edge", 1.0),
    ("hotspot", 1.0),
    ("edge", 1.0),
    ("dcgm_fi_dev_gpu_temp", 1.0),
];
const MASKS: [&str; 4] = [
    "clocks_event_reasons_active",
    "clocks_throttle_reasons_active",
    "dcgm_fi_dev_clocks_event_reasons",
    "dcgm_fi_dev_clock_throttle_reasons",
];
/// How the name of each of nvidia-smi's reasons ends.
const REASONS: [(&str, Throttle); 10] = [
    ("idle", Throttle::Idle),
    ("applications_clocks_setting", Throttle::AppClocks),
    ("sw_power_cap", Throttle::PowerCap),
    ("hw_slowdown", Throttle::HwSlowdown),
    ("sync_boost", Throttle::SyncBoost),
    ("sw_thermal_slowdown", Throttle::SwThermal),
    ("hw_thermal_slowdown", Throttle::HwThermal),
    ("hw_power_brake_slowdown", Throttle::PowerBrake),
    ("display_clocks_setting", Throttle::DisplayClock),
    ("display_clock_setting", Throttle::DisplayClock),
];

/// Longer names, and more of them, are no tool's. Kept, a few megabytes of output could fill any memory.
pub(super) const LONGEST_PATH: usize = 200;
const MAX_FIELDS: usize = 1000;

/// By their whole path, in lower case and with `_` between its words.
#[derive(Default)]
pub(super) struct Fields(BTreeMap<String, String>);

impl Fields {
    pub fn filled_by(fill: impl FnOnce(&mut Self)) -> Self {
        let mut fields = Self::default();
        fill(&mut fields);
        fields
    }

    /// The first value of a name stays. A unit in brackets is no part of the name.
    pub fn add(&mut self, path: &str, value: &str) {
        if path.len() > LONGEST_PATH || self.0.len() == MAX_FIELDS {
            return;
        }
        let path = path.split('[').next().unwrap_or(path).to_lowercase();
        let words: Vec<_> = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        self.0.entry(words.join("_")).or_insert_with(|| value.trim().into());
    }

    fn text(&self, names: &[&str]) -> Option<&str> {
        let is_known = |text: &&String| !text.is_empty() && !text.starts_with('[') && *text != "N/A";
        names.iter().find_map(|name| self.0.get(*name).filter(is_known)).map(String::as_str)
    }

    fn number(&self, names: Names, largest: f64) -> Option<f64> {
        names.iter().find_map(|(name, factor)| {
            let number: f64 = self.text(&[name])?.split([' ', '%']).next()?.parse().ok()?;
            Some(number * factor).filter(|value| (0.0..=largest).contains(value))
        })
    }

    pub fn index(&self) -> Option<&str> {
        self.text(&["index", "gpu"])
    }

    pub fn uuid(&self) -> Option<&str> {
        self.text(&["uuid", "gpu_uuid"])
    }

    pub fn name(&self) -> Option<String> {
        self.text(&["name", "product_name", "modelname", "asic_market_name"]).map(|name| printable(name, 100))
    }

    /// Without its id and its name.
    pub fn reading(&self) -> GpuReading {
        let mut gpu = GpuReading {
            power_w: self.number(POWER, LARGEST),
            power_limit_w: self.number(POWER_LIMIT, LARGEST),
            energy_j: self.number(ENERGY, LARGEST_ENERGY),
            utilization: self.number(UTILIZATION, 1.0),
            memory_mib: self.number(MEMORY, LARGEST),
            clock_mhz: self.number(CLOCK, LARGEST),
            memory_clock_mhz: self.number(MEMORY_CLOCK, LARGEST),
            temperature_c: self.number(TEMPERATURE, LARGEST),
            ..GpuReading::default()
        };
        self.add_throttles(&mut gpu);
        gpu
    }

    fn add_throttles(&self, gpu: &mut GpuReading) {
        let mask = self.text(&MASKS).and_then(|text| match text.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok(),
            None => text.parse().ok(),
        });
        mask.into_iter().for_each(|mask| gpu.set_throttle_mask(mask.into()));
        for (name, value) in self.0.iter().filter(|(name, _)| name.starts_with("clocks_")) {
            let reason = REASONS.iter().find(|(ending, _)| name.ends_with(ending));
            if let (Some((_, reason)), "Active" | "Not Active") = (reason, value.as_str()) {
                gpu.set_throttle(*reason, value == "Active");
            }
        }
        if let Some(status) = self.text(&["power_throttle_status", "throttle_status"]) {
            gpu.set_throttle(Throttle::Unspecified, status != "UNTHROTTLED");
        }
    }
}
