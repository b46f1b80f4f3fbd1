//! The mean of independent values, and how sure it is.

use crate::t_quantile;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn around(centre: f64, half_width: f64) -> Self {
        Self { low: centre - half_width, high: centre + half_width }
    }

    pub fn holds(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Whether it lies within `margin` of 0.
    pub fn is_within(self, margin: f64) -> bool {
        -margin <= self.low && self.high <= margin
    }

    /// `rising` must keep order.
    pub fn map(self, rising: impl Fn(f64) -> f64) -> Self {
        Self { low: rising(self.low), high: rising(self.high) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeanEstimate {
    pub n: usize,
    pub mean: f64,
    /// With n − 1 below; `None` for one value.
    pub variance: Option<f64>,
}

impl MeanEstimate {
    /// `None` for no values.
    pub fn of(values: &[f64]) -> Option<Self> {
        let (first, n) = (*values.first()?, values.len());
        // Summing offsets from one value gives equal values exactly their value and no variance.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / n as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some(Self { n, mean, variance: (n > 1).then(|| squares / (n - 1) as f64) })
    }

    /// As [`Self::of`].
    pub fn over(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        Self::of(&Vec::from_iter(values))
    }

    pub fn stdev(self) -> Option<f64> {
        self.variance.map(f64::sqrt)
    }

    pub fn cv(self) -> Option<f64> {
        self.stdev().filter(|_| self.mean != 0.0).map(|stdev| stdev / self.mean.abs())
    }

    /// Student's two-sided interval of the mean.
    pub fn interval(self, confidence: f64) -> Option<Interval> {
        let error = (self.variance? / self.n as f64).sqrt();
        Some(Interval::around(self.mean, t_quantile(confidence.midpoint(1.0), (self.n - 1) as f64) * error))
    }
}

/// `None` for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    MeanEstimate::over(values).map(|sample| sample.mean)
}

/// The least size from 2 to `max` that `is_enough`, given that every larger one is too.
pub fn least_size(max: u64, is_enough: impl Fn(f64) -> bool) -> Option<u64> {
    let (mut short, mut enough) = (1, 2);
    while !is_enough(enough as f64) {
        if enough >= max {
            return None;
        }
        (short, enough) = (enough, max.min(2 * enough));
    }
    while enough - short > 1 {
        let middle = enough.midpoint(short);
        if is_enough(middle as f64) { enough = middle } else { short = middle }
    }
    Some(enough)
}
