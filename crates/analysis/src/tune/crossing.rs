//! The rate at which one sample of traffic just meets the SLO, from windows that replay it at several rates.
//!
//! Settings that get the same sample share its bursts, so their crossings differ by far less noise than their
//! capacities would from windows of that length. A crossing ranks settings; it is no capacity to plan on.

use tailmark_core::metric::{Latency, LatencyMetric};

use super::window::{BACKLOG, ERRORS};
use crate::result::tune::TuneWindow;

/// In logarithms: the longest steps up and down from the nearest window.
const MAX_STEPS: [f64; 2] = [1.1, -1.4];
/// The elasticities that two windows on one side of the crossing may show.
const ELASTICITY_RANGE: [f64; 2] = [0.3, 12.0];
/// A server that fell behind holds about this share of what it served.
const SHARE_OF_SERVED: f64 = 0.9;
/// With fewer requests in flight than this, no lower load would meet the SLO either.
const IDLE: f64 = 0.4;

/// In logarithms of the rate.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub at: f64,
    pub error: f64,
    /// The highest rate that passed, and the lowest that missed.
    pub passed: Option<f64>,
    pub missed: Option<f64>,
    /// The SLO is missed on a server that is nearly idle.
    pub is_unreachable: bool,
}

impl Crossing {
    pub fn of<'a>(windows: impl Iterator<Item = &'a TuneWindow>) -> Option<Self> {
        let (mut passes, mut misses): (Vec<_>, Vec<_>) = windows.partition(|window| window.passed());
        passes.sort_by(|a, b| b.rate.total_cmp(&a.rate));
        misses.sort_by(|a, b| a.rate.total_cmp(&b.rate));
        let (at, error) = match (passes.first(), misses.first()) {
            (Some(pass), Some(miss)) => between(pass, miss),
            (Some(pass), None) => beyond(pass, passes.get(1).copied()),
            (None, Some(miss)) => beyond(miss, misses.get(1).copied()),
            (None, None) => return None,
        };
        let [passed, missed] = [&passes, &misses].map(|side| side.first().map(|window| window.rate.ln()));
        let is_idle = |window: &&TuneWindow| window.in_flight < IDLE;
        let is_unreachable = passes.is_empty() && misses.len() > 1 && misses.first().is_some_and(is_idle);
        Some(Self { at, error, passed, missed, is_unreachable })
    }

    pub fn is_bracketed(&self) -> bool {
        self.passed.is_some() && self.missed.is_some()
    }
}

/// Interpolates each metric that missed, and takes the first to cross.
fn between(pass: &TuneWindow, miss: &TuneWindow) -> (f64, f64) {
    let (low, width) = (pass.rate.ln(), (miss.rate / pass.rate).ln());
    if width <= 0.0 {
        // The server's own noise is larger than the gap between the two.
        return (low + width / 2.0, -width / 2.0);
    }
    let share = |(key, over): (&String, &f64)| {
        let under = pass.ratios.get(key).map_or(-1.0, |ratio| ratio.ln());
        (*over > 1.0).then(|| -under / (over.ln() - under))
    };
    let by_served = miss.served.map_or(1.0, |served| ((served / pass.rate).ln() / width).max(0.25));
    let share = miss.ratios.iter().filter_map(share).fold(by_served.min(1.0), f64::min);
    (low + share * width, width * (0.06 + 0.35 * (share * (1.0 - share)).sqrt()))
}

/// Extrapolates from the `nearest` window, with the slopes that it has to the `next` one on its side.
fn beyond(nearest: &TuneWindow, next: Option<&TuneWindow>) -> (f64, f64) {
    let step = |(key, ratio): (&String, &f64)| {
        let seen = next.and_then(|next| Some((ratio / next.ratios.get(key)?).ln() / (nearest.rate / next.rate).ln()));
        let [min, max] = ELASTICITY_RANGE;
        // These two say nothing of the distance while they are far from their limits.
        let is_latency = ![BACKLOG, ERRORS].contains(&key.as_str());
        let seen = seen.filter(|it| it.is_finite() && is_latency).map(|it| it.clamp(min, max));
        (is_latency || *ratio > 0.5).then(|| -ratio.ln() / seen.unwrap_or_else(|| elasticity(key)))
    };
    let by_served = nearest.served.map_or(f64::MAX, |served| (SHARE_OF_SERVED * served / nearest.rate).ln());
    let step = nearest.ratios.iter().filter_map(step).fold(by_served, f64::min).clamp(MAX_STEPS[1], MAX_STEPS[0]);
    (nearest.rate.ln() + step, 0.02 + 0.5 * step.abs())
}

/// How many percent a metric typically rises for one percent of load, near the capacity.
fn elasticity(key: &str) -> f64 {
    match key.parse::<LatencyMetric>().map(|metric| metric.latency) {
        Ok(Latency::Tpot | Latency::Itl | Latency::WorstGap) => 1.8,
        Ok(Latency::E2e | Latency::Session) => 3.0,
        Ok(Latency::Ttft | Latency::FirstAnswer) => 6.0,
        Err(_) => 10.0,
    }
}
