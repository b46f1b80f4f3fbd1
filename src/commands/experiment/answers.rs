//! What is special about stages that run `eval` or `drift`.

use clap::{ArgMatches, Command, FromArgMatches};
use tailmark::eval::{EvalCompareOptions, reach};
use tailmark::experiment::Stage;
use tailmark::spec::{GuardSpec, NoteSpec, TargetSpec};
use tailmark_analysis::result::ResultKind;
use tailmark_core::Threshold;

use super::document::ConfigError;
use super::settings::{Settings, flags_of, takes};
use super::stages::StageSpec;
use crate::exit::CliError;
use crate::flags::Flags;

pub const GATE: &str = "fail-on-regression";

pub fn kind(command: &Command) -> Option<ResultKind> {
    [("eval", ResultKind::Eval), ("drift", ResultKind::Drift)]
        .into_iter()
        .find(|it| it.0 == command.get_name())
        .map(|it| it.1)
}

/// Of a layer that is about load, only how the server is reached. A load's short replies would cut answers off.
pub fn inherited(layer: &Settings, kind: ResultKind) -> Settings {
    let shared = [flags_of::<TargetSpec>(), flags_of::<GuardSpec>(), flags_of::<NoteSpec>()];
    let is_of_load = |flag: &str| flag == "max-error-rate" || (flag == "temperature" && kind == ResultKind::Drift);
    let applies = |flag: &str| !is_of_load(flag) && shared.iter().any(|flags| takes(flags, flag));
    Settings(layer.0.iter().filter(|setting| applies(&setting.flag)).cloned().collect())
}

/// What a stage will ask, as far as that can be known without a server.
pub struct EvalStagePlan {
    /// A hash of the questions and the right answers.
    pub identity: String,
    /// The items and the seeds of an eval.
    size: Option<(usize, usize)>,
}

impl EvalStagePlan {
    pub fn of(kind: ResultKind, matches: &ArgMatches) -> Result<Self, CliError> {
        if kind == ResultKind::Drift {
            let prompts =
                Flags::<tailmark::DriftSpec>::from_arg_matches(matches).map_err(CliError::usage)?.prompts()?;
            return Ok(Self { identity: prompts.setup(0, 0).sha256, size: None });
        }
        let task = Flags::<tailmark::EvalSpec>::from_arg_matches(matches).map_err(CliError::usage)?.task()?;
        let identity = [&task.setup.sha256, &task.setup.examples_sha256].into_iter().flatten().cloned().collect();
        Ok(Self { identity, size: Some((task.items().len(), task.setup.seeds.len())) })
    }

    /// How small a drop an eval can resolve.
    pub fn outlook(&self, gate: &[Threshold]) -> Option<String> {
        self.size.map(|(items, seeds)| tailmark_report::reach(&reach(None, items, seeds, gate)))
    }
}

/// The limits that a stage of this kind can test; `None` is a stage of runs.
pub fn suited(limits: &[Threshold], kind: Option<ResultKind>) -> Vec<Threshold> {
    let suits = |limit: &&Threshold| {
        kind.map_or(!matches!(limit, Threshold::Points { .. }), |kind| EvalCompareOptions::suits(limit, kind))
    };
    limits.iter().filter(suits).cloned().collect()
}

/// A stage of load needs every gate on answers that comes before it.
pub fn add_needs(specs: &[StageSpec], stages: &mut [Stage]) {
    for at in (0..stages.len()).filter(|at| !specs[*at].is_free) {
        let is_needed = |earlier: &usize| {
            stages[at].needs.contains(earlier) || (stages[at].answers.is_none() && stages[*earlier].gates_answers())
        };
        stages[at].needs = (0..at).filter(is_needed).collect();
    }
}

/// `wanted` has each limit that a stage was given and could not test, with its line.
pub fn require_tested(wanted: &[(Threshold, usize)], stages: &[Stage]) -> Result<(), ConfigError> {
    let metric = |limit: &Threshold| match limit {
        Threshold::Change { metric, .. } => metric.clone(),
        Threshold::Cap { metric, .. } | Threshold::Points { metric, .. } => metric.to_string(),
    };
    let limits = || stages.iter().flat_map(|stage| &stage.jobs).flat_map(|job| &job.gate);
    let Some((limit, line)) = wanted.iter().find(|(limit, _)| limits().all(|it| metric(it) != metric(limit))) else {
        return Ok(());
    };
    let needed = match limit {
        Threshold::Points { metric: tailmark_core::metric::ACCURACY, .. } => "a [[stage]] with command = \"eval\"",
        Threshold::Points { .. } => "a [[stage]] with command = \"drift\"",
        _ => "a [[stage]] of runs",
    };
    Err(ConfigError::at(*line, format!("fail_on_regression: no stage tests {}; that needs {needed}", metric(limit))))
}
