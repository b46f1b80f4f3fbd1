//! A run's samples to its metrics of the engine, the GPUs and money.

mod bandwidth;

mod engine;
mod gpus;
mod series;

use std::collections::BTreeMap;

use tailmark_core::{
    EngineReading, GpuReading, Nanos, Plan, RequestRecord, RunEnd, TelemetrySample, TelemetryValue, TokenUsage,
    Warning, WarningCode, Window, metric,
};
use tailmark_util::text::{percent, printable};

pub(super) use self::engine::METRICS as ENGINE_METRICS;
use self::engine::Traffic;
pub(super) use self::gpus::SLOWDOWNS;
use self::series::{Series, WindowedStats};
use super::RequestSummary;
use crate::result::Metrics;

/// Above this share of a window with readings, the gaps are not worth a warning.
const GOOD_COVER: f64 = 0.9;

#[derive(Default)]
pub(super) struct Samples {
    engines: Sources<EngineReading>,
    gpus: Sources<Vec<GpuReading>>,
    traffic: Traffic,
}

/// What the samples show beside metrics.
#[derive(Default)]
pub(super) struct Seen {
    pub warnings: Vec<Warning>,
    /// The share of the window in which any request waited.
    pub queued_share: Option<f64>,
    /// The part of the mean queue that may have been in prefill instead.
    pub queued_or_prefill: f64,
    /// How many decode steps may pass before the engine sets its gauges again.
    pub steps_between_updates: Option<u32>,
    pub power_limit_w: Option<f64>,
}

#[derive(Default)]
struct Sources<T> {
    series: BTreeMap<u16, Series<T>>,
    first_failure: Option<String>,
}

impl<T> Sources<T> {
    fn add(&mut self, source: u16, at: Nanos, reading: T) {
        let series = self.series.entry(source).or_default();
        if series.last().is_none_or(|(last, _)| *last <= at) {
            series.push((at, reading));
        }
    }

    fn add_failure(&mut self, source: u16, why: String) {
        self.series.entry(source).or_default();
        self.first_failure.get_or_insert(why);
    }

    fn all(&self) -> Vec<&Series<T>> {
        self.series.values().collect()
    }

    /// About readings that should have come and did not. A run too short to have any is no fault of its sources.
    fn gaps(&self, stats: WindowedStats, what: &str, concerned: &[&str]) -> Option<Warning> {
        let cover = stats.gauge_series(&self.all(), |_| Some(1.0), f64::min).map(|it| it.cover);
        let is_long = stats.window.span() > stats.reach + stats.reach;
        let why = self.first_failure.as_deref().or((is_long && !self.series.is_empty()).then_some("it was slow"))?;
        let outcome = match cover {
            Some(GOOD_COVER..) => return None,
            Some(cover) => format!("cover only {} of the window", percent(cover)),
            None => "are not available".into(),
        };
        let message = format!("the metrics of {what} {outcome}: {}", printable(why, 400));
        Some(Warning::new(WarningCode::NoTelemetry, message).about(concerned.iter().copied()))
    }
}

impl Samples {
    pub fn add(&mut self, TelemetrySample { at, source, reading }: TelemetrySample) {
        match reading {
            TelemetryValue::Engine(reading) => self.engines.add(source, at, reading),
            TelemetryValue::NoEngine(why) => self.engines.add_failure(source, why),
            TelemetryValue::Gpus(readings) => self.gpus.add(source, at, readings),
            TelemetryValue::NoGpus(why) => self.gpus.add_failure(source, why),
        }
    }

    pub fn count(&mut self, record: &RequestRecord) {
        self.traffic.add(record);
    }

    /// `metrics` already has all that follows from the records.
    pub fn report(
        &self,
        window: Window,
        plan: &Plan,
        end: &RunEnd,
        rows: &[RequestSummary],
        metrics: &mut Metrics,
    ) -> Seen {
        let (stats, mut seen) = (WindowedStats::new(window, plan.telemetry.period), Seen::default());
        seen.warnings.extend(self.engines.gaps(stats, "the engine", &engine::METRICS));
        seen.warnings.extend(self.gpus.gaps(stats, "the GPUs", &gpus::METRICS));
        engine::report(&self.engines.all(), stats, metrics, &mut seen);
        seen.warnings.extend(self.traffic.mismatch(&self.engines.all(), plan, end));
        let serving = gpus::ServingGpus::new(&self.gpus.all(), &plan.telemetry);
        serving.report(stats, &plan.telemetry, metrics, &mut seen);

        let wants_count = plan.telemetry.gpu_price.is_some() || plan.telemetry.footprint.is_some();
        // A gateway's one URL may stand for several engines.
        let replicas = plan.target.replicas.len().max(self.engines.series.len()).max(1);
        // Where a source failed, a guess would make this run differ from the others.
        let may_guess = self.gpus.series.is_empty() && plan.telemetry.gpu_ids.is_empty();
        let guess = (wants_count && may_guess).then_some(replicas);
        let count = plan.telemetry.gpus.map(|count| count.get() as usize).or(serving.count()).or(guess);
        metrics.set(metric::GPUS, count.map(|count| count as f64));
        if wants_count && count.is_none() {
            let message = "the GPUs could not be counted, which --gpu-price and --model-config need; give --gpus";
            seen.warnings.push(Warning::new(WarningCode::GpuCount, message).about(gpus::BY_COUNT));
        }
        report_cost(plan, metrics);
        seen.warnings.extend(bandwidth::report(plan, replicas, serving.name(), rows, metrics).err());
        seen
    }
}

/// The metrics that are a rate's multiple or its inverse share its error.
pub(super) fn spread_edge_errors(errors: &mut BTreeMap<String, f64>, plan: &Plan, metrics: &Metrics) {
    let is_by_time = plan.telemetry.gpu_price.is_some();
    let derived = [
        (metric::TOKENS_PER_JOULE, metric::THROUGHPUT, true),
        (metric::COST_PER_MTOK, metric::THROUGHPUT, is_by_time),
        (metric::COST_PER_1K_REQUESTS, metric::REQUEST_RATE, is_by_time),
    ];
    for (key, rate, applies) in derived {
        let error = errors.get(rate).copied().filter(|_| applies && metrics.get(key).is_some());
        errors.extend(error.map(|error| (key.into(), error)));
    }
}

/// What tokens and requests cost. With both kinds of price, the cost is the sum.
fn report_cost(plan: &Plan, metrics: &mut Metrics) {
    let telemetry = &plan.telemetry;
    let others = [metric::ERRORS, metric::UNFINISHED, metric::HUNG_UP].map(|key| metrics.count(key));
    let successes = metrics.count(metric::REQUESTS) - others.iter().sum::<u64>();
    let units = [
        (metric::COST_PER_MTOK, 1e6, metric::THROUGHPUT, metrics.get(metric::OUTPUT_TOKENS)),
        (metric::COST_PER_1K_REQUESTS, 1e3, metric::REQUEST_RATE, Some(successes as f64)),
    ];
    for (key, scale, rate, count) in units {
        let of_time =
            telemetry.gpu_price.map(|hourly| Some(hourly * metrics.get(metric::GPUS)? / 3600.0 / metrics.get(rate)?));
        let of_tokens = telemetry.token_prices.map(|prices| {
            let prompt_tokens = metrics.get(metric::PROMPT_TOKENS)? as u64;
            let output_tokens =
                metrics.get(metric::OUTPUT_TOKENS).or((!plan.target.api.generates()).then_some(0.0))? as u64;
            Some(TokenUsage { prompt_tokens, output_tokens }.cost(prices) / count?)
        });
        let each = of_time.into_iter().chain(of_tokens).reduce(|a, b| Some(a? + b?)).flatten();
        metrics.set(key, each.map(|dollars| dollars * scale));
    }
}
