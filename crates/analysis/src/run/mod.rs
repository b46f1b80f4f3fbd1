//! One run's records and samples to its metrics, warnings and diagnosis.

mod cache_use;
mod call_model;
mod censoring;
mod diagnosis;
mod groups;
pub mod health;
mod latencies;
mod long_run;
mod row;
mod sessions;
mod shards;
mod stalls;
mod stationarity;
mod telemetry;
mod throughput;
mod totals;
mod warnings;

use tailmark_core::metric::{self, Latency, LatencyMetric, Stat};
use tailmark_core::{
    Digest, Environment, Phase, Plan, RequestRecord, RunEnd, RunLength, SchedulerLimits, StopReason, TelemetrySample,
    WarningCode as Code, Window,
};
use tailmark_stats::Histogram;

use self::censoring::Censoring;
use self::diagnosis::DiagnosisInputs;
pub(crate) use self::diagnosis::is_unqueued;
use self::groups::Output;
pub(crate) use self::health::is_client_busy;
use self::latencies::Latencies;
use self::long_run::UnloadedPace;
pub use self::row::RequestSummary;
pub(crate) use self::stalls::add_stalls;
use self::telemetry::Samples;
use self::throughput::ThroughputWindow;
use self::totals::Totals;
use crate::result::{Metrics, Run};
use crate::run_length::is_about_unasked;

/// A window that a stop cut to fewer reply times than this shows the load's start, not its rate.
const MIN_REPLY_TIMES: f64 = 2.0;

/// Only tailmark's own client knows these.
const OF_OWN_CLIENT: [&str; 8] = [
    metric::RESENT,
    metric::PLANNED_PROMPT_TOKENS,
    metric::ASKED_OUTPUT_TOKENS,
    metric::CONNECT_WAIT,
    metric::LAG_P50,
    metric::LAG_P99,
    metric::LAG_MAX,
    metric::SEND_RATE,
];

/// What a run's records don't say of it.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub plan: &'a Plan,
    /// The tokens that every prompt shares, which any prefix cache will hit.
    pub template_tokens: u32,
    pub limits: SchedulerLimits,
    /// Percentiles that are wanted beside the default ones and the SLO's.
    pub extra: &'a [LatencyMetric],
}

impl<'a> RunContext<'a> {
    pub fn new(plan: &'a Plan, environment: &Environment, extra: &'a [LatencyMetric]) -> Self {
        Self { plan, template_tokens: environment.template_tokens, limits: SchedulerLimits::of(environment), extra }
    }
}

/// Takes a run's records in any order, and keeps little of each.
pub struct RunAccumulator<'a> {
    context: RunContext<'a>,
    rows: Vec<RequestSummary>,
    gaps: Histogram,
    totals: Totals,
    flow: ThroughputWindow,
    samples: Samples,
    diagnosis_inputs: DiagnosisInputs,
    digest: Digest,
    pace: UnloadedPace,
    /// Kept only for a load that changes in the course of the run.
    outputs: Vec<Output>,
}

impl<'a> RunAccumulator<'a> {
    pub fn new(context: RunContext<'a>) -> Self {
        let (gaps, totals, samples) = Default::default();
        Self {
            context,
            rows: Vec::new(),
            gaps,
            totals,
            flow: ThroughputWindow::new(context.plan),
            samples,
            diagnosis_inputs: DiagnosisInputs::new(context.plan),
            digest: Digest::default(),
            pace: UnloadedPace::default(),
            outputs: Vec::new(),
        }
    }

    pub fn add(&mut self, record: RequestRecord) {
        let row = RequestSummary::of(&record);
        let is_good = row.meets(&self.context.plan.slo, &record);
        self.totals.add(&record, is_good);
        if record.phase == Phase::Measured {
            let is_paced = row.latency(Latency::WorstGap).is_some();
            self.rows.push(row);
            record.gaps().iter().filter(|_| is_paced).for_each(|gap| self.gaps.add(gap.millis()));
        }
        self.outputs.extend(self.context.plan.course.as_ref().and_then(|_| Output::of(&record)));
        self.samples.count(&record);
        self.diagnosis_inputs.add(&record);
        self.digest.add(&record);
        self.pace.add(&record);
        self.flow.add(record, is_good);
    }

    /// Each source's must come in the order of their times.
    pub fn add_sample(&mut self, sample: TelemetrySample) {
        // The engine's metrics are those of all shards' requests, so they wait for the merge.
        if self.context.plan.shard.is_none() {
            self.samples.add(sample);
        }
    }

    pub fn finish(self, end: &RunEnd, salt: u64) -> Run {
        self.finish_with_rows(end, salt).0
    }

    /// With the measured requests, in the order of their ids.
    pub fn finish_with_rows(self, end: &RunEnd, salt: u64) -> (Run, Vec<RequestSummary>) {
        let Self { context, mut rows, gaps, totals, flow, samples, diagnosis_inputs, digest, pace, outputs } = self;
        rows.sort_unstable_by_key(|row| row.id);
        let window = match context.plan.length {
            // The requests that were in flight are missing from a killed run, so its rates would be too low.
            _ if end.stop == Some(StopReason::Killed) => None,
            RunLength::Time(_) => end.window,
            _ if context.plan.imported.is_some() => end.window.or(totals.measured_span()),
            RunLength::Requests(_) => totals.measured_span(),
        };
        let mut metrics = Metrics::default();
        let censoring = Censoring::new(context.plan, &totals, &rows, end.stop);
        let latencies = Latencies::new(&rows, gaps, censoring).with_sessions(context.plan, &totals, end);
        totals.report(context.plan, &mut metrics);
        latencies.report(context, &mut metrics);
        metrics.set(metric::RECOMPUTED_TOKENS, cache_use::recomputed_tokens(&rows));
        health::report_lag(&rows, &mut metrics);
        let reply_ms = latencies.mean_e2e_ms();
        let is_cut_duration = end.stop.is_some() && matches!(context.plan.length, RunLength::Time(_));
        let shortest_ms = if is_cut_duration { MIN_REPLY_TIMES * reply_ms } else { 0.0 };
        let window = window.filter(|window: &Window| window.span().millis() > shortest_ms);
        let mut edge_errors = window.map(|window| flow.report(window, context.plan, &mut metrics)).unwrap_or_default();
        let speeds: Histogram = rows.iter().filter_map(RequestSummary::tokens_per_second).collect();
        let speeds = speeds.rank().filter(|_| latencies.get(Latency::Tpot.at(Stat::P50)).is_some());
        metrics.set(metric::USER_THROUGHPUT, speeds.map(|speeds| speeds.quantile(0.5, 0)));
        // What was sampled up to a kill is as true as it would have been.
        let sampled = window.or(totals.measured_span().filter(|_| end.stop == Some(StopReason::Killed)));
        let seen = sampled.map(|window| samples.report(window, context.plan, end, &rows, &mut metrics));
        let mut seen = seen.unwrap_or_default();
        telemetry::spread_edge_errors(&mut edge_errors, context.plan, &metrics);

        let mut warnings = health::warnings(&rows, &totals, &metrics, end, window);

        warnings.extend(shards::warnings(end, window, &metrics));
        warnings.extend(warnings::warnings(context, &totals, &latencies, &metrics, end));
        warnings.extend(throughput::warning(&edge_errors));
        let (mut trace, unsteady) = stationarity::analyse(&rows, context);
        trace.retain(|key, _| metrics.get(key).is_some());
        warnings.extend(unsteady.into_iter().chain(end.extrapolation.and_then(warnings::outside_fit)));
        warnings.append(&mut seen.warnings);
        let unasked = warnings.extract_if(.., |warning| is_about_unasked(warning, context.plan, context.extra));
        let imprecise = unasked.flat_map(|warning| warning.metrics).collect();
        let mut slo = latencies.check(&context.plan.slo, &rows);
        long_run::extend(&mut slo, context.plan, &rows);
        let still_filling = context.plan.is_steady_open_loop() && pace.is_unsettled(&rows, &metrics) == Some(true);
        let mut run = Run {
            still_filling: still_filling || warnings::too_few_turns(context, &totals).is_some(),
            edge_errors,
            imprecise,
            groups: groups::breakdown(&rows, &outputs, end.window, context, censoring),
            trace,
            valid: !warnings.iter().any(|warning| warning.code.invalidates()),
            stopped: end.stop,
            salt,
            window,
            load_stopped: end.load_stopped,
            warnings,
            metrics,
            slo,
            errors: totals.errors.into_values().collect(),
            client: end.client,
            digest: context.plan.imported.is_none().then_some(digest),
            shards: end.shards,
            ..Run::default()
        };
        if context.plan.shard.is_none() {
            run.diagnosis = diagnosis_inputs.diagnose(&run, context.plan, context.limits, &seen);
        }
        if context.plan.imported.is_some() {
            keep_what_is_known(&mut run);
        }
        rows.shrink_to_fit();
        (run, rows)
    }
}

/// For an imported run: takes out what was concluded from the parts of a plan that no file gave.
fn keep_what_is_known(run: &mut Run) {
    let is_capped_unseen = run.metrics.get(metric::CAP_WAIT) == Some(0.0);
    run.metrics.retain(|key, _| !(OF_OWN_CLIENT.contains(&key) || (key == metric::CAP_WAIT && is_capped_unseen)));
    run.warnings.retain(|warning| !matches!(warning.code, Code::RateShortfall | Code::CacheHits | Code::NoTelemetry));
    run.diagnosis.clear();
}
