//! The mean of values that lie between known ends, such as shares or differences of shares.

use crate::{Interval, t_quantile};

/// Bounds are Wilson's, extended to values between the ends: a mean is tested with the variance that the values would
/// have if enough of them were moved to that end. So they are never 0 wide, and never pass the ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WilsonMean {
    pub n: f64,
    pub mean: f64,
    /// About the mean, over `n`.
    pub variance: f64,
    pub ends: Interval,
}

impl WilsonMean {
    pub const SHARE: Interval = Interval { low: 0.0, high: 1.0 };
    pub const DIFFERENCE: Interval = Interval { low: -1.0, high: 1.0 };

    pub fn of(values: &[f64], ends: Interval) -> Option<Self> {
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / n;
        (!values.is_empty()).then_some(Self { n, mean, variance, ends })
    }

    /// Each end holds with the one-sided `confidence`.
    pub fn bounds(self, confidence: f64) -> Interval {
        let z2 = t_quantile(confidence, f64::INFINITY).powi(2);
        // So large a share may lie at an end without any of it having been drawn.
        let unseen = 1.0 - (1.0 - confidence).powf(1.0 / self.n);
        let reach = |room: f64| {
            let (a, b) = (self.n + z2, z2 * (room - self.variance / room));
            let score = (b + (b * b + 4.0 * a * z2 * self.variance).sqrt()) / (2.0 * a);
            if room > 1e-12 { score.max(unseen * room).min(room) } else { 0.0 }
        };
        let (below, above) = (reach(self.mean - self.ends.low), reach(self.ends.high - self.mean));
        Interval { low: self.mean - below, high: self.mean + above }
    }
}
