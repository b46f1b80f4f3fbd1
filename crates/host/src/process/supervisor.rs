//! The supervisor's process. Orders come on standard input and reports leave on standard output, a line of JSON each.
//!
//! Standard error is a pipe too. Each server's supervisor holds its writing end and the hooks' supervisor its reading end, so
//! the teardown can wait for the servers when there is no parent left to see to the order.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tailmark_core::Nanos;
use tailmark_util::redact;
use tailmark_util::shell::placeholders;
use tempfile::TempPath;

use crate::process::tree::{TICK, Tree};
use crate::process::{Hook, HookOutcome, Job, LaunchError, ProcessExit, ShutdownReport, hook_output, log};

/// A stop command may return before the server that it signalled has gone.
const AFTER_STOP: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(crate) enum Instruction {
    Serve {
        job: Job,
        stop: Option<Hook>,
        grace: Nanos,
    },
    /// Makes this the hooks' supervisor, or changes its teardown.
    Guard {
        teardown: Option<Hook>,
        grace: Nanos,
    },
    RunHook(Hook),
    Interrupt,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// Answers `Serve` and `Guard`.
    Accepted(Result<(), LaunchError>),
    Exited(ProcessExit),
    HookEnded(HookOutcome),
    Stopped(ShutdownReport),
}

/// Ends when the pipe does.
pub(crate) fn messages<T: DeserializeOwned + Send + 'static>(pipe: impl Read + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    let lines = BufReader::new(pipe);
    thread::spawn(move || {
        let mut messages = lines.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
        messages.try_for_each(|message| sender.send(message).ok())
    });
    receiver
}

pub(crate) fn send(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    pipe.write_all(line.as_bytes()).and_then(|()| pipe.flush())
}

/// The main function of a supervisor process.
pub fn supervise() -> Result<(), LaunchError> {
    let unfit = |error| LaunchError(format!("a supervisor is started only by tailmark itself ({error})"));
    nix::unistd::setsid().map_err(unfit)?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true).map_err(unfit)?;
    // Only its parent's end ends it. Handlers, unlike ignored signals, are not passed on to the commands.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register(signal, Arc::default());
    }
    let (orders, mut supervisor) = (messages(io::stdin()), SupervisorProcess::default());
    loop {
        match orders.recv_timeout(TICK) {
            Ok(order) => supervisor.handle(order),
            Err(RecvTimeoutError::Timeout) => supervisor.watch(),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    report(&Report::Stopped(supervisor.finish()));
    Ok(())
}

/// The parent may be dead.
fn report(report: &Report) {
    let _ = send(io::stdout(), report);
}

#[derive(Default)]
struct SupervisorProcess {
    tree: Tree,
    grace: Duration,
    runs_hooks: bool,
    last_command: Option<Hook>,
    /// Until its exit has been reported.
    server: Option<Pid>,
    hook: Option<Running>,
    hook_values: BTreeMap<String, String>,
    logs: Vec<PathBuf>,
    secrets: Vec<String>,
}

struct Running {
    pid: Pid,
    began: Instant,
    limit: Nanos,
    output: TempPath,
}

impl SupervisorProcess {
    fn handle(&mut self, order: Instruction) {
        match order {
            Instruction::Serve { job, stop, grace } => {
                let started = self.start(&job);
                self.server = started.clone().ok();
                (self.last_command, self.grace) = (stop.filter(|_| started.is_ok()), grace.into());
                report(&Report::Accepted(started.map(drop)));
            }
            Instruction::Guard { teardown, grace } => {
                (self.runs_hooks, self.grace) = (true, grace.into());
                let checked = teardown.as_ref().map_or(Ok(()), |hook| hook.job.open_log().map(drop));
                report(&Report::Accepted(checked.map(|()| self.last_command = teardown)));
            }
            Instruction::RunHook(hook) => match self.start_hook(hook) {
                Ok(running) => self.hook = Some(running),
                Err(why) => report(&Report::HookEnded(HookOutcome {
                    ending: ProcessExit::Failed(why.0),
                    values: <_>::default(),
                })),
            },
            Instruction::Interrupt => self.end_hook(ProcessExit::Interrupted),
        }
    }

    fn start(&mut self, job: &Job) -> Result<Pid, LaunchError> {
        if !self.logs.contains(&job.log) {
            self.logs.push(job.log.clone());
        }
        self.secrets.extend(job.secrets());
        self.secrets.sort();
        self.secrets.dedup();
        self.tree.start(job)
    }

    fn start_hook(&mut self, Hook { mut job, limit }: Hook) -> Result<Running, LaunchError> {
        let output = tempfile::NamedTempFile::with_prefix("tailmark-hook-");
        let output = output.map_err(|error| format!("no temporary file can be made: {error}"))?.into_temp_path();
        job.env.insert(hook_output::OUTPUT_VARIABLE.into(), output.to_string_lossy().into());
        Ok(Running { pid: self.start(&job)?, began: Instant::now(), limit, output })
    }

    fn watch(&mut self) {
        self.tree.reap();
        if let Some(ending) = self.server.and_then(|pid| self.tree.ending(pid)) {
            self.server = None;
            report(&Report::Exited(ending));
        }
        let Some(Running { pid, began, limit, .. }) = self.hook else { return };
        let timed_out = (began.elapsed() >= limit.into()).then_some(ProcessExit::TimedOut(limit));
        if let Some(ending) = self.tree.ending(pid).or(timed_out) {
            self.end_hook(ending);
        }
    }

    /// What a hook that ended by itself left running, such as a tunnel, stays until after the teardown.
    fn end_hook(&mut self, ending: ProcessExit) {
        let Some(Running { pid, output, .. }) = self.hook.take() else { return };
        if self.tree.ending(pid).is_none() {
            self.tree.cancel(pid, self.grace);
        }
        let (values, problem) = hook_output::read(&output);
        self.secrets.extend(values.iter().flat_map(|(name, value)| redact::variable(name, value).secrets));
        self.hook_values.extend(values.clone());
        let ending = problem.filter(|_| ending.is_success()).map_or(ending, ProcessExit::Failed);
        report(&Report::HookEnded(HookOutcome { ending, values }));
    }

    fn finish(mut self) -> ShutdownReport {
        self.end_hook(ProcessExit::Interrupted);
        if self.runs_hooks {
            let servers = io::stderr().as_fd().try_clone_to_owned().map(File::from);
            let _ = servers.and_then(|mut pipe| io::copy(&mut pipe, &mut io::sink()));
        }
        let last_command = self.last_command.take().map(|hook| self.run_last(hook));
        if !self.runs_hooks && last_command.as_ref().is_some_and(ProcessExit::is_success) {
            self.tree.wait_until(AFTER_STOP.min(self.grace), Tree::is_empty);
        }
        let leaks = self.tree.end(self.grace);
        // A log that can't be rewritten stays, readable by its owner alone.
        self.logs.iter().for_each(|path| drop(log::scrub(path, &self.secrets)));
        ShutdownReport { last_command, leaks }
    }

    fn run_last(&mut self, Hook { mut job, limit }: Hook) -> ProcessExit {
        // A setup that was cut short may have named the machine that it rented, and nothing else knows that name.
        if job.is_template {
            let value = |name: &str| self.hook_values.get(name).cloned().unwrap_or_default();
            job.command = placeholders::fill_command(&job.command, value);
        }
        job.env = std::mem::take(&mut self.hook_values).into_iter().chain(job.env).collect();
        // It must run even if its log or its folder has gone.
        let started = self.start(&job).or_else(|_| {
            let log = if job.open_log().is_ok() { job.log } else { "/dev/null".into() };
            self.tree.start(&Job { log, folder: job.folder.filter(|folder| folder.is_dir()), ..job })
        });
        let pid = match started {
            Ok(pid) => pid,
            Err(why) => return ProcessExit::Failed(why.0),
        };
        self.tree.wait_until(limit.into(), |tree| tree.ending(pid).is_some());
        self.tree.ending(pid).unwrap_or_else(|| {
            self.tree.cancel(pid, self.grace);
            ProcessExit::TimedOut(limit)
        })
    }
}
