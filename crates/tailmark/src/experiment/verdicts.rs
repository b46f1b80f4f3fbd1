//! What an experiment's runs show: each arm against the first, the gates, each stage's outcome, and the predictions.

use std::collections::BTreeSet;
use std::path::Path;

use tailmark_analysis::result::SettingsVisibility;
use tailmark_analysis::result::experiment::{
    ArmComparison, ArmResult, Experiment, Prediction, PredictionOutcome, StageOutcome, StageResult,
};
use tailmark_analysis::result::prediction::{OutcomeReason, PredictedMetric, SimPrediction};
use tailmark_analysis::{CompareOptions, MAX_LOST_SHARE, MetricThreshold, rank_arms, resolve, score};
use tailmark_core::{GateCheck, GateOutcome, metric};
use tailmark_store::{compare_with_records, run_set_of_arm};
use tailmark_util::text::{counted, printable};

use super::config::{ExperimentConfig, StageKind};
use super::eval_stage;
use super::preregistration::{latest_registration, registrations};

/// Sets the comparisons, the gate and the predictions. With the result's `path`, comparisons use its records too.
pub fn judge(config: &ExperimentConfig, result: &mut Experiment, path: Option<&Path>) {
    let inconclusive = |metric: &str, why: &str| GateCheck::new(metric, None, GateOutcome::Inconclusive, why);
    let mut comparisons = Vec::new();
    for arms in result.arms.chunk_by(|a, b| a.setting == b.setting) {
        let baseline = run_set_of_arm(result, &arms[0], path);
        for arm in arms[1..].iter().filter(|arm| !arm.result.runs.is_empty()) {
            let gate = config.jobs().find(|job| config.is_result_of(job, arm)).map_or(&[][..], |job| &job.gate);
            let (margin, rivals, main) = (config.margin, arms.len() - 1, config.registration.metrics.clone());
            let mut rules = CompareOptions { margin, rivals, main, ..CompareOptions::default() };
            // Limits that the baseline has no value for.
            let mut untestable = Vec::new();
            for limit in gate {
                match MetricThreshold::new(limit, &baseline) {
                    Ok(test) => rules.gate.push(test),
                    Err(why) => untestable.push(inconclusive(limit.metric(), &why.message)),
                }
            }
            let mut comparison = compare_with_records(&baseline, &run_set_of_arm(result, arm, path), &rules);
            if comparison.baseline.runs.min(comparison.current.runs) == 0 {
                // A server that never answered has shown nothing of itself.
                (comparison.changes, comparison.settings_visible) = (Vec::new(), SettingsVisibility::None);
                comparison.warnings.clear();
            }
            comparison.gate_checks.extend(untestable);
            // An experiment that was ended early may have been ended because it looked good.
            if (arm.result.partial || arms[0].result.partial) && !gate.is_empty() {
                let reason = "the experiment has not finished its planned runs";
                comparison.gate_checks.push(inconclusive("runs", reason));
            }
            comparison.gate = GateCheck::worst(&comparison.gate_checks);
            let (against, setting) = (arms[0].name.clone(), arm.setting.clone());
            comparisons.push(ArmComparison { arm: arm.name.clone(), against, setting, comparison });
        }
    }
    let stages = config.stages.iter().filter(|stage| stage.is_selected && stage.kind == StageKind::Runs);
    let mut gated = stages.flat_map(|stage| &stage.jobs).filter(|job| job.arm > 0 && !job.gate.is_empty());
    let is_untested =
        gated.any(|job| !comparisons.iter().any(|it| it.setting == job.setting && it.arm == config.arm(job).name));
    let doubt = (is_untested || was_gate_withdrawn(result)).then_some(GateOutcome::Inconclusive);
    let of_runs = comparisons.iter().filter_map(|it| it.comparison.gate);
    result.gate = of_runs.chain(eval_stage::gates(config, result)).chain(doubt).max();
    result.comparisons = comparisons;
    result.rankings = rank_arms(&result.arms, &config.registration.metrics);
    result.predictions = score_ranges(result, &config.arms[0].name);
    result.predictions.extend(score_simulations(result));
}

/// Whether a gate that stood while results were known no longer does.
fn was_gate_withdrawn(result: &Experiment) -> bool {
    let seen = registrations(result).zip(&result.amendments).filter(|(_, next)| next.after_runs > 0);
    seen.flat_map(|((earlier, _), _)| &earlier.gates).any(|gate| !latest_registration(result).gates.contains(gate))
}

/// Of a stage that has had all its turns, with the reason unless it passed.
pub fn stage_outcome(config: &ExperimentConfig, at: usize, result: &Experiment) -> (StageOutcome, Option<String>) {
    let (jobs, stage) = (&config.stages[at].jobs, &result.stages[at]);
    if !jobs.is_empty() && jobs.iter().all(|job| stage.skipped.contains_key(&config.arm(job).name)) {
        return (StageOutcome::Skipped, Some("no arm passed the gate on its answers".into()));
    }
    match (first_failure(config, stage, result), first_undecided(stage, result)) {
        (Some(why), _) => (StageOutcome::Failed, Some(printable(&why, 300))),
        (None, Some(why)) => (StageOutcome::Inconclusive, Some(printable(&why, 300))),
        (None, None) => (StageOutcome::Passed, None),
    }
}

fn first_failure(config: &ExperimentConfig, stage: &StageResult, result: &Experiment) -> Option<String> {
    let of_answers = stage.answers.iter().find_map(|it| Some(format!("for {}, {}", it.arm, it.barred.as_ref()?)));
    let of_commands = stage.commands.iter().find_map(|done| match done.exit_code {
        Some(0) => None,
        Some(3) if !config.inconclusive_fails => None,
        Some(code) => Some(format!("its command ended with exit code {code} for {}", done.arm)),
        None => Some(format!("its command did not finish for {}", done.arm)),
    });
    let of_arms = result.arms.iter().filter(|arm| arm.setting.stage == stage.name).find_map(|arm| {
        let (runs, label) = (&arm.result.runs, arm.label());
        let lost = runs.iter().filter(|run| !run.valid).count();
        match arm.result.slo_outcome() {
            _ if has_lost_many(arm) => Some(format!("{label} lost {lost} of {}", counted(runs.len() as u64, "run"))),
            _ if arm.abandoned.is_some() => Some(format!("{label} was abandoned")),
            Some(GateOutcome::Fail) => Some(format!("{label} missed its SLO")),
            Some(GateOutcome::Inconclusive) if config.inconclusive_fails => Some(undecided_slo(arm)),
            _ => None,
        }
    });
    let of_gates = first_check(stage, result, |outcome| config.fails(outcome))
        .map(|[arm, metric]| format!("{arm} did not pass its gate on {metric}"));
    of_answers.or(of_commands).or(of_arms).or(of_gates)
}

fn first_undecided(stage: &StageResult, result: &Experiment) -> Option<String> {
    let of_answers = stage.answers.iter().find(|it| it.gate == Some(GateOutcome::Inconclusive));
    let of_answers = of_answers.map(|it| format!("the gate on the answers of {} could not decide", it.arm));
    let of_commands = stage.commands.iter().find(|done| done.exit_code == Some(3));
    let of_commands = of_commands.map(|done| format!("its command could not decide for {}", done.arm));
    let of_gates = first_check(stage, result, |outcome| outcome == GateOutcome::Inconclusive)
        .map(|[arm, metric]| format!("the gate of {arm} could not decide on {metric}"));
    let of_slos = result.arms.iter().find(|arm| arm.setting.stage == stage.name && arm.result.slo_inconclusive);
    of_answers.or(of_commands).or(of_gates).or(of_slos.map(undecided_slo))
}

/// The labels of the arm and the metric of the stage's first gate check whose outcome `applies`.
fn first_check(stage: &StageResult, result: &Experiment, applies: impl Fn(GateOutcome) -> bool) -> Option<[String; 2]> {
    result.comparisons.iter().filter(|it| it.setting.stage == stage.name).find_map(|it| {
        let check = it.comparison.gate_checks.iter().find(|check| applies(check.outcome))?;
        Some([it.setting.label(&it.arm), metric::label(&check.metric)])
    })
}

fn undecided_slo(arm: &ArmResult) -> String {
    format!("the runs of {} are too short to show that its SLO is met", arm.label())
}

fn has_lost_many(arm: &ArmResult) -> bool {
    let runs = &arm.result.runs;
    runs.iter().filter(|run| !run.valid).count() as f64 > MAX_LOST_SHARE * runs.len() as f64
}

/// The runs that remain may be a biased sample.
fn lacks_runs(arm: &ArmResult) -> bool {
    arm.result.partial || has_lost_many(arm)
}

/// The predicted ranges of change. One that an amendment withdrew or changed is still judged.
fn score_ranges(result: &Experiment, baseline: &str) -> Vec<Prediction> {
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
fn score_simulations(result: &Experiment) -> Vec<Prediction> {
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
