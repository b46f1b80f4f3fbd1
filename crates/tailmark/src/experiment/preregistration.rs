//! An experiment's result before its first run, and what a later change to the file does to it.

use tailmark_analysis::result::RunResult;
use tailmark_analysis::result::experiment::{
    Amendment, ArmResult, CommandResult, Experiment, Preregistration, StageLoad, StageOutcome, StageResult,
};
use tailmark_analysis::result::prediction::SimPrediction;
use tailmark_core::{Environment, Plan, SequentialStopping, Warning, WarningCode};
use tailmark_util::text::{counted, printable};

use super::config::{ExperimentConfig, Job, StageKind};

/// A result with no runs yet.
pub fn register(config: &ExperimentConfig, environment: Environment, salt: u64) -> Experiment {
    let mut result = Experiment::new(config.registration.clone(), environment, salt);
    lay_out(config, &mut result);
    result
}

/// The preregistration and then each amendment, with its number from 1.
pub(super) fn registrations(result: &Experiment) -> impl Iterator<Item = (&Preregistration, Option<usize>)> {
    let amended = result.amendments.iter().zip(1..).map(|(it, number)| (&it.registration, Some(number)));
    std::iter::once((&result.registration, None)).chain(amended)
}

/// The one that holds now.
pub(super) fn latest_registration(result: &Experiment) -> &Preregistration {
    result.amendments.last().map_or(&result.registration, |amendment| &amendment.registration)
}

/// Records `registration` if the file has changed, or a prediction that it names.
pub fn amend(result: &mut Experiment, registration: &Preregistration) {
    let last = latest_registration(result);
    let of_predictions = changed_lines(&prediction_lines(last), &prediction_lines(registration));
    let what = match last.sha256 == registration.sha256 {
        true if of_predictions.is_empty() => return,
        true => "a preregistered prediction",
        false => "the file",
    };
    let after_runs = result.arms.iter().chain(&result.superseded).map(|arm| arm.result.runs.len()).sum();
    let changes = [changed_lines(&last.file, &registration.file), of_predictions].concat();
    result.amendments.push(Amendment { registration: registration.clone(), after_runs, changes });
    let (runs, number) = (counted(after_runs as u64, "run"), result.amendments.len());
    let message = format!("{what} was changed after {runs}, so amendment {number} was not pre-registered");
    result.warnings.push(Warning::new(WarningCode::Amended, message));
}

fn prediction_lines(registration: &Preregistration) -> String {
    let line = |it: &SimPrediction| {
        let label = it.setting.label(&it.arm);
        format!("{:.12} {}, preregistered for {label} ({:.8})\n", it.sha256, it.file, it.definition)
    };
    registration.sealed.iter().map(line).collect()
}

fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let difference = similar::TextDiff::from_lines(before, after);
    let changed = difference.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed.map(|change| format!("{} {}", change.tag(), change.value().trim_end())).collect()
}

/// Gives `result` an entry for each stage and job. Runs stay only with a job that is still defined as it was.
pub(super) fn lay_out(config: &ExperimentConfig, result: &mut Experiment) {
    let (mut old_arms, old_stages) = (std::mem::take(&mut result.arms), std::mem::take(&mut result.stages));
    for stage in &config.stages {
        let is_kept = |done: &&CommandResult| {
            // Answers that could not be judged are worth another try.
            done.exit_code.is_some_and(|code| !stage.has_answers() || matches!(code, 0 | 1 | 3))
                && stage.jobs.iter().any(|job| config.arm(job).name == done.arm && job.definition == done.definition)
        };
        let commands = old_stages.iter().filter(|old| old.name == stage.name).flat_map(|old| &old.commands);
        result.stages.push(StageResult {
            name: stage.name.clone(),
            outcome: StageOutcome::Pending,
            reason: None,
            commands: commands.filter(is_kept).cloned().collect(),
            answers: Vec::new(),
            skipped: <_>::default(),
        });
        for jobs in stage.jobs.chunk_by(|a, b| a.setting == b.setting).filter(|_| stage.kind == StageKind::Runs) {
            let is_same =
                |job: &Job, arm: &ArmResult| config.is_result_of(job, arm) && arm.definition == job.definition;
            // New runs of one arm would not have taken turns with the old runs of another.
            let resumes = jobs.iter().all(|job| old_arms.iter().any(|arm| is_same(job, arm)));
            for job in jobs {
                let arm = match old_arms.iter().position(|arm| resumes && is_same(job, arm)) {
                    Some(at) => resumed(old_arms.remove(at), &job.plan),
                    None => empty_arm(config, job, result, result.sittings.len()),
                };
                result.arms.push(arm);
            }
        }
    }
    old_arms.into_iter().for_each(|arm| supersede(arm, result));
}

/// For a load at which a skipped arm may now run: its runs would not have taken turns with those of the others.
pub(super) fn start_over(config: &ExperimentConfig, setting: &StageLoad, result: &mut Experiment) {
    for job in config.jobs().filter(|job| job.setting == *setting) {
        let has_runs = |arm: &ArmResult| config.is_result_of(job, arm) && !arm.result.runs.is_empty();
        if let Some(at) = result.arms.iter().position(has_runs) {
            let mut empty = empty_arm(config, job, result, result.sittings.len() - 1);
            (empty.skipped, empty.quality_gate) = (result.arms[at].skipped.clone(), result.arms[at].quality_gate);
            supersede(std::mem::replace(&mut result.arms[at], empty), result);
        }
    }
}

fn supersede(arm: ArmResult, result: &mut Experiment) {
    if !arm.result.runs.is_empty() {
        let (label, runs) = (printable(&arm.label(), 200), counted(arm.result.runs.len() as u64, "run"));
        let message = format!(
            "{label} or an arm it is compared with was changed, so its {runs} are discarded and all are \
             measured again"
        );
        result.warnings.push(Warning::new(WarningCode::Amended, message));
        result.superseded.push(arm);
    }
}

fn resumed(mut arm: ArmResult, plan: &Plan) -> ArmResult {
    let runs = arm.result.runs.len() as u32;
    // Whoever changes the number of runs has seen the results so far.
    if arm.result.plan.repeat != plan.repeat && runs > 0 {
        let stopping = SequentialStopping { from_run: runs, until: Vec::new(), for_gate: false };
        arm.result.plan.peeking.get_or_insert(stopping);
    }
    arm.result.plan.repeat = plan.repeat;
    ArmResult { abandoned: None, ..arm }
}

fn empty_arm(config: &ExperimentConfig, job: &Job, result: &Experiment, earlier_invocations: usize) -> ArmResult {
    ArmResult {
        name: config.arm(job).name.clone(),
        folder: folder(config, job, earlier_invocations),
        setting: job.setting.clone(),
        definition: job.definition.clone(),
        abandoned: None,
        skipped: None,
        quality_gate: None,
        cut_runs: Vec::new(),
        result: RunResult::new(job.plan.clone(), result.salt, result.environment.clone(), result.started_at),
    }
}

/// Readable, safe in any file system, and unlike those of earlier invocations.
pub(super) fn folder(config: &ExperimentConfig, job: &Job, earlier_invocations: usize) -> String {
    let again = if earlier_invocations > 0 { format!("-{}", earlier_invocations + 1) } else { String::new() };
    format!("{}-{:.8}{again}", slug(&config.label(job)), job.definition)
}

pub(super) fn slug(name: &str) -> String {
    name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect()
}
