//! Made-up runs.

use tailmark_analysis::result::{Metrics, Run, RunResult};
use tailmark_analysis::{RunEntry, RunSet};
use tailmark_core::random::Rng;
use tailmark_core::{Environment, Plan, SequentialStopping};

pub const KEY: &str = "ttft_p95_ms";
/// The true mean of every metric of an unchanged server.
pub const TRUTH: f64 = 100.0;
pub const CV: f64 = 0.06;
/// As in a published scenario: a seventh of the runs are 16% under the rest, and each mode is tight.
const LOW_SHARE: f64 = 1.0 / 7.0;
const MODE_GAP: f64 = 0.16;
const MODE_CV: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Normal,
    LogNormal,
    TwoModes,
}

impl Shape {
    pub const ALL: [Self; 3] = [Self::Normal, Self::LogNormal, Self::TwoModes];

    /// With mean 1.
    pub fn draw(self, cv: f64, draws: &mut Rng) -> f64 {
        match self {
            Self::Normal => 1.0 + cv * draws.normal(),
            Self::LogNormal => draws.log_normal(cv),
            Self::TwoModes => {
                let mode = if draws.uniform() < LOW_SHARE { 1.0 - MODE_GAP } else { 1.0 };
                mode * draws.log_normal(MODE_CV) / (1.0 - LOW_SHARE * MODE_GAP)
            }
        }
    }
}

/// Twelve metrics, [`KEY`] first. They are drawn independently, which is the hardest case for a joint error rate.
pub fn twelve_keys() -> Vec<String> {
    ["p95", "p50", "p99"]
        .iter()
        .flat_map(|stat| ["ttft", "tpot", "itl", "e2e"].map(|name| format!("{name}_{stat}_ms")))
        .collect()
}

/// A server whose every metric has this mean and noise.
#[derive(Clone)]
pub struct Server {
    pub shape: Shape,
    pub mean: f64,
    pub cv: f64,
    pub keys: Vec<String>,
}

impl Server {
    pub fn new(shape: Shape) -> Self {
        Self { shape, mean: TRUTH, cv: CV, keys: vec![KEY.into()] }
    }

    /// The factor of each metric in one server start.
    pub fn start(&self, noise: f64, draws: &mut Rng) -> Vec<f64> {
        self.keys.iter().map(|_| draws.log_normal(noise)).collect()
    }

    /// Each run is a server start of its own. Their logarithms are a first-order autoregression.
    pub fn correlated(&self, runs: usize, correlation: f64, draws: &mut Rng) -> RunSet {
        let (steady, mut deviation) = (Self { cv: 0.0, ..self.clone() }, draws.normal());
        let trial = |number: usize| {
            deviation = correlation * deviation + (1.0 - correlation.powi(2)).sqrt() * draws.normal();
            let run = steady.run(&[(self.cv * deviation).exp()], draws);
            RunEntry { run, start: number.to_string(), ..RunEntry::default() }
        };
        RunSet { entries: (0..runs).map(trial).collect(), ..RunSet::default() }
    }

    pub fn run(&self, start: &[f64], draws: &mut Rng) -> Run {
        let mut metrics = Metrics::default();
        for (key, factor) in self.keys.iter().zip(start.iter().chain(std::iter::repeat(&1.0))) {
            metrics.set(key, self.mean * factor * self.shape.draw(self.cv, draws));
        }
        Run { valid: true, metrics, ..Run::default() }
    }

    /// Each run is a server start of its own.
    pub fn side(&self, runs: usize, draws: &mut Rng) -> RunSet {
        self.boots(runs, 0.0, 1, draws)
    }

    pub fn boots(&self, boots: usize, boot_cv: f64, runs: usize, draws: &mut Rng) -> RunSet {
        let mut side = RunSet::default();
        for boot in 0..boots {
            let start = self.start(boot_cv, draws);
            let trial = |_| RunEntry { run: self.run(&start, draws), start: boot.to_string(), ..RunEntry::default() };
            side.entries.extend((0..runs).map(trial));
        }
        side
    }

    /// As a server start of its own.
    pub fn add_run(&self, measurement: &mut RunResult, draws: &mut Rng) {
        measurement.runs.push(Run { boot: Some(measurement.runs.len() as u32), ..self.run(&[], draws) });
    }
}

pub fn measurement(peeking: Option<SequentialStopping>) -> RunResult {
    RunResult::new(Plan { peeking, ..Plan::default() }, 0, Environment::default(), Default::default())
}

pub fn values(side: &RunSet, key: &str) -> Vec<f64> {
    side.entries.iter().filter_map(|trial| trial.run.metrics.get(key)).collect()
}

/// Each customer's time in an M/M/1 queue with a service rate of 1, which is steady from the first.
pub fn queue(load: f64, customers: usize, draws: &mut Rng) -> Vec<f64> {
    let first = draws.exponential() / (1.0 - load);
    let next = |time: &f64| Some((time - draws.exponential() / load).max(0.0) + draws.exponential());
    std::iter::successors(Some(first), next).take(customers).collect()
}
