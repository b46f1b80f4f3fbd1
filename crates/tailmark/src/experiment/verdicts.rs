//! What an experiment's runs show: each arm against the first, the gates, and the outcome of each stage.

use std::path::Path;

use tailmark_analysis::result::SettingsVisibility;
use tailmark_analysis::result::experiment::{ArmComparison, ArmResult, Experiment, StageOutcome, StageResult};
use tailmark_analysis::{CompareOptions, MetricThreshold, RunSet};
use tailmark_core::{GateCheck, GateOutcome, Threshold, metric};
use tailmark_store::{compare_with_records, run_set_of_arm};
use tailmark_util::text::{counted, printable};

use super::config::{ExperimentConfig, StageKind};
use super::eval_stage;
use super::preregistration::{latest_registration, registrations};
use super::scoring::{self, has_lost_many};

/// Sets the comparisons, the gate and the predictions. With the result's `path`, comparisons use its records too.
pub fn judge(config: &ExperimentConfig, result: &mut Experiment, path: Option<&Path>) {
    let mut comparisons = Vec::new();
    for arms in result.arms.chunk_by(|a, b| a.setting == b.setting) {
        let baseline = run_set_of_arm(result, &arms[0], path);
        for arm in arms[1..].iter().filter(|arm| !arm.result.runs.is_empty()) {
            let gate = config.jobs().find(|job| config.is_result_of(job, arm)).map_or(&[][..], |job| &job.gate);
            let (rules, untestable) = rules(config, gate, &baseline, arms.len() - 1);
            let mut comparison = compare_with_records(&baseline, &run_set_of_arm(result, arm, path), &rules);
            if comparison.baseline.runs.min(comparison.current.runs) == 0 {
                // A server that never answered has shown nothing of itself.
                (comparison.changes, comparison.settings_visible) = (Vec::new(), SettingsVisibility::None);
                comparison.warnings.clear();
            }
            comparison.gate_checks.extend(untestable);
            // An experiment that was ended early may have been ended because it looked good.
            if (arm.result.partial || arms[0].result.partial) && !gate.is_empty() {
                let reason = "the experiment has not made all the runs that it planned";
                comparison.gate_checks.push(GateCheck::new("runs", None, GateOutcome::Inconclusive, reason));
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
    result.predictions = scoring::of_ranges(result, &config.arms[0].name);
    result.predictions.extend(scoring::of_simulations(result));
}

/// Whether a gate that stood while results were known no longer does.
fn was_gate_withdrawn(result: &Experiment) -> bool {
    let seen = registrations(result).zip(&result.amendments).filter(|(_, next)| next.after_runs > 0);
    seen.flat_map(|((earlier, _), _)| &earlier.gates).any(|gate| !latest_registration(result).gates.contains(gate))
}

/// With a check for each limit that the baseline has no value for.
fn rules(
    config: &ExperimentConfig,
    limits: &[Threshold],
    baseline: &RunSet,
    rivals: usize,
) -> (CompareOptions, Vec<GateCheck>) {
    let (mut gate, mut untestable) = (Vec::new(), Vec::new());
    for limit in limits {
        match MetricThreshold::new(limit, baseline) {
            Ok(test) => gate.push(test),
            Err(why) => untestable.push(GateCheck::new(limit.metric(), None, GateOutcome::Inconclusive, why.message)),
        }
    }
    let main = config.registration.metrics.clone();
    (CompareOptions { margin: config.margin, gate, rivals, main, ..CompareOptions::default() }, untestable)
}

/// Of a stage that has had all its turns, with the reason unless it passed.
pub(super) fn stage_outcome(
    config: &ExperimentConfig,
    at: usize,
    result: &Experiment,
) -> (StageOutcome, Option<String>) {
    let (jobs, stage) = (&config.stages[at].jobs, &result.stages[at]);
    if !jobs.is_empty() && jobs.iter().all(|job| stage.skipped.contains_key(&config.arm(job).name)) {
        return (StageOutcome::Skipped, Some("the answers of every arm bar it".into()));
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
        None => Some(format!("its command did not run to its end for {}", done.arm)),
    });
    let of_arms = result.arms.iter().filter(|arm| arm.setting.stage == stage.name).find_map(|arm| {
        let (runs, label) = (&arm.result.runs, arm.label());
        let lost = runs.iter().filter(|run| !run.valid).count();
        match arm.result.slo_outcome() {
            _ if has_lost_many(arm) => Some(format!("{label} lost {lost} of {}", counted(runs.len() as u64, "run"))),
            _ if arm.abandoned.is_some() => Some(format!("{label} was given up")),
            Some(GateOutcome::Fail) => Some(format!("{label} missed its SLO")),
            Some(GateOutcome::Inconclusive) if config.inconclusive_fails => Some(undecided_slo(arm)),
            _ => None,
        }
    });
    let of_gates = first_check(stage, result, |outcome| config.fails(outcome))
        .map(|(arm, metric)| format!("{arm} did not pass its gate on {metric}"));
    of_answers.or(of_commands).or(of_arms).or(of_gates)
}

fn first_undecided(stage: &StageResult, result: &Experiment) -> Option<String> {
    let of_answers = stage.answers.iter().find(|it| it.gate == Some(GateOutcome::Inconclusive));
    let of_answers = of_answers.map(|it| format!("the gate on the answers of {} could not decide", it.arm));
    let of_commands = stage.commands.iter().find(|done| done.exit_code == Some(3));
    let of_commands = of_commands.map(|done| format!("its command could not decide for {}", done.arm));
    let of_gates = first_check(stage, result, |outcome| outcome == GateOutcome::Inconclusive)
        .map(|(arm, metric)| format!("the gate of {arm} could not decide on {metric}"));
    let of_slos = result.arms.iter().find(|arm| arm.setting.stage == stage.name && arm.result.slo_inconclusive);
    of_answers.or(of_commands).or(of_gates).or(of_slos.map(undecided_slo))
}

/// The labels of the arm and the metric of the stage's first gate check whose outcome `applies`.
fn first_check(
    stage: &StageResult,
    result: &Experiment,
    applies: impl Fn(GateOutcome) -> bool,
) -> Option<(String, String)> {
    result.comparisons.iter().filter(|it| it.setting.stage == stage.name).find_map(|it| {
        let check = it.comparison.gate_checks.iter().find(|check| applies(check.outcome))?;
        Some((it.setting.label(&it.arm), metric::label(&check.metric)))
    })
}

fn undecided_slo(arm: &ArmResult) -> String {
    format!("the runs of {} are too short to show that its SLO is met", arm.label())
}
