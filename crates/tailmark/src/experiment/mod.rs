//! A study of several arms: who runs when, on which boot, and what may be concluded.
//!
//! It starts servers and reads the time only through a [`ExperimentEnv`], so a night's study is tested in virtual time.

mod boots;
mod dry_run;
mod env;
mod eval_stage;
mod order;
mod preregistration;
mod runner;
mod verdicts;

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::experiment::{Preregistration, StageLoad};
use tailmark_core::{Nanos, Plan, Prices, Threshold};

pub use self::dry_run::itinerary;
pub use self::env::{
    CommandOutput, Event, ExperimentEnv, JobContext, JobOutput, ProvisionedHost, ServerReady, ServerShutdown,
    StartError,
};
pub use self::order::{Slot, schedule};
pub use self::preregistration::{amend, register};
pub use self::runner::conduct;
pub use self::verdicts::judge;

pub struct ExperimentConfig {
    pub registration: Preregistration,
    /// Fixes the order of the arms.
    pub seed: u64,
    pub arms: Vec<Arm>,
    /// Each comes after those that it needs.
    pub stages: Vec<Stage>,
    pub discard_first_boot: bool,
    /// For one run, while its KV pool is wrong.
    pub boot_attempts: u32,
    pub host_attempts: u32,
    /// Hosts are rented anew for each sitting, and are not this machine.
    pub rents: bool,
    pub price_per_hour: Option<f64>,
    pub token_prices: Option<Prices>,
    pub max_time: Option<Nanos>,
    pub max_cost: Option<f64>,
    pub margin: f64,
    pub inconclusive_fails: bool,
}

pub struct Arm {
    pub name: String,
    /// A hash of how its server is started. `None` for one that is already running.
    pub shape: Option<String>,
    pub kv_tokens: Option<u64>,
    /// The share by which a pool may differ.
    pub kv_tolerance: f64,
    /// Arms that agree in this share a prefix cache.
    pub place: Option<String>,
}

pub struct Stage {
    pub name: Option<String>,
    /// Places of earlier stages.
    pub needs: Vec<usize>,
    /// False where this sitting was asked for other stages only.
    pub is_wanted: bool,
    pub repeats: u32,
    /// By load, and within one in the order of the arms.
    pub jobs: Vec<Job>,
    /// Each job is one run of another command, which gives its own verdict.
    pub is_command: bool,
    /// Of a command that is `eval` or `drift`. Its results are set against the first arm's, and bar arms one by one.
    pub answers: Option<ResultKind>,
}

impl Stage {
    pub fn gates_answers(&self) -> bool {
        self.answers.is_some() && self.jobs.iter().any(Job::gates_answers)
    }
}

impl Job {
    fn gates_answers(&self) -> bool {
        self.gate.iter().any(|limit| matches!(limit, Threshold::Points { .. }))
    }
}

/// What one arm does under one load.
pub struct Job {
    /// Its place among the study's arms.
    pub arm: usize,
    pub setting: StageLoad,
    /// A hash of all that the file says of it.
    pub definition: String,
    /// Before any server has had its say.
    pub plan: Plan,
    /// Against the first arm.
    pub gate: Vec<Threshold>,
}
