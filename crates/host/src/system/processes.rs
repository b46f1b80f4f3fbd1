//! This machine's processes, from `/proc`. Where there is none, no process is seen.

use std::fs;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs_core::net::{TcpNetEntries, TcpState};
use procfs_core::process::Stat;
use procfs_core::{ExplicitSystemInfo, FromRead, FromReadSI};

/// Only the byte order is used: times stay in the kernel's ticks.
pub(crate) const SYSTEM_INFO: ExplicitSystemInfo = ExplicitSystemInfo {
    boot_time_secs: 0,
    ticks_per_second: 100,
    page_size: 4096,
    is_little_endian: cfg!(target_endian = "little"),
};

pub(crate) struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    pub stat: Stat,
}

impl Process {
    pub fn read(pid: Pid) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
        let [parent, group, session] = [stat.ppid, stat.pgrp, stat.session].map(Pid::from_raw);
        Some(Self { pid, parent, group, session, stat })
    }

    /// Of several processes that share the socket, the first that `/proc` lists, which is usually their parent.
    pub fn listening_on(port: u16) -> Option<Self> {
        let is_local =
            |ip: IpAddr| ip.is_unspecified() || ip == Ipv4Addr::LOCALHOST || (ip.is_ipv6() && ip.is_loopback());
        let tables = ["tcp", "tcp6"].map(|name| TcpNetEntries::from_file(format!("/proc/net/{name}"), &SYSTEM_INFO));
        let sockets = tables.into_iter().flatten().flat_map(|table| table.0);
        let mut listeners = sockets.filter(|socket| socket.state == TcpState::Listen);
        let socket = listeners.find(|it| it.local_address.port() == port && is_local(it.local_address.ip()))?;
        let link = PathBuf::from(format!("socket:[{}]", socket.inode));
        all().find(|process| entries(&process.file("fd")).any(|fd| fs::read_link(fd).is_ok_and(|it| it == link)))
    }

    /// Does nothing if the id now belongs to another process.
    pub fn signal(&self, signal: Signal) {
        if Self::read(self.pid).is_some_and(|now| now.stat.starttime == self.stat.starttime) {
            let _ = kill(self.pid, signal);
        }
    }

    /// Its CPU time, with that of its children that have ended.
    pub fn cpu_ticks(&self) -> u64 {
        (self.stat.utime + self.stat.stime).saturating_add_signed(self.stat.cutime + self.stat.cstime)
    }

    pub fn arguments(&self) -> Vec<String> {
        self.list("cmdline")
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let split = |pair: String| pair.split_once('=').map(|(name, value)| (name.into(), value.into()));
        self.list("environ").into_iter().filter_map(split)
    }

    fn list(&self, name: &str) -> Vec<String> {
        let bytes = fs::read(self.file(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_end_matches('\0').split('\0').map(String::from).collect()
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }
}

/// The processes that are roots, and their descendants.
pub(crate) fn subtrees(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut others): (Vec<_>, Vec<_>) = all().partition(is_root);
    let mut next = 0;
    while let Some((pid, started)) = found.get(next).map(|parent| (parent.pid, parent.stat.starttime)) {
        // An older process had an earlier owner of this id for its parent.
        found.extend(others.extract_if(.., |other| other.parent == pid && other.stat.starttime >= started));
        next += 1;
    }
    found
}

fn all() -> impl Iterator<Item = Process> {
    entries(Path::new("/proc"))
        .filter_map(|path| Process::read(Pid::from_raw(path.file_name()?.to_str()?.parse().ok()?)))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
