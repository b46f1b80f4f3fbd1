//! What a study says beforehand of its metrics, gates and predictions, and whether each can be tested.

use tailmark::experiment::{Job, Stage};
use tailmark_analysis::result::Run;
use tailmark_analysis::result::experiment::Preregistration;
use tailmark_analysis::{MetricThreshold, RunEntry, RunSet};
use tailmark_core::metric::{self, LatencyMetric};
use tailmark_core::{Plan, Threshold};

use super::document::ConfigError;
use super::file::File;
use super::resolve::JobArgs;
use crate::commands::run::require_measurable;
use crate::exit::CliError;

pub fn of(file: &File, stages: &[Stage], recipes: &[Vec<JobArgs>], text: String, sha256: String) -> Preregistration {
    let jobs = || stages.iter().flat_map(|stage| &stage.jobs);
    let gate = |(job, recipe): (&Job, &JobArgs)| {
        let limits = recipe.settings.get("fail-on-regression")?.values.as_ref().filter(|_| job.arm > 0)?;
        Some(format!("{}: {}", job.setting.label(&file.arms[job.arm].name), limits.join(",")))
    };
    let of_runs = stages.iter().filter(|stage| !stage.is_command).flat_map(|stage| &stage.jobs);
    let headlines = of_runs.chain(jobs()).take(1).flat_map(|job| job.plan.headlines());
    let usual = headlines.chain([metric::GOODPUT, metric::ERROR_RATE].map(String::from));
    Preregistration {
        at: jiff::Timestamp::now(),
        file: text,
        sha256,
        metrics: if file.metrics.is_empty() { usual.collect() } else { file.metrics.clone() },
        gates: jobs().zip(recipes.iter().flatten()).filter_map(gate).collect(),
        predictions: file.arms.iter().flat_map(|arm| &arm.predictions).map(|(_, it)| it.clone()).collect(),
        sealed: Vec::new(),
    }
}

/// Those that the study names, which each run must work out.
pub fn percentiles(registration: &Preregistration, stages: &[Stage]) -> Vec<LatencyMetric> {
    let limits = stages.iter().flat_map(|stage| &stage.jobs).flat_map(|job| &job.gate);
    let gated =
        limits.filter_map(|limit| if let Threshold::Change { metric, .. } = limit { Some(metric) } else { None });
    let predicted = registration.predictions.iter().map(|expected| &expected.metric);
    registration.metrics.iter().chain(predicted).chain(gated).filter_map(|name| name.parse().ok()).collect()
}

/// Gates and predictions are against the first arm, so it must run beside them.
pub fn require_baselines(file: &File, stages: &[Stage]) -> Result<(), ConfigError> {
    let jobs = || stages.iter().flat_map(|stage| &stage.jobs);
    let runs = || stages.iter().filter(|stage| !stage.is_command).flat_map(|stage| &stage.jobs);
    let has_baseline = |job: &Job| jobs().any(|other| other.arm == 0 && other.setting == job.setting);
    if let Some(job) = jobs().find(|job| !job.gate.is_empty() && !has_baseline(job)) {
        let (arm, first) = (&file.arms[job.arm], &file.arms[0].name);
        let label = job.setting.label(&arm.name);
        let advice = "run it there too, or write fail_on_regression = false for that load or stage";
        return Err(ConfigError::at(
            arm.line,
            format!("{label} is gated against {first}, which has no runs there; {advice}"),
        ));
    }
    for (at, (entry, expected)) in
        file.arms.iter().enumerate().flat_map(|(at, arm)| arm.predictions.iter().map(move |it| (at, it)))
    {
        let applies = |job: &&Job| {
            job.arm == at && has_baseline(job) && (expected.load.is_none() || expected.load == job.setting.load)
        };
        let job = runs()
            .find(applies)
            .ok_or_else(|| entry.problem("this is about no load that both the arm and the first arm run"))?;
        require_measurable("predict", &expected.metric, &job.plan)
            .map_err(|fault| ConfigError::at(entry.line, fault.message))?;
    }
    Ok(())
}

/// A gate that could never be tested should not wait for the morning to say so.
pub fn require_testable(limit: &Threshold, plan: &Plan) -> Result<(), CliError> {
    let Threshold::Change { metric: name, .. } = limit else { return Ok(()) };
    let key = metric::key_of(name).unwrap_or_else(|| name.clone());
    require_measurable("--fail-on-regression", &key, plan)?;
    let mut run = Run { valid: true, ..Run::default() };
    run.metrics.set(key, 1.0);
    let trials = vec![RunEntry { run, ..RunEntry::default() }];
    MetricThreshold::new(limit, &RunSet { trials, ..RunSet::default() })
        .map(drop)
        .map_err(|why| CliError::usage(format!("--fail-on-regression: {why}")))
}
