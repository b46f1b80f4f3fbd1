//! The load that a row of a table states for its run: a value for each of a few settings.

use tailmark_core::{LoadModel, Plan};

use crate::result::Metrics;

pub const CONCURRENCY: &str = "concurrency";
pub const OFFERED_RATE: &str = "offered_rate";
/// Stands for `inf`, since a value must be finite.
pub const UNLIMITED: f64 = f64::MAX;
/// A column may hold measured values that repeat, so lengths and rates this close are one load.
const TOLERANCE: f64 = 0.05;

fn shown(value: f64) -> String {
    if value == UNLIMITED { "inf".into() } else { value.to_string() }
}

/// `None` where the load varies or is unknown.
pub fn steady_shape(plan: &Plan) -> Option<LoadModel> {
    plan.imported.as_ref().map_or(Some(plan.shape), |origin| origin.shape).filter(|_| plan.course.is_none())
}

/// What a table would state of this plan.
pub fn of_plan(plan: &Plan) -> Metrics {
    let mut load = Metrics::default();
    if let Some(shape) = steady_shape(plan) {
        load.set(CONCURRENCY, shape.width().map_or(UNLIMITED, f64::from));
        load.set(OFFERED_RATE, shape.rate().unwrap_or(UNLIMITED));
    }
    load
}

/// As in `concurrency 8`, for each setting.
pub fn in_words(load: &Metrics) -> impl Iterator<Item = String> {
    load.iter().map(|(setting, value)| format!("{setting} {}", shown(value)))
}

/// Each setting that both state, and in which they differ.
pub fn differences(first: &Metrics, other: &Metrics) -> Vec<String> {
    let difference = |(setting, own): (&str, f64)| {
        let tolerance = if setting == CONCURRENCY { 0.0 } else { TOLERANCE };
        let theirs = other.get(setting).filter(|theirs| (own - theirs).abs() > tolerance * own.min(*theirs))?;
        Some(format!("{setting}: {}, against {}", shown(own), shown(theirs)))
    };
    first.iter().filter_map(difference).collect()
}
