//! Rolling values of a run that is going on, in bounded memory. They are for watching; no result depends on them.

mod history;

use std::collections::{BTreeMap, VecDeque};

use tailmark_core::eval::EvalResponse;
use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{
    EngineReading, Failure, Nanos, Outcome, Phase, RequestRecord, Slo, SloLimit, TelemetrySample, TelemetryValue, Tick,
};
use tailmark_stats::Sorted;

use self::history::History;
use crate::RequestSummary;
use crate::statistic::{min_samples, statistic};

/// Values are taken over this time, or over a longer one that holds enough replies.
const WINDOW: Nanos = Nanos::from_secs(10);
const MAX_REPLIES: usize = 1000;
const MAX_GAPS: usize = 4096;
/// Replies that end together make a rate jump, so it spans at least this many seconds in which any ended.
const MIN_BUSY_SECONDS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    TtftP50,
    TtftP95,
    TpotP50,
    /// Only where replies show no first token.
    E2eP50,
    Throughput,
    /// Only where replies have no output tokens.
    RequestRate,
    /// Since the command began. Its history is of new errors.
    Errors,
    InFlight,
    Queue,
    KvUsage,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub gauge: Gauge,
    /// `None` until the present run has shown one.
    pub value: Option<f64>,
    /// Over the whole command, oldest first.
    pub history: Vec<f64>,
}

/// How the latest measured requests stand to the SLO. It is no verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SloState {
    Pending,
    Met,
    /// By the limit that is furthest exceeded. Failed requests count as infinitely slow.
    Missed {
        limit: SloLimit,
        value_ms: f64,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Readings {
    /// Those that have ever had a value.
    pub gauges: Vec<Reading>,
    /// `None` without an SLO.
    pub slo: Option<SloState>,
    /// The latest of the present run.
    pub failure: Option<Failure>,
}

/// What had ended by a time.
#[derive(Clone, Copy, Default)]
struct Totals {
    at: Nanos,
    replies: u64,
    tokens: u64,
}

#[derive(Default)]
pub struct Rolling {
    run: RunState,
    errors: u64,
    errors_read: u64,
    histories: BTreeMap<Gauge, History>,
}

#[derive(Default)]
struct RunState {
    slo: Slo,
    now: Nanos,
    in_flight: Option<u64>,
    /// Each with its end, and whether the warm-up was over.
    replies: VecDeque<(Nanos, bool, RequestSummary)>,
    /// In milliseconds, and only for an SLO on them.
    gaps: VecDeque<f64>,
    /// The totals from which rates are taken, and the latest in each second since then.
    base: Totals,
    totals: VecDeque<Totals>,
    engines: BTreeMap<u16, EngineReading>,
    failure: Option<Failure>,
}

impl Rolling {
    /// Its clock starts at 0, and its load may be another.
    pub fn begin_run(&mut self, slo: &Slo) {
        self.run = RunState { slo: slo.clone(), ..RunState::default() };
    }

    /// What it showed is no longer the server's state.
    pub fn end_run(&mut self) {
        self.run = RunState { slo: std::mem::take(&mut self.run.slo), ..RunState::default() };
    }

    pub fn add_record(&mut self, record: &RequestRecord) {
        if matches!(record.outcome, Outcome::Unfinished | Outcome::HungUp) {
            return;
        }
        self.count(record.end, record.failure(), record.output_tokens);
        let (run, is_warm) = (&mut self.run, record.phase != Phase::Warmup);
        run.replies.push_back((record.end, is_warm, RequestSummary::of(record)));
        run.replies.drain(..run.replies.len().saturating_sub(MAX_REPLIES));
        if is_warm && run.slo.0.iter().any(|limit| limit.metric.latency == Latency::Itl) {
            run.gaps.extend(record.gaps().iter().map(|gap| gap.millis()));
            run.gaps.drain(..run.gaps.len().saturating_sub(MAX_GAPS));
        }
    }

    /// A reply to a question, which has no latencies.
    pub fn add_answer(&mut self, now: Nanos, answer: &EvalResponse) {
        self.count(now, answer.error.as_ref(), answer.output_tokens);
    }

    pub fn add_sample(&mut self, sample: &TelemetrySample) {
        match sample.reading {
            TelemetryValue::Engine(reading) => drop(self.run.engines.insert(sample.source, reading)),
            TelemetryValue::NoEngine(_) => drop(self.run.engines.remove(&sample.source)),
            TelemetryValue::Gpus(_) | TelemetryValue::NoGpus(_) => {}
        }
    }

    pub fn tick(&mut self, tick: Tick) {
        (self.run.now, self.run.in_flight) = (tick.now, Some(tick.in_flight));
    }

    /// Each call adds a point to the histories, so call it at even intervals.
    pub fn read(&mut self) -> Readings {
        let new_errors = self.errors - std::mem::replace(&mut self.errors_read, self.errors);
        let mut values = self.run.values();
        let has_begun = !values.is_empty() || !self.histories.is_empty() || self.errors > 0;
        values.extend(has_begun.then_some((Gauge::Errors, new_errors as f64)));
        for gauge in values.keys() {
            self.histories.entry(*gauge).or_default();
        }
        let read = |(gauge, history): (&Gauge, &mut History)| {
            let value = values.get(gauge).copied();
            history.push(value);
            let value = if *gauge == Gauge::Errors { Some(self.errors as f64) } else { value };
            Reading { gauge: *gauge, value, history: history.points() }
        };
        let gauges = self.histories.iter_mut().map(read).collect();
        Readings { gauges, slo: self.run.slo_state(), failure: self.run.failure.clone() }
    }

    fn count(&mut self, end: Nanos, failure: Option<&Failure>, tokens: Option<u32>) {
        match failure {
            Some(failure) => (self.errors, self.run.failure) = (self.errors + 1, Some(failure.clone())),
            None => self.run.add_success(end, tokens.unwrap_or(0)),
        }
    }
}

impl RunState {
    fn add_success(&mut self, end: Nanos, tokens: u32) {
        let last = self.totals.back().copied().unwrap_or_default();
        let at = end.max(last.at);
        self.totals.pop_back_if(|last| last.at.secs().floor() == at.secs().floor());
        self.totals.push_back(Totals { at, replies: last.replies + 1, tokens: last.tokens + u64::from(tokens) });
        while self.totals.len() > MIN_BUSY_SECONDS
            && let Some(oldest) = self.totals.pop_front_if(|oldest| at - oldest.at >= WINDOW)
        {
            self.base = oldest;
        }
    }

    fn values(&self) -> BTreeMap<Gauge, f64> {
        let [ttft, tpot, e2e] = [Latency::Ttft, Latency::Tpot, Latency::E2e].map(|latency| self.recent(latency));
        let quantile = |values: &Option<Sorted>, level| values.as_ref().map(|it| it.quantile(level));
        let engines = || self.engines.values();
        let values = [
            (Gauge::TtftP50, quantile(&ttft, 0.5)),
            (Gauge::TtftP95, quantile(&ttft, 0.95)),
            (Gauge::TpotP50, quantile(&tpot, 0.5)),
            (Gauge::E2eP50, quantile(&e2e, 0.5).filter(|_| ttft.is_none())),
            (Gauge::InFlight, self.in_flight.map(|count| count as f64)),
            (Gauge::Queue, engines().filter_map(|it| it.waiting).reduce(|a, b| a + b)),
            (Gauge::KvUsage, engines().filter_map(|it| it.kv_usage).reduce(f64::max)),
        ];
        values.into_iter().filter_map(|(gauge, value)| Some((gauge, value?))).chain(self.rate()).collect()
    }

    fn recent(&self, latency: Latency) -> Option<Sorted> {
        let (from, min) = (self.now - WINDOW, min_samples(Stat::P95) as usize);
        let latest = self.replies.iter().rev().enumerate().take_while(|(age, (end, ..))| *age < min || *end >= from);
        Sorted::new(latest.filter_map(|(_, (.., reply))| reply.latency(latency)).collect())
    }

    /// From one reply's end to another's, so that no reply is cut. A silence far longer than those before counts too.
    fn rate(&self) -> Option<(Gauge, f64)> {
        let (base, last) = (self.base, self.totals.back()?);
        let usual_silence = (last.at - base.at).secs() / self.totals.len() as f64;
        let secs = (last.at - base.at).secs().max((self.now - base.at).secs() - 2.0 * usual_silence);
        let (gauge, amount) = match last.tokens {
            0 => (Gauge::RequestRate, last.replies - base.replies),
            tokens => (Gauge::Throughput, tokens - base.tokens),
        };
        (secs > 0.0).then(|| (gauge, amount as f64 / secs))
    }

    fn slo_state(&self) -> Option<SloState> {
        let measured = || self.replies.iter().filter(|(_, is_warm, _)| *is_warm);
        let value = |limit: &SloLimit| {
            let values = match limit.metric.latency {
                Latency::Itl => self.gaps.iter().copied().collect(),
                latency => measured().filter_map(|(.., reply)| reply.held_to(latency)).collect(),
            };
            Some((*limit, statistic(limit.metric.stat, &Sorted::new(values)?)))
        };
        let excess = |(limit, value_ms): &(SloLimit, f64)| value_ms / limit.limit.millis();
        let worst = self.slo.0.iter().filter_map(value).max_by(|a, b| excess(a).total_cmp(&excess(b)));
        (!self.slo.is_empty()).then(|| match worst {
            None => SloState::Pending,
            Some(worst) if excess(&worst) <= 1.0 => SloState::Met,
            Some((limit, value_ms)) => SloState::Missed { limit, value_ms },
        })
    }
}
