//! The CPU use of a machine that client and server share, where Linux shows it.

use std::time::{Duration, Instant};

use nix::unistd::{Pid, getpid};
use tailmark_core::HostLoad;

use crate::system::processes::{Process, subtrees};
use crate::system::resources::{cpu_times, total_ticks};
use crate::system::{ServerLocation, server_location};

/// Over less, the kernel's ticks are too coarse.
const MIN_SPAN: Duration = Duration::from_secs(1);
/// These pass requests on to a server that is not among their descendants.
const PROXIES: [&str; 9] =
    ["docker-proxy", "rootless", "slirp4netns", "pasta", "nginx", "haproxy", "envoy", "caddy", "litellm"];

pub struct SharedHost {
    /// The processes that listen. `None` where one of them can't be seen, or is a proxy.
    servers: Option<Vec<Pid>>,
}

/// Counters, in the kernel's ticks.
pub(crate) struct Ticks {
    at: Instant,
    cores: u32,
    all: u64,
    busy: u64,
    /// Of the client and the servers.
    ours: Option<u64>,
}

impl SharedHost {
    /// `None` unless a server at one of `urls` runs on this machine.
    pub fn of(urls: impl IntoIterator<Item = String>) -> Option<Self> {
        let is_server = |process: &Process| !PROXIES.iter().any(|proxy| process.stat.comm.starts_with(proxy));
        let server = |pid: u32| Process::read(Pid::from_raw(pid as i32)).filter(is_server).map(|process| process.pid);
        let local = |url: String| match server_location(&url) {
            ServerLocation::Here(pid) => Some(pid.and_then(server)),
            ServerLocation::Elsewhere => None,
        };
        let servers: Vec<_> = urls.into_iter().filter_map(local).collect();
        (!servers.is_empty()).then(|| Self { servers: servers.into_iter().collect() })
    }

    pub(crate) fn ticks(&self) -> Option<Ticks> {
        let times = cpu_times()?;
        let total = &times.total;
        Some(Ticks {
            at: Instant::now(),
            cores: times.cpu_time.len() as u32,
            all: total_ticks(total),
            // Interrupts are left out, since loopback traffic causes them.
            busy: total.user + total.nice + total.system + total.steal?,
            ours: self.servers.as_deref().and_then(ticks_of_client_and),
        })
    }
}

/// With their descendants.
fn ticks_of_client_and(servers: &[Pid]) -> Option<u64> {
    let ours = subtrees(|process| process.pid == getpid() || servers.contains(&process.pid));
    let all_run = servers.iter().all(|pid| ours.iter().any(|process| process.pid == *pid));
    all_run.then(|| ours.iter().map(Process::cpu_ticks).sum())
}

impl Ticks {
    pub(crate) fn since(&self, earlier: &Self) -> Option<HostLoad> {
        let all = self.all.checked_sub(earlier.all).filter(|all| *all > 0 && self.at - earlier.at >= MIN_SPAN)?;
        let cores = |ticks: u64| (100.0 * f64::from(self.cores) * ticks as f64 / all as f64).round() / 100.0;
        let busy = self.busy.checked_sub(earlier.busy)?;
        let ours = self.ours.zip(earlier.ours).and_then(|(now, before)| now.checked_sub(before));
        let other_cpu = ours.map(|ours| cores(busy.saturating_sub(ours)));
        Some(HostLoad { cores: self.cores, busy_cpu: cores(busy), other_cpu })
    }
}
