//! Starts servers and hooks, and leaves nothing of them running, however this process ends.
//!
//! Every command runs under a supervisor: a second `tailmark` process, in a session of its own, which adopts the command's orphans.
//! When the pipe from its parent closes, by intent or by death, it runs any last command and ends all that is below it.
//! Each [`Server`] has a supervisor. The hooks of a [`Supervisor`] share one, whose last command is the teardown.

mod dir_lock;
mod group;
mod handle;
mod hook_output;
mod job;
mod launcher;
mod log;
mod outcome;
mod port;
mod supervisor;
mod tree;

pub use dir_lock::DirLock;
pub use group::ProcessGroup;
pub use job::{Hook, Job};
pub(crate) use launcher::is_tailmark;
pub use launcher::{Server, Supervisor, tailmark_program, use_own_executable};
pub use log::{log_tail, scrub};
pub use outcome::{HookOutcome, Leak, LeakKind, ProcessExit, ShutdownReport};
pub use port::free_port;
pub use supervisor::supervise;

/// A command that could not be started or followed. One that ran and failed has a [`ProcessExit`].
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct LaunchError(pub String);

impl From<String> for LaunchError {
    fn from(message: String) -> Self {
        Self(message)
    }
}
