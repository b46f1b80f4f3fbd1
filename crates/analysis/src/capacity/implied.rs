//! What a window's requests say of the capacity, corrected for the arrivals that it happened to draw.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{Arrivals, LoadModel, Nanos, Outcome, Phase, Plan, RequestRecord, SloLimit};

use super::crossing::{Crossing, Demand, crossing};
use super::estimate::noise_of_verdict;
use super::surrogate::Surrogate;
use super::traffic::{Arrival, Traffic};
use crate::RequestSummary;
use crate::backlog::dispersion;
use crate::result::capacity::{ImpliedLoad, LimitingFactor, SearchStep, StepVerdict};
use crate::statistic::tail_share;

const MIN_REQUESTS: usize = 50;
/// The long run has this many times the window's arrivals, within these bounds.
const LONG_RUN: (usize, [usize; 2]) = (40, [20_000, 150_000]);
/// With this much more than the allowed share over a limit, a window has little near the limit to learn from.
const MAX_EXCESS: f64 = 0.4;
/// The same for a mean over its limit.
const MEAN_RANGE: std::ops::Range<f64> = 0.5..3.0;
/// A value that lies further from the window's load than this, in logarithms, is too rough to use.
const MAX_DISTANCE: f64 = 0.3;
// These were calibrated on simulated servers. A value's error has the crossing's own times the first, the second over
// the root of the independent requests, and the third, since a server's speed varies from window to window.
const CROSSING_ERROR: f64 = 1.2;
const ERROR_OF_ONE_REQUEST: f64 = 0.7;
const MIN_ERROR: f64 = 0.008;
/// A model that is fitted and judged on one window overstates the capacity by about this.
const OPTIMISM: f64 = 0.007;
/// In a replay, the share over a limit grows with about this power of the speed, and a mean with the second. A value
/// errs by the third number times its distance.
const REPLAY_POWERS: [f64; 2] = [2.7, 1.5];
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

/// What `limit` judges in a request, as a multiple of what it allows. Gaps are scaled so that their mean may be 1.
fn value(limit: &SloLimit, record: &RequestRecord, row: &RequestSummary, mean_gaps: f64) -> Option<f64> {
    let millis = row.held_to(limit.metric.latency)?;
    let gaps = record.gaps().iter();
    match (limit.metric.latency, limit.metric.stat) {
        (Latency::Itl, _) if millis.is_infinite() => Some(millis),
        (Latency::Itl, Stat::Mean) => {
            Some(1.0 + gaps.map(|gap| gap.millis() / limit.limit.millis() - 1.0).sum::<f64>() / mean_gaps)
        }
        (Latency::Itl, stat) => {
            let over = gaps.clone().filter(|gap| **gap > limit.limit).count() as f64;
            Some(1.0 + (over / tail_share(stat) - gaps.len() as f64) / mean_gaps)
        }
        _ => Some(millis / limit.limit.millis()),
    }
}

fn demand(limit: &SloLimit) -> Demand {
    match limit.metric.stat {
        stat @ Stat::Percentile(_) if limit.metric.latency != Latency::Itl => Demand::Tail(tail_share(stat)),
        _ => Demand::Mean,
    }
}

/// One limit's values, with each failure as slow as the slowest success, and over the limit.
struct Column {
    key: String,
    demand: Demand,
    values: Vec<Option<f64>>,
}

impl Column {
    fn of(limit: &SloLimit, mut values: Vec<Option<f64>>) -> Self {
        let slowest = values.iter().flatten().copied().filter(|it| it.is_finite()).fold(1.01, f64::max);
        values.iter_mut().flatten().for_each(|value| *value = value.min(slowest));
        Self { key: limit.metric.key(), demand: demand(limit), values }
    }

    fn mean_of(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.values.iter().flatten().map(|value| of(*value)).sum::<f64>() / self.values.iter().flatten().count() as f64
    }

    /// The logarithm of the speed at which a replay would just meet the limit, over this one's.
    fn offset_of_replay(&self) -> f64 {
        match self.demand {
            Demand::Tail(tail) => (tail / self.mean_of(|value| f64::from(value > 1.0))).ln() / REPLAY_POWERS[0],
            Demand::Mean => -self.mean_of(|value| value).ln() / REPLAY_POWERS[1],
        }
    }

    fn reaches_limit(&self) -> bool {
        match self.demand {
            Demand::Tail(_) => self.values.iter().flatten().any(|value| *value > 1.0),
            Demand::Mean => self.mean_of(|value| value) >= MEAN_RANGE.start,
        }
    }

    fn is_usable(&self) -> bool {
        self.values.iter().flatten().count() >= MIN_REQUESTS
            && match self.demand {
                Demand::Tail(tail) => self.mean_of(|value| f64::from(value > 1.0)) < tail + MAX_EXCESS,
                Demand::Mean => MEAN_RANGE.contains(&self.mean_of(|value| value)),
            }
    }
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
        let LoadModel::Open { arrivals: kind, .. } = self.plan.shape else { return None };
        let (is_miss, has_backlog) = (step.ruling == StepVerdict::Missed, step.served.is_some());
        let is_slow = matches!(step.binding, Some(LimitingFactor::Limit(_) | LimitingFactor::Backlog));
        let is_part_of_replay = self.plan.shape.replay_speed().is_some() && step.run.stopped.is_some();
        if !(step.ruling == StepVerdict::Met || is_miss && is_slow) || is_part_of_replay {
            return None;
        }
        // The requests do not show how near such a limit is, and it may be the first to break.
        if self.plan.slo.0.iter().any(|it| it.metric.latency == Latency::Session || it.metric.stat == Stat::Max) {
            return None;
        }
        self.rows.sort_by(|a, b| a.arrival.secs.total_cmp(&b.arrival.secs));
        // After the first request that was cut off, only the quick ones have ended.
        let whole = self.rows.iter().position(|row| row.is_measured && row.secs.is_none()).unwrap_or(self.rows.len());
        let measured = |of: &dyn Fn(&Row) -> Option<f64>| -> Vec<_> {
            self.rows.iter().enumerate().map(|(at, row)| of(row).filter(|_| row.is_measured && at < whole)).collect()
        };
        let replies: Vec<_> = measured(&|row| Some(row.secs?[0])).into_iter().flatten().collect();
        if replies.len() < MIN_REQUESTS {
            return None;
        }
        let column = |(place, limit): (usize, _)| Column::of(limit, measured(&|row| row.values[place]));
        let mut columns: Vec<_> = self.plan.slo.0.iter().enumerate().map(column).collect();
        if columns.iter().any(Column::reaches_limit) {
            columns.retain(Column::reaches_limit);
        }
        if self.plan.shape.replay_speed().is_some() {
            return of_replay(step, &columns);
        }
        let (count, reply_secs) = (replies.len() as f64, replies.iter().sum::<f64>() / replies.len() as f64);
        let window = Traffic::new(self.rows.iter().map(|row| row.arrival).collect());
        let (long_run, noise) = self.long_run(&window, kind, count, step.run.salt)?;
        let mut crossings = Vec::new();
        for Column { key, demand, values } in columns.iter().filter(|column| column.is_usable()) {
            crossings.extend(crossing(&window, values, reply_secs, *demand, &long_run).map(|it| (key, it)));
        }
        let is_explained = match &step.binding {
            Some(LimitingFactor::Limit(key)) => !is_miss || crossings.iter().any(|it| it.0 == key),
            _ => columns.iter().all(|column| column.is_usable() || !column.reaches_limit()),
        };
        let mut crossings: Vec<_> = crossings.into_iter().map(|(_, crossing)| crossing).collect();
        if has_backlog {
            let served = Surrogate::fit(&window, &measured(&|row| Some(row.secs?[1])), reply_secs).service_rate();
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
fn of_replay(step: &SearchStep, columns: &[Column]) -> Option<ImpliedLoad> {
    let offsets = columns.iter().filter(|column| column.reaches_limit()).map(Column::offset_of_replay);
    let offset = offsets.reduce(f64::min).filter(|offset| offset.is_finite() && (*offset >= 0.0) == step.passed)?;
    let value = Some(step.rate * offset.exp());
    Some(ImpliedLoad { low: value, high: value, error: (REPLAY_EXTRAPOLATION * offset).hypot(2.0 * MIN_ERROR) })
}
