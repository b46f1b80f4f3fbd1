//! Runs a plan on the processes that a job launcher, such as `srun`, starts.
//!
//! [`DistributedBackend`] gives orders on the launcher's standard input, which every process must get
//! whole, and reads their reports from its standard output. [`WorkerChannel`] is a process's side. No port is opened.

mod backend;
mod clock_offset;
mod coordinator;
mod rank;
mod wire;
mod worker;

pub use backend::DistributedBackend;
pub use coordinator::Coordinator;
pub use rank::{ShardChoice, launched_as};
pub use worker::WorkerChannel;
