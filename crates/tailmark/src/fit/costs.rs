//! A first guess at the costs, and a profile with other costs.

use tailmark_core::metric;
use tailmark_sim::{CostParam, Profile};

use crate::fit::Observation;

/// The preset, scaled to the quickest step and the quickest prefill that were seen. It errs fast, since a simulator that
/// is too slow falls behind and shows no slope.
pub(crate) fn first_guess(observations: &[Observation]) -> Profile {
    let least = |of: &dyn Fn(&Observation) -> Option<f64>| {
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
    let usual = Profile::default();
    let step_ms = least(&step).map_or(usual.step_ms, |step| 0.7 * step);
    let scale = step_ms / usual.step_ms;
    let prefill_us = least(&prefill).map_or(scale * usual.prefill_us_per_token, |millis| 700.0 * millis);
    Profile {
        step_ms,
        prefill_step_ms: 0.05 * step_ms,
        batch_step_ms: 0.02 * step_ms,
        prefill_us_per_token: prefill_us,
        decode_us_per_seq: prefill_us.min(100.0 * step_ms),
        context_ns_per_token: scale * usual.context_ns_per_token,
        attention_ns_per_pair: prefill_us * usual.attention_ns_per_pair / usual.prefill_us_per_token,
        ..usual
    }
}

pub(crate) fn with_costs(settings: &Profile, mut costs: Profile) -> Profile {
    let mut profile = settings.clone();
    CostParam::ALL.iter().for_each(|dial| *(dial.of)(&mut profile) = *(dial.of)(&mut costs));
    profile
}
