//! The hosts, servers, files and clock that an experiment uses.

use std::path::Path;

use tailmark_analysis::eval::Answers;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::{Experiment, Host};
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_core::eval::Replies;
use tailmark_core::{BackendError, Environment, Nanos, Plan, RunExtent, TokenUsage, Warning};
use tailmark_store::files::{read_replies, read_result};
use tailmark_util::file::FileError;

use crate::driver::Watch;
use crate::event::Event;

/// One job in one round.
pub struct JobContext {
    /// Its index among the experiment's stages.
    pub stage: usize,
    /// Its index among that stage's jobs.
    pub job: usize,
    /// From 0.
    pub round: u32,
    /// Chooses the text of its prompts.
    pub salt: u64,
    /// Names its records or its result in `NAME.raw/`.
    pub folder: String,
    /// By the whole experiment so far.
    pub spent: TokenUsage,
    /// On the clock of [`ExperimentEnv::elapsed`].
    pub deadline: Nanos,
    /// For a job that was given no length. `None` where its load has yet to get one.
    pub extent: Option<RunExtent>,
}

/// A server that has generated a token.
pub struct ServerReady {
    /// The size of its KV pool, where it shows one.
    pub kv_tokens: Option<u64>,
    /// By the whole experiment so far.
    pub spent: TokenUsage,
}

/// Why a server did not get ready.
pub enum StartError {
    /// It exited, or never generated.
    Failed(String),
    /// It answered, but can never do what the job asks.
    Unsuitable(String),
    /// The experiment was interrupted, or met its deadline.
    Stopped,
}

/// One run.
pub struct JobOutput {
    /// With what the server's checks changed.
    pub plan: Plan,
    /// Of the server and its host.
    pub environment: Environment,
    /// From the server's checks.
    pub warnings: Vec<Warning>,
    /// What was measured.
    pub run: Run,
    /// By the whole experiment so far.
    pub spent: TokenUsage,
    /// How the server crashed or hung.
    pub server_loss: Option<String>,
}

/// How a stage's own command ended.
#[derive(Default)]
pub struct CommandOutput {
    /// `None` where it was ended from outside.
    pub exit_code: Option<i32>,
    /// By the command alone.
    pub spent: TokenUsage,
    /// How the server crashed.
    pub server_loss: Option<String>,
}

/// What stopping a server left behind.
#[derive(Default)]
pub struct ServerShutdown {
    /// Processes that had to be ended one by one.
    pub leaked: Vec<String>,
    /// The end of its log, before the stop.
    pub log_tail: Vec<String>,
    /// What went wrong in stopping it.
    pub problem: Option<String>,
    /// What is still in use, so that no further run would be clean.
    pub still_busy: Option<String>,
}

/// All that an experiment does to the outside world.
pub trait ExperimentEnv {
    /// Since this invocation began.
    fn elapsed(&self) -> Nanos;
    /// The time of day.
    fn now(&self) -> jiff::Timestamp;
    /// Whether the user has asked to stop.
    fn is_interrupted(&self) -> bool;
    /// Waits, unless it is interrupted.
    fn pause(&mut self, span: Nanos);

    /// Sets up and checks host `number`, from 1. Even if it is refused, [`Self::release_host`] follows.
    fn provision_host(&mut self, number: usize, deadline: Nanos) -> Host;
    /// Returns what went wrong.
    fn release_host(&mut self) -> Option<String>;

    /// Starts the job's server, if it has a `log` to write, and waits until it generates. A stop always follows.
    fn start_server(&mut self, context: &JobContext, log: Option<&str>) -> Result<ServerReady, StartError>;
    /// Makes one run on that server.
    fn measure(&mut self, context: &JobContext) -> Result<JobOutput, BackendError>;
    /// Makes one of several runs on that server: `load` of its checked plan, with the traffic of run `index`.
    fn measure_load(
        &mut self,
        _context: &JobContext,
        _load: &dyn Fn(&Plan) -> Plan,
        _index: u32,
        _watch: Watch,
    ) -> Result<JobOutput, BackendError> {
        Err(BackendError("this environment makes one run on each server".into()))
    }
    /// Runs a stage's own command on that server.
    fn run_command(&mut self, context: &JobContext) -> CommandOutput;
    /// Returns when the server has gone.
    fn stop_server(&mut self) -> ServerShutdown;

    /// What a stage's `eval` or `drift` left under this name.
    fn read_answers(&mut self, file: &str, kind: ResultKind) -> Result<StoredAnswers, FileError>;
    /// Stores the drift checks of several server starts, joined.
    fn save_drift(&mut self, file: &str, drift: &Drift, replies: &Replies) -> Result<(), FileError>;
    /// Called after every step.
    fn save(&mut self, result: &Experiment) -> Result<(), FileError>;
    /// Reports progress.
    fn emit(&mut self, event: Event);
}

/// A stored eval or drift check.
pub enum StoredAnswers {
    /// It has its own scores.
    Eval(Box<Eval>),
    /// It is compared by its replies.
    Drift(Box<Drift>, Replies),
}

impl StoredAnswers {
    pub(super) fn read(path: &Path, kind: ResultKind) -> Result<Self, FileError> {
        Ok(match kind == ResultKind::Eval {
            true => Self::Eval(read_result(path, kind)?),
            false => Self::Drift(read_result(path, kind)?, read_replies(path).unwrap_or_default()),
        })
    }

    pub(super) fn answers(&self) -> Answers<'_> {
        match self {
            Self::Eval(eval) => Answers::Eval(eval),
            Self::Drift(drift, replies) => Answers::Drift(drift, replies),
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.answers().common().valid
    }
}
