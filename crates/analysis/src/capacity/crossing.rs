//! The load at which a long run would just meet one limit, from one window.
//!
//! The surrogate only ranks requests by how slow they should be. Which of its values goes with the limit is set by the
//! requests that really were over it, so a latency that jumps at a cliff does no harm.

use super::surrogate::Surrogate;
use super::traffic::Traffic;

/// Loads are sought up to this far from the window's, in logarithms, and to this precision.
const MAX_DISTANCE: f64 = 2.5;
const FIRST_STEP: f64 = 0.07;
const TOLERANCE: f64 = 0.004;
/// Residuals are summed over this many stretches of the window, since neighbours are correlated.
const BLOCKS: usize = 20;
/// The scatter around the limit is taken from this share of the requests, and from at least this many.
const NEAR: (f64, usize) = (0.05, 30);
/// Scales a deviation to a logistic curve's width. The likeliest of these multiples of that width is taken, and a
/// normal prior on their logarithms has this weight.
const LOGISTIC_WIDTH: f64 = 0.55;
const WIDTHS: [f64; 7] = [0.25, 0.4, 0.6, 0.8, 1.0, 1.3, 1.8];
const WIDTH_PRIOR: f64 = 8.0;
/// Further than this many widths under its middle, a logistic curve is 0.
const REACH: f64 = 12.0;
/// A window with no request over the limit is taken to have had at most this many, on average.
const UNSEEN: f64 = 0.7;

/// What a limit asks of values that have been divided by it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Demand {
    /// At most this share may be over 1.
    Tail(f64),
    /// Their mean may be at most 1.
    Mean,
}

/// In logarithms of the load over that of the long run's traffic.
#[derive(Clone, Copy, Debug)]
pub(super) struct Crossing {
    pub low: f64,
    /// The same as `low`, unless no request reached the limit. Then latency was extrapolated, past any cliff.
    pub high: Option<f64>,
    /// What the residuals of the fit make of it.
    pub error: f64,
}

/// The chance that a request is over the limit, by its predicted value.
#[derive(Clone, Copy)]
struct Logistic {
    middle: f64,
    width: f64,
}

impl Logistic {
    fn chance(self, predicted: f64) -> f64 {
        let place = (predicted - self.middle) / self.width;
        if place < -REACH { 0.0 } else { 1.0 / (1.0 + (-place).exp()) }
    }

    /// The one of this width that expects `count` of the `ranked` requests to be over.
    fn expecting(count: f64, width: f64, ranked: &[Pair]) -> Self {
        let (mut low, mut high) = (ranked[ranked.len() - 1].predicted, ranked[0].predicted);
        (low, high) = (low - REACH * width, high + REACH * width);
        for _ in 0..24 {
            let curve = Self { middle: low.midpoint(high), width };
            let chances = ranked.iter().map(|it| curve.chance(it.predicted)).take_while(|chance| *chance > 0.0);
            *(if chances.sum::<f64>() > count { &mut low } else { &mut high }) = curve.middle;
        }
        Self { middle: low, width }
    }

    fn fit(pairs: &[Pair], over: usize) -> Self {
        let mut ranked = pairs.to_vec();
        ranked.sort_unstable_by(|a, b| b.predicted.total_cmp(&a.predicted));
        let count = ((NEAR.0 * pairs.len() as f64) as usize).max(NEAR.1).min(pairs.len());
        let near = &ranked[over.saturating_sub(count / 2).min(pairs.len() - count)..][..count];
        let mean = |of: &dyn Fn(&Pair) -> f64| near.iter().map(of).sum::<f64>() / count as f64;
        let offset = mean(&Pair::residual);
        let width = LOGISTIC_WIDTH * mean(&|it| (it.residual() - offset).powi(2)).sqrt().max(1e-4);
        let scored = |factor: f64| {
            let curve = Self::expecting(over as f64, factor * width, &ranked);
            let chances = ranked.iter().map(|it| 1.0 - (it.is_over() - curve.chance(it.predicted)).abs());
            let likelihood: f64 = chances.filter(|chance| *chance < 1.0).map(|chance| chance.max(1e-6).ln()).sum();
            (likelihood - WIDTH_PRIOR * factor.ln().powi(2), curve)
        };
        let likeliest = WIDTHS.into_iter().filter(|_| over > 0).map(scored).max_by(|a, b| a.0.total_cmp(&b.0));
        likeliest.map_or_else(|| Self::expecting(UNSEEN, width, &ranked), |(_, curve)| curve)
    }
}

#[derive(Clone, Copy)]
struct Pair {
    predicted: f64,
    value: f64,
}

impl Pair {
    fn residual(&self) -> f64 {
        self.value - self.predicted
    }

    fn is_over(&self) -> f64 {
        f64::from(self.value > 0.0)
    }
}

/// The variance of the sum of `residual` over a window.
fn variance_of_sum(pairs: &[Pair], residual: impl Fn(&Pair) -> f64) -> f64 {
    pairs.chunks(pairs.len().div_ceil(BLOCKS)).map(|block| block.iter().map(&residual).sum::<f64>().powi(2)).sum()
}

/// `values` has one for each arrival of `window` that was measured, of which there must be some. `None` where the
/// surrogate finds no load near enough at which the limit is met, or none at which it is missed.
pub(super) fn crossing(
    window: &Traffic,
    values: &[Option<f64>],
    reply_secs: f64,
    demand: Demand,
    long_run: &Traffic,
) -> Option<Crossing> {
    let model = Surrogate::fit(window, values, reply_secs);
    let (mut pairs, mut each) = (Vec::new(), values.iter());
    model.predict(window, 1.0, |predicted| {
        pairs.extend(each.next().copied().flatten().map(|value| Pair { predicted, value }));
    });
    let count = long_run.arrivals.len() as f64;
    let Demand::Tail(tail) = demand else {
        let excess = |log_speed: f64| {
            let mut sum = 0.0;
            model.predict(long_run, log_speed.exp(), |predicted| sum += predicted);
            (sum / count).max(1e-3).ln()
        };
        let (low, noise) = (root(excess)?, variance_of_sum(&pairs, Pair::residual).sqrt() / pairs.len() as f64);
        let error = noise * FIRST_STEP / excess(low - FIRST_STEP).abs();
        return Some(Crossing { low, high: Some(low), error }).filter(|_| error.is_finite());
    };
    // Latencies scatter in proportion to their size.
    let least = pairs.iter().map(|it| it.value).fold(1.0, f64::min).max(1e-4);
    let log = |value: f64| value.max(least).ln();
    pairs.iter_mut().for_each(|it| *it = Pair { predicted: log(it.predicted), value: log(it.value) });
    let excess = |curve: Logistic, log_speed: f64| {
        let (mut over, reach) = (0.01, (curve.middle - REACH * curve.width).exp());
        model.predict(long_run, log_speed.exp(), |predicted| {
            over += if predicted > reach { curve.chance(log(predicted)) } else { 0.0 };
        });
        (over / count / tail).ln()
    };
    let over = pairs.iter().filter(|it| it.value > 0.0).count();
    let curve = Logistic::fit(&pairs, over);
    let low = root(|at| excess(curve, at))?;
    let shifted = |by: f64| Logistic { middle: curve.middle + by, ..curve };
    if over == 0 {
        let room = -pairs.iter().map(|it| it.value).fold(f64::MIN, f64::max);
        return Some(Crossing { low, high: root(|at| excess(shifted(room), at)), error: 0.0 });
    }
    let binomial: f64 = pairs.iter().map(|it| curve.chance(it.predicted)).map(|it| it * (1.0 - it)).sum();
    let variance = variance_of_sum(&pairs, |it| it.is_over() - curve.chance(it.predicted)).max(binomial);
    // The curve's place is uncertain, which moves the long run's share as a change of load would.
    let (own, moved) = (excess(curve, low), excess(shifted(curve.width * variance.sqrt() / binomial), low));
    let slope = (own - excess(curve, low - FIRST_STEP)) / FIRST_STEP;
    Some(Crossing { low, high: Some(low), error: ((own - moved) / slope).abs() }).filter(|it| it.error.is_finite())
}

/// Where a rising function is 0, by false position inside a bracket that grows from 0.
fn root(function: impl Fn(f64) -> f64) -> Option<f64> {
    let point = |at: f64| (at, function(at));
    let mut near = point(0.0);
    let mut step = -FIRST_STEP * near.1.signum();
    let mut far = point(step);
    while far.1 * near.1 > 0.0 {
        step *= 1.8;
        (near, far) = (far, point(Some(far.0 + step).filter(|at| at.abs() <= MAX_DISTANCE)?));
    }
    loop {
        let (width, share) = (far.0 - near.0, near.1 / (near.1 - far.1));
        let is_at_an_end = width.abs() < FIRST_STEP / 2.0 && (width * share.min(1.0 - share)).abs() < TOLERANCE / 2.0;
        let is_close = width.abs() < TOLERANCE || is_at_an_end;
        if is_close || !share.is_finite() {
            return Some(near.0 + width * share).filter(|at| at.is_finite());
        }
        let next = point(near.0 + width * share.clamp(0.2, 0.8));
        *(if next.1 * near.1 > 0.0 { &mut near } else { &mut far }) = next;
    }
}
