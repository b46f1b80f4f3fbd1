//! The result of an experiment of several arms.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{Environment, GateOutcome, Nanos, TokenUsage, Warning};

use crate::result::eval::{Accuracy, DriftComparison, EvalComparison};
use crate::result::header::{ResultHeader, deref_to_header};
use crate::result::prediction::SimPrediction;
pub use crate::result::prediction::{ChangeRange, PredictedChange, Prediction, PredictionOutcome, StageLoad};
use crate::result::{Comparison, ResultKind, Run, RunResult};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Experiment {
    pub kind: ResultKind,
    #[serde(flatten)]
    pub header: ResultHeader<ExperimentStop>,
    /// As it stood before the first run.
    pub registration: Preregistration,
    pub amendments: Vec<Amendment>,
    /// From which each run's follows.
    pub salt: u64,
    pub stages: Vec<StageResult>,
    /// One for each arm, load and stage.
    pub arms: Vec<ArmResult>,
    /// Those that an amendment changed after they had runs. They count for nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<ArmResult>,
    pub boots: Vec<ServerStart>,
    pub comparisons: Vec<ArmComparison>,
    /// For each load that has three arms or more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rankings: Vec<ArmRanking>,
    pub predictions: Vec<Prediction>,
    /// The worst of the comparisons', and of the stages' answers.
    pub gate: Option<GateOutcome>,
    /// One for each time that the experiment was started or resumed.
    pub sittings: Vec<Invocation>,
    pub hosts: Vec<Host>,
    pub cost: Cost,
}

deref_to_header!(Experiment, ExperimentStop);

impl Experiment {
    /// With no stage, arm or run yet.
    pub fn new(registration: Preregistration, environment: Environment, salt: u64) -> Self {
        Self {
            kind: ResultKind::Experiment,
            header: ResultHeader::new(environment, registration.at),
            registration,
            amendments: Vec::new(),
            salt,
            stages: Vec::new(),
            arms: Vec::new(),
            superseded: Vec::new(),
            boots: Vec::new(),
            comparisons: Vec::new(),
            rankings: Vec::new(),
            predictions: Vec::new(),
            gate: None,
            sittings: Vec::new(),
            hosts: Vec::new(),
            cost: Cost::default(),
        }
    }

    pub fn log(&self) -> ServerLog {
        ServerLog {
            boots: self.boots.clone(),
            sittings: self.sittings.clone(),
            hosts: self.hosts.clone(),
            cost: self.cost,
        }
    }

    pub fn with_log(self, ServerLog { boots, sittings, hosts, cost }: ServerLog) -> Self {
        Self { boots, sittings, hosts, cost, ..self }
    }
}

/// The server starts, hosts and cost of a command that restarts servers as an experiment does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerLog {
    pub boots: Vec<ServerStart>,
    /// One for each time that the command was started or resumed.
    pub sittings: Vec<Invocation>,
    pub hosts: Vec<Host>,
    pub cost: Cost,
}

/// Why an experiment ended before its schedule did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExperimentStop {
    Interrupted,
    MaxHours,
    MaxCost,
    MaxTotalTokens,
    NoHost,
    /// A stopped server left the machine in a state that would spoil the next run.
    NotIdle,
    CannotSave,
}

impl ExperimentStop {
    /// A bound that the user set was reached, which is no fault.
    pub fn is_a_limit(self) -> bool {
        match self {
            Self::MaxHours | Self::MaxCost | Self::MaxTotalTokens => true,
            Self::Interrupted | Self::NoHost | Self::NotIdle | Self::CannotSave => false,
        }
    }
}

impl fmt::Display for ExperimentStop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupted => "it was interrupted",
            Self::MaxHours => "its time limit was reached",
            Self::MaxCost => "its cost limit was reached",
            Self::MaxTotalTokens => "its token limit was reached",
            Self::NoHost => "no host passed its setup and preflight",
            Self::NotIdle => "the machine did not return to idle after a server was stopped",
            Self::CannotSave => "its result could not be written",
        })
    }
}

/// What an experiment says of itself before it has seen any result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preregistration {
    #[schemars(with = "tailmark_core::time::Timestamp")]
    pub at: jiff::Timestamp,
    /// The file's text, with its secrets hidden.
    pub file: String,
    /// Of the file as it is on disk.
    pub sha256: String,
    pub metrics: Vec<String>,
    pub gates: Vec<String>,
    pub predictions: Vec<PredictedChange>,
    /// The simulated results that arms name as `predicted`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sealed: Vec<SimPrediction>,
}

/// A change to the experiment's file after it had begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Amendment {
    #[serde(flatten)]
    pub registration: Preregistration,
    /// The runs whose results could be known when it was made.
    pub after_runs: usize,
    /// The lines that left and came, each after `- ` or `+ `.
    pub changes: Vec<String>,
}

/// One arm's runs under one load in one stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArmResult {
    pub name: String,
    #[serde(flatten)]
    pub setting: StageLoad,
    /// Its records are in `NAME.raw/FOLDER.raw/`.
    pub folder: String,
    /// A hash of all that the file says of its server and its load.
    pub definition: String,
    /// Why its remaining runs were not tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abandoned: Option<String>,
    /// Why its arm's answers kept it from running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    /// The worst gate on its arm's answers that it came through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quality_gate: Option<GateOutcome>,
    /// Runs that the experiment's end cut short. They count for nothing, and are made again when it is resumed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut_runs: Vec<Run>,
    #[serde(flatten)]
    pub result: RunResult,
}

impl ArmResult {
    pub fn label(&self) -> String {
        self.setting.label(&self.name)
    }
}

/// The arms of one load in one stage, the best first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArmRanking {
    #[serde(flatten)]
    pub setting: StageLoad,
    /// Goodput or throughput where the server sets the pace, and a latency at a fixed load.
    pub metric: String,
    pub arms: Vec<RankedArm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RankedArm {
    pub arm: String,
    /// Those that count.
    pub runs: usize,
    pub value: Option<f64>,
    /// It does not miss the SLO, fail too many requests or give far shorter replies. Other arms come after those.
    pub is_sound: bool,
    /// It is behind the first by more than noise.
    pub behind: bool,
}

/// One arm against the first, under one load in one stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArmComparison {
    pub arm: String,
    pub against: String,
    #[serde(flatten)]
    pub setting: StageLoad,
    #[serde(flatten)]
    pub comparison: Comparison,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StageResult {
    pub name: Option<String>,
    pub outcome: StageOutcome,
    /// Why it did not pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For a stage that is a command of its own: one for each arm.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CommandResult>,
    /// For a stage of `eval` or `drift` that has ended: one for each arm.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<ArmEvalResult>,
    /// The arms that were left out, with the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skipped: BTreeMap<String, String>,
}

/// What one arm's eval or drift check came to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ArmEvalResult {
    pub arm: String,
    /// In `NAME.raw/`, as `FILE.json`. `None` where it has no result.
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Accuracy>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contrasts: Vec<DriftComparison>,
    /// Against the first arm, or against the stage's own `compare`.
    pub comparison: Option<EvalComparison>,
    pub gate: Option<GateOutcome>,
    /// Why it takes no part in the stages that need this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub barred: Option<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StageOutcome {
    /// It has not been run, or not to its end.
    Pending,
    Passed,
    /// A gate could not decide. The stages that need it still run.
    Inconclusive,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommandResult {
    pub arm: String,
    pub definition: String,
    /// From 0. Only a drift check has several, each on a server start of its own.
    #[serde(default)]
    pub round: u32,
    /// `None` where its server failed.
    pub exit_code: Option<i32>,
    /// In `NAME.raw/`: its result is `FILE.json`, and what it printed is `FILE.log`.
    pub file: String,
}

/// One start of a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerStart {
    /// From 1.
    pub number: u32,
    pub arm: String,
    /// A hash of its command and variables, which arms may share.
    pub shape: String,
    /// Its place in the experiment's hosts.
    pub host: usize,
    #[schemars(with = "tailmark_core::time::Timestamp")]
    pub started_at: jiff::Timestamp,
    pub outcome: BootOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Until it generated.
    pub ready_s: Option<f64>,
    pub kv_tokens: Option<u64>,
    /// In `NAME.raw/`.
    pub log: String,
    /// Of a server that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log_tail: Vec<String>,
    /// Processes that did not end with their server, and had to be ended one by one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaked: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BootOutcome {
    Measured,
    /// The first of its shape.
    Discarded,
    /// It was granted another KV pool.
    Rejected,
    /// It never generated.
    NotReady,
    /// It crashed or hung under load.
    Lost,
    /// The experiment ended first.
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Invocation {
    #[schemars(with = "tailmark_core::time::Timestamp")]
    pub started_at: jiff::Timestamp,
    /// For one that was killed, up to the last time that it saved.
    pub hours: f64,
}

/// A machine that was rented, or this one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    /// What setup handed back, without secrets.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
    /// From the start of its setup to the end of its teardown.
    pub hours: f64,
    pub price_per_hour: Option<f64>,
    /// Why it was released unused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    pub teardown_failed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub hours: f64,
    pub tokens: TokenUsage,
    /// Of every host, the refused ones too, and of tokens. `None` without any price.
    pub dollars: Option<f64>,
}

/// What an experiment will do, worked out without doing it. A metric is `None` where it depends on the server's speed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExperimentPlan {
    pub schedule: Vec<ScheduledRun>,
    /// With those that will be discarded.
    pub boots: usize,
    /// What each is taken to last.
    #[serde(rename = "boot_s", serialize_with = "tailmark_core::time::seconds::serialize")]
    pub boot_time: Nanos,
    pub requests: Option<u64>,
    /// Of all that has a set length.
    pub least_duration_s: f64,
    pub duration_s: Option<f64>,
    pub least_cost: Option<f64>,
    pub cost: Option<f64>,
    /// Of the tokens alone.
    pub upper_bound: Option<tailmark_core::UpperBound>,
    /// `None` where the schedule may fit the limits on time and cost.
    pub cut: Option<ScheduleCut>,
}

/// Where a limit on time or cost ends a schedule, at the latest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ScheduleCut {
    pub limit_s: f64,
    /// The first so many of the schedule fit.
    pub runs: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScheduledRun {
    pub round: u32,
    pub arm: String,
    #[serde(flatten)]
    pub setting: StageLoad,
}
