//! What a study's runs say: each arm against the first, its gates, its predictions, and its stages.

use std::collections::BTreeSet;
use std::path::Path;

use tailmark_analysis::result::SettingsVisibility;
use tailmark_analysis::result::experiment::{
    ArmComparison, ArmResult, Experiment, Prediction, PredictionOutcome, StageOutcome, StageResult,
};
use tailmark_analysis::result::prediction::{OutcomeReason, PredictedMetric, SimPrediction};
use tailmark_analysis::{CompareOptions, MAX_LOST_SHARE, MetricThreshold, RunSet, resolve, score};
use tailmark_core::{GateCheck, GateOutcome, Threshold, metric};
use tailmark_store::{compare_with_records, side_of};
use tailmark_util::text::{counted, printable};

use super::{ExperimentConfig, eval_stage};

/// Sets the comparisons, the gate and the predictions. With the result's `path`, comparisons use its records too.
pub fn judge(study: &ExperimentConfig, result: &mut Experiment, path: Option<&Path>) {
    let mut comparisons = Vec::new();
    for cells in result.arms.chunk_by(|a, b| a.setting == b.setting) {
        let baseline = side_of(result, &cells[0], path);
        for cell in cells[1..].iter().filter(|cell| !cell.result.runs.is_empty()) {
            let mut jobs = study.stages.iter().flat_map(|stage| &stage.jobs);
            let job = jobs.find(|job| job.setting == cell.setting && study.arms[job.arm].name == cell.name);
            let gate = job.map_or(&[][..], |job| &job.gate);
            let (rules, untestable) = rules(study, gate, &baseline, cells.len() - 1);
            let mut comparison = compare_with_records(&baseline, &side_of(result, cell, path), &rules);
            if comparison.baseline.runs.min(comparison.current.runs) == 0 {
                // A server that never answered has shown nothing of itself.
                (comparison.changes, comparison.settings_visible) = (Vec::new(), SettingsVisibility::None);
                comparison.warnings.clear();
            }
            comparison.gate_checks.extend(untestable);
            // A study that was ended early may have been ended because it looked good.
            let is_short = cell.result.partial || cells[0].result.partial;
            let reason = "the study has not made all the runs that it planned".to_string();
            comparison.gate_checks.extend((is_short && !gate.is_empty()).then(|| undecided("runs", reason)));
            comparison.gate = comparison.gate_checks.iter().map(|check| check.outcome).max();
            let (arm, against, setting) = (cell.name.clone(), cells[0].name.clone(), cell.setting.clone());
            comparisons.push(ArmComparison { arm, against, setting, comparison });
        }
    }
    let stages = study.stages.iter().filter(|stage| stage.is_wanted && !stage.is_command);
    let mut gated = stages.flat_map(|stage| &stage.jobs).filter(|job| job.arm > 0 && !job.gate.is_empty());
    let is_untested =
        gated.any(|job| !comparisons.iter().any(|it| it.setting == job.setting && it.arm == study.arms[job.arm].name));
    let doubt = (is_untested || was_gate_withdrawn(result)).then_some(GateOutcome::Inconclusive);
    let of_runs = comparisons.iter().filter_map(|it| it.comparison.gate);
    result.gate = of_runs.chain(eval_stage::gates(study, result)).chain(doubt).max();
    result.comparisons = comparisons;
    result.predictions = predictions(result, &study.arms[0].name);
    result.predictions.extend(scores(result));
}

/// Whether a gate that stood while results were known no longer does.
fn was_gate_withdrawn(result: &Experiment) -> bool {
    let Some(last) = result.amendments.last() else { return false };
    let earlier = [&result.registration].into_iter().chain(result.amendments.iter().map(|it| &it.registration));
    let mut stood =
        earlier.zip(&result.amendments).filter(|(_, next)| next.after_runs > 0).flat_map(|(it, _)| &it.gates);
    stood.any(|gate| !last.registration.gates.contains(gate))
}

fn has_lost_many(cell: &ArmResult) -> bool {
    let runs = &cell.result.runs;
    runs.iter().filter(|run| !run.valid).count() as f64 > MAX_LOST_SHARE * runs.len() as f64
}

fn undecided(metric: &str, reason: String) -> GateCheck {
    GateCheck { metric: metric.into(), limit: None, outcome: GateOutcome::Inconclusive, reason, repeats_needed: None }
}

/// With a check for each limit that the baseline has no figure for.
fn rules(
    study: &ExperimentConfig,
    limits: &[Threshold],
    baseline: &RunSet,
    rivals: usize,
) -> (CompareOptions, Vec<GateCheck>) {
    let (mut gate, mut untestable) = (Vec::new(), Vec::new());
    for limit in limits {
        match (MetricThreshold::new(limit, baseline), limit) {
            (Ok(test), _) => gate.push(test),
            (Err(why), Threshold::Change { metric, .. }) => untestable.push(undecided(metric, why.message)),
            (Err(why), Threshold::Cap { metric, .. } | Threshold::Points { metric, .. }) => {
                untestable.push(undecided(metric, why.message))
            }
        }
    }
    (
        CompareOptions {
            margin: study.margin,
            gate,
            rivals,
            main: study.registration.metrics.clone(),
            ..CompareOptions::default()
        },
        untestable,
    )
}

/// One that an amendment withdrew or changed is still judged.
fn predictions(result: &Experiment, baseline: &str) -> Vec<Prediction> {
    let amended = result.amendments.iter().zip(1..).map(|(it, number)| (&it.registration, Some(number)));
    let mut expectations = Vec::new();
    for (registration, amendment) in [(&result.registration, None)].into_iter().chain(amended) {
        let new = registration.predictions.iter().filter(|it| expectations.iter().all(|(known, _)| known != it));
        expectations.extend(new.map(|expected| (expected, amendment)).collect::<Vec<_>>());
    }
    let mut predictions = Vec::new();
    for (expected, amendment) in expectations {
        let applies = |cell: &&ArmResult| {
            cell.name == expected.arm && (expected.load.is_none() || expected.load == cell.setting.load)
        };
        let mut settings: Vec<_> = result.arms.iter().filter(applies).map(|cell| cell.setting.clone()).collect();
        settings.retain(|setting| result.arms.iter().any(|cell| cell.name == baseline && cell.setting == *setting));
        if settings.is_empty() {
            settings.push(<_>::default());
        }
        for setting in settings {
            let found = result.comparisons.iter().find(|it| it.arm == expected.arm && it.setting == setting);
            let seen = resolve(expected, &setting, found.map(|it| &it.comparison));
            // The runs that are there may be the lucky ones.
            let mut sides = result
                .arms
                .iter()
                .filter(|cell| cell.setting == setting && [baseline, &expected.arm].contains(&&*cell.name));
            let outcome = if sides.any(|cell| cell.result.partial || has_lost_many(cell)) {
                PredictionOutcome::Unresolved
            } else {
                seen.outcome
            };
            predictions.push(Prediction { amendment, outcome, ..seen });
        }
    }
    predictions
}

/// A figure that an amendment replaced or withdrew is still scored.
fn scores(result: &Experiment) -> Vec<Prediction> {
    let amended = result.amendments.iter().zip(1..).map(|(it, number)| (&it.registration, Some(number)));
    let (mut known, mut scores) = (BTreeSet::new(), Vec::new());
    for (registration, amendment) in [(&result.registration, None)].into_iter().chain(amended) {
        for seal in &registration.sealed {
            // An arm or a load that was changed since is not what it spoke of.
            let cell = result.arms.iter().find(|cell| cell.definition == seal.definition);
            // A figure that was saved and read again may differ in its last bit.
            let new = seal.figures.iter().filter(|it| {
                known.insert((&seal.definition, &it.metric, it.predicted.map(|value| (value as f32).to_bits())))
            });
            scores.extend(new.filter_map(|figure| scored(seal, figure, cell, amendment)));
        }
    }
    scores
}

/// `None` for a counter that the engine does not show.
fn scored(
    seal: &SimPrediction,
    figure: &PredictedMetric,
    cell: Option<&ArmResult>,
    amendment: Option<usize>,
) -> Option<Prediction> {
    let summary = cell.and_then(|cell| cell.result.summary.get(&figure.metric));
    let is_counter = [metric::PREEMPTIONS, metric::HIT_RATE].contains(&&*figure.metric);
    if is_counter && summary.is_none() && cell.is_some_and(|cell| !cell.result.summary.is_empty()) {
        return None;
    }
    let mut score = score(figure, summary);
    if cell.is_none_or(|cell| cell.result.partial || has_lost_many(cell)) {
        score.basis = OutcomeReason::RunsMissing;
    }
    Some(Prediction {
        arm: seal.arm.clone(),
        setting: seal.setting.clone(),
        metric: figure.metric.clone(),
        range: None,
        outcome: score.basis.outcome(),
        delta: None,
        low: None,
        high: None,
        score: Some(score),
        amendment,
    })
}

/// Of a stage that has had all its turns, with the reason unless it passed.
pub(super) fn outcome_of(study: &ExperimentConfig, at: usize, result: &Experiment) -> (StageOutcome, Option<String>) {
    let stage = &study.stages[at];
    let record = &result.stages[at];
    if !stage.jobs.is_empty() && stage.jobs.iter().all(|job| record.skipped.contains_key(&study.arms[job.arm].name)) {
        return (StageOutcome::Skipped, Some("the answers of every arm bar it".into()));
    }
    let of_answers = record.answers.iter().find_map(|it| Some(format!("for {}, {}", it.arm, it.barred.as_ref()?)));
    let of_commands = record.commands.iter().find_map(|done| match done.exit_code {
        Some(0) => None,
        Some(3) if !study.inconclusive_fails => None,
        Some(code) => Some(format!("its command ended with exit code {code} for {}", done.arm)),
        None => Some(format!("its command did not run to its end for {}", done.arm)),
    });
    let of_cells = result.arms.iter().filter(|cell| cell.setting.stage == stage.name).find_map(|cell| {
        let (runs, label) = (&cell.result.runs, cell.label());
        let lost = runs.iter().filter(|run| !run.valid).count();
        match cell.result.slo_outcome() {
            _ if has_lost_many(cell) => Some(format!("{label} lost {lost} of {}", counted(runs.len() as u64, "run"))),
            _ if cell.abandoned.is_some() => Some(format!("{label} was given up")),
            Some(GateOutcome::Fail) => Some(format!("{label} missed its SLO")),
            Some(GateOutcome::Inconclusive) if study.inconclusive_fails => Some(undecided_slo(cell)),
            _ => None,
        }
    });
    let of_gates = result.comparisons.iter().filter(|it| it.setting.stage == stage.name).find_map(|it| {
        let fails = |gate| gate == GateOutcome::Fail || (gate == GateOutcome::Inconclusive && study.inconclusive_fails);
        let check = it.comparison.gate_checks.iter().find(|check| fails(check.outcome))?;
        Some(format!("{} did not pass its gate on {}", it.setting.label(&it.arm), metric::label(&check.metric)))
    });
    let (outcome, reason) = match (of_answers.or(of_commands).or(of_cells).or(of_gates), doubt_of(record, result)) {
        (Some(failure), _) => (StageOutcome::Failed, failure),
        (None, Some(doubt)) => (StageOutcome::Inconclusive, doubt),
        (None, None) => return (StageOutcome::Passed, None),
    };
    (outcome, Some(printable(&reason, 300)))
}

/// The first thing in a stage that could not be decided.
fn doubt_of(stage: &StageResult, result: &Experiment) -> Option<String> {
    let of_answers = stage.answers.iter().filter(|it| it.gate == Some(GateOutcome::Inconclusive));
    let of_answers = of_answers.map(|it| format!("the gate on the answers of {} could not decide", it.arm));
    let of_commands = stage.commands.iter().filter(|done| done.exit_code == Some(3));
    let of_commands = of_commands.map(|done| format!("its command could not decide for {}", done.arm));
    let of_gates = result.comparisons.iter().filter(|it| it.setting.stage == stage.name).filter_map(|it| {
        let check = it.comparison.gate_checks.iter().find(|check| check.outcome == GateOutcome::Inconclusive)?;
        Some(format!("the gate of {} could not decide on {}", it.setting.label(&it.arm), metric::label(&check.metric)))
    });
    let cells = result.arms.iter().filter(|cell| cell.setting.stage == stage.name);
    let of_slos = cells.filter(|cell| cell.result.slo_inconclusive).map(undecided_slo);
    of_answers.chain(of_commands).chain(of_gates).chain(of_slos).next()
}

fn undecided_slo(cell: &ArmResult) -> String {
    format!("the runs of {} are too short to show that its SLO is met", cell.label())
}
