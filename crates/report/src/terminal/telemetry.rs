//! What the engine and the GPUs showed, what the tokens cost, and what held the runs back.

use std::collections::BTreeMap;

use tailmark_analysis::result::{Bottleneck, Run, RunResult, Summary};
use tailmark_core::metric::{self, Unit};
use tailmark_core::{HostLoad, Throttle, WarningCode};
use tailmark_util::text::{counted, percent, printable};

use crate::footnotes::mark;
use crate::format_number::{figure, unit};
use crate::paint::{BOLD, DIM, paint};
use crate::terminal::measurement::half_width;

const ENGINE: [&str; 6] = [
    metric::QUEUE_P95,
    metric::RUNNING_MEAN,
    metric::KV_USAGE_MAX,
    metric::PREEMPTIONS,
    metric::ACCEPTANCE_RATE,
    metric::ACCEPTANCE_LENGTH,
];
/// The first so many of those are missed where they are absent.
const MAIN_ENGINE_METRICS: usize = 4;
const ENERGY: [&str; 4] = [metric::POWER, metric::ENERGY, metric::TOKENS_PER_JOULE, metric::BANDWIDTH_UTILIZATION];
const GPU: [&str; 4] = [metric::GPU_UTILIZATION, metric::GPU_MEMORY, metric::GPU_CLOCK, metric::GPU_TEMPERATURE];

/// A mean with its 95% interval, where that is not nothing.
fn estimate(key: &str, summary: &Summary, runs: &[&Run]) -> String {
    let is_share = metric::meaning(key).is_some_and(|meaning| meaning.unit == Unit::Share);
    let half = summary.high.map(|high| high - summary.mean).filter(|half| *half > 1e-9 * summary.mean.abs());
    let half = half.and_then(|half| if is_share { Some(percent(half)) } else { half_width(summary) });
    let sign = mark(runs.iter().flat_map(|run| &run.warnings), key).map(String::from).unwrap_or_default();
    format!("{}{sign}{}", figure(key, Some(summary.mean)), half.map(|half| format!(" ±{half}")).unwrap_or_default())
}

/// For the engines that show none unless they are told to.
fn switch_for_metrics(measurement: &RunResult) -> String {
    let engine = measurement.environment.server.engine;
    engine.capabilities().metrics_flag.map(|flag| format!(" ({engine} needs {flag})")).unwrap_or_default()
}

/// As a mean over the runs.
fn host_load(runs: &[&Run]) -> Vec<String> {
    let loads: Vec<_> = runs.iter().filter_map(|run| run.client?.host).collect();
    let Some(HostLoad { cores, .. }) = loads.first() else { return Vec::new() };
    let mean = |of: fn(&HostLoad) -> Option<f64>| Some(loads.iter().map(of).sum::<Option<f64>>()? / loads.len() as f64);
    let busy = mean(|load| Some(load.busy_cpu)).map(|busy| format!("{busy:.1} of {cores} cores busy"));
    let other = mean(|load| load.other_cpu).map(|other| format!("{other:.1} with neither client nor server"));
    busy.into_iter().chain(other).collect()
}

pub(crate) fn telemetry(measurement: &RunResult) -> String {
    let (runs, summary, telemetry) = (measurement.counted_runs(), &measurement.summary, &measurement.plan.telemetry);
    let value = |key: &str| Some(estimate(key, summary.get(key)?, &runs));
    let part = |key: &&str| {
        let text = format!("{} {} {}", metric::label(key).trim_start_matches("GPU "), value(key)?, unit(key));
        Some(text.trim_end().to_string())
    };
    let parts = |keys: &[&str]| keys.iter().filter_map(part).collect::<Vec<_>>();
    let held: Vec<_> =
        Throttle::ALL.map(|reason| reason.names().0).into_iter().filter(|key| summary.contains_key(*key)).collect();
    let mut throttles = parts(&held.iter().copied().filter(|key| summary[*key].mean > 0.0).collect::<Vec<_>>());
    throttles.extend((throttles.is_empty() && !held.is_empty()).then(|| "none".into()));
    let count = summary.get(metric::GPUS).map(|count| counted(count.mean.round() as u64, "GPU"));
    let prices = [
        count.as_ref().zip(telemetry.gpu_price).map(|(count, price)| format!("{count} at ${price} an hour")),
        telemetry.token_prices.map(|it| format!("${} in and ${} out for a million tokens", it.input, it.output)),
    ];
    let costs = [(metric::COST_PER_MTOK, "a million output tokens"), (metric::COST_PER_1K_REQUESTS, "1,000 requests")];
    let costs: Vec<_> = costs.iter().filter_map(|(key, what)| Some(format!("${} for {what}", value(key)?))).collect();
    let basis: Vec<_> = prices.into_iter().flatten().collect();

    let lacking: Vec<_> = ENGINE[..MAIN_ENGINE_METRICS].iter().filter(|key| !summary.contains_key(**key)).collect();
    let lacking = match lacking.len() {
        _ if runs.is_empty() || !telemetry.sampled => String::new(),
        0 => String::new(),
        MAIN_ENGINE_METRICS => {
            format!("the engine's queue, batch, KV use and preemptions{}", switch_for_metrics(measurement))
        }
        _ => lacking.iter().map(|key| metric::label(key)).collect::<Vec<_>>().join(", "),
    };
    // `--gpus` may name more of them than drew this power.
    let is_miscounted = runs.iter().any(|run| run.warns(WarningCode::GpuCount));
    let lines = [
        ("engine".into(), parts(&ENGINE), String::new()),
        (count.filter(|_| !is_miscounted).unwrap_or_else(|| "sampled GPUs".into()), parts(&ENERGY), String::new()),
        ("GPU state".into(), parts(&GPU), String::new()),
        ("throttling".into(), throttles, String::new()),
        ("shared host".into(), host_load(&runs), String::new()),
        ("cost".into(), costs, format!(" ({})", basis.join(", and "))),
    ];
    let line = |(name, parts, note): (String, Vec<String>, String)| {
        (!parts.is_empty()).then(|| format!("{name}: {}{note}\n", parts.join(", ")))
    };
    let lacking = (!lacking.is_empty()).then(|| format!("{}\n", paint(DIM, format!("not available: {lacking}"))));
    lines.into_iter().filter_map(line).chain(lacking).collect()
}

/// A line for each cause, in the words of the first run that had it.
pub fn diagnosis(runs: &[&Run]) -> String {
    let mut causes = BTreeMap::new();
    for finding in runs.iter().flat_map(|run| &run.diagnosis) {
        causes.entry(finding.cause).or_insert((0, &finding.message)).0 += 1;
    }
    let line = |(cause, (count, message)): (Bottleneck, (usize, &String))| {
        let among = if runs.len() > 1 { format!(" ({count} of {} runs)", runs.len()) } else { String::new() };
        format!("{}{among}: {}\n", paint(BOLD, format!("Diagnosis, {}", cause.label())), printable(message, 600))
    };
    causes.into_iter().map(line).collect()
}
