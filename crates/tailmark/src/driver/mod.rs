//! The one driver of runs, on which every protocol is built.
//!
//! It sees a server and time only through a [`Backend`](tailmark_core::Backend), so it runs against the simulator in virtual time unchanged.

mod observer;
mod pilot;
mod priming;
mod repeat;
mod series;
mod single;

pub use observer::Watch;
pub(crate) use repeat::{SHARD_LEAD, add_logged_runs, remove_run_log, salt_of_run};
pub(crate) use series::{DrainState, SeriesRun, account_for_killed_run};
pub use single::{Driver, RunOutput, RunParams, stop_above};
pub(crate) use single::{later_salt, run_tag};
