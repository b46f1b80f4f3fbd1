//! Protocols: what is checked before a measurement, and how its runs follow each other.
//!
//! They see a server and time only through a `Backend`, so they run against the simulator in virtual time unchanged.

mod capacity;
mod carryover;
mod forecast;
mod interview;
mod preflight;
mod recover;
mod repeat;
mod rig;
mod stored;
pub mod study;
mod sweep;
mod watch;

pub use forecast::{forecast, usual_run_every};
pub use interview::EvalRunner;
pub use preflight::{
    CheckedServer, OptionalFields, Preflight, PreflightError, PreparedRun, UnresolvedPlan, check_respondent, lockstep,
};
pub use recover::recover;
pub use repeat::{EventSink, Limits, RepeatRunner, RunOutput, RunParams, SHARD_LEAD, later_salt};
pub use rig::{NullSink, SeriesRunner, SeriesSink, account_for_killed_run};
pub use stored::evidence::{compare_with_records, noise_with_records, read_run_records, reanalyse};
pub use stored::export::{Export, ExportError, RequestFilter};
pub use stored::history::load_history;
pub use stored::import::{Imported, by_setting, import};
pub use stored::merge::{MergeError, ShardSet};
pub use stored::portrait::portray;
pub use stored::sides::{Arms, load_arms, load_side, side_of, side_of_point};
pub use sweep::Grid;
