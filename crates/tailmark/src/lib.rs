//! Benchmarks LLM servers, and says how much of each number is real.
//!
//! A spec says what to measure, a [`Runner`] measures it, and [`compare()`] judges the result against another:
//!
//! ```no_run
//! use tailmark::{Load, RunSpec, Runner, TargetSpec};
//!
//! let spec = RunSpec::new(TargetSpec::url("http://localhost:8000")?).load(Load::Concurrency(8)).repeats(5);
//! let current = Runner::new(spec).on_event(|event| eprintln!("{event:?}")).run()?;
//! let comparison = tailmark::compare(&tailmark::open("base.json")?, &current.into(), &"ttft_p95:10%".parse()?)?;
//! println!("{:?}", comparison.outcome().status);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Measure | [`Runner`] with a [`RunSpec`], [`SweepSpec`], [`CapacitySpec`], [`TuneSpec`], [`ExperimentSpec`], [`EvalSpec`] or [`DriftSpec`] |
//! | Simulate | [`TargetSpec::sim`] in a spec; [`FitSpec`] and [`SimSweepSpec`] |
//! | Follow or stop a measurement | [`Event`] and [`Cancel`] |
//! | Work with results | [`open()`], [`compare()`], [`report()`] and [`recover()`]; each result's `outcome()` |
//! | Write a new protocol | [`Protocol`], on top of [`Driver`] |
//!
//! A spec's fields are its command's flags and its TOML keys; see [`mod@spec`]. The library prints nothing, installs no
//! signal handler, and writes a result only where it is asked to.

mod capacity;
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
mod limits;
mod measurable;
mod merge;
mod noise;
mod open;
pub mod output;
mod preflight;
mod recover;
mod report;
mod run;
mod runner;
mod series;
mod session;
mod sim_sweep;
pub mod spec;
mod stored;
mod sweep;
mod telemetry_sources;
mod tune;

pub use capacity::{CapacitySpec, SearchSpec};
pub use compare::{AnyComparison, CompareSpec, Compared, Comparisons, compare};
pub(crate) use connect::Connected;
pub use corpus::{CorpusExportSpec, CorpusSourceSpec, CorpusStatsSpec};
pub use distributed::SHARD_COMMAND;
pub use driver::Driver;
pub use dry_run::forecast;
pub use env_capture::EnvCaptureSpec;
pub use error::Error;
pub use eval::{DriftSpec, EvalSpec};
pub use event::{Cancel, Event, Events};
pub use experiment::ExperimentSpec;
pub use export::{ExportFormat, ExportSpec, Exported};
pub use fit::FitSpec;
pub use import::ImportSpec;
pub use limits::Limits;
pub use merge::MergeSpec;
pub use noise::{AuditSpec, NamedNoise, NoiseReport, NoiseSpec};
pub use open::{NamedResult, open};
pub use output::Destination;
pub use preflight::{Preflight, PreparedRun, UnresolvedPlan};
pub use recover::{Recovered, recover};
pub use report::{Report, ReportFormat, ReportSpec, report};
pub use runner::{Finished, Protocol, Runner, Validated};
pub use series::OutcomeSpec;
pub use session::Forecast;
pub use sim_sweep::SimSweepSpec;
pub use spec::{Load, RunSpec, TargetSpec, VerdictSpec};
pub use stored::{ListSpec, ShowSpec, view_of};
pub use sweep::{Grid, SweepSpec};
pub use tailmark_analysis::result::capacity::CapacityResult;
pub use tailmark_analysis::result::sweep::Sweep;
pub use tailmark_analysis::result::{self, Comparison, Run, RunResult};
pub use tailmark_analysis::{Check, CheckKind, Outcome, Reason, RunSet, Status};
pub use tailmark_core::{
    Api, Arrivals, Backend, Budget, CacheMode, DryRunEstimate, GateOutcome, LengthDistribution, Nanos, Plan, Progress,
    Rate, RequestRecord, RunLength, Slo, StopReason, Threshold, Tick, Warning, WarningCode, WeightedModel,
};
pub use tailmark_store::AnyResult;
pub use tune::TuneSpec;
