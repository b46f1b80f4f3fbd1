//! The commands that a stage may run, in this process, in place of the experiment's own runs.

use std::path::Path;
use std::time::Instant;

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::{Outcome, Status};
use tailmark_core::{Nanos, TokenUsage};
use tailmark_store::files::{Output, OutputKind};
use tailmark_util::ParseResult;
use tailmark_util::file::read_text;

use super::background::run_unless;
use super::env::CommandOutput;
use super::secrets::Secrets;
use super::stage_log::StageLog;
use crate::error::Error;
use crate::event::{Cancel, Events};
use crate::output::Destination;
use crate::runner::{Protocol, Runner};
use crate::spec::{Keys, RunSpec, Settings, Spec};
use crate::{CapacitySpec, DriftSpec, EvalSpec, SweepSpec};

/// What the command line ends with for an [`Error::Usage`].
const USAGE_EXIT_CODE: u8 = 2;

/// A command that measures a server and saves a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StageCommand {
    Run,
    Sweep,
    Capacity,
    Drift,
    Eval,
}

/// What an eval or a drift check will ask, as far as that is known without a server.
pub struct Questions {
    /// Of the questions and the right answers.
    pub sha256: String,
    /// The items and the seeds of an eval.
    pub size: Option<(usize, usize)>,
}

impl StageCommand {
    pub const ALL: [Self; 5] = [Self::Run, Self::Sweep, Self::Capacity, Self::Drift, Self::Eval];

    /// Its name, its keys, the kind of its result, and what runs it.
    fn definition(self) -> (&'static str, &'static Keys, OutputKind, Execute) {
        match self {
            Self::Run => ("run", RunSpec::keys(), OutputKind::Measurement, execute::<RunSpec>),
            Self::Sweep => ("sweep", SweepSpec::keys(), ResultKind::Sweep.into(), execute::<SweepSpec>),
            Self::Capacity => ("capacity", CapacitySpec::keys(), ResultKind::Capacity.into(), execute::<CapacitySpec>),
            Self::Drift => ("drift", DriftSpec::keys(), ResultKind::Drift.into(), execute::<DriftSpec>),
            Self::Eval => ("eval", EvalSpec::keys(), ResultKind::Eval.into(), execute::<EvalSpec>),
        }
    }

    pub fn name(self) -> &'static str {
        self.definition().0
    }

    pub fn keys(self) -> &'static Keys {
        self.definition().1
    }

    /// The kind of its result, if that judges answers.
    pub fn answers(self) -> Option<ResultKind> {
        match self {
            Self::Drift => Some(ResultKind::Drift),
            Self::Eval => Some(ResultKind::Eval),
            Self::Run | Self::Sweep | Self::Capacity => None,
        }
    }

    /// Checks its settings, and reads its questions if it has any.
    pub fn check(self, settings: &Settings) -> ParseResult<Option<Questions>> {
        let locate = |error: Error| settings.problem(error);
        match self {
            Self::Drift => {
                let prompts = DriftSpec::from_settings(settings)?.prompts().map_err(locate)?;
                Ok(Some(Questions { sha256: prompts.setup(0, 0).sha256, size: None }))
            }
            Self::Eval => {
                let task = EvalSpec::from_settings(settings)?.task().map_err(locate)?;
                let sha256 = task.setup.sha256.iter().chain(&task.setup.examples_sha256).cloned().collect();
                Ok(Some(Questions { sha256, size: Some((task.items().len(), task.setup.seeds.len())) }))
            }
            Self::Run | Self::Sweep | Self::Capacity => settings.validate(self.keys()).map(|()| None),
        }
    }

    /// Its result goes to `path`, with a log beside it. Once it `must_end`, it has `grace` to save what it measured.
    pub fn run(
        self,
        settings: Settings,
        path: &Path,
        secrets: &Secrets,
        grace: Nanos,
        must_end: &dyn Fn() -> bool,
    ) -> CommandOutput {
        let (name, _, kind, execute) = self.definition();
        let words = [vec!["tailmark".into(), name.into()], settings.words(), vec!["--no-config".into()]].concat();
        let (cancel, mut cancelled_at) = (Cancel::default(), None);
        let is_overdue = || {
            must_end() && {
                cancel.cancel();
                cancelled_at.get_or_insert_with(Instant::now).elapsed() >= grace.into()
            }
        };
        let (log, all_metrics) = (StageLog::beside(path, secrets), settings.sets("all-metrics"));
        let (own_path, own_cancel, mut own_log) = (path.to_owned(), cancel.clone(), log.clone());
        let ended = run_unless(is_overdue, move || {
            let events = Events::new(|event| own_log.follow(event)).with_cancel(own_cancel);
            execute(&settings, Output::reserve(&own_path, kind)?, events, words)
        });
        let ended = ended.filter(|_| !cancel.is_cancelled()).map(|ended| match ended {
            Ok(outcome) => (outcome.status.exit_code(), outcome.to_string()),
            Err(Error::Usage(why)) => (USAGE_EXIT_CODE, why),
            Err(Error::NoMeasurement(why)) => (Status::NoMeasurement.exit_code(), why),
            Err(Error::Interrupted(why)) => (Status::Interrupted.exit_code(), why),
        });
        log.close(ended.as_ref(), all_metrics);
        let (exit_code, spent) = (ended.map(|(code, _)| code.into()), spent(path).unwrap_or_default());
        CommandOutput { exit_code, spent, server_loss: None }
    }
}

type Execute = fn(&Settings, Output, Events, Vec<String>) -> Result<Outcome, Error>;

fn execute<S: Protocol + Spec>(
    settings: &Settings,
    output: Output,
    events: Events,
    words: Vec<String>,
) -> Result<Outcome, Error> {
    let runner = Runner::new(S::from_settings(settings)?).with_events(events).recorded_as(words);
    let finished = runner.save_to(Destination::Reserved(output)).finish()?;
    finished.saved.transpose().map_err(Error::no_measurement)?;
    Ok(finished.outcome)
}

/// From the stored result, which a command that never ended has too.
fn spent(result: &Path) -> Option<TokenUsage> {
    let mut document: serde_json::Value = serde_json::from_str(&read_text(result).ok()?).ok()?;
    serde_json::from_value(document.get_mut("spent")?.take()).ok()
}
