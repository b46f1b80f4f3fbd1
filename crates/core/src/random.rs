//! Seeded draws that come out the same on every platform and in every release.
//!
//! Only ChaCha8's raw output and `libm` are used: library distributions and platform maths may change.

use rand::rngs::ChaCha8Rng;
use rand::{Rng as _, SeedableRng};

/// Folds `value` into `key`, so that nearby inputs give unrelated keys.
pub fn mix(key: u64, value: u64) -> u64 {
    let scramble = |mut bits: u64| {
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    };
    scramble(scramble(key.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ value)
}

/// One stream of draws.
pub struct Rng(ChaCha8Rng);

impl Rng {
    pub fn new(key: u64) -> Self {
        let mut seed = [0; 32];
        seed[..8].copy_from_slice(&key.to_le_bytes());
        Self(ChaCha8Rng::from_seed(seed))
    }

    /// A whole number from 0 up to, but not including, `bound`.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// Strictly between 0 and 1.
    pub fn uniform(&mut self) -> f64 {
        ((self.0.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// A place among `weights`, in proportion to its weight.
    pub fn weighted(&mut self, weights: impl Iterator<Item = f64> + Clone) -> usize {
        let mut left = self.uniform() * weights.clone().sum::<f64>();
        let is_drawn = |weight| {
            left -= weight;
            left <= 0.0
        };
        weights.clone().position(is_drawn).unwrap_or_else(|| weights.count() - 1)
    }

    /// With mean 1.
    pub fn exponential(&mut self) -> f64 {
        -libm::log(self.uniform())
    }

    /// With mean 0 and deviation 1.
    pub fn normal(&mut self) -> f64 {
        libm::sqrt(2.0 * self.exponential()) * libm::cos(std::f64::consts::TAU * self.uniform())
    }

    /// With mean 1, and a CV close to `sigma` while that is small.
    pub fn log_normal(&mut self, sigma: f64) -> f64 {
        libm::exp(sigma * self.normal() - sigma * sigma / 2.0)
    }

    /// With mean `shape`, by Marsaglia and Tsang's method.
    pub fn gamma(&mut self, shape: f64) -> f64 {
        if shape < 1.0 {
            return self.gamma(shape + 1.0) * libm::pow(self.uniform(), 1.0 / shape);
        }
        let d = shape - 1.0 / 3.0;
        loop {
            let z = self.normal();
            let root = 1.0 + z / libm::sqrt(9.0 * d);
            let v = root * root * root;
            if v > 0.0 && libm::log(self.uniform()) < z * z / 2.0 + d * (1.0 - v + libm::log(v)) {
                return d * v;
            }
        }
    }
}
