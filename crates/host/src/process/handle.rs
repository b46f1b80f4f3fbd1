//! A supervisor, as its parent sees it.

use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, PoisonError};

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use crate::process::supervisor::{self, Instruction, Report};
use crate::process::{LaunchError, ShutdownReport};
use crate::system::processes::subtrees;

/// The pipe that a supervisor watches.
#[derive(Clone)]
pub(crate) struct ParentPipe(Arc<Mutex<Option<ChildStdin>>>);

impl ParentPipe {
    pub fn cut(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// Dropping it stops all that the supervisor holds, and waits for that.
pub(crate) struct Handle {
    /// `None` once it has been reaped.
    process: Option<Child>,
    pub parent_pipe: ParentPipe,
    pub reports: Receiver<Report>,
}

pub(crate) fn lost() -> LaunchError {
    let advice = "check that none of its processes is still running";
    LaunchError(format!("the command's supervisor was killed; {advice}"))
}

impl Handle {
    pub fn spawn(mut command: Command) -> Result<Self, LaunchError> {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process
            .map_err(|error| format!("the tailmark program, which supervises servers, can't be started: {error}"))?;
        let reports = supervisor::messages(process.stdout.take().ok_or_else(lost)?);
        Ok(Self { parent_pipe: ParentPipe(Arc::new(process.stdin.take().into())), reports, process: Some(process) })
    }

    pub fn send(&self, order: &Instruction) -> Result<(), LaunchError> {
        let mut pipe = self.parent_pipe.0.lock().unwrap_or_else(PoisonError::into_inner);
        supervisor::send(pipe.as_mut().ok_or_else(lost)?, order).map_err(|error| match error.kind() {
            std::io::ErrorKind::BrokenPipe => lost(),
            _ => LaunchError(format!("the command can't be sent to its supervisor: {error}")),
        })
    }

    /// Returns once the supervisor has taken the order on.
    pub fn agree(&self, order: &Instruction) -> Result<(), LaunchError> {
        self.send(order)?;
        match self.reports.recv() {
            Ok(Report::Accepted(outcome)) => outcome,
            _ => Err(lost()),
        }
    }

    pub fn finish(&mut self) -> Result<ShutdownReport, LaunchError> {
        self.parent_pipe.cut();
        let stopped =
            self.reports.iter().find_map(|report| if let Report::Stopped(it) = report { Some(it) } else { None });
        if let Some(mut process) = self.process.take() {
            if stopped.is_none() {
                // Until the dead supervisor is reaped, no other process can have its id for a session.
                let supervisor = Pid::from_raw(process.id() as i32);
                subtrees(|it| it.session == supervisor).iter().for_each(|it| it.signal(Signal::SIGKILL));
            }
            let _ = process.wait();
        }
        stopped.ok_or_else(lost)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
