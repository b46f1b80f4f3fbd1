//! Runs a plan on the processes that a job launcher, such as `srun`, starts.
//!
//! [`DistributedBackend`] is the seam's side: it gives orders on the launcher's standard input, which every process must get
//! whole, and reads their reports from its standard output. [`WorkerChannel`] is a process's side. No port is opened.

mod bracket;
mod crew;
mod identity;
mod launched;
mod post;
mod wire;

pub use crew::Coordinator;
pub use identity::{ShardChoice, launched_as};
pub use launched::DistributedBackend;
pub use post::WorkerChannel;
