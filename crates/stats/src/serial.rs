//! Means of series whose neighbours may be correlated, such as runs on a machine that warms and cools.

use crate::MeanEstimate;

/// A shorter series says nothing of its correlation, and allowing for any would cost most of a test's power.
const MIN_LENGTH: usize = 8;
/// A short series understates its correlation, and its smallest variances come with its lowest estimates. The estimate
/// is multiplied by 1 + this / length, which was set by simulating first-order autoregressions.
const SHORT_SERIES_CORRECTION: f64 = 8.0;
const MAX_CORRELATION: f64 = 0.9;

/// Each series as a sample whose variance over n is that of its mean under a first-order autoregression, with one
/// correlation for all. A short series, or one whose neighbours are not alike, is taken as independent.
pub fn allowing_for_correlation<const N: usize>(series: [&[f64]; N]) -> [Option<MeanEstimate>; N] {
    let long = || series.iter().filter(|values| values.len() >= MIN_LENGTH);
    let steps: f64 = long().flat_map(|values| values.windows(2)).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    let squares: f64 =
        long().filter_map(|values| Some(MeanEstimate::of(values)?.variance? * (values.len() - 1) as f64)).sum();
    // Von Neumann's ratio, which has no bias for independent values.
    let estimate = if squares > 0.0 { 1.0 - steps / (2.0 * squares) } else { 0.0 };
    series.map(|values| {
        let (sample, n) = (MeanEstimate::of(values)?, values.len() as f64);
        let correlation = (estimate * (1.0 + SHORT_SERIES_CORRECTION / n)).min(MAX_CORRELATION);
        let factor = if values.len() >= MIN_LENGTH && correlation > 0.0 { inflation(correlation, n) } else { 1.0 };
        Some(MeanEstimate { variance: sample.variance.map(|variance| variance * factor), ..sample })
    })
}

/// Correlation makes the mean vary more, and the values vary less around it.
fn inflation(correlation: f64, n: f64) -> f64 {
    let rest = 1.0 - correlation;
    let of_mean = (1.0 + correlation) / rest - 2.0 * correlation * (1.0 - correlation.powf(n)) / (n * rest * rest);
    of_mean * (n - 1.0) / (n - of_mean)
}

/// As many independent values as would pin the mean as well, from the correlation of neighbours.
pub fn effective_size(series: &[f64]) -> f64 {
    let mean = MeanEstimate::of(series).map_or(0.0, |sample| sample.mean);
    let moment = |lag| series.iter().zip(series.iter().skip(lag)).map(|(a, b)| (a - mean) * (b - mean)).sum::<f64>();
    let correlation = (moment(1) / moment(0)).max(0.0);
    series.len() as f64 * (1.0 - correlation) / (1.0 + correlation)
}
