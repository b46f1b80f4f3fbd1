//! What the trials say of every setting: its capacity per GPU, and whether it will start.

use std::collections::BTreeMap;

use tailmark_stats::{expected_improvement, mean};

use super::surrogate::{Observation, Prior, Surrogate};
use crate::result::tune::{Trial, TrialPhase, TuneSearch};

/// The surrogate sees capacity as a share of the highest, to this power. That spreads the leaders out, and keeps a
/// setting that is ten times worse from deciding how rough the grid looks.
const POWER: f64 = 1.5;
const OF_CAPACITY: Prior = Prior { mean: -0.22, edge: -1.0, signal: 0.19, noise: 0.025 };
const OF_FAILURE: Prior = Prior { mean: 0.1, edge: 0.0, signal: 0.4, noise: 0.08 };
/// Over the root of a window's requests: the relative noise by which a sample favours one setting, and one number of
/// GPUs, which takes in a longer stretch of it.
const SETTING_NOISE: f64 = 0.35;
const GPU_COUNT_NOISE: f64 = 0.7;
/// One bad value hides what the other keys do, so a setting's value is blurred by this share of its gap to the highest.
const MASKING: f64 = 0.15;
/// A gain under this counts only with this weight, so that the search looks elsewhere before it splits settings that are
/// nearly alike.
const LARGE_GAIN: f64 = 0.06;
const SMALL_GAIN_WEIGHT: f64 = 0.05;
/// A setting that missed its only window may still lead, if its crossing has a smaller error than this.
const NEAR_MISS: f64 = 0.06;
/// What is left of a sample's level after its offset is taken out.
const SAMPLE_NOISE: f64 = 0.1;

pub(super) struct Evidence<'a> {
    search: &'a TuneSearch,
    /// By sample: how far its logarithms lie above those of the first.
    offsets: BTreeMap<u32, f64>,
    /// The logarithm of the highest capacity per GPU, on the first sample's scale.
    top: f64,
    capacity: Surrogate,
    /// `None` while nothing has failed.
    failure: Option<Surrogate>,
}

/// Of the capacity per GPU.
fn log_of(search: &TuneSearch, trial: &Trial) -> Option<f64> {
    Some((trial.capacity? / f64::from(search.gpus_of(trial.setting))).ln())
}

/// Each sample is set against the earlier ones, by the settings that have had both.
fn offsets(search: &TuneSearch) -> BTreeMap<u32, f64> {
    let mut offsets: BTreeMap<_, _> = search.trials.iter().map(|trial| (trial.sample, 0.0)).collect();
    for sample in offsets.keys().copied().collect::<Vec<_>>() {
        let finite = |trial: &Trial| log_of(search, trial).filter(|log| log.is_finite());
        let shift = |trial: &Trial| {
            let earlier = search.trials_of(trial.setting).filter(|other| other.sample < sample);
            Some(finite(trial)? - mean(earlier.filter_map(|other| Some(finite(other)? - offsets[&other.sample])))?)
        };
        let offset = mean(search.trials.iter().filter(|trial| trial.sample == sample).filter_map(shift));
        offsets.insert(sample, offset.unwrap_or(0.0));
    }
    offsets
}

impl<'a> Evidence<'a> {
    pub fn of(search: &'a TuneSearch) -> Self {
        let offsets = offsets(search);
        let levelled = |trial: &Trial| Some(log_of(search, trial)? - offsets[&trial.sample]);
        let top =
            search.trials.iter().filter_map(levelled).filter(|log| log.is_finite()).reduce(f64::max).unwrap_or(0.0);
        let observe = |trial: &Trial| {
            let share = (POWER * (levelled(trial)? - top)).exp();
            let root = (trial.capacity? * trial.window_s).max(10.0).sqrt();
            let (sample, gpus) = (u64::from(trial.sample), u64::from(search.gpus_of(trial.setting)));
            let of_sample = if trial.sample == 0 { 0.0 } else { SAMPLE_NOISE };
            Some(Observation {
                setting: trial.setting,
                value: (share - 1.0) / POWER,
                scale: share.max(0.3),
                error: trial
                    .error
                    .unwrap_or(0.0)
                    .hypot(SETTING_NOISE / root)
                    .hypot(MASKING * (1.0 - share) / share.max(0.3)),
                groups: vec![(sample, of_sample), (sample << 32 | gpus, GPU_COUNT_NOISE / root)],
            })
        };
        let capacity = Surrogate::fit(search, OF_CAPACITY, search.trials.iter().filter_map(observe).collect());
        let outcome = |setting: usize| {
            let fails = search.fault(setting).is_some();
            let is_known = fails || search.trials_of(setting).any(|trial| trial.capacity.is_some());
            is_known.then(|| Observation { setting, value: fails.into(), scale: 1.0, error: 0.0, groups: Vec::new() })
        };
        let outcomes: Vec<_> = (0..search.settings()).filter_map(outcome).collect();
        let failure = outcomes.iter().any(|it| it.value > 0.0).then(|| Surrogate::fit(search, OF_FAILURE, outcomes));
        Self { search, offsets, top, capacity, failure }
    }

    /// Whether a setting has failed, or has the switches of one that failed the accuracy gate.
    pub fn is_excluded(&self, setting: usize) -> bool {
        let search = self.search;
        let switches = |setting: usize| {
            let places = search.places(setting).into_iter().zip(&search.grid);
            places.map(|(place, key)| if key.numbers().is_some() { 0 } else { place }).collect::<Vec<_>>()
        };
        let is_barred = |trial: &&Trial| trial.phase == TrialPhase::Accuracy && trial.failure.is_some();
        let mut barred = search.trials.iter().filter(is_barred).map(|trial| switches(trial.setting));
        search.fault(setting).is_some() || barred.any(|it| it.iter().any(|at| *at > 0) && it == switches(setting))
    }

    /// The best of the settings that have held some load, or come near to it.
    pub fn leader(&self) -> Option<usize> {
        let has_held = |trial: &&Trial| {
            trial.capacity > Some(0.0) && (trial.error < Some(NEAR_MISS) || trial.windows.iter().any(|it| it.passed()))
        };
        let mut held: Vec<_> = self.search.trials.iter().filter(has_held).map(|trial| trial.setting).collect();
        held.sort_unstable();
        held.dedup();
        let means = held.into_iter().filter(|it| !self.is_excluded(*it)).map(|it| (it, self.capacity.mean(it)));
        means.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(setting, _)| setting)
    }

    /// The logarithm of a setting's capacity per GPU, on the first sample's scale.
    pub fn level(&self, setting: usize) -> f64 {
        self.top + (1.0 + POWER * self.capacity.mean(setting)).max(1e-3).ln() / POWER
    }

    /// The same from its own trials alone. `None` without any.
    pub fn own_level(&self, setting: usize) -> Option<f64> {
        let weighted = |trial: &Trial| {
            let share = (log_of(self.search, trial)? - self.offset(trial.sample)).exp();
            Some((share * trial.window_s.max(1.0), trial.window_s.max(1.0)))
        };
        let sums = self.search.trials_of(setting).filter_map(weighted).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        sums.map(|(sum, weight)| (sum / weight).ln())
    }

    /// For a sample that no trial has had, that of all samples by their lengths.
    pub fn offset(&self, sample: u32) -> f64 {
        self.offsets.get(&sample).copied().unwrap_or_else(|| {
            let length =
                |sample| self.search.trials.iter().rfind(|it| it.sample == sample).map_or(0.0, |it| it.window_s);
            let total: f64 = self.offsets.keys().map(|sample| length(*sample)).sum();
            self.offsets.iter().map(|(sample, offset)| offset * length(*sample) / total.max(1e-9)).sum()
        })
    }

    /// By how much one more trial of `setting`, with this many requests in a window, is expected to raise the best
    /// capacity that is known, as a share.
    pub fn worth(&self, setting: usize, leader: usize, requests: f64) -> f64 {
        let gains = self.capacity.contrasts(setting, leader).map(|it| {
            let noise = it.noise.powi(2) + SETTING_NOISE.powi(2) / requests.max(10.0);
            let deviation = it.variance / (it.variance + noise).sqrt();
            let [small, large] = [0.0, LARGE_GAIN].map(|least| expected_improvement(it.mean - least, deviation));
            SMALL_GAIN_WEIGHT * small + (1.0 - SMALL_GAIN_WEIGHT) * large
        });
        mean(gains).unwrap_or(0.0) * self.start_chance(setting)
    }

    /// The same while no setting has held any load: what lies furthest from those that failed.
    pub fn novelty(&self, setting: usize) -> f64 {
        let own = self.search.places(setting);
        let distance =
            |trial: &Trial| own.iter().zip(self.search.places(trial.setting)).filter(|(a, b)| *a != b).count();
        let nearest = self.search.trials.iter().map(distance).min().unwrap_or(0);
        let all: usize = self.search.trials.iter().map(distance).sum();
        (nearest as f64 + all as f64 / self.search.trials.len().max(1) as f64) * self.start_chance(setting)
    }

    fn start_chance(&self, setting: usize) -> f64 {
        self.failure.as_ref().map_or(1.0, |failure| (1.0 - failure.mean(setting)).clamp(0.05, 1.0).powi(2))
    }

    /// The deviation of `setting` against `other`, as a share of the highest capacity.
    pub fn uncertainty(&self, setting: usize, other: usize) -> f64 {
        mean(self.capacity.contrasts(setting, other).map(|it| it.variance)).unwrap_or(f64::MAX).sqrt()
    }
}
