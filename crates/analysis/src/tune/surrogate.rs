//! A Gaussian process over the settings of a grid, which shares what each trial showed with the settings near it.
//!
//! Two settings are the less alike the more keys they differ in. How much each key matters, and how noisy a server
//! start is, are drawn from their posterior, since a dozen trials would mislead a single best fit.

use tailmark_core::random::Rng;
use tailmark_stats::GaussianProcess;

use crate::result::tune::{TuneKey, TuneSearch};

/// Sweeps of Metropolis steps: before the first draw that is kept, and between draws.
const SWEEPS: [usize; 2] = [10, 3];
const DRAWS: usize = 8;
/// The parameters are drawn from at most this many of the latest observations.
const MAX_FITTED: usize = 60;
/// The prior of how fast likeness falls across a key's whole range: its median for a dial and for a switch, and the
/// deviation of its logarithm. A switch is taken to matter more, so switches are tried first.
const DECAYS: [f64; 2] = [0.5, 0.6];
const DECAY_SPREAD: f64 = 0.7;
/// The share of a dial's distance that any two of its values have.
const ROUGHNESS: f64 = 0.25;
/// A dial's values are taken to be this much worse at either end of its range than in its middle, as a share of the
/// signal: people list values on both sides of the ones that they trust.
const EDGE: f64 = 0.3;
/// The share of the signal that is a sum of each key's own effect.
const ADDITIVE: f64 = 0.65;
/// Each value has an effect of its own with this deviation, however flat the grid has looked, so that none goes untried.
const SURPRISE: f64 = 0.03;
const SIGNAL_SPREAD: f64 = 0.2;
const NOISE_SPREAD: f64 = 0.6;

/// Its deviations are medians.
#[derive(Clone, Copy)]
pub(super) struct Prior {
    pub mean: f64,
    /// The sign of what is worse.
    pub edge: f64,
    /// Between settings that are wholly unlike.
    pub signal: f64,
    /// Between two starts of one setting.
    pub noise: f64,
}

pub(super) struct Observation {
    pub setting: usize,
    pub value: f64,
    /// Multiplies each deviation of its noise.
    pub scale: f64,
    /// Its own, beside that of a server start.
    pub error: f64,
    /// Noise that it shares with others: a name for each group, and its deviation.
    pub groups: Vec<(u64, f64)>,
}

/// One draw of the parameters, and the posterior that it gives.
struct Draw {
    /// For each key, the correlation of each pair of its values.
    likeness: Vec<Vec<f64>>,
    signal: f64,
    noise: f64,
    process: GaussianProcess,
}

pub(super) struct Surrogate {
    /// For each key: its number of values, and the distance of each pair of them.
    distances: Vec<(usize, Vec<f64>)>,
    /// Of each setting.
    places: Vec<Vec<usize>>,
    /// The prior mean of each setting.
    means: Vec<f64>,
    observations: Vec<Observation>,
    draws: Vec<Draw>,
}

/// Of one setting against another, under one draw.
pub(super) struct Contrast {
    pub mean: f64,
    pub variance: f64,
    /// The deviation between two starts of one setting.
    pub noise: f64,
}

impl Surrogate {
    pub fn fit(search: &TuneSearch, prior: Prior, observations: Vec<Observation>) -> Self {
        let distances = search.grid.iter().map(|key| (key.values.len(), distances(key))).collect();
        let places: Vec<_> = (0..search.settings()).map(|setting| search.places(setting)).collect();
        let positions: Vec<_> = search.grid.iter().map(positions).collect();
        let edges = |own: &Vec<usize>| -> f64 {
            own.iter().zip(&positions).filter_map(|(at, all)| Some((2.0 * all.as_ref()?[*at] - 1.0).powi(2))).sum()
        };
        let means = places.iter().map(|own| prior.mean + prior.edge * EDGE * prior.signal * edges(own)).collect();
        let mut surrogate = Self { distances, places, means, observations, draws: Vec::new() };
        let decays = search.grid.iter().map(|key| (DECAYS[usize::from(key.numbers().is_none())], DECAY_SPREAD));
        let priors = [(prior.signal, SIGNAL_SPREAD), (prior.noise, NOISE_SPREAD)].into_iter().chain(decays);
        surrogate.draws = surrogate.sample(&priors.map(|(median, spread)| (median.ln(), spread)).collect::<Vec<_>>());
        surrogate
    }

    /// `priors` are the mean and the deviation of each parameter's logarithm.
    fn sample(&self, priors: &[(f64, f64)]) -> Vec<Draw> {
        let fitted = &self.observations[self.observations.len().saturating_sub(MAX_FITTED)..];
        let density = |logs: &[f64]| {
            let of_prior = logs.iter().zip(priors).map(|(log, (mean, spread))| ((log - mean) / spread).powi(2) / 2.0);
            self.draw(logs, fitted).map_or(f64::MIN, |draw| draw.process.log_likelihood - of_prior.sum::<f64>())
        };
        let mut logs: Vec<_> = priors.iter().map(|(mean, _)| *mean).collect();
        let (mut rng, mut now, mut draws) = (Rng::new(self.observations.len() as u64), density(&logs), Vec::new());
        for sweep in 1..=SWEEPS[0] + SWEEPS[1] * DRAWS {
            for (at, (_, spread)) in priors.iter().enumerate() {
                let before = logs[at];
                logs[at] += spread * rng.normal();
                match density(&logs) {
                    new if new - now > -rng.exponential() => now = new,
                    _ => logs[at] = before,
                }
            }
            if sweep > SWEEPS[0] && (sweep - SWEEPS[0]).is_multiple_of(SWEEPS[1]) {
                draws.extend(self.draw(&logs, &self.observations));
            }
        }
        draws
    }

    fn draw(&self, logs: &[f64], observations: &[Observation]) -> Option<Draw> {
        let (signal, noise) = (logs[0].exp(), logs[1].exp());
        let of_key = |((_, distances), log): (&(usize, Vec<f64>), &f64)| {
            distances.iter().map(|distance| (-log.exp() * distance).exp()).collect()
        };
        let likeness: Vec<_> = self.distances.iter().zip(&logs[2..]).map(of_key).collect();
        let covariance = |i: usize, j: usize| {
            let (a, b) = (&observations[i], &observations[j]);
            let shared = a.groups.iter().zip(&b.groups).filter(|(a, b)| a.0 == b.0).map(|(a, b)| a.1 * b.1);
            let own = if i == j { noise * noise + a.error * a.error } else { 0.0 };
            self.covariance(&likeness, signal, a.setting, b.setting) + a.scale * b.scale * (own + shared.sum::<f64>())
        };
        let values: Vec<_> = observations.iter().map(|it| it.value - self.means[it.setting]).collect();
        let process = GaussianProcess::fit(&values, &covariance)?;
        Some(Draw { likeness, signal, noise, process })
    }

    fn covariance(&self, likeness: &[Vec<f64>], signal: f64, a: usize, b: usize) -> f64 {
        let (mut product, mut sum, mut same) = (1.0, 0.0, 0.0);
        for (key, (count, _)) in self.distances.iter().enumerate() {
            let own = likeness[key][self.places[a][key] * count + self.places[b][key]];
            (product, sum) = (product * own, sum + own);
            same += f64::from(self.places[a][key] == self.places[b][key]);
        }
        signal * signal * ((1.0 - ADDITIVE) * product + ADDITIVE * sum) + SURPRISE * SURPRISE * same
    }

    fn covariances(&self, draw: &Draw, setting: usize) -> impl Iterator<Item = f64> {
        self.observations.iter().map(move |it| self.covariance(&draw.likeness, draw.signal, setting, it.setting))
    }

    pub fn mean(&self, setting: usize) -> f64 {
        let means = self.draws.iter().map(|draw| draw.process.predict(self.covariances(draw, setting).collect()).0);
        self.means[setting] + tailmark_stats::mean(means).unwrap_or(0.0)
    }

    /// `setting` less `other`, under each draw.
    pub fn contrasts(&self, setting: usize, other: usize) -> impl Iterator<Item = Contrast> {
        self.draws.iter().map(move |draw| {
            let differences = self.covariances(draw, setting).zip(self.covariances(draw, other)).map(|(a, b)| a - b);
            let (mean, explained) = draw.process.predict(differences.collect());
            let with = |other| self.covariance(&draw.likeness, draw.signal, setting, other);
            let prior = 2.0 * (with(setting) - with(other));
            Contrast {
                mean: mean + self.means[setting] - self.means[other],
                variance: (prior - explained).max(0.0),
                noise: draw.noise,
            }
        })
    }
}

/// Of a dial's values, from 0 to 1. They are evenly spaced in their order, since that is how people list them.
fn positions(key: &TuneKey) -> Option<Vec<f64>> {
    let numbers = key.numbers()?;
    let position = |own: &f64| numbers.iter().filter(|other| *other < own).count() as f64 / (numbers.len() - 1) as f64;
    Some(numbers.iter().map(position).collect())
}

/// Of each pair of values, from 0 to 1.
fn distances(key: &TuneKey) -> Vec<f64> {
    let (count, positions) = (key.values.len(), positions(key));
    let distance = |a: usize, b: usize| match &positions {
        Some(positions) if a != b => ROUGHNESS + (1.0 - ROUGHNESS) * (positions[a] - positions[b]).abs().powf(1.6),
        _ => f64::from(a != b),
    };
    (0..count * count).map(|pair| distance(pair / count, pair % count)).collect()
}
