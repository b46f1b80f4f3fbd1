//! The difference between two means.

use crate::{Interval, MeanEstimate, t_quantile, t_tail};

/// An estimate whose error, over its standard error, follows Student's t.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    pub estimate: f64,
    pub standard_error: f64,
    pub freedom: f64,
}

impl Difference {
    /// `after` minus `before`, by Welch. A sample of one value borrows the other's variance; two such give `None`.
    pub fn welch(before: MeanEstimate, after: MeanEstimate) -> Option<Self> {
        let estimate = after.mean - before.mean;
        let (n_before, n_after) = (before.n as f64, after.n as f64);
        let (variance, freedom) = match (before.variance, after.variance) {
            (Some(of_before), Some(of_after)) => {
                let (left, right) = (of_before / n_before, of_after / n_after);
                let share = if left + right > 0.0 { left / (left + right) } else { 0.5 };
                (left + right, 1.0 / (share.powi(2) / (n_before - 1.0) + (1.0 - share).powi(2) / (n_after - 1.0)))
            }
            (Some(known), None) | (None, Some(known)) => {
                (known * (1.0 / n_before + 1.0 / n_after), n_before + n_after - 2.0)
            }
            (None, None) => return None,
        };
        Some(Self { estimate, standard_error: variance.sqrt(), freedom })
    }

    /// `after` minus `before`, by Student, who takes both samples to have one variance.
    pub fn pooled(before: MeanEstimate, after: MeanEstimate) -> Option<Self> {
        let squares = |sample: MeanEstimate| sample.variance.unwrap_or(0.0) * (sample.n - 1) as f64;
        let freedom = (before.n + after.n - 2) as f64;
        let variance = (squares(before) + squares(after)) / freedom * (1.0 / before.n as f64 + 1.0 / after.n as f64);
        (freedom > 0.0).then(|| Self { estimate: after.mean - before.mean, standard_error: variance.sqrt(), freedom })
    }

    /// The one-sided p-value for "the true difference is above zero".
    pub fn p_above(self) -> f64 {
        if self.estimate == 0.0 { 0.5 } else { t_tail(self.estimate / self.standard_error, self.freedom) }
    }

    pub fn p_two_sided(self) -> f64 {
        2.0 * Self { estimate: self.estimate.abs(), ..self }.p_above()
    }

    pub fn interval(self, confidence: f64) -> Interval {
        Interval::around(self.estimate, t_quantile(confidence.midpoint(1.0), self.freedom) * self.standard_error)
    }
}
