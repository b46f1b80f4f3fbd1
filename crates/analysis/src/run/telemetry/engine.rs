//! What the engines showed, and whether it was this run's doing.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{
    EngineReading, Nanos, Plan, RequestRecord, RunEnd, StopReason, TokenCountSource, Warning, WarningCode as Code,
    metric,
};
use tailmark_util::text::{grouped, percent};

use super::Seen;
use super::series::{Series, WindowedStats, sum};
use crate::result::Metrics;

type Engines<'a> = [&'a Series<EngineReading>];
type Counter = fn(&EngineReading) -> Option<f64>;

pub(in crate::run) const METRICS: [&str; 9] = [
    metric::QUEUE_P95,
    metric::QUEUE_MEAN,
    metric::RUNNING_MEAN,
    metric::RUNNING_MAX,
    metric::KV_USAGE_MEAN,
    metric::KV_USAGE_MAX,
    metric::PREEMPTIONS,
    metric::ACCEPTANCE_RATE,
    metric::ACCEPTANCE_LENGTH,
];
/// No engine restarts more often within a run. Counters that fall so often are those of several, taken in turn.
const MAX_RESTARTS: usize = 1;
const FOREIGN_SHARE: f64 = 0.02;
/// Engines count late, and the checks before a run are a few requests of one token.
const COUNT_SLACK: f64 = 4.0;
const MIN_SEEN_SHARE: f64 = 0.8;

fn resets(engines: &Engines) -> usize {
    // The first reading's reset lies before the run.
    let of_engine = |series: &&Series<EngineReading>| series.iter().skip(1).filter(|(_, it)| it.was_reset).count();
    engines.iter().map(of_engine).max().unwrap_or(0)
}

pub(super) fn report(engines: &Engines, stats: WindowedStats, metrics: &mut Metrics, seen: &mut Seen) {
    if resets(engines) > MAX_RESTARTS {
        let message = "the engine's counters fell again and again, so its metrics are left out; \
                       if a balancer shares /metrics among several engines, give each with --metrics-url";
        return seen.warnings.push(Warning::new(Code::CounterReset, message).about(METRICS));
    } else if resets(engines) > 0 {
        let message = "the engine's counters fell during the run, as at a restart, so a few counts may be lost";
        seen.warnings.push(Warning::new(Code::CounterReset, message).about([metric::PREEMPTIONS]));
    }
    // A prefill server's requests are in its decode server's queues too.
    let is_decoding = |series: &&Series<EngineReading>| !series.iter().any(|(_, it)| it.is_prefill_only);
    let decoding: Vec<_> = engines.iter().copied().filter(is_decoding).collect();
    let holders = if decoding.is_empty() { engines } else { &decoding };
    seen.steps_between_updates = holders.iter().filter_map(|series| series.first()?.1.steps_between_updates).max();
    if let Some(queue) = stats.gauge_series(holders, |it| it.waiting, sum) {
        metrics.set(metric::QUEUE_P95, queue.values.quantile(0.95));
        metrics.set(metric::QUEUE_MEAN, queue.mean());
        seen.queued_share = Some(queue.share_above_zero());
        let unsure = stats.gauge_series(holders, |it| it.waiting.and(it.waiting_or_prefill.or(Some(0.0))), sum);
        seen.queued_or_prefill = unsure.map_or(0.0, |it| it.mean());
    }
    // Gauges that are seldom set miss short replies. By Little's law, the batch held at least the streams that ran.
    let streams = mean_streams(metrics).filter(|_| seen.steps_between_updates.is_some()).unwrap_or(0.0);
    let batch = stats.gauge_series(holders, |it| it.running, sum).filter(|it| it.mean() >= MIN_SEEN_SHARE * streams);
    metrics.set(metric::RUNNING_MEAN, batch.as_ref().map(|it| it.mean()));
    metrics.set(metric::RUNNING_MAX, batch.map(|it| it.values.max()));
    let pool = stats.gauge_series(engines, |it| it.kv_usage, f64::max);
    metrics.set(metric::KV_USAGE_MEAN, pool.as_ref().map(|it| it.mean()));
    metrics.set(metric::KV_USAGE_MAX, pool.map(|it| it.values.max()));

    let rise = |counter: Counter| stats.rise(engines, counter);
    let ratio = |part: Counter, whole: Counter| Some(rise(part)? / rise(whole)?).filter(|ratio| ratio.is_finite());
    let mean = |gauge: Counter| Some(stats.gauge_series(engines, gauge, sum)?.mean() / engines.len() as f64);
    metrics.set(metric::PREEMPTIONS, rise(|it| it.preemptions));
    // The replies' own counts are of just the measured requests.
    if metrics.get(metric::HIT_RATE).is_none() {
        let hit_rate = ratio(|it| it.cache_hits, |it| it.cache_queries).or_else(|| mean(|it| it.hit_rate));
        metrics.set(metric::HIT_RATE, hit_rate.map(|rate| rate.min(1.0)));
    }
    let rate = ratio(|it| it.accepted_tokens, |it| it.draft_tokens).or_else(|| mean(|it| it.acceptance_rate));
    // TGI counts its steps as drafts whether it speculates or not.
    let gain = ratio(|it| it.accepted_tokens, |it| it.drafts).filter(|gain| *gain > 0.0 || rate.is_some());
    metrics.set(metric::ACCEPTANCE_RATE, rate);
    metrics.set(metric::ACCEPTANCE_LENGTH, gain.map(|gain| 1.0 + gain).or_else(|| mean(|it| it.acceptance_length)));
}

/// How many requests were between their first token and their last, on average.
fn mean_streams(metrics: &Metrics) -> Option<f64> {
    let mean = |latency: Latency| metrics.latency(latency, Stat::Mean);
    Some(metrics.get(metric::REQUEST_RATE)? * (mean(Latency::E2e)? - mean(Latency::Ttft)?) / 1000.0)
}

/// What this run, in all its phases, can have added to the engines' counters.
#[derive(Default)]
pub(super) struct Traffic {
    requests: Bounds,
    output_tokens: Bounds,
    last_success: Nanos,
}

#[derive(Clone, Copy, Default)]
struct Bounds {
    min: f64,
    max: f64,
}

impl Traffic {
    pub fn add(&mut self, record: &RequestRecord) {
        let is_counted = record.succeeded() && record.counted_by == Some(TokenCountSource::Server);
        let counted = record.output_tokens.filter(|_| is_counted);
        let asked =
            record.asked_output_tokens.max(record.output_tokens.unwrap_or(0)).max(record.chunk_gaps.len() as u32);
        let sendings = 1.0 + f64::from(record.resent);
        self.requests.min += f64::from(record.succeeded());
        self.last_success = self.last_success.max(if record.succeeded() { record.end } else { Nanos::ZERO });
        self.requests.max += sendings;
        self.output_tokens.min += f64::from(counted.unwrap_or(0));
        // An engine that only does the prefill counts one token of its own.
        self.output_tokens.max += sendings * f64::from(counted.unwrap_or(asked)) + 1.0;
    }

    /// A warning where the engines counted more than this run sent, or far less.
    pub fn mismatch(&self, engines: &Engines, plan: &Plan, end: &RunEnd) -> Option<Warning> {
        if resets(engines) > 0 || end.stop == Some(StopReason::Killed) {
            return None;
        }
        let rise = |counter: Counter| {
            let of_engine = |series: &&Series<EngineReading>| {
                Some(counter(&series.last()?.1)? - counter(&series.first()?.1).unwrap_or(0.0))
            };
            engines.iter().map(of_engine).reduce(|a, b| Some(a? + b?))?
        };
        let by_tokens = rise(|it| it.output_tokens).filter(|_| plan.target.api.generates());
        let (counted, ours, unit, each) = match by_tokens {
            Some(tokens) => (tokens, self.output_tokens, "output tokens", f64::from(plan.max_tokens().1)),
            None => (rise(|it| it.requests)?, self.requests, "requests", 1.0),
        };
        // The run before may have left requests that the engine had not yet dropped.
        let firsts = || engines.iter().filter_map(|series| series.first());
        let held: f64 = firsts().flat_map(|(_, it)| [it.running, it.waiting]).flatten().sum();
        let [seen, min, max] = [counted, ours.min, ours.max].map(|count| grouped(count as u64));
        if counted > ours.max * (1.0 + FOREIGN_SHARE) + held * each + COUNT_SLACK {
            let message = format!(
                "the server counted {seen} {unit}, and this run accounts for at most {max}: {} or more of its work was \
                 someone else's, which slows every metric here; measure a server that nobody else uses",
                percent(1.0 - ours.max / counted)
            );
            return Some(Warning::new(Code::ForeignTraffic, message).with_magnitude(1.0 - ours.max / counted));
        }
        let spans_run = firsts().all(|(at, _)| at.is_zero())
            && engines.iter().all(|series| series.last().is_some_and(|(at, _)| *at >= self.last_success));
        let message = format!(
            "the engine counted only {seen} of this run's {min} {unit}, so its metrics are not of all that served the \
             run; give each engine's own --metrics-url"
        );
        (spans_run && counted + COUNT_SLACK < MIN_SEEN_SHARE * ours.min)
            .then(|| Warning::new(Code::PartialTelemetry, message).about(METRICS))
    }
}
