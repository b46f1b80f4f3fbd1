//! A small queueing model that predicts each request's latency from the arrivals around it.
//!
//! Most of a window's noise comes from the bursts and long prompts that it happened to draw, and those are known. The
//! model is fitted to one window, and then run on far more traffic. It serves as a control variate: where it explains
//! little, it corrects little.

use tailmark_stats::solve;

use super::traffic::Traffic;

const FEATURES: usize = 8;
/// The fit reads about this many requests, evenly spread.
const MAX_ROWS: usize = 1500;
/// Where the fit may begin: logarithms of the service rate over the window's rate, and roots of the batch's size over
/// the replies under way.
const FIRST_RATES: [f64; 8] = [-0.5, -0.15, -0.04, 0.05, 0.15, 0.3, 0.6, 1.2];
const FIRST_BATCHES: [f64; 2] = [0.0, 0.7];
const FIRST_PROMPT_SHARE: f64 = 0.4;
const ROUNDS: usize = 12;
/// Prompts also wait for each other, in a queue that is served this many times as fast.
const PREFILL_SPEED: f64 = 3.0;

/// Work drains at `service_rate × work / (work + batch)`: a plain queue where `batch` is 0, and otherwise a batch that
/// serves more as it grows. A request of the mean lengths is one unit of work.
#[derive(Clone, Copy, Debug)]
struct Queue {
    service_rate: f64,
    batch: f64,
    /// The share of the work that is in prompts.
    prompt_share: f64,
}

impl Queue {
    /// Gives `visit` what a latency may depend on, for each arrival of `traffic` at `speed` times its rate.
    fn run(self, traffic: &Traffic, during: &[[f64; 2]], speed: f64, mut visit: impl FnMut(&[f64; FEATURES])) {
        let work_of = |prompt: f64, output: f64| self.prompt_share * prompt + (1.0 - self.prompt_share) * output;
        let (mut work, mut prefill, mut secs, pace) = (0.0, 0.0_f64, 0.0, self.service_rate / speed);
        for (it, &[prompts, outputs]) in traffic.arrivals.iter().zip(during) {
            let served = pace * (it.secs - secs);
            // An implicit Euler step, which is exact for a plain queue.
            let left: f64 = work - self.batch - served;
            work = left.midpoint((left * left + 4.0 * work * self.batch).sqrt());
            prefill = (prefill - PREFILL_SPEED * served).max(0.0);
            let (later, stalls) = (work_of(prompts, outputs), prompts / it.output);
            visit(&[1.0, it.prompt, it.output, work, work * it.output, later, stalls, prefill]);
            (work, prefill, secs) = (work + work_of(it.prompt, it.output), prefill + it.prompt, it.secs);
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Surrogate {
    queue: Queue,
    reply_secs: f64,
    weights: [f64; FEATURES],
    /// The share of the latencies' variance that it does not explain.
    unexplained: f64,
}

impl Surrogate {
    /// `values` has a latency for each arrival that was measured. A reply of the mean length took `reply_secs`.
    pub fn fit(traffic: &Traffic, values: &[Option<f64>], reply_secs: f64) -> Self {
        let (during, rate) = (traffic.during_replies(reply_secs), traffic.rate());
        let stride = 1 + values.len() / MAX_ROWS;
        let rows: Vec<_> = values.iter().enumerate().map(|(at, value)| value.filter(|_| at % stride == 0)).collect();
        let fit = |[log_rate, batch, prompt_share]: [f64; 3], rows: &[Option<f64>]| {
            let queue = Queue {
                service_rate: rate * log_rate.exp(),
                batch: reply_secs * rate * batch * batch,
                prompt_share: prompt_share.clamp(0.0, 1.0),
            };
            let (weights, unexplained) = regress(queue, traffic, &during, rows);
            Self { queue, reply_secs, weights, unexplained }
        };
        fit(minimise(|at| fit(at, &rows).unexplained), values)
    }

    /// The most arrivals a second that the model can serve.
    pub fn service_rate(&self) -> f64 {
        self.queue.service_rate
    }

    /// Gives `visit` the latency of each arrival of `traffic` at `speed` times its rate.
    pub fn predict(&self, traffic: &Traffic, speed: f64, mut visit: impl FnMut(f64)) {
        let during = traffic.during_replies(self.reply_secs * speed);
        self.queue.run(traffic, &during, speed, |features| visit(dot(&self.weights, features)));
    }
}

fn dot(a: &[f64; FEATURES], b: &[f64; FEATURES]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6] + a[7] * b[7]
}

/// Least squares: the weights, and the share of the variance that is left.
fn regress(queue: Queue, traffic: &Traffic, during: &[[f64; 2]], values: &[Option<f64>]) -> ([f64; FEATURES], f64) {
    let (mut products, mut right, mut squares) = ([[0.0; FEATURES]; FEATURES], [0.0; FEATURES], 0.0);
    let mut values = values.iter();
    queue.run(traffic, during, 1.0, |features| {
        let Some(&Some(value)) = values.next() else { return };
        squares += value * value;
        for ((row, sum), &feature) in products.iter_mut().zip(&mut right).zip(features) {
            *sum += feature * value;
            row.iter_mut().zip(features).for_each(|(cell, other)| *cell += feature * other);
        }
    });
    let variance = squares - right[0] * right[0] / products[0][0];
    // With fixed lengths, some features repeat others.
    (0..FEATURES).for_each(|at| products[at][at] = products[at][at] * (1.0 + 1e-6) + 1e-9);
    let solved = solve(products.map(Vec::from).into(), right.into());
    let weights = std::array::from_fn(|at| solved[at]);
    (weights, (squares - dot(&weights, &right)) / variance.max(1e-12))
}

/// A compass search from the best point of a coarse grid. The loss has several minima, and kinks.
fn minimise(loss: impl Fn([f64; 3]) -> f64) -> [f64; 3] {
    let grid = FIRST_RATES.iter().flat_map(|rate| FIRST_BATCHES.map(|batch| [*rate, batch, FIRST_PROMPT_SHARE]));
    let first = grid.map(|at| (loss(at), at)).min_by(|a, b| a.0.total_cmp(&b.0));
    let (mut least, mut best) = first.unwrap_or_default();
    let mut steps = [0.04 + 0.25 * best[0].abs(), 0.3, 0.3];
    for axis in (0..steps.len()).cycle().take(ROUNDS * steps.len()) {
        let mut moves = [1.0, -1.0].into_iter().map(|sign| {
            let mut at = best;
            at[axis] += sign * steps[axis];
            (loss(at), at, sign)
        });
        match moves.find(|(loss, ..)| *loss < 0.9999 * least) {
            Some((loss, at, sign)) => (least, best, steps[axis]) = (loss, at, 1.3 * sign * steps[axis]),
            None => steps[axis] *= 0.45,
        }
    }
    best
}
