//! An estimate of a capacity, as the summary of a posterior distribution.

/// The logarithms that are weighed lie this far apart.
const STEP: f64 = 0.004;
/// The error that all windows share, which more of them do not reduce.
const COMMON_ERROR: f64 = 0.009;
/// In standard errors: half of a 95% interval, the span from the 5th to the 95th percentile, and the margin of the safe load.
const HALF_WIDTH: f64 = 1.96;
const MIDDLE_90: f64 = 3.29;
const SAFETY: f64 = 1.45;

/// The load at which a long run would just meet the SLO.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// A rate, or users.
    pub load: f64,
    /// The standard error of its logarithm. It leaves out the variance between starts of the server.
    pub error: f64,
}

impl Estimate {
    /// Half of the 95% interval, as a share.
    pub fn precision(self) -> f64 {
        HALF_WIDTH * self.error
    }

    /// The 95% interval.
    pub fn interval(self) -> [f64; 2] {
        [-1.0, 1.0].map(|sign| self.load * (sign * self.precision()).exp())
    }

    /// The load to plan on.
    pub fn safe(self) -> f64 {
        self.load / (SAFETY * self.error).exp()
    }
}

/// Of a posterior of the load's logarithm, which lies between `from` and `to`.
pub(super) fn summarise(from: f64, to: f64, weight: impl Fn(f64) -> f64) -> Option<Estimate> {
    let points = Some((to - from) / STEP).filter(|points| points.is_finite())?;
    let weights: Vec<_> = (0..=points as u32).map(|at| weight(from + f64::from(at) * STEP)).collect();
    let total: f64 = weights.iter().sum();
    let [low, middle, high] = [0.05, 0.5, 0.95].map(|share| {
        let mut left = share * total;
        let passed = weights.iter().map(|weight| {
            let part = (left / weight.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
            left -= weight;
            part
        });
        from + (passed.sum::<f64>() - 0.5) * STEP
    });
    (total > 0.0).then(|| Estimate { load: middle.exp(), error: ((high - low) / MIDDLE_90).hypot(COMMON_ERROR) })
}
