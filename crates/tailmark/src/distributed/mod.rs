//! Runs a plan on the processes that a job launcher, such as `srun`, starts.
//!
//! Orders go to the launcher's standard input, which every process must get whole, and reports come from its standard
//! output. No port is opened.

mod backend;
mod clock_offset;
mod coordinator;
mod launcher;
mod rank;
mod shard;
mod wire;

pub(crate) use backend::DistributedBackend;
pub(crate) use launcher::Launcher;
pub use launcher::SHARD_COMMAND;
pub use rank::ShardChoice;
pub use shard::serve_as_shard;
