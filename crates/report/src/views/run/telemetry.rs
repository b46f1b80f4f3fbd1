//! A result's rates, what the engine and the GPUs showed, what the tokens cost, and what held the runs back.

use std::collections::BTreeMap;

use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::{CacheMode, HostLoad, Throttle, WarningCode, metric};

use crate::format::{and_unit, clause, counted, half_width, is_share, join, list, number, percent, printable, value};
use crate::model::{Document, Footnote, dim, strong};

/// Metrics whose absence is worth a line.
const ENGINE: [&str; 4] = [metric::QUEUE_P95, metric::RUNNING_MEAN, metric::KV_USAGE_MAX, metric::PREEMPTIONS];
const SPECULATION: [&str; 2] = [metric::ACCEPTANCE_RATE, metric::ACCEPTANCE_LENGTH];
const ENERGY: [&str; 4] = [metric::POWER, metric::ENERGY, metric::TOKENS_PER_JOULE, metric::BANDWIDTH_UTILIZATION];
const GPU: [&str; 4] = [metric::GPU_UTILIZATION, metric::GPU_MEMORY, metric::GPU_CLOCK, metric::GPU_TEMPERATURE];

/// A line for each label that has something to say.
fn lines<const N: usize>(lines: [(&str, Option<String>); N]) -> Document {
    lines.into_iter().map(|(label, text)| text.map(|text| format!("{label}: {text}\n"))).collect()
}

/// A metric's mean, with its footnote.
fn marked_mean(result: &RunResult, key: &str) -> Option<String> {
    Some(value(key, result.summary.get(key)?.mean) + &clause("", Footnote::of_runs(result.counted_runs(), key), ""))
}

pub fn rates(result: &RunResult) -> Document {
    let (runs, mean) = (result.counted_runs(), |key: &str| result.summary.get(key).map(|summary| summary.mean));
    let part = |key: &str, what: &str| Some(format!("{} {what}", and_unit(&marked_mean(result, key)?, key)));
    let wait = |key, what| part(key, what).filter(|_| mean(key) >= Some(0.05));
    let windows: Vec<_> = runs.iter().filter_map(|run| Some(run.window?.span().secs())).collect();
    let window = (!windows.is_empty()).then(|| windows.iter().sum::<f64>() / windows.len() as f64);
    let rates = [
        part(metric::THROUGHPUT, "out"),
        part(metric::INPUT_THROUGHPUT, "in"),
        part(metric::REQUEST_RATE, "done"),
        part(metric::USER_THROUGHPUT, "a user"),
        window.map(|seconds| format!("over {} s a run", number(seconds))),
    ];
    let load = [
        part(metric::SEND_RATE, "sent"),
        wait(metric::CAP_WAIT, "mean wait behind the cap"),
        wait(metric::CONNECT_WAIT, "mean wait for a connection"),
    ];
    let shares_prompts = mean(metric::REUSABLE_SHARE).is_some() || result.plan.cache == CacheMode::Warm;
    let cache = [
        mean(metric::HIT_RATE).map(|share| format!("{} of prompt tokens hit", percent(share))),
        mean(metric::REUSABLE_SHARE).map(|share| format!("the traffic shares up to {}", percent(share))),
    ];
    let client = runs.iter().filter_map(|run| Some(run.client?.busiest_thread_cpu)).reduce(f64::max).map(|cpu| {
        let (lag, clock) = (clause("", part(metric::LAG_P99, "lag at p99"), ", "), result.environment.clock);
        format!("{lag}{} of a core on its busiest thread, {clock} clock", percent(cpu))
    });
    let cache = list(cache).filter(|_| shares_prompts);
    lines([("rates", list(rates)), ("load", list(load)), ("prefix cache", cache), ("client", client)])
}

/// A mean with its 95% interval, unless that is 0.
fn estimate(result: &RunResult, key: &str) -> Option<String> {
    let summary = result.summary.get(key)?;
    let half = summary.high.map(|high| high - summary.mean).filter(|half| *half > 1e-9 * summary.mean.abs());
    let half = half.and_then(|half| if is_share(key) { Some(percent(half)) } else { half_width(summary) });
    Some(marked_mean(result, key)? + &clause(" ±", half, ""))
}

/// As a mean over the runs.
fn host_load(runs: &[&Run]) -> Option<String> {
    let loads: Vec<_> = runs.iter().filter_map(|run| run.client?.host).collect();
    let cores = loads.first()?.cores;
    let mean = |of: fn(&HostLoad) -> Option<f64>| Some(loads.iter().map(of).sum::<Option<f64>>()? / loads.len() as f64);
    let busy = mean(|load| Some(load.busy_cpu)).map(|busy| format!("{busy:.1} of {cores} cores busy"));
    list([busy, mean(|load| load.other_cpu).map(|other| format!("{other:.1} with neither client nor server"))])
}

pub fn telemetry(result: &RunResult) -> Document {
    let (runs, summary, telemetry) = (result.counted_runs(), &result.summary, &result.plan.telemetry);
    let part = |key: &&str| {
        Some(and_unit(&format!("{} {}", metric::label(key).trim_start_matches("GPU "), estimate(result, key)?), key))
    };
    let throttles = Throttle::ALL.map(|reason| reason.names().0);
    let throttled = throttles.iter().filter(|key| summary.get(**key).is_some_and(|it| it.mean > 0.0));
    let unthrottled = throttles.iter().any(|key| summary.contains_key(*key)).then(|| "none".into());
    let gpus = summary.get(metric::GPUS).map(|count| counted(count.mean.round() as u64, "GPU"));
    let prices = [
        gpus.as_ref().zip(telemetry.gpu_price).map(|(gpus, price)| format!("{gpus} at ${price} an hour")),
        telemetry.token_prices.map(|it| format!("${} in and ${} out for a million tokens", it.input, it.output)),
    ];
    let costs = [(metric::COST_PER_MTOK, "a million output tokens"), (metric::COST_PER_1K_REQUESTS, "1,000 requests")];
    let costs = list(costs.map(|(key, what)| Some(format!("${} for {what}", estimate(result, key)?))));
    let lacking: Vec<_> = ENGINE.into_iter().filter(|key| !summary.contains_key(*key)).map(metric::label).collect();
    let engine = result.environment.server.engine;
    let flag = clause(&format!(" ({engine} needs "), engine.capabilities().metrics_flag, ")");
    let lacking = match lacking.len() {
        _ if runs.is_empty() || !telemetry.sampled => None,
        all if all == ENGINE.len() => Some(format!("the engine's queue, batch, KV use and preemptions{flag}")),
        _ => list(lacking.iter().map(Some)),
    };
    // `--gpus` may name more of them than drew this power.
    let gpus = gpus.filter(|_| !runs.iter().any(|run| run.warns(WarningCode::GpuCount)));
    lines([
        ("engine", list(ENGINE.iter().chain(&SPECULATION).map(part))),
        (gpus.as_deref().unwrap_or("sampled GPUs"), list(ENERGY.iter().map(part))),
        ("GPU state", list(GPU.iter().map(part))),
        ("throttling", list(throttled.map(part)).or(unthrottled)),
        ("shared host", host_load(&runs)),
        ("cost", costs.map(|costs| format!("{costs} ({})", join(prices.iter().flatten(), ", and ")))),
    ]) + dim(clause("not available: ", lacking, "\n"))
}

/// A line for each cause, in the words of the first run that had it.
pub fn diagnosis(runs: &[&Run]) -> Document {
    let mut causes = BTreeMap::new();
    for finding in runs.iter().flat_map(|run| &run.diagnosis) {
        causes.entry(finding.cause).or_insert((0, &finding.message)).0 += 1;
    }
    let lines = causes.into_iter().map(|(cause, (count, message))| {
        let among = (runs.len() > 1).then(|| format!(" ({count} of {} runs)", runs.len()));
        text!("{}{}: {}\n", strong(format!("Diagnosis, {}", cause.label())), among, printable(message, 600))
    });
    lines.collect()
}
