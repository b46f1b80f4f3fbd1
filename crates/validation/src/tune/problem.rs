//! Grids of settings, each drawn from a number: a server, its traffic and SLO, and the keys that change it.
//!
//! The first five kinds of key are the simulator's own. The others stand for flags that it has no model of: they scale
//! its costs by drawn factors, some with cliffs, crashes, or effects that only a pair of keys has.

use tailmark_analysis::result::tune::{TuneKey, TuneSearch};
use tailmark_core::random::{Rng, mix};
use tailmark_core::{Arrivals, LoadModel, Plan, Rate};
use tailmark_sim::Profile;

const SETTINGS: std::ops::RangeInclusive<usize> = 50..=500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flag {
    Seqs,
    Budget,
    /// Of the KV pool. The largest runs out of memory with the largest budget.
    Memory,
    Async,
    BlockSize,
    /// Quicker steps, and a larger pool.
    Quantization,
    /// Cheaper steps, and dearer sequences: it helps small batches and hurts large ones.
    Speculation,
    /// Each attention backend has its own costs, and one does not start with quantization.
    Backend,
    /// Steps are slower where the cap on sequences is above it.
    GraphSize,
    TensorParallel,
    /// It does nothing.
    Inert,
    /// It makes every cost this many thousandths lower.
    Speedup(u32),
}

const OPTIONAL: [Flag; 9] = [
    Flag::Memory,
    Flag::Async,
    Flag::BlockSize,
    Flag::Quantization,
    Flag::Speculation,
    Flag::Backend,
    Flag::GraphSize,
    Flag::TensorParallel,
    Flag::Inert,
];

impl Flag {
    fn values(self) -> &'static [u32] {
        match self {
            Self::Seqs => &[8, 16, 32, 64, 128],
            Self::Budget => &[256, 512, 2048, 8192],
            Self::Memory => &[80, 88, 95],
            Self::BlockSize => &[16, 32, 64],
            Self::Speculation => &[0, 2, 4],
            Self::Backend | Self::Inert => &[0, 1, 2],
            Self::GraphSize => &[16, 32, 128],
            Self::TensorParallel => &[1, 2],
            Self::Async | Self::Quantization | Self::Speedup(_) => &[0, 1],
        }
    }

    fn is_named(self) -> bool {
        matches!(self, Self::Backend | Self::Inert)
    }
}

pub struct Problem {
    number: u64,
    profile: Profile,
    pub(super) plan: Plan,
    /// With today's value first.
    keys: Vec<(Flag, Vec<u32>)>,
    /// Whether the keys that have not been named for it change nothing.
    is_flat: bool,
    /// The mean time of a start, and the deviation of the speed that it gives the engine.
    pub start_s: f64,
    pub start_noise: f64,
}

impl Problem {
    pub fn random(number: u64) -> Self {
        let mut rng = Rng::new(number);
        let mut between = |low: f64, high: f64| low * (high / low).powf(rng.uniform());
        let (prompt, reply) = (between(150.0, 600.0), between(20.0, 40.0));
        let profile = Profile {
            step_ms: between(30.0, 60.0),
            prefill_us_per_token: between(40.0, 160.0),
            decode_us_per_seq: between(200.0, 1200.0),
            context_ns_per_token: between(200.0, 1500.0),
            kv_tokens: (between(20.0, 80.0) * prompt).max(4608.0) as u32,
            max_model_len: 4096,
            prefix_caching: false,
            run_jitter: 0.0,
            ..Profile::default()
        };
        let (ttft, tpot, e2e) = (between(1000.0, 5000.0), between(1.7, 3.5) * profile.step_ms, between(4.0, 8.0));
        let (start_s, start_noise) = (between(45.0, 180.0).round(), between(0.01, 0.03));
        let rank = [95, 99][rng.below(2) as usize];
        let slo = match rng.uniform() {
            ..0.7 => format!("ttft_p{rank}:{ttft:.0}ms,tpot_p{rank}:{tpot:.0}ms"),
            ..0.85 => format!("ttft_p{rank}:{ttft:.0}ms"),
            _ => format!("e2e_p{rank}:{:.0}ms", e2e * reply * profile.step_ms),
        };
        let lengths = |mean: f64| format!("{:.0}..{:.0}", 0.25 * mean, 1.75 * mean).parse().expect("it is a range");
        let arrivals = if rng.uniform() < 0.25 { Arrivals::Gamma(0.5) } else { Arrivals::Poisson };
        let plan = Plan {
            prompt_tokens: lengths(prompt),
            output_tokens: lengths(reply),
            shape: LoadModel::Open { rate: Rate::nearest(1.0), arrivals, cap: None },
            slo: slo.parse().expect("it is an SLO"),
            ..Plan::default()
        };
        Self { number, profile, plan, keys: keys(&mut rng), is_flat: false, start_s, start_noise }
    }

    /// The same grid where every setting is alike, but for one more switch that lowers all costs by `speedup`, if any.
    pub fn flat(mut self, speedup: f64) -> Self {
        if speedup > 0.0 {
            self.keys.push((Flag::Speedup((1000.0 * speedup).round() as u32), vec![0, 1]));
        }
        Self { is_flat: true, ..self }
    }

    pub fn search(&self) -> TuneSearch {
        let key = |(flag, values): &(Flag, Vec<u32>)| {
            let text = |value: &u32| if flag.is_named() { format!("v{value}") } else { value.to_string() };
            TuneKey { key: format!("{flag:?}"), values: values.iter().map(text).collect() }
        };
        let mut search = TuneSearch { grid: self.keys.iter().map(key).collect(), ..TuneSearch::default() };
        search.gpus = (0..search.settings()).map(|it| self.value(it, Flag::TensorParallel).unwrap_or(1)).collect();
        search
    }

    pub fn slo(&self) -> String {
        self.plan.slo.to_string()
    }

    fn value(&self, mut setting: usize, wanted: Flag) -> Option<u32> {
        for (flag, values) in self.keys.iter().rev() {
            if *flag == wanted {
                let is_inert = self.is_flat && !matches!(flag, Flag::Speedup(_));
                return Some(values[if is_inert { 0 } else { setting % values.len() }]);
            }
            setting /= values.len();
        }
        None
    }

    /// `None` where the server crashes as it starts.
    pub(super) fn profile(&self, setting: usize, slowdown: f64) -> Option<Profile> {
        let (mut profile, is) = (self.profile.clone(), |flag, value| self.value(setting, flag) == Some(value));
        if (is(Flag::Memory, 95) && is(Flag::Budget, 8192)) || (is(Flag::Backend, 2) && is(Flag::Quantization, 1)) {
            return None;
        }
        // Of a step, a prompt's token, a sequence and a token of context; and of the pool.
        let mut factors = [slowdown, slowdown, slowdown, slowdown, 1.0];
        for (place, (flag, _)) in self.keys.iter().enumerate() {
            let value = self.value(setting, *flag)?;
            let (mut rng, size) = (Rng::new(mix(mix(self.number, place as u64), value.into())), f64::from(value));
            let mut near = |median: f64, spread: f64| median * (spread * rng.normal()).exp();
            match flag {
                Flag::Seqs => profile.max_num_seqs = value,
                Flag::Budget => profile.max_num_batched_tokens = value,
                Flag::Async => profile.async_scheduling = value == 1,
                Flag::BlockSize => profile.block_size = value,
                _ => {}
            }
            let own = match (flag, value) {
                (Flag::Memory, _) => [1.0, 1.0, 1.0, 1.0, (size - 65.0) / 15.0],
                (Flag::Async, 1) => [0.92, 1.0, 1.0, 1.0, 1.0],
                (Flag::Quantization, 1) => [near(0.8, 0.1), near(1.05, 0.2), 1.0, 1.0, 1.3],
                (Flag::Speculation, 1..) => [1.0 / (1.0 + 0.15 * size), 1.0, near(1.0 + 0.4 * size, 0.15), 1.0, 0.9],
                (Flag::Backend, 1..) => [1.0, near(1.0, 0.15), near(1.0, 0.15), near(1.0, 0.25), 1.0],
                (Flag::GraphSize, _) if Some(value) < self.value(setting, Flag::Seqs) => [1.25, 1.0, 1.0, 1.0, 1.0],
                (Flag::GraphSize, _) => [1.0, 1.0, 1.0, 1.0, 1.0 - size / 600.0],
                (Flag::TensorParallel, 2) => [near(0.62, 0.1), near(0.57, 0.08), 0.6, 0.5, 2.8],
                (Flag::Speedup(by), 1) => [1, 1, 1, 1, 0].map(|it| 1.0 - f64::from(it * by) / 1000.0),
                _ => [1.0; 5],
            };
            factors.iter_mut().zip(own).for_each(|(factor, own)| *factor *= own);
        }
        profile.step_ms *= factors[0];
        profile.prefill_us_per_token *= factors[1];
        profile.decode_us_per_seq *= factors[2];
        profile.context_ns_per_token *= factors[3];
        profile.kv_tokens = (f64::from(profile.kv_tokens) * factors[4]) as u32;
        Some(profile)
    }
}

/// The cap on sequences and the token budget, and other keys until the grid has a drawn size.
fn keys(rng: &mut Rng) -> Vec<(Flag, Vec<u32>)> {
    let with_today = |flag: Flag, place: usize| {
        let mut values = flag.values().to_vec();
        values[..=place].rotate_right(1);
        (flag, values)
    };
    let mut keys =
        vec![with_today(Flag::Seqs, 1 + rng.below(4) as usize), with_today(Flag::Budget, 1 + rng.below(3) as usize)];
    let (wanted, mut left) = (50.0 * 6f64.powf(rng.uniform()), OPTIONAL.to_vec());
    let mut count = keys.iter().map(|(_, values)| values.len()).product::<usize>();
    while (count as f64) < wanted && !left.is_empty() {
        let flag = left.remove(rng.below(left.len() as u64) as usize);
        if count * flag.values().len() <= *SETTINGS.end() {
            count *= flag.values().len();
            keys.push(with_today(flag, 0));
        }
    }
    assert!(SETTINGS.contains(&count));
    keys
}
