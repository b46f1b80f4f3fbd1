//! Runs a plan on the processes that a job launcher, such as `srun`, starts.
//!
//! [`Launched`] is the seam's side: it gives orders on the launcher's standard input, which every process must get
//! whole, and reads their reports from its standard output. [`Post`] is a process's side. No port is opened.

mod bracket;
mod crew;
mod identity;
mod launched;
mod post;
mod wire;

pub use crew::Crew;
pub use identity::{ShardChoice, launched_as};
pub use launched::Launched;
pub use post::Post;
