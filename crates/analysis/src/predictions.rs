//! Whether a change or a metric came out as predicted.

use crate::result::experiment::{PredictedChange, Prediction, PredictionOutcome, StageLoad};
use crate::result::prediction::{OutcomeReason, PredictedMetric, PredictionScore};
use crate::result::{Comparison, Summary};

/// An interval that reaches further than this share in either direction would hold almost any guess.
const WIDEST_BAND: f64 = 0.25;

/// Confirmed when the whole interval lies inside the range, and refuted when it lies wholly outside.
pub fn resolve(expected: &PredictedChange, setting: &StageLoad, comparison: Option<&Comparison>) -> Prediction {
    let change = comparison.and_then(|comparison| comparison.metrics.get(&expected.metric));
    // A metric that can be 0 is compared by differences, and a baseline of 0 has no shares.
    let scale = change.map(|it| if it.absolute { it.baseline.abs() } else { 1.0 }).filter(|scale| *scale > 0.0);
    let [delta, low, high] = [change.map(|it| it.delta), change.and_then(|it| it.low), change.and_then(|it| it.high)]
        .map(|value| Some(value? / scale?));
    let range = expected.range;
    let outcome = match low.zip(high) {
        Some((low, high)) if range.least <= low && high <= range.most => PredictionOutcome::Confirmed,
        Some((low, high)) if high < range.least || range.most < low => PredictionOutcome::Refuted,
        _ => PredictionOutcome::Unresolved,
    };
    let (PredictedChange { arm, metric, .. }, setting) = (expected.clone(), setting.clone());
    Prediction { arm, setting, metric, range: Some(range), outcome, delta, low, high, score: None, amendment: None }
}

/// A pre-registered metric against the `summary` of the runs that it is about.
pub fn score(metric: &PredictedMetric, summary: Option<&Summary>) -> PredictionScore {
    let (predicted, tolerance, measured) = (metric.predicted, metric.tolerance, summary.map(|it| it.mean));
    let (low, high) = summary.and_then(|it| it.low.zip(it.high)).unzip();
    let error = predicted.zip(measured).map(|(predicted, measured)| match predicted == measured {
        true => 0.0,
        false => (predicted - measured) / measured,
    });
    let error = error.filter(|error| error.is_finite());
    let basis = match (predicted.zip(measured), low.zip(high)) {
        (None, _) => OutcomeReason::NoFigure,
        (_, None) => OutcomeReason::NoInterval,
        _ if error.is_some_and(|error| error.abs() <= tolerance) => OutcomeReason::Tolerance,
        (Some((predicted, _)), Some((low, high))) if predicted < low || high < predicted => OutcomeReason::Outside,
        (Some((_, measured)), Some((_, high))) if high - measured > WIDEST_BAND * measured => {
            OutcomeReason::WideInterval
        }
        _ => OutcomeReason::NoiseBand,
    };
    // No pre-registered metric can be negative.
    let measured_low = low.map(|low| low.max(0.0));
    PredictionScore { predicted, measured, measured_low, measured_high: high, error, tolerance, basis }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scored(predicted: f64, mean: f64, half_width: Option<f64>) -> (OutcomeReason, Option<f64>) {
        let (low, high) = half_width.map(|half| (mean - half, mean + half)).unzip();
        let metric = PredictedMetric { metric: String::new(), predicted: Some(predicted), tolerance: 0.05 };
        let score = score(&metric, Some(&Summary { n: 3, mean, stdev: None, cv: None, low, high }));
        (score.basis, score.error)
    }

    #[test]
    fn a_metric_holds_by_its_tolerance_or_by_a_band_that_shows_something() {
        assert_eq!(scored(95.0, 100.0, Some(1.0)), (OutcomeReason::Tolerance, Some(-0.05)));
        assert_eq!(scored(106.0, 100.0, Some(1.0)), (OutcomeReason::Outside, Some(0.06)));
        assert_eq!(scored(80.0, 100.0, Some(25.0)), (OutcomeReason::NoiseBand, Some(-0.2)));
        assert_eq!(scored(80.0, 100.0, Some(26.0)).0, OutcomeReason::WideInterval);
        assert_eq!(scored(70.0, 100.0, Some(26.0)).0, OutcomeReason::Outside);
        assert_eq!(scored(100.0, 100.0, None), (OutcomeReason::NoInterval, Some(0.0)));
    }

    #[test]
    fn nothing_is_a_share_of_zero() {
        assert_eq!(scored(0.0, 0.0, Some(0.0)), (OutcomeReason::Tolerance, Some(0.0)));
        assert_eq!(scored(3.0, 0.0, Some(0.0)), (OutcomeReason::Outside, None));
        assert_eq!(scored(0.0, 8.0, Some(1.0)), (OutcomeReason::Outside, Some(-1.0)));
        assert_eq!(scored(0.0, 0.2, Some(0.6)).0, OutcomeReason::WideInterval);
    }
}
