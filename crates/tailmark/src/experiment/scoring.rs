//! Scores what was predicted against what was measured.

use std::collections::BTreeSet;

use tailmark_analysis::result::experiment::{ArmResult, Experiment, Prediction, PredictionOutcome};
use tailmark_analysis::result::prediction::{OutcomeReason, PredictedMetric, SimPrediction};
use tailmark_analysis::{MAX_LOST_SHARE, resolve, score};
use tailmark_core::metric;

use super::preregistration::registrations;

pub(super) fn has_lost_many(arm: &ArmResult) -> bool {
    let runs = &arm.result.runs;
    runs.iter().filter(|run| !run.valid).count() as f64 > MAX_LOST_SHARE * runs.len() as f64
}

/// The runs that remain may be a biased sample.
fn lacks_runs(arm: &ArmResult) -> bool {
    arm.result.partial || has_lost_many(arm)
}

/// The predicted ranges of change. One that an amendment withdrew or changed is still judged.
pub(super) fn of_ranges(result: &Experiment, baseline: &str) -> Vec<Prediction> {
    let mut expectations = Vec::new();
    for (registration, amendment) in registrations(result) {
        let new = registration.predictions.iter().filter(|it| expectations.iter().all(|(known, _)| known != it));
        expectations.extend(new.map(|expected| (expected, amendment)).collect::<Vec<_>>());
    }
    let mut predictions = Vec::new();
    for (expected, amendment) in expectations {
        let applies = |arm: &&ArmResult| {
            arm.name == expected.arm && (expected.load.is_none() || expected.load == arm.setting.load)
        };
        let mut settings: Vec<_> = result.arms.iter().filter(applies).map(|arm| arm.setting.clone()).collect();
        settings.retain(|setting| result.arms.iter().any(|arm| arm.name == baseline && arm.setting == *setting));
        if settings.is_empty() {
            settings.push(<_>::default());
        }
        for setting in settings {
            let found = result.comparisons.iter().find(|it| it.arm == expected.arm && it.setting == setting);
            let mut prediction =
                Prediction { amendment, ..resolve(expected, &setting, found.map(|it| &it.comparison)) };
            let is_compared =
                |arm: &&ArmResult| arm.setting == setting && [baseline, &expected.arm].contains(&&*arm.name);
            if result.arms.iter().filter(is_compared).any(lacks_runs) {
                prediction.outcome = PredictionOutcome::Unresolved;
            }
            predictions.push(prediction);
        }
    }
    predictions
}

/// The simulated values. One that an amendment replaced or withdrew is still scored.
pub(super) fn of_simulations(result: &Experiment) -> Vec<Prediction> {
    let (mut known, mut scores) = (BTreeSet::new(), Vec::new());
    for (registration, amendment) in registrations(result) {
        for simulated in &registration.sealed {
            // An arm or a load that was changed since is not what was simulated.
            let arm = result.arms.iter().find(|arm| arm.definition == simulated.definition);
            // A value that was saved and read again may differ in its last bit.
            let new = simulated.figures.iter().filter(|it| {
                known.insert((&simulated.definition, &it.metric, it.predicted.map(|value| (value as f32).to_bits())))
            });
            scores.extend(new.filter_map(|value| scored(simulated, value, arm, amendment)));
        }
    }
    scores
}

/// `None` for a counter that the engine does not show.
fn scored(
    simulated: &SimPrediction,
    value: &PredictedMetric,
    arm: Option<&ArmResult>,
    amendment: Option<usize>,
) -> Option<Prediction> {
    let summary = arm.and_then(|arm| arm.result.summary.get(&value.metric));
    let is_counter = [metric::PREEMPTIONS, metric::HIT_RATE].contains(&&*value.metric);
    if is_counter && summary.is_none() && arm.is_some_and(|arm| !arm.result.summary.is_empty()) {
        return None;
    }
    let mut score = score(value, summary);
    if arm.is_none_or(lacks_runs) {
        score.basis = OutcomeReason::RunsMissing;
    }
    Some(Prediction {
        arm: simulated.arm.clone(),
        setting: simulated.setting.clone(),
        metric: value.metric.clone(),
        range: None,
        outcome: score.basis.outcome(),
        delta: None,
        low: None,
        high: None,
        score: Some(score),
        amendment,
    })
}
