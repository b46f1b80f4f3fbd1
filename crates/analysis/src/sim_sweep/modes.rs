//! Signs that real runs of a setting may fall into several modes.

use std::collections::BTreeMap;

use tailmark_core::metric;
use tailmark_stats::{MeanEstimate, find_modes};
use tailmark_util::text::percent;

use crate::CV_LIMIT;
use crate::result::RunResult;
use crate::result::sim_sweep::GridPoint;

/// From here, a few long requests together fill the pool.
const NEARLY_FULL: f64 = 0.9;
/// Fewer preemptions for each request hang on how single arrivals fall.
const RARE_PREEMPTION: f64 = 0.01;
/// A cache that hits less than this hardly moves a latency.
const USEFUL_HIT_RATE: f64 = 0.1;
/// The profile's own noise scatters every setting alike, and is no sign.
const TIMES_THE_JITTER: f64 = 3.0;
const POOL: &str = "kv_tokens";

pub(super) fn of_runs(measurement: &RunResult, latency: &str) -> Vec<String> {
    let runs = measurement.counted_runs();
    let values = |key: &str| runs.iter().filter_map(|run| run.metrics.get(key)).collect::<Vec<_>>();
    let keys = || [latency.to_string()].into_iter().chain(measurement.plan.headlines());
    // Runs that each draw their own traffic differ for that reason alone.
    let is_one_trace = !measurement.plan.varies();
    let split = keys().filter(|_| is_one_trace).find_map(|key| {
        let modes = Some(find_modes(&values(&key)).len()).filter(|count| *count > 0)?;
        Some(format!("{} has {modes} modes over the simulated runs", metric::label(&key)))
    });
    let jitter = super::run_jitter(&measurement.environment);
    let limit = CV_LIMIT.max(TIMES_THE_JITTER * jitter);
    let loose = |key: String| {
        let cv = MeanEstimate::of(&values(&key))?.cv().filter(|cv| is_one_trace && *cv >= limit)?;
        Some(format!("{} has a CV of {} over the simulated runs", metric::label(&key), percent(cv)))
    };
    let preemptions = values(metric::PREEMPTIONS);
    let preempting = preemptions.iter().filter(|count| **count > 0.0).count();
    let is_rare = preemptions.iter().sum::<f64>() < RARE_PREEMPTION * values(metric::REQUESTS).iter().sum::<f64>();
    let fullest = values(metric::KV_USAGE_MAX).into_iter().fold(0.0, f64::max);
    let pool = match preempting {
        0 => (fullest >= NEARLY_FULL)
            .then(|| format!("the KV pool fills to {}, just short of preempting", percent(fullest))),
        some if some < runs.len() => Some(format!("only {some} of {} runs preempt", runs.len())),
        _ => is_rare.then(|| "the KV pool only just overflows: under 1% of requests are preempted".into()),
    };
    split.or_else(|| keys().find_map(loose)).into_iter().chain(pool).collect()
}

/// A pool that keeps a part of what a larger one keeps is evicting prefixes shortly before their next use.
pub(super) fn mark_eviction(settings: &mut [GridPoint]) {
    let others = |setting: &GridPoint| {
        setting.set.iter().filter(|(key, _)| *key != POOL).map(|(_, value)| *value).collect::<Vec<_>>()
    };
    let hit_rate = |setting: &GridPoint| setting.mean(metric::HIT_RATE).filter(|_| setting.is_sound()).unwrap_or(0.0);
    let mut highest = BTreeMap::new();
    for setting in settings.iter() {
        let rate: &mut f64 = highest.entry(others(setting)).or_default();
        *rate = rate.max(hit_rate(setting));
    }
    for setting in settings {
        let (own, highest) = (hit_rate(setting), highest[&others(setting)]);
        if highest >= USEFUL_HIT_RATE && (0.1 * highest..0.9 * highest).contains(&own) {
            let seen = format!("{} of prompt tokens hit, and {} with another pool", percent(own), percent(highest));
            setting.modes_likely.push(format!("the prefix cache is at the edge of eviction: {seen}"));
        }
    }
}
