//! What is written down before the first run, and what a later change to the file does to it.

use tailmark_analysis::result::RunResult;
use tailmark_analysis::result::experiment::{
    Amendment, ArmResult, Experiment, Preregistration, StageLoad, StageOutcome, StageResult,
};
use tailmark_analysis::result::prediction::SimPrediction;
use tailmark_core::{Environment, Plan, SequentialStopping, Warning, WarningCode};
use tailmark_util::text::{counted, printable};

use super::{ExperimentConfig, Job};

/// A result with no runs yet.
pub fn register(study: &ExperimentConfig, environment: Environment, salt: u64) -> Experiment {
    let mut result = Experiment::new(study.registration.clone(), environment, salt);
    lay_out(study, &mut result);
    result
}

/// Records `registration` if the file has changed, or a prediction that it names.
pub fn amend(result: &mut Experiment, registration: &Preregistration) {
    let last = result.amendments.last().map_or(&result.registration, |amendment| &amendment.registration);
    let of_seals = changed_lines(&seal_lines(last), &seal_lines(registration));
    let what = match last.sha256 == registration.sha256 {
        true if of_seals.is_empty() => return,
        true => "a sealed prediction",
        false => "the file",
    };
    let after_runs = result.arms.iter().chain(&result.superseded).map(|cell| cell.result.runs.len()).sum();
    let changes = [changed_lines(&last.file, &registration.file), of_seals].concat();
    result.amendments.push(Amendment { registration: registration.clone(), after_runs, changes });
    let message = format!(
        "{what} was changed after {}, so what amendment {} says was not decided beforehand",
        counted(after_runs as u64, "run"),
        result.amendments.len()
    );
    result.warnings.push(Warning::new(WarningCode::Amended, message));
}

fn seal_lines(registration: &Preregistration) -> String {
    let line = |it: &SimPrediction| {
        format!("{:.12} {}, sealed for {} ({:.8})\n", it.sha256, it.file, it.setting.label(&it.arm), it.definition)
    };
    registration.sealed.iter().map(line).collect()
}

fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let difference = similar::TextDiff::from_lines(before, after);
    let changed = difference.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed.map(|change| format!("{} {}", change.tag(), change.value().trim_end())).collect()
}

/// Gives `result` a cell for each job. Runs stay only with a job that is still defined as it was.
pub(super) fn lay_out(study: &ExperimentConfig, result: &mut Experiment) {
    let (mut old_cells, old_stages) = (std::mem::take(&mut result.arms), std::mem::take(&mut result.stages));
    for stage in &study.stages {
        let is_current = |arm: &str, definition: &str| {
            stage.jobs.iter().any(|job| study.arms[job.arm].name == arm && job.definition == definition)
        };
        let commands = old_stages.iter().filter(|old| old.name == stage.name).flat_map(|old| old.commands.clone());
        // Answers that could not be judged are worth another try.
        let has_verdict = |code| stage.answers.is_none() || matches!(code, 0 | 1 | 3);
        let commands = commands
            .filter(|done| done.exit_code.is_some_and(has_verdict) && is_current(&done.arm, &done.definition))
            .collect();
        result.stages.push(StageResult {
            name: stage.name.clone(),
            outcome: StageOutcome::Pending,
            reason: None,
            commands,
            answers: Vec::new(),
            skipped: <_>::default(),
        });
        for jobs in stage.jobs.chunk_by(|a, b| a.setting == b.setting).filter(|_| !stage.is_command) {
            let is_same = |cell: &ArmResult, job: &Job| {
                cell.name == study.arms[job.arm].name
                    && cell.setting == job.setting
                    && cell.definition == job.definition
            };
            // New runs of one arm would not have taken turns with the old runs of another.
            let goes_on = jobs.iter().all(|job| old_cells.iter().any(|cell| is_same(cell, job)));
            for job in jobs {
                let cell = match old_cells.iter().position(|cell| goes_on && is_same(cell, job)) {
                    Some(at) => carry_on(old_cells.remove(at), &job.plan),
                    None => new_cell(&study.arms[job.arm].name, job, result),
                };
                result.arms.push(cell);
            }
        }
    }
    supersede(old_cells, result);
}

/// For an arm that was skipped and now may run: its runs would not have taken turns with those of the others.
pub(super) fn start_over(study: &ExperimentConfig, stage: usize, setting: &StageLoad, result: &mut Experiment) {
    for job in study.stages[stage].jobs.iter().filter(|job| job.setting == *setting) {
        let name = &study.arms[job.arm].name;
        let has_runs =
            |cell: &ArmResult| cell.name == *name && cell.setting == *setting && !cell.result.runs.is_empty();
        if let Some(at) = result.arms.iter().position(has_runs) {
            let ArmResult { skipped, quality_gate, .. } = result.arms[at].clone();
            let folder = folder(name, job, result.sittings.len() - 1);
            let fresh = ArmResult { folder, skipped, quality_gate, ..new_cell(name, job, result) };
            supersede(vec![std::mem::replace(&mut result.arms[at], fresh)], result);
        }
    }
}

fn supersede(cells: Vec<ArmResult>, result: &mut Experiment) {
    for cell in cells.into_iter().filter(|cell| !cell.result.runs.is_empty()) {
        let message = format!(
            "{} or an arm beside it was changed, so its {} count for nothing, and all are measured anew",
            printable(&cell.label(), 200),
            counted(cell.result.runs.len() as u64, "run")
        );
        result.warnings.push(Warning::new(WarningCode::Amended, message));
        result.superseded.push(cell);
    }
}

fn carry_on(mut cell: ArmResult, plan: &Plan) -> ArmResult {
    let runs = cell.result.runs.len() as u32;
    // Whoever changes the number of runs has seen the results so far.
    if cell.result.plan.repeat != plan.repeat && runs > 0 {
        cell.result.plan.peeking.get_or_insert(SequentialStopping {
            from_run: runs,
            until: Vec::new(),
            for_gate: false,
        });
    }
    cell.result.plan.repeat = plan.repeat;
    ArmResult { abandoned: None, ..cell }
}

fn new_cell(name: &str, job: &Job, result: &Experiment) -> ArmResult {
    let measurement = RunResult::new(job.plan.clone(), result.salt, result.environment.clone(), result.started_at);
    let (setting, definition) = (job.setting.clone(), job.definition.clone());
    ArmResult {
        name: name.into(),
        folder: folder(name, job, result.sittings.len()),
        setting,
        definition,
        abandoned: None,
        skipped: None,
        quality_gate: None,
        cut_runs: Vec::new(),
        result: measurement,
    }
}

/// Readable, safe in any file system, and unlike any of the `earlier_sittings`.
pub(super) fn folder(arm: &str, job: &Job, earlier_sittings: usize) -> String {
    let again = if earlier_sittings > 0 { format!("-{}", earlier_sittings + 1) } else { String::new() };
    format!("{}-{:.8}{again}", slug(&job.setting.label(arm)), job.definition)
}

pub(super) fn slug(name: &str) -> String {
    name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect()
}
