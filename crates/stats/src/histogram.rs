//! Percentiles of more values than should be kept.

use crate::Sorted;

/// Up to this many values are kept, and give exact percentiles.
const MAX_KEPT: usize = 1 << 21;
/// Past that, values that agree in the first 13 bits of their mantissa share a bin: an error under 0.007%.
const DROPPED_BITS: u32 = 52 - 13;
const OCTAVES: usize = 1 << 11;
const BINS_PER_OCTAVE: usize = 1 << 13;

/// Values of zero or more. Their mean and maximum are always exact.
#[derive(Default)]
pub struct Histogram {
    kept: Vec<f64>,
    /// Counts by exponent, then by mantissa.
    octaves: Vec<Vec<u64>>,
    count: u64,
    sum: f64,
    max: f64,
}

impl Histogram {
    pub fn add(&mut self, value: f64) {
        (self.count, self.sum, self.max) = (self.count + 1, self.sum + value, self.max.max(value));
        self.kept.push(value);
        if self.kept.len() > MAX_KEPT {
            self.bin_kept();
        }
    }

    /// `None` for no values.
    pub fn rank(mut self) -> Option<Quantiles> {
        let order = if self.octaves.is_empty() {
            Order::Exact(Sorted::new(self.kept)?)
        } else {
            self.bin_kept();
            let bins = (0u64..).zip(&self.octaves).flat_map(|(exponent, counts)| {
                let middle = move |bin: usize| match exponent {
                    0 => 0.0,
                    _ => f64::from_bits(exponent << 52 | (bin as u64) << DROPPED_BITS | 1 << (DROPPED_BITS - 1)),
                };
                let filled = counts.iter().enumerate().filter(|(_, count)| **count > 0);
                filled.map(move |(bin, count)| (middle(bin), *count))
            });
            let running = bins.scan(0, |total, (value, count)| {
                *total += count;
                Some((*total, value.min(self.max)))
            });
            Order::Binned(running.collect())
        };
        Some(Quantiles { order, count: self.count, mean: self.sum / self.count as f64, max: self.max })
    }

    fn bin_kept(&mut self) {
        self.octaves.resize(OCTAVES, Vec::new());
        for bits in self.kept.drain(..).map(|value| value.abs().to_bits()) {
            let counts = &mut self.octaves[(bits >> 52) as usize];
            if counts.is_empty() {
                *counts = vec![0; BINS_PER_OCTAVE];
            }
            counts[(bits >> DROPPED_BITS) as usize % BINS_PER_OCTAVE] += 1;
        }
    }
}

impl FromIterator<f64> for Histogram {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut pool = Self::default();
        values.into_iter().for_each(|value| pool.add(value));
        pool
    }
}

enum Order {
    Exact(Sorted),
    /// How many values lie in or under each bin, and its middle.
    Binned(Vec<(u64, f64)>),
}

pub struct Quantiles {
    order: Order,
    pub count: u64,
    pub mean: f64,
    pub max: f64,
}

impl Quantiles {
    /// As [`Sorted::quantile`], with `infinite` more values that are above all.
    pub fn quantile(&self, level: f64, infinite: u64) -> f64 {
        crate::quantile::interpolate(level, self.count + infinite, |rank| match &self.order {
            _ if rank >= self.count => f64::INFINITY,
            Order::Exact(sorted) => sorted.values()[rank as usize],
            Order::Binned(bins) => bins[bins.partition_point(|(total, _)| *total <= rank)].1,
        })
    }
}
