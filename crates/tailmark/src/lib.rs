//! Protocols: what is checked before a measurement, and how its runs follow each other.
//!
//! They see a server and time only through a `Backend`, so they run against the simulator in virtual time unchanged.

mod capacity;
mod carryover;
pub mod config;
mod connect;
pub mod distributed;
pub mod doctor;
pub mod driver;
mod dry_run;
mod error;
pub mod eval;
mod eval_runner;
mod event;
pub mod experiment;
pub mod fit;
mod launcher;
pub mod output;
mod preflight;
mod recover;
mod repeat;
mod run_observer;
mod runner;
mod series_runner;
pub mod spec;
mod sweep;
mod telemetry_sources;

pub use connect::Connected;
pub use driver::Driver;
pub use dry_run::{forecast, usual_run_every};
pub use error::Error;
pub use eval_runner::EvalRunner;
pub use event::{Cancel, Event, Events};
pub use launcher::{Launcher, SHARD_COMMAND, ShardConfig};
pub use output::Destination;
pub use preflight::{
    CheckedServer, OptionalFields, Preflight, PreflightError, PreparedRun, UnresolvedPlan, check_respondent, lockstep,
};
pub use recover::recover;
pub use repeat::{EventSink, Limits, RepeatRunner, RunOutput, RunParams, SHARD_LEAD, later_salt};
pub use runner::{Finished, Protocol, Runner};
pub use series_runner::{NullSink, SeriesRunner, SeriesSink, account_for_killed_run};
pub use sweep::Grid;
