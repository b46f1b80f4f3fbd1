//! A first guess at the costs.

use tailmark_core::metric;
use tailmark_sim::Profile;

use crate::fit::Observation;

/// The preset, scaled to the quickest step and the quickest prefill that were seen. It errs fast, since a simulator that
/// is too slow falls behind and shows no slope.
pub(crate) fn first_guess(observations: &[Observation]) -> Profile {
    let min_of = |of: &dyn Fn(&Observation) -> Option<f64>| {
        observations.iter().filter_map(of).filter(|it| *it > 0.0).reduce(f64::min)
    };
    let mean = |it: &Observation, key| Some(it.measured(key)?.mean);
    let step = |it: &Observation| {
        let whole = || Some(mean(it, "e2e_p50_ms")? / it.plan.mean_tokens().1);
        ["itl_p50_ms", "tpot_p50_ms", "worst_gap_p50_ms"].iter().find_map(|key| mean(it, key)).or_else(whole)
    };
    // Behind a queue, TTFT is mostly waiting, and the rate of input is the nearer bound.
    let prefill = |it: &Observation| {
        let by_ttft = mean(it, "ttft_mean_ms").map(|millis| millis / it.plan.mean_tokens().0);
        by_ttft.into_iter().chain(mean(it, metric::INPUT_THROUGHPUT).map(|rate| 1e3 / rate)).reduce(f64::min)
    };
    let preset = Profile::default();
    let step_ms = min_of(&step).map_or(preset.step_ms, |step| 0.7 * step);
    let scale = step_ms / preset.step_ms;
    let prefill_us = min_of(&prefill).map_or(scale * preset.prefill_us_per_token, |millis| 700.0 * millis);
    Profile {
        step_ms,
        prefill_step_ms: 0.05 * step_ms,
        batch_step_ms: 0.02 * step_ms,
        prefill_us_per_token: prefill_us,
        decode_us_per_seq: prefill_us.min(100.0 * step_ms),
        context_ns_per_token: scale * preset.context_ns_per_token,
        attention_ns_per_pair: prefill_us * preset.attention_ns_per_pair / preset.prefill_us_per_token,
        ..preset
    }
}
