//! The noise between server starts, where the runs don't show it.

use tailmark_core::{Warning, WarningCode};
use tailmark_stats::t_quantile;
use tailmark_util::text::percent;

use super::options::LEVEL;
use crate::RunSet;

/// After a longer pause, a server that was not restarted may still have changed its state, or its machine's.
const BACK_TO_BACK_SECS: f64 = 900.0;

/// The standard error that `noise` adds to the difference of two run sets. 0 where it is measured, or does not apply.
pub(crate) fn assumed_error(sets: [&RunSet; 2], noise: f64) -> f64 {
    let [baseline, current] = sets;
    let is_one_start = baseline.only_start().is_some() && baseline.only_start() == current.only_start();
    // Results from one start show how it varies over time, and nothing of another start.
    let is_measured = sets.iter().any(|set| set.spans_starts() || (is_one_start && set.starts() > 1));
    let is_back_to_back = baseline
        .period
        .zip(current.period)
        .is_some_and(|(before, after)| before.low.max(after.low) - before.high.min(after.high) <= BACK_TO_BACK_SECS);
    let took_turns = baseline.rounds().zip(current.rounds());
    let took_turns = took_turns.is_some_and(|(before, after)| before.keys().any(|round| after.contains_key(round)));
    if is_measured || took_turns || (is_one_start && is_back_to_back) {
        return 0.0;
    }
    noise * (sets.iter().filter(|set| !set.is_simulated()).count() as f64).sqrt()
}

/// How far an assumed `error` alone puts a gate's one-sided bound from the estimate.
pub(super) fn gate_margin(error: f64) -> f64 {
    t_quantile(1.0 - LEVEL, f64::INFINITY) * error
}

pub(crate) fn assumption(noise: f64) -> Warning {
    let message =
        format!("the noise between server starts was not measured, so {} is assumed (--restart-noise)", percent(noise));
    // The intervals allow for it.
    Warning::new(WarningCode::OneSitting, message).minor_if(true)
}

/// For a gate that the assumption keeps from being decided.
pub(super) const ADVICE: &str = "`tailmark experiment` measures that noise, and --restart-noise sets it";
