//! The machine's processes, from `/proc`. Where there is none, no process is seen.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tailmark_util::redact;
use tailmark_util::text::printable;

#[derive(Clone, Copy)]
pub(crate) struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    pub is_zombie: bool,
    /// Tells it from a later process with the same id.
    started: u64,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name before these fields may hold any byte.
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let id = |at: usize| fields.get(at)?.parse().ok().map(Pid::from_raw);
        let (is_zombie, started) = (*fields.first()? == "Z", fields.get(19)?.parse().ok()?);
        Some(Self { pid, parent: id(1)?, group: id(2)?, session: id(3)?, is_zombie, started })
    }

    pub fn signal(&self, signal: Signal) {
        if Self::read(self.pid).is_some_and(|now| now.started == self.started) {
            let _ = kill(self.pid, signal);
        }
    }

    pub fn name(&self) -> String {
        let read = |file| fs::read(format!("/proc/{}/{file}", self.pid)).ok().filter(|bytes| !bytes.is_empty());
        let bytes = read("cmdline").or_else(|| read("comm")).unwrap_or_default();
        let line = String::from_utf8_lossy(&bytes);
        printable(&redact::arguments(line.split('\0').map(str::trim).filter(|word| !word.is_empty())).text, 160)
    }
}

/// The processes that are roots, and all below them.
pub(crate) fn family(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| Process::read(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)));
    let (mut found, mut others): (Vec<_>, Vec<_>) = all.partition(is_root);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        // An older process had an earlier owner of this id for its parent.
        found.extend(others.extract_if(.., |other| other.parent == parent.pid && other.started >= parent.started));
        next += 1;
    }
    found
}
