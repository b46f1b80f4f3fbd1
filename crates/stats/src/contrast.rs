//! A difference that several tests must agree on.

use crate::{Difference, Interval, MeanEstimate};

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
        Self {
            estimate: after.mean - before.mean,
            tests: Difference::welch(before, after).into_iter().chain(pooled).collect(),
        }
    }

    /// From the differences within pairs, whose common noise cancels.
    pub fn paired(differences: MeanEstimate) -> Self {
        let MeanEstimate { n, mean: estimate, variance } = differences;
        let test = |variance: f64| Difference {
            estimate,
            standard_error: (variance / n as f64).sqrt(),
            freedom: (n - 1) as f64,
        };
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
