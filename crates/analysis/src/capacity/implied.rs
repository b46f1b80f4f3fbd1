//! What a window's requests say of the capacity, corrected for the arrivals that it happened to draw.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{Arrivals, LoadModel, Nanos, Outcome, Phase, Plan, RequestRecord, SloLimit};

use super::crossing::{Crossing, crossing};
use super::estimate::noise_of_verdict;
use super::limit_values::{LimitValues, MIN_REQUESTS, value};
use super::surrogate::Surrogate;
use super::traffic::{Arrival, Traffic};
use crate::RequestSummary;
use crate::backlog::dispersion;
use crate::result::capacity::{ImpliedLoad, LimitingFactor, SearchStep, StepVerdict};

/// The long run has this many times the window's arrivals, within these bounds.
const LONG_RUN: (usize, [usize; 2]) = (40, [20_000, 150_000]);
/// A value that lies further from the window's load than this, in logarithms, is too rough to use.
const MAX_DISTANCE: f64 = 0.3;
// These were calibrated on simulated servers. A value's error has the crossing's own times the first, the second over
// the root of the independent requests, and the third, since a server's speed varies from window to window.
const CROSSING_ERROR: f64 = 1.2;
const ERROR_OF_ONE_REQUEST: f64 = 0.7;
const MIN_ERROR: f64 = 0.008;
/// A model that is fitted and judged on one window overstates the capacity by about this.
const OPTIMISM: f64 = 0.008;
/// The value from a replay errs by this share of its distance.
const REPLAY_EXTRAPOLATION: f64 = 0.35;

struct Row {
    arrival: Arrival,
    is_measured: bool,
    /// From its first token to its end, and from its arrival. `None` where it was cut off.
    secs: Option<[f64; 2]>,
    /// By limit. See [`value`].
    values: Vec<Option<f64>>,
}

/// The requests of one window of an open loop.
pub(super) struct WindowLog<'a> {
    plan: &'a Plan,
    mean_tokens: (f64, f64),
    rows: Vec<Row>,
}

impl<'a> WindowLog<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let (prompt, output) = plan.mean_tokens();
        Self { plan, mean_tokens: (prompt.max(1.0), output.max(1.0)), rows: Vec::new() }
    }

    fn arrival(&self, at: Nanos, prompt: u32, output: u32) -> Arrival {
        let [prompt, output] = [prompt, output].map(|tokens| f64::from(tokens.max(1)));
        Arrival { secs: at.secs(), prompt: prompt / self.mean_tokens.0, output: output / self.mean_tokens.1 }
    }

    pub fn record(&mut self, record: &RequestRecord, row: &RequestSummary) {
        if self.plan.shape.rate().is_none() {
            return;
        }
        let first_token = record.start + record.ttft().unwrap_or_default();
        let values = self.plan.slo.0.iter().map(|limit| value(limit, record, row, self.mean_tokens.1));
        self.rows.push(Row {
            arrival: self.arrival(record.due, record.planned_prompt_tokens, record.asked_output_tokens),
            is_measured: record.phase == Phase::Measured,
            secs: (record.outcome != Outcome::Unfinished)
                .then(|| [first_token, record.due].map(|from| (record.end - from).secs())),
            values: values.collect(),
        });
    }

    /// `None` where the window says no more than its ruling.
    pub fn implied(mut self, step: &SearchStep) -> Option<ImpliedLoad> {
        let LoadModel::Open { arrivals, .. } = self.plan.shape else { return None };
        let is_slow = matches!(step.binding, Some(LimitingFactor::Limit(_) | LimitingFactor::Backlog));
        let is_of_latency = step.ruling == StepVerdict::Met || step.ruling == StepVerdict::Missed && is_slow;
        // Single requests do not show how near such a limit is, and it may be the first to break.
        let is_hidden = |it: &SloLimit| it.metric.latency == Latency::Session || it.metric.stat == Stat::Max;
        if !is_of_latency || self.plan.slo.0.iter().any(is_hidden) {
            return None;
        }
        self.rows.sort_by(|a, b| a.arrival.secs.total_cmp(&b.arrival.secs));
        let limits = self.plan.slo.0.iter().enumerate();
        let mut limits: Vec<_> =
            limits.map(|(place, limit)| LimitValues::of(limit, self.measured(|row| row.values[place]))).collect();
        if limits.iter().any(LimitValues::reaches_limit) {
            limits.retain(LimitValues::reaches_limit);
        }
        let replies: Vec<_> = self.measured(|row| Some(row.secs?[0])).into_iter().flatten().collect();
        match arrivals {
            _ if replies.len() < MIN_REQUESTS => None,
            Arrivals::Recorded(_) => of_replay(step, &limits).filter(|_| step.run.stopped.is_none()),
            Arrivals::Poisson | Arrivals::Constant | Arrivals::Gamma(_) => {
                self.of_sample(step, arrivals, &limits, &replies)
            }
        }
    }

    /// For each row. After the first request that was cut off only the quick ones have ended, so those have none.
    fn measured(&self, of: impl Fn(&Row) -> Option<f64>) -> Vec<Option<f64>> {
        let whole = self.rows.iter().position(|row| row.is_measured && row.secs.is_none()).unwrap_or(self.rows.len());
        self.rows.iter().enumerate().map(|(at, row)| of(row).filter(|_| row.is_measured && at < whole)).collect()
    }

    /// Of a window whose arrivals were drawn. `replies` has the seconds of each that was measured.
    fn of_sample(
        &self,
        step: &SearchStep,
        kind: Arrivals,
        limits: &[LimitValues],
        replies: &[f64],
    ) -> Option<ImpliedLoad> {
        let (count, reply_secs) = (replies.len() as f64, replies.iter().sum::<f64>() / replies.len() as f64);
        let window = Traffic::new(self.rows.iter().map(|row| row.arrival).collect());
        let (long_run, noise) = self.long_run(&window, kind, count, step.run.salt)?;
        let (keys, mut crossings): (Vec<_>, Vec<_>) = limits
            .iter()
            .filter(|limit| limit.is_usable())
            .filter_map(|it| Some((&it.key, crossing(&window, &it.values, reply_secs, it.demand, &long_run)?)))
            .unzip();
        let is_explained = match &step.binding {
            Some(LimitingFactor::Limit(key)) => step.passed || keys.contains(&key),
            _ => limits.iter().all(|limit| limit.is_usable() || !limit.reaches_limit()),
        };
        let has_backlog = step.served.is_some();
        if has_backlog {
            let served = Surrogate::fit(&window, &self.measured(|row| Some(row.secs?[1])), reply_secs).service_rate();
            let at = (served / long_run.rate()).ln();
            crossings.push(Crossing { low: at, high: Some(at), error: 0.0 });
        }
        let high = |it: &Crossing| it.high.unwrap_or(f64::MAX);
        let nearest = crossings.into_iter().min_by(|a, b| high(a).total_cmp(&high(b))).filter(|_| is_explained)?;

        let is_near = |offset: &f64| offset.abs() < MAX_DISTANCE;
        let load = |offset: f64| step.rate * offset.exp();
        // Behind a backlog the wait only grows, so there is no cliff left to hide.
        if let Some(offset) = nearest.high.filter(|high| has_backlog || *high == nearest.low) {
            let value = Some(load(Some(offset).filter(is_near)? - OPTIMISM));
            let error = (CROSSING_ERROR * nearest.error).hypot(noise).hypot(MIN_ERROR);
            return Some(ImpliedLoad { low: value, high: value, error });
        }
        let arrived = (window.rate() / long_run.rate()).ln();
        Some(ImpliedLoad {
            low: Some(load(nearest.low.min(arrived))),
            high: nearest.high.filter(|high| *high > nearest.low).filter(is_near).map(load),
            error: noise_of_verdict(self.plan, count),
        })
    }

    /// The traffic whose capacity is sought, at the window's planned rate, and the noise that is left in `count` requests.
    fn long_run(&self, window: &Traffic, kind: Arrivals, count: f64, seed: u64) -> Option<(Traffic, f64)> {
        let (plan, (factor, [min, max])) = (self.plan, LONG_RUN);
        let rate = plan.shape.rate()? * plan.mean_turns();
        if plan.max_turns() > 1 {
            // Later turns follow replies, so their times can't be drawn anew, and only their number is corrected.
            return Some((window.clone().at_rate(rate), noise_of_verdict(plan, count)));
        }
        let drawn = window.resampled(kind, (factor * window.arrivals.len()).clamp(min, max), seed);
        Some((drawn.at_rate(rate), ERROR_OF_ONE_REQUEST * (dispersion(plan)? / count).sqrt()))
    }
}

/// A replay is the traffic that was asked about, so there is nothing to correct, only a distance to judge.
fn of_replay(step: &SearchStep, limits: &[LimitValues]) -> Option<ImpliedLoad> {
    let offsets = limits.iter().filter(|limit| limit.reaches_limit()).map(LimitValues::offset_of_replay);
    let offset = offsets.reduce(f64::min).filter(|offset| offset.is_finite() && (*offset >= 0.0) == step.passed)?;
    let value = Some(step.rate * offset.exp());
    Some(ImpliedLoad { low: value, high: value, error: (REPLAY_EXTRAPOLATION * offset).hypot(2.0 * MIN_ERROR) })
}
