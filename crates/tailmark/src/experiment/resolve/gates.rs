//! Whether each gate and prediction can be tested. One that can't should not wait for the morning to say so.

use tailmark_analysis::eval::EvalCompareOptions;
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_analysis::{MetricThreshold, RunEntry, RunSet};
use tailmark_core::{Plan, Threshold, metric};
use tailmark_util::{ParseError, ParseResult};

use crate::error::Error;
use crate::experiment::config::{ExperimentConfig, Job};
use crate::experiment::file::spec::File;
use crate::measurable::require_measurable;

pub const GATE: &str = "fail-on-regression";

/// Whether a stage with such `answers`, or else one of runs, can test `limit`.
pub fn can_test(answers: Option<ResultKind>, limit: &Threshold) -> bool {
    answers.map_or(!matches!(limit, Threshold::Points { .. }), |kind| EvalCompareOptions::suits(limit, kind))
}

pub fn require_testable(limit: &Threshold, plan: &Plan) -> Result<(), Error> {
    let Threshold::Change { metric: name, .. } = limit else { return Ok(()) };
    let key = metric::key_of(name).unwrap_or_else(|| name.clone());
    require_measurable("--fail-on-regression", &key, plan)?;
    let mut run = Run { valid: true, ..Run::default() };
    run.metrics.set(key, 1.0);
    let baseline = RunSet { entries: vec![RunEntry { run, ..RunEntry::default() }], ..RunSet::default() };
    MetricThreshold::new(limit, &baseline).map(drop).map_err(|why| Error::usage(format!("--{GATE}: {why}")))
}

/// Some stage must test each of the limits that another has `deferred`.
pub fn require_tested(deferred: &[(Threshold, u64)], config: &ExperimentConfig) -> ParseResult<()> {
    let is_tested = |limit: &Threshold| config.jobs().flat_map(|job| &job.gate).any(|it| it.metric() == limit.metric());
    let Some((limit, line)) = deferred.iter().find(|(limit, _)| !is_tested(limit)) else { return Ok(()) };
    let needed = match limit {
        Threshold::Points { metric: metric::ACCURACY, .. } => "a [[stage]] with command = \"eval\"",
        Threshold::Points { .. } => "a [[stage]] with command = \"drift\"",
        Threshold::Change { .. } | Threshold::Cap { .. } => "a [[stage]] of runs",
    };
    Err(ParseError::at(*line, format!("fail_on_regression: no stage tests {}; that needs {needed}", limit.metric())))
}

/// Gates and predictions are against the first arm, so it must run beside them.
pub fn require_baselines(file: &File, config: &ExperimentConfig) -> ParseResult<()> {
    let has_baseline = |job: &Job| config.jobs().any(|other| other.arm == 0 && other.setting == job.setting);
    if let Some(job) = config.jobs().find(|job| !job.gate.is_empty() && !has_baseline(job)) {
        let (label, first) = (config.label(job), &file.arms[0].name);
        let advice = "run it there too, or write fail_on_regression = false for that load or stage";
        let message = format!("{label} is gated against {first}, which has no runs there; {advice}");
        return Err(ParseError::at(file.arms[job.arm].line, message));
    }
    for (entry, expected) in file.arms.iter().flat_map(|arm| &arm.predictions) {
        let is_meant = |job: &&Job| {
            config.arm(job).name == expected.arm && (expected.load.is_none() || expected.load == job.setting.load)
        };
        let job = config.run_jobs().filter(is_meant).find(|job| has_baseline(job));
        let job =
            job.ok_or_else(|| entry.problem("this prediction needs a load that both the arm and the first arm run"))?;
        require_measurable("predict", &expected.metric, &job.plan)
            .map_err(|error| ParseError::at(entry.line, error))?;
    }
    Ok(())
}
