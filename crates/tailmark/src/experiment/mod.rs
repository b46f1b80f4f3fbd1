//! Experiments: several arms take turns on checked server starts, and are judged by what was preregistered.
//!
//! ```no_run
//! use tailmark::{ExperimentSpec, Runner};
//!
//! let spec = ExperimentSpec::from_file("experiment.toml")?.output("night.json");
//! let experiment = Runner::new(spec).on_event(|event| eprintln!("{event:?}")).run()?;
//! println!("{:?}", experiment.outcome().status);
//! # Ok::<(), tailmark::Error>(())
//! ```
//!
//! Servers and hooks run under a supervisor process, for which `tailmark` must be on the `PATH`. While an experiment
//! from a file is checked or run, the working folder of this process is that file's folder.
//!
//! Below the file format, [`execute`] takes an [`ExperimentConfig`]. It starts servers and reads the time only through
//! an [`ExperimentEnv`], so it is tested in virtual time.

mod background;
mod command;
mod config;
mod dry_run;
mod env;
mod eval_stage;
mod file;
mod lengths;
mod local;
mod order;
mod preregistration;
mod protocol;
mod resolve;
mod restarts;
mod scheduler;
mod secrets;
mod server_start;
mod session;
mod stage_log;
mod verdicts;

pub use self::config::{Arm, ExperimentConfig, Job, Stage, StageKind};
pub use self::dry_run::ExperimentDryRun;
pub use self::env::{
    CommandOutput, ExperimentEnv, JobContext, JobOutput, ServerReady, ServerShutdown, StartError, StoredAnswers,
};
pub use self::file::schema;
pub use self::file::section::JobKeys;
pub use self::file::spec::ExperimentSpec;
pub use self::local::host::{HostSpec, SUPERVISOR_COMMAND};
pub use self::local::server::StartChecks;
pub use self::order::{Slot, schedule};
pub use self::preregistration::{amend, register};
pub(crate) use self::restarts::{Arms, Restarts, Trouble};
pub use self::scheduler::execute;
