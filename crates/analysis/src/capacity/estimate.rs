//! The rate at which a server just meets its SLO, from all the windows of a search.
//!
//! Near that rate a window passes or misses at random, so no single one may decide it. This is a logistic regression of
//! passes on the logarithm of the rate, whose slope follows from the number of requests in each window.

use tailmark_core::metric::{self, Latency, Stat};

use super::search::{SearchState, size};
use crate::result::capacity::{SearchStep, StepPhase, StepVerdict};

/// The rate that one window holds has a relative deviation of this over the root of its independent requests.
const NOISE_OF_ONE_REQUEST: f64 = 1.8;
const NOISE_RANGE: [f64; 2] = [0.015, 0.25];
/// Most windows lack the rare bursts that make a tail, so they overstate the rate by this share of their noise.
const SKEW: f64 = 0.1;
/// An overload takes longer to show where replies are long. A window overstates the rate by this share of the ratio
/// of their p95 to its own length.
const LAG: f64 = 0.25;
const MAX_LAG: f64 = 0.1;
/// A whole window tested a rate this far from the planned one toward the one that happened to arrive.
const ARRIVED_WEIGHT: f64 = 0.8;
/// The chance of an outcome that has nothing to do with the rate, such as a stall of the server.
const OUTLIER: f64 = 0.002;
/// Scales a logistic curve to the normal one.
const LOGISTIC_SCALE: f64 = 1.7;
/// The logarithms of the rates that are weighed: this many above and below the highest pass, this far apart.
const GRID: (i32, f64) = (100, 0.005);

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub rate: f64,
    /// Relative.
    pub standard_error: f64,
}

struct Observation {
    passed: bool,
    log_rate: f64,
    noise: f64,
}

impl Observation {
    fn chance(&self, log_capacity: f64) -> f64 {
        let shortfall = if self.passed { self.log_rate - log_capacity } else { log_capacity - self.log_rate };
        OUTLIER + 1.0 / (1.0 + (LOGISTIC_SCALE * shortfall / self.noise).exp())
    }
}

impl<'a> SearchState<'a> {
    /// The share by which one window at this load may misjudge it. 0 in a closed loop.
    pub fn window_noise(&self, phase: StepPhase, size: f64) -> f64 {
        self.noise(size * self.planned(phase, self.level(size)).window.secs())
    }

    fn noise(&self, arrivals: f64) -> f64 {
        let [min, max] = NOISE_RANGE;
        self.burstiness.map_or(0.0, |it| (NOISE_OF_ONE_REQUEST * (it / arrivals).sqrt()).hypot(min).min(max))
    }

    fn judged(&self) -> impl Iterator<Item = &'a SearchStep> + use<'a> {
        self.steps.iter().filter(|step| step.phase != StepPhase::Alone && step.is_evidence())
    }

    pub fn highest_pass(&self) -> Option<&'a SearchStep> {
        self.judged().filter(|step| step.ruling == StepVerdict::Met).max_by(|a, b| size(a).total_cmp(&size(b)))
    }

    /// `None` in a closed loop, and before any whole window has passed.
    pub fn estimate(&self) -> Option<Estimate> {
        let highest = self.burstiness.and(self.highest_pass())?;
        let observations: Vec<_> = self.judged().map(|step| self.observe(step, highest)).collect();
        let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for offset in (-GRID.0..=GRID.0).map(|place| f64::from(place) * GRID.1) {
            let weight: f64 = observations.iter().map(|it| it.chance(size(highest).ln() + offset)).product();
            (total, sum, squares) = (total + weight, sum + weight * offset, squares + weight * offset * offset);
        }
        let mean = sum / total;
        let standard_error = (squares / total - mean * mean).max(0.0).sqrt();
        Some(Estimate { rate: size(highest) * mean.exp(), standard_error }).filter(|it| it.rate.is_finite())
    }

    fn observe(&self, step: &SearchStep, highest: &SearchStep) -> Observation {
        let (planned, metrics) = (size(step), &step.run.metrics);
        let noise = match step.ruling {
            StepVerdict::Ample => self.noise(metrics.count(metric::REQUESTS) as f64 / self.turns),
            _ => self.window_noise(step.phase, planned),
        };
        let sent = metrics.get(metric::SEND_RATE).filter(|_| step.run.stopped.is_none());
        let tested = match step.served.filter(|served| *served > size(highest)) {
            // Any rate clearly above the one that an overloaded server served would have missed too.
            Some(served) => served.min(planned).ln() + noise,
            None => planned.ln() + sent.map_or(0.0, |sent| ARRIVED_WEIGHT * (sent / self.turns / planned).ln()),
        };
        let reply_ms = highest.run.metrics.latency(Latency::E2e, Stat::Percentile(95.0)).unwrap_or(0.0);
        let lag = (LAG * reply_ms / self.planned(step.phase, step.level()).window.millis()).min(MAX_LAG);
        Observation { passed: step.passed, log_rate: tested - SKEW * noise - lag, noise }
    }
}
