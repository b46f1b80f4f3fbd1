//! A keeper, from its parent's side.

use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, PoisonError};

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use crate::process::supervisor::{self, Order, Report};
use crate::process::{LaunchError, ShutdownReport, processes};

/// The pipe that a keeper watches.
#[derive(Clone)]
pub(crate) struct ParentPipe(Arc<Mutex<Option<ChildStdin>>>);

impl ParentPipe {
    pub fn cut(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// Dropping it stops all that the keeper holds, and waits for that.
pub(crate) struct Handle {
    /// `None` once it has been reaped.
    process: Option<Child>,
    pub lifeline: ParentPipe,
    pub reports: Receiver<Report>,
}

pub(crate) fn lost() -> LaunchError {
    LaunchError(
        "the process that kept the command was killed; check that nothing of the command is left running".into(),
    )
}

impl Handle {
    pub fn spawn(mut command: Command) -> Result<Self, LaunchError> {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process =
            process.map_err(|error| LaunchError(format!("tailmark can't start a copy of itself: {error}")))?;
        let reports = supervisor::messages(process.stdout.take().ok_or_else(lost)?);
        Ok(Self { lifeline: ParentPipe(Arc::new(process.stdin.take().into())), reports, process: Some(process) })
    }

    pub fn send(&self, order: &Order) -> Result<(), LaunchError> {
        let mut pipe = self.lifeline.0.lock().unwrap_or_else(PoisonError::into_inner);
        supervisor::send(pipe.as_mut().ok_or_else(lost)?, order).map_err(|error| match error.kind() {
            std::io::ErrorKind::BrokenPipe => lost(),
            _ => LaunchError(format!("the command can't be passed on: {error}")),
        })
    }

    /// Returns once the keeper has taken the order on.
    pub fn agree(&self, order: &Order) -> Result<(), LaunchError> {
        self.send(order)?;
        match self.reports.recv() {
            Ok(Report::Accepted(outcome)) => outcome.map_err(LaunchError),
            _ => Err(lost()),
        }
    }

    pub fn finish(&mut self) -> Result<ShutdownReport, LaunchError> {
        self.lifeline.cut();
        let stopped =
            self.reports.iter().find_map(|report| if let Report::Stopped(it) = report { Some(it) } else { None });
        if let Some(mut process) = self.process.take() {
            if stopped.is_none() {
                // Until the dead keeper is reaped, no stranger can have its id for a session.
                let keeper = Pid::from_raw(process.id() as i32);
                processes::family(|it| it.session == keeper).iter().for_each(|it| it.signal(Signal::SIGKILL));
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
