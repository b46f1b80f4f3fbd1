//! The load at which a server just meets its SLO, from all the windows of a search.
//!
//! Each window gives a value or bounds, with an error. This is the posterior of the load's logarithm under a flat prior.
//! The errors' common scale is uncertain too, so windows that disagree widen the interval.

use tailmark_core::Plan;
use tailmark_core::metric::{self, Latency, Stat};

use super::pooled::pooled;
use super::posterior::{Estimate, summarise};
use crate::backlog::dispersion;
use crate::result::capacity::{ImpliedLoad, SearchStep, StepPhase, StepVerdict};

/// The load that one window holds has a relative deviation of this over the root of its independent requests.
const NOISE_OF_ONE_REQUEST: f64 = 1.8;
const NOISE_RANGE: [f64; 2] = [0.015, 0.25];
/// A closed loop has no bursts, so a clear pass or miss is no chance: its noise falls by this for each factor of e
/// between the metric and its limit.
const CLARITY: f64 = 8.0;
/// Most windows lack the rare bursts that make a tail, so they overstate the rate by this share of their noise.
const SKEW: f64 = 0.1;
/// An overload takes longer to show where replies are long. A pass overstates the rate by this share of the ratio of
/// their p95 to the window's length.
const LAG: f64 = 0.25;
const MAX_LAG: f64 = 0.1;
/// A whole window tested a rate this far from the planned one toward the one that happened to arrive.
const ARRIVED_WEIGHT: f64 = 0.8;
/// An overloaded server may hold this many times the rate that it served in a short window.
const SERVED_SLACK: f64 = 1.15;
/// A value errs by this share of its distance from its window's load.
const EXTRAPOLATION: f64 = 0.15;
/// What the errors may have to be multiplied by, each with its prior chance.
const SCALES: [(f64, f64); 4] = [(0.7, 0.3), (1.0, 0.4), (1.5, 0.22), (2.5, 0.08)];
/// That of a corpus's busiest stretch, which stands for all of it.
const STRETCH_ERROR: f64 = 0.1;
/// The chance of an outcome that has nothing to do with the load, such as a stall of the server.
const OUTLIER: f64 = 0.002;
/// Scales a logistic curve to the normal one.
const LOGISTIC_SCALE: f64 = 1.7;
/// The logarithms that are weighed reach this far past every window's.
const REACH: f64 = 0.7;
/// A long window refutes shorter ones if it lies this many standard errors under them.
const REFUTING: f64 = 3.0;

/// The share by which the pass or miss of a window of `requests` may misjudge a load.
pub(super) fn noise_of_verdict(plan: &Plan, requests: f64) -> f64 {
    let [min, max] = NOISE_RANGE;
    let is_sample = plan.is_random() && plan.shape.replay_speed().is_none();
    let dispersion = if is_sample { dispersion(plan).unwrap_or(1.0) } else { 0.0 };
    (NOISE_OF_ONE_REQUEST * (dispersion / requests.max(1.0)).sqrt()).hypot(min).min(max)
}

/// A window's evidence, in logarithms.
#[derive(Clone, Copy)]
struct Observation {
    load: f64,
    low: Option<f64>,
    high: Option<f64>,
    error: f64,
}

impl Observation {
    fn of(plan: &Plan, step: &SearchStep) -> Self {
        let ImpliedLoad { low, high, error } = step.implied.unwrap_or_else(|| bound(plan, step));
        Self { load: step.level().size().ln(), low: low.map(f64::ln), high: high.map(f64::ln), error }
    }

    fn likelihood(&self, capacity: f64, scale: f64) -> f64 {
        let holds = |margin: f64| 1.0 / (1.0 + (-LOGISTIC_SCALE * margin / (scale * self.error)).exp());
        OUTLIER
            + match (self.low, self.high) {
                (Some(value), Some(high)) if value == high => {
                    let error = scale * self.error.hypot(EXTRAPOLATION * (capacity - self.load));
                    let density = (-0.5 * ((capacity - value) / error).powi(2)).exp() / std::f64::consts::TAU.sqrt();
                    density * self.error / error
                }
                (low, high) => low.map_or(1.0, |it| holds(capacity - it)) * high.map_or(1.0, |it| holds(it - capacity)),
            }
    }
}

/// What a bare pass or miss says.
fn bound(plan: &Plan, step: &SearchStep) -> ImpliedLoad {
    let (metrics, planned) = (&step.run.metrics, step.level().size());
    let noise = noise_of_verdict(plan, metrics.count(metric::REQUESTS) as f64);
    let (tested, error) = match step.served {
        // Users are whole, so the edge lies half a user under the first number that misses.
        _ if step.concurrency.is_some() => {
            let clarity = step.room.map_or(0.0, |room| room.clamp(0.5, 2.0).ln().abs());
            (planned - 0.5, noise / (1.0 + CLARITY * clarity))
        }
        Some(served) if served > 0.0 && plan.is_steady_open_loop() => ((SERVED_SLACK * served).min(planned), noise),
        _ => {
            let is_sample = step.run.stopped.is_none() && plan.shape.replay_speed().is_none();
            let sent = metrics.get(metric::SEND_RATE).filter(|sent| is_sample && *sent > 0.0);
            let arrived = sent.map_or(1.0, |sent| (sent / plan.mean_turns() / planned).powf(ARRIVED_WEIGHT));
            let reply_ms = metrics.latency(Latency::E2e, Stat::Percentile(95.0)).filter(|_| step.passed);
            let lag = (LAG * reply_ms.unwrap_or(0.0) / step.load_time.millis().max(1.0)).min(MAX_LAG);
            (planned * arrived / (SKEW * noise + lag).exp(), noise)
        }
    };
    ImpliedLoad { low: step.passed.then_some(tested), high: (!step.passed).then_some(tested), error }
}

/// From windows of `plan` at several loads. `None` until they bound the load on both sides.
pub fn estimate(plan: &Plan, steps: &[SearchStep]) -> Option<Estimate> {
    let observe = |phase| {
        let own = steps.iter().filter(|step| step.phase == phase && step.is_evidence());
        own.map(|step| Observation::of(plan, step)).collect::<Vec<_>>()
    };
    let (mut short, long) = (observe(StepPhase::Search), observe(StepPhase::Confirm));
    if is_refuted(plan, steps) {
        short.retain(|it| it.high.is_some());
        short.iter_mut().for_each(|it| it.low = None);
    }
    let estimate = combine(&[short, long].concat())?;
    let lower = pooled(steps).filter(|it| plan.is_steady_open_loop() && it.safe() < estimate.safe());
    Some(lower.unwrap_or(Estimate { error: estimate.error.hypot(stretch_error(plan, steps)), ..estimate }))
}

/// 0 unless the last whole window replayed only a part of a corpus.
pub(super) fn stretch_error(plan: &Plan, steps: &[SearchStep]) -> f64 {
    let rows = plan.corpus.as_ref().filter(|_| plan.shape.replay_speed().is_some()).map(|corpus| corpus.rows);
    let whole = steps.iter().rfind(|step| step.concurrency.is_none() && step.run.stopped.is_none());
    let is_part = rows.zip(whole).is_some_and(|(rows, step)| step.run.metrics.count(metric::REQUESTS) < rows);
    if is_part { STRETCH_ERROR } else { 0.0 }
}

/// Whether a confirming window has shown trouble that takes longer to build than the search's windows last.
pub(super) fn is_refuted(plan: &Plan, steps: &[SearchStep]) -> bool {
    let mut misses = steps.iter().filter(|it| it.phase == StepPhase::Confirm && it.ruling == StepVerdict::Missed);
    let short = steps.iter().filter(|step| step.phase == StepPhase::Search && step.is_evidence());
    let Some(short) =
        misses.clone().next().and_then(|_| combine(&Vec::from_iter(short.map(|it| Observation::of(plan, it)))))
    else {
        return false;
    };
    misses.any(|step| {
        let Observation { high, error, .. } = Observation::of(plan, step);
        let is_unexplained = step.implied.is_none() && step.room < Some(0.5);
        is_unexplained || high.is_some_and(|high| short.load.ln() - high > REFUTING * error.hypot(short.error))
    })
}

fn combine(observations: &[Observation]) -> Option<Estimate> {
    let highest_low = observations.iter().filter_map(|it| it.low).reduce(f64::max)?;
    let lowest_high = observations.iter().filter_map(|it| it.high).reduce(f64::min)?;
    let (from, to) = (highest_low.min(lowest_high) - REACH, highest_low.max(lowest_high) + REACH);
    summarise(from, to, |capacity| {
        let given = |scale| observations.iter().map(|it| it.likelihood(capacity, scale)).product::<f64>();
        SCALES.into_iter().map(|(scale, prior)| prior * given(scale)).sum::<f64>()
    })
}
