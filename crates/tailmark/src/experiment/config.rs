//! What the scheduler needs to know of an experiment, whether it came from a file or was built by another protocol.

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::experiment::{ArmResult, Preregistration, StageLoad};
use tailmark_core::{GateOutcome, Nanos, Plan, Prices, Threshold};

/// An experiment's arms, jobs and limits.
pub struct ExperimentConfig {
    /// What is recorded before the first run.
    pub registration: Preregistration,
    /// Fixes the order of the arms.
    pub seed: u64,
    /// The first is the baseline.
    pub arms: Vec<Arm>,
    /// Each comes after those that it needs.
    pub stages: Vec<Stage>,
    /// Whether the first start of each server command on a host goes unmeasured.
    pub discard_first_start: bool,
    /// Server starts to try for one run, while the KV pool is wrong.
    pub start_attempts: u32,
    /// Hosts to try, where each invocation rents one. `None` for this machine.
    pub host_attempts: Option<u32>,
    /// Of the host, in dollars.
    pub price_per_hour: Option<f64>,
    /// Of a hosted API.
    pub token_prices: Option<Prices>,
    /// Over all invocations.
    pub max_time: Option<Nanos>,
    /// In dollars, over all invocations.
    pub max_cost: Option<f64>,
    /// A change within this share is no change.
    pub margin: f64,
    /// Whether an inconclusive gate or SLO fails its stage.
    pub inconclusive_fails: bool,
}

/// One server under test.
#[derive(Clone, Default)]
pub struct Arm {
    /// Unique in the experiment.
    pub name: String,
    /// A hash of how its server is started. `None` for one that is already running.
    pub shape: Option<String>,
    /// The KV pool that each server start must get.
    pub kv_tokens: Option<u64>,
    /// The share by which a pool may differ.
    pub kv_tolerance: f64,
    /// Of a server that is already running. Arms at one address share a prefix cache.
    pub address: Option<String>,
    /// Its starts only screen it, so none is discarded or rejected.
    pub is_screening: bool,
}

/// A part of an experiment that runs to its end before the next begins.
pub struct Stage {
    /// `None` for the only stage of an experiment that names none.
    pub name: Option<String>,
    /// Indices of earlier stages.
    pub needs: Vec<usize>,
    /// False where this invocation was asked for other stages only.
    pub is_selected: bool,
    /// Ordered by load, then by arm.
    pub jobs: Vec<Job>,
    /// What its jobs do.
    pub kind: StageKind,
}

/// What the jobs of a stage do.
#[derive(Clone, Copy, PartialEq)]
pub enum StageKind {
    /// The arms take turns at single runs.
    Runs,
    /// Each arm runs another command, which gives its own verdict.
    Command,
    /// Each arm runs `eval` or `drift`, and is compared with the first. A failure excludes only that arm.
    Answers(ResultKind),
}

/// What one arm does under one load.
#[derive(Clone)]
pub struct Job {
    /// Its index among the experiment's arms.
    pub arm: usize,
    /// Its stage and load.
    pub setting: StageLoad,
    /// A hash of all that it measures. Stored runs are resumed only while it stays the same.
    pub definition: String,
    /// As far as it is known without a server. Its `repeat` is the number of rounds.
    pub plan: Plan,
    /// Against the first arm.
    pub gate: Vec<Threshold>,
}

impl ExperimentConfig {
    pub(super) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.stages.iter().flat_map(|stage| &stage.jobs)
    }

    /// Without those that run another command.
    pub(super) fn run_jobs(&self) -> impl Iterator<Item = &Job> {
        self.stages.iter().filter(|stage| stage.kind == StageKind::Runs).flat_map(|stage| &stage.jobs)
    }

    pub(super) fn arm(&self, job: &Job) -> &Arm {
        &self.arms[job.arm]
    }

    pub(super) fn label(&self, job: &Job) -> String {
        job.setting.label(&self.arm(job).name)
    }

    pub(super) fn is_result_of(&self, job: &Job, arm: &ArmResult) -> bool {
        arm.name == self.arm(job).name && arm.setting == job.setting
    }

    pub(super) fn fails(&self, outcome: GateOutcome) -> bool {
        outcome == GateOutcome::Fail || (outcome == GateOutcome::Inconclusive && self.inconclusive_fails)
    }
}

impl Stage {
    pub(super) fn has_answers(&self) -> bool {
        matches!(self.kind, StageKind::Answers(_))
    }

    pub(super) fn gates_answers(&self) -> bool {
        let mut limits = self.jobs.iter().flat_map(|job| &job.gate);
        self.has_answers() && limits.any(|limit| matches!(limit, Threshold::Points { .. }))
    }
}
