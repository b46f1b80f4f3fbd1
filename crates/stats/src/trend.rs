//! A straight line through values in their order.

use crate::{Difference, MeanEstimate};

/// The fitted change from the first value to the last, by least squares. `None` for fewer than three.
pub fn trend(values: &[f64]) -> Option<Difference> {
    let (mean, span) = (MeanEstimate::of(values).filter(|sample| sample.n > 2)?.mean, (values.len() - 1) as f64);
    let points = || values.iter().enumerate().map(|(index, value)| (index as f64 / span - 0.5, value - mean));
    let spread: f64 = points().map(|(x, _)| x * x).sum();
    let estimate = points().map(|(x, y)| x * y).sum::<f64>() / spread;
    let residual: f64 = points().map(|(x, y)| (y - estimate * x).powi(2)).sum();
    Some(Difference { estimate, standard_error: (residual / (span - 1.0) / spread).sqrt(), freedom: span - 1.0 })
}
