//! The difference between two means, by one test or by several that must agree.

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

/// One estimate with several standard errors. Every answer is the most cautious of theirs.
#[derive(Clone, Debug, PartialEq)]
pub struct ConservativeDifference {
    pub estimate: f64,
    /// Empty where the values can't show their own noise.
    tests: Vec<Difference>,
}

impl ConservativeDifference {
    /// `after` minus `before`. Welch's test errs too often with few values in one sample, and Student's with unequal
    /// variances, so both must agree. For equal sizes that is Welch's alone.
    pub fn of(before: MeanEstimate, after: MeanEstimate) -> Self {
        let pooled = Difference::pooled(before, after).filter(|_| before.n != after.n);
        let tests = Difference::welch(before, after).into_iter().chain(pooled).collect();
        Self { estimate: after.mean - before.mean, tests }
    }

    /// From the differences within pairs, whose common noise cancels.
    pub fn paired(differences: MeanEstimate) -> Self {
        let MeanEstimate { n, mean: estimate, variance } = differences;
        let freedom = (n - 1) as f64;
        let test = |variance: f64| Difference { estimate, standard_error: (variance / n as f64).sqrt(), freedom };
        Self { estimate, tests: variance.map(test).into_iter().collect() }
    }

    /// No surer than `other` either, which measures the same difference.
    pub fn no_surer_than(mut self, other: &Self) -> Self {
        if self.is_testable() {
            self.tests.extend(other.tests.iter().map(|test| Difference { estimate: self.estimate, ..*test }));
        }
        self
    }

    /// With an independent `error` that the values don't show, known to `freedom` degrees.
    pub fn widened(mut self, error: f64, freedom: f64) -> Self {
        for test in self.tests.iter_mut().filter(|_| error > 0.0) {
            let (own, more) = (test.standard_error.powi(2), error.powi(2));
            test.freedom = (own + more).powi(2) / (own.powi(2) / test.freedom + more.powi(2) / freedom);
            test.standard_error = (own + more).sqrt();
        }
        self
    }

    /// The largest of its tests'.
    pub fn standard_error(&self) -> Option<f64> {
        self.tests.iter().map(|test| test.standard_error).reduce(f64::max)
    }

    pub fn untestable(self) -> Self {
        Self { tests: Vec::new(), ..self }
    }

    pub fn is_testable(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Of `before` minus `after`.
    pub fn negated(mut self) -> Self {
        self.estimate = -self.estimate;
        self.tests.iter_mut().for_each(|test| test.estimate = -test.estimate);
        self
    }

    pub fn p_above(&self) -> f64 {
        self.tests.iter().map(|test| test.p_above()).reduce(f64::max).unwrap_or(1.0)
    }

    pub fn p_two_sided(&self) -> f64 {
        self.tests.iter().map(|test| test.p_two_sided()).reduce(f64::max).unwrap_or(1.0)
    }

    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        self.tests.iter().map(|test| test.interval(confidence)).max_by(|a, b| a.high.total_cmp(&b.high))
    }
}

/// The fitted change from the first value to the last, by least squares. `None` for fewer than three.
pub fn trend(values: &[f64]) -> Option<Difference> {
    let (mean, span) = (MeanEstimate::of(values).filter(|sample| sample.n > 2)?.mean, (values.len() - 1) as f64);
    let points = || values.iter().enumerate().map(|(index, value)| (index as f64 / span - 0.5, value - mean));
    let spread: f64 = points().map(|(x, _)| x * x).sum();
    let estimate = points().map(|(x, y)| x * y).sum::<f64>() / spread;
    let residual: f64 = points().map(|(x, y)| (y - estimate * x).powi(2)).sum();
    Some(Difference { estimate, standard_error: (residual / (span - 1.0) / spread).sqrt(), freedom: span - 1.0 })
}
