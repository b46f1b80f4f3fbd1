//! Starts servers, hooks and the teardown under supervisor processes.

use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, TryRecvError};

use tailmark_core::Nanos;

use crate::process::handle::{Handle, ParentPipe, lost};
use crate::process::supervisor::{Instruction, Report};
use crate::process::tree::TICK;
use crate::process::{Hook, HookOutcome, Job, LaunchError, ProcessExit, ShutdownReport};

/// Dropping it does what [`Self::finish`] does. So does the death of this process.
pub struct Supervisor {
    program: PathBuf,
    argument: &'static str,
    grace: Nanos,
    /// The pipe whose end shows the hooks' supervisor that no server is left.
    barrier: (PipeReader, Option<PipeWriter>),
    servers: Vec<ParentPipe>,
    guard: Option<Handle>,
    teardown: Option<Hook>,
}

/// Dropping it stops it.
pub struct Server {
    supervisor: Handle,
    ending: Option<ProcessExit>,
    stopped: Option<ShutdownReport>,
}

impl Supervisor {
    /// `argument` is the `tailmark` command's name for a supervisor process. `grace` lies between SIGTERM and SIGKILL.
    pub fn new(argument: &'static str, grace: Nanos) -> Result<Self, LaunchError> {
        // This name still leads to the running program after an upgrade has replaced its file.
        let own = Path::new("/proc/self/exe");
        let program = if is_tailmark() && own.exists() { Ok(own.into()) } else { tailmark_program() };
        Self::with_program(program.map_err(cannot_start)?, argument, grace)
    }

    pub fn with_program(program: PathBuf, argument: &'static str, grace: Nanos) -> Result<Self, LaunchError> {
        let barrier = io::pipe().map(|(reader, writer)| (reader, Some(writer))).map_err(cannot_start)?;
        Ok(Self { program, argument, grace, barrier, servers: Vec::new(), guard: None, teardown: None })
    }

    /// Returns as soon as the command runs. `stop` runs once, before any signal, even if the command has exited.
    pub fn start(&mut self, job: Job, stop: Option<Hook>) -> Result<Server, LaunchError> {
        let writer = self.barrier.1.as_ref().map(PipeWriter::try_clone).transpose().map_err(cannot_start)?;
        let supervisor = self.supervisor(writer.map_or(Stdio::null(), Stdio::from))?;
        supervisor.agree(&Instruction::Serve { job, stop, grace: self.grace })?;
        self.servers.push(supervisor.parent_pipe.clone());
        Ok(Server { supervisor, ending: None, stopped: None })
    }

    /// From now on it runs exactly once, after every server has stopped. A later call replaces it.
    ///
    /// Beside its own variables, it gets all that hooks have returned.
    pub fn set_teardown(&mut self, teardown: Hook) -> Result<(), LaunchError> {
        let order = Instruction::Guard { teardown: Some(teardown.clone()), grace: self.grace };
        self.guard()?.agree(&order)?;
        self.teardown = Some(teardown);
        Ok(())
    }

    /// Waits for the hook. What it leaves running, such as a tunnel, is ended after the teardown.
    pub fn run_hook(&mut self, hook: Hook, is_interrupted: impl Fn() -> bool) -> Result<HookOutcome, LaunchError> {
        let guard = self.guard()?;
        guard.send(&Instruction::RunHook(hook))?;
        let mut was_interrupted = false;
        loop {
            match guard.reports.recv_timeout(TICK) {
                Ok(Report::HookEnded(outcome)) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) if !was_interrupted && is_interrupted() => {
                    was_interrupted = true;
                    guard.send(&Instruction::Interrupt)?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                _ => return Err(lost()),
            }
        }
    }

    /// Stops any servers, runs the teardown, and ends what the hooks left running.
    pub fn finish(mut self) -> Result<ShutdownReport, LaunchError> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<ShutdownReport, LaunchError> {
        self.servers.drain(..).for_each(|server| server.cut());
        self.barrier.1 = None;
        let revived = if self.teardown.is_some() { self.guard().map(drop) } else { Ok(()) };
        self.teardown = None;
        revived.and_then(|()| self.guard.take().map_or(Ok(ShutdownReport::default()), |mut guard| guard.finish()))
    }

    /// One that was killed had not run the teardown, so a new one takes it on.
    fn guard(&mut self) -> Result<&Handle, LaunchError> {
        // With no hook running, this order does nothing but find a broken pipe.
        if self.guard.as_ref().is_none_or(|guard| guard.send(&Instruction::Interrupt).is_err()) {
            let guard = self.supervisor(self.barrier.0.try_clone().map_err(cannot_start)?.into())?;
            let order = Instruction::Guard { teardown: self.teardown.clone(), grace: self.grace };
            self.guard.insert(guard).agree(&order)?;
        }
        self.guard.as_ref().ok_or_else(lost)
    }

    fn supervisor(&self, barrier: Stdio) -> Result<Handle, LaunchError> {
        let mut command = Command::new(&self.program);
        // Under another name, so that `pkill -9 tailmark` spares it.
        command.arg0("supervisor").arg(self.argument).stderr(barrier);
        Handle::spawn(command)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.shut_down();
    }
}

impl Server {
    /// `None` while the command runs. One such as `docker run -d` succeeds at once, and leaves its server running.
    pub fn ending(&mut self) -> Option<&ProcessExit> {
        if self.ending.is_none() {
            self.ending = match self.supervisor.reports.try_recv() {
                Ok(Report::Exited(ending)) => Some(ending),
                Ok(Report::Stopped(stopped)) => {
                    self.stopped = Some(stopped);
                    Some(ProcessExit::Interrupted)
                }
                Ok(_) | Err(TryRecvError::Empty) => None,
                Err(TryRecvError::Disconnected) => Some(ProcessExit::Failed(lost().0)),
            };
        }
        self.ending.as_ref()
    }

    /// Returns when nothing of it is left, and its log has lost the secrets that it repeated.
    pub fn stop(mut self) -> Result<ShutdownReport, LaunchError> {
        self.stopped.take().map_or_else(|| self.supervisor.finish(), Ok)
    }
}

fn cannot_start(error: io::Error) -> LaunchError {
    LaunchError(format!("no command can be started: {error}"))
}

static IS_TAILMARK: AtomicBool = AtomicBool::new(false);

/// Declares that this executable is the `tailmark` command. Any other program uses the one on `PATH`.
pub fn use_own_executable() {
    IS_TAILMARK.store(true, Ordering::Relaxed);
}

pub(crate) fn is_tailmark() -> bool {
    IS_TAILMARK.load(Ordering::Relaxed)
}

pub fn tailmark_program() -> io::Result<PathBuf> {
    if is_tailmark() { std::env::current_exe() } else { Ok("tailmark".into()) }
}
