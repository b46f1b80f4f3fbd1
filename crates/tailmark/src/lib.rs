//! Protocols: what is checked before a measurement, and how its runs follow each other.
//!
//! They see a server and time only through a `Backend`, so they run against the simulator in virtual time unchanged.

mod audit;
mod capacity;
mod carryover;
mod compare;
pub mod config;
mod connect;
mod corpus;
pub mod distributed;
pub mod doctor;
pub mod driver;
mod dry_run;
mod env_capture;
mod error;
pub mod eval;
mod event;
pub mod experiment;
mod export;
pub mod fit;
mod import;
mod launcher;
mod limits;
mod measurable;
mod merge;
mod noise;
mod open;
pub mod output;
mod overwrite;
mod preflight;
mod recover;
mod repeat;
mod report;
mod run;
mod run_observer;
mod runner;
mod series;
mod session;
mod sim_sweep;
pub mod spec;
mod sweep;
mod telemetry_sources;

pub use audit::AuditSpec;
pub use capacity::{CapacitySpec, SearchSpec};
pub use compare::{AnyComparison, CompareSpec, Comparisons, compare};
pub use connect::Connected;
pub use corpus::{CorpusExportSpec, CorpusSourceSpec, CorpusStatsSpec};
pub use driver::Driver;
pub use dry_run::forecast;
pub use env_capture::EnvCaptureSpec;
pub use error::Error;
pub use eval::{DriftSpec, EvalSpec};
pub use event::{Cancel, Event, Events};
pub use experiment::ExperimentSpec;
pub use export::{ExportFormat, ExportSpec};
pub use import::ImportSpec;
pub use launcher::{Launcher, SHARD_COMMAND, ShardConfig};
pub use limits::Limits;
pub use measurable::require_measurable;
pub use merge::MergeSpec;
pub use noise::{NamedNoise, NoiseReport, NoiseSpec};
pub use open::{NamedResult, open};
pub use output::Destination;
pub use preflight::{
    CheckedServer, OptionalFields, Preflight, PreparedRun, UnresolvedPlan, check_respondent, lockstep,
};
pub use recover::{Recovered, recover};
pub use repeat::{EventSink, RepeatRunner, RunOutput, RunParams, SHARD_LEAD, later_salt};
pub use report::{Report, ReportFormat, ReportSpec, report};
pub use run::THIS_MEASUREMENT;
pub use runner::{Finished, Protocol, Runner};
pub use series::OutcomeSpec;
pub use session::Forecast;
pub use sim_sweep::SimSweepSpec;
pub use sweep::{Grid, SweepSpec};
pub use tailmark_store::AnyResult;
