//! All the processes below a supervisor.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpid};
use tailmark_util::redact;
use tailmark_util::text::printable;

use crate::process::{Job, LaunchError, Leak, LeakKind, ProcessExit};
use crate::system::processes::{Process, subtrees};

pub(crate) const TICK: Duration = Duration::from_millis(25);
/// Giving back a GPU's memory takes a killed process seconds.
const KILL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Tree {
    /// The commands that were started, and how each ended.
    leaders: BTreeMap<Pid, Option<ProcessExit>>,
    /// Their process groups. One is forgotten as soon as it is empty, when its id is free for another process.
    groups: Vec<Pid>,
    has_children: bool,
}

impl Tree {
    pub fn start(&mut self, job: &Job) -> Result<Pid, LaunchError> {
        let pid = job.spawn()?;
        self.leaders.insert(pid, None);
        self.groups.push(pid);
        Ok(pid)
    }

    pub fn ending(&self, leader: Pid) -> Option<ProcessExit> {
        self.leaders.get(&leader).cloned().flatten()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_children && self.groups.is_empty()
    }

    pub fn reap(&mut self) {
        self.has_children = loop {
            let (pid, ending) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) => (pid, ProcessExit::Code(code)),
                Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, ProcessExit::Signal(signal as i32)),
                outcome => break outcome != Err(Errno::ECHILD),
            };
            if let Some(unknown @ None) = self.leaders.get_mut(&pid) {
                *unknown = Some(ending);
            }
        };
        self.groups.retain(|group| killpg(*group, None) != Err(Errno::ESRCH));
    }

    /// Whether it was done in time.
    pub fn wait_until(&mut self, timeout: Duration, is_done: impl Fn(&Self) -> bool) -> bool {
        let began = Instant::now();
        loop {
            self.reap();
            if is_done(self) || began.elapsed() >= timeout {
                return is_done(self);
            }
            thread::sleep(TICK);
        }
    }

    /// Ends one command with its group and descendants, and leaves the others.
    pub fn cancel(&mut self, leader: Pid, grace: Duration) {
        self.reap();
        if !self.groups.contains(&leader) {
            return;
        }
        let members = subtrees(|process| process.group == leader && process.session == getpid());
        for (signal, timeout) in [(Signal::SIGTERM, grace), (Signal::SIGKILL, KILL_TIMEOUT)] {
            let group: Vec<_> = self.groups.iter().copied().filter(|group| *group == leader).collect();
            send(signal, &group, &members);
            self.wait_until(timeout, |tree| !tree.groups.contains(&leader));
        }
    }

    /// SIGTERM to all, and SIGKILL after `grace`. Gives those that a signal to a command's group would have missed, and
    /// those that SIGTERM did not end.
    pub fn end(&mut self, grace: Duration) -> Vec<Leak> {
        let mut leaks = BTreeMap::new();
        let mut note = |process: &Process, kind| {
            if process.stat.state != 'Z' {
                leaks.insert(process.pid, Leak { pid: process.pid.as_raw(), name: command_line(process), kind });
            }
        };
        self.reap();
        let members = descendants();
        members.iter().filter_map(|it| Some((it, self.leak_kind(it)?))).for_each(|(it, kind)| note(it, kind));
        send(Signal::SIGTERM, &self.groups, &members);
        // A process that is stopped takes no signal but SIGKILL.
        send(Signal::SIGCONT, &self.groups, &members);
        self.wait_until(grace, Self::is_empty);
        // Each round also catches what was forked during the last.
        let began = Instant::now();
        while !self.is_empty() {
            let (members, is_overdue) = (descendants(), began.elapsed() >= KILL_TIMEOUT);
            let kind = if is_overdue { LeakKind::Unkillable } else { LeakKind::IgnoredSigterm };
            members.iter().for_each(|it| note(it, kind));
            if is_overdue {
                break;
            }
            send(Signal::SIGKILL, &self.groups, &members);
            self.wait_until(4 * TICK, Self::is_empty);
        }
        leaks.into_values().collect()
    }

    fn leak_kind(&self, process: &Process) -> Option<LeakKind> {
        if process.session != getpid() {
            Some(LeakKind::LeftSession)
        } else if process.parent == getpid() && self.leaders.get(&process.pid) != Some(&None) {
            Some(LeakKind::Orphaned)
        } else {
            (!self.groups.contains(&process.group)).then_some(LeakKind::LeftGroup)
        }
    }
}

fn command_line(process: &Process) -> String {
    let arguments = process.arguments();
    let words: Vec<_> = arguments.iter().map(|word| word.trim()).filter(|word| !word.is_empty()).collect();
    printable(&redact::arguments(if words.is_empty() { vec![&*process.stat.comm] } else { words }).text, 160)
}

fn descendants() -> Vec<Process> {
    subtrees(|process| process.parent == getpid())
}

/// Each process gets it once: many servers take a second SIGTERM as an order to skip their clean-up.
fn send(signal: Signal, groups: &[Pid], members: &[Process]) {
    for group in groups {
        let _ = killpg(*group, signal);
    }
    members.iter().filter(|process| !groups.contains(&process.group)).for_each(|process| process.signal(signal));
}
