//! The world in which a study takes place.

use std::collections::BTreeMap;

use tailmark_analysis::result::experiment::{Experiment, ServerStart, StageResult};
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_core::{Environment, Nanos, Plan, TokenUsage, Warning};
use tailmark_util::file::FileError;

use crate::eval::EvalOrDrift;

/// One job's turn.
pub struct JobContext {
    /// Places among the study's stages, and that stage's jobs.
    pub stage: usize,
    pub job: usize,
    pub round: u32,
    pub salt: u64,
    /// Names its records or its result in `NAME.raw/`.
    pub folder: String,
    /// By the whole study so far.
    pub spent: TokenUsage,
    /// On the site's clock.
    pub deadline: Nanos,
}

pub struct ProvisionedHost {
    /// Without secrets.
    pub values: BTreeMap<String, String>,
    pub price_per_hour: Option<f64>,
    /// Why it won't do.
    pub refusal: Option<String>,
}

pub struct ServerReady {
    pub kv_tokens: Option<u64>,
    pub spent: TokenUsage,
}

pub enum StartError {
    /// It exited, or never generated.
    Failed(String),
    /// It answered, and the study asks something of it that it will never do.
    Unfit(String),
    /// The study was interrupted, or met its deadline.
    Ended,
}

pub struct JobOutput {
    pub plan: Plan,
    pub environment: Environment,
    pub warnings: Vec<Warning>,
    pub run: Run,
    pub spent: TokenUsage,
    /// How the server crashed or hung.
    pub loss: Option<String>,
}

#[derive(Default)]
pub struct CommandOutput {
    pub exit_code: Option<i32>,
    /// By the command alone.
    pub spent: TokenUsage,
    /// How the server crashed.
    pub loss: Option<String>,
}

#[derive(Default)]
pub struct ServerShutdown {
    pub leaked: Vec<String>,
    pub log_tail: Vec<String>,
    /// What went wrong in stopping it.
    pub trouble: Option<String>,
    /// What is still in use, so that no further run would be clean.
    pub still_busy: Option<String>,
}

pub enum Event<'a> {
    Renting {
        attempt: u32,
    },
    Refused(&'a str),
    /// With the runs done and planned in the whole study.
    Beginning {
        label: &'a str,
        round: u32,
        done: usize,
        planned: usize,
    },
    Stopped(&'a ServerStart),
    Ran(&'a Run),
    StageEnded(&'a StageResult),
}

pub trait ExperimentEnv {
    /// Since this sitting began.
    fn elapsed(&self) -> Nanos;
    fn now(&self) -> jiff::Timestamp;
    fn is_interrupted(&self) -> bool;
    fn pause(&mut self, span: Nanos);

    /// Sets a host up and checks it. Whatever comes of it, [`Self::release`] follows.
    fn rent(&mut self, attempt: usize, deadline: Nanos) -> ProvisionedHost;
    /// Says what went wrong.
    fn release(&mut self) -> Option<String>;

    /// Starts the job's server, if it has a `log` to write, and waits until it generates. [`Self::stop`] follows.
    fn start(&mut self, errand: &JobContext, log: Option<&str>) -> Result<ServerReady, StartError>;
    fn measure(&mut self, errand: &JobContext) -> Result<JobOutput, String>;
    /// Runs a stage's own command.
    fn command(&mut self, errand: &JobContext) -> CommandOutput;
    fn stop(&mut self) -> ServerShutdown;

    /// What a stage's `eval` or `drift` left under this name.
    fn read_answers(&mut self, file: &str, kind: ResultKind) -> Result<EvalOrDrift, FileError>;
    fn save_answers(&mut self, file: &str, answers: &EvalOrDrift) -> Result<(), FileError>;

    fn save(&mut self, result: &Experiment) -> Result<(), FileError>;
    fn tell(&mut self, event: Event);
}
