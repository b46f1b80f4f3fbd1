//! The CPU use of a machine that client and server share, where Linux shows it.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use tailmark_core::HostLoad;

use crate::system::port_owner::processes;
use crate::system::{ServerLocation, whereabouts};

/// Over less, the kernel's ticks are too coarse.
const MIN_SPAN: Duration = Duration::from_secs(1);
/// These pass requests on to a server that is not among their descendants.
const PROXIES: [&str; 9] =
    ["docker-proxy", "rootless", "slirp4netns", "pasta", "nginx", "haproxy", "envoy", "caddy", "litellm"];

pub struct SharedHost {
    /// The processes that listen. `None` where one of them can't be seen, or is a proxy.
    servers: Option<Vec<u32>>,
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

struct Process {
    name: String,
    parent: u32,
    /// With those of its children that have ended.
    ticks: u64,
}

impl SharedHost {
    /// `None` unless a server at one of `urls` runs on this machine.
    pub fn of(urls: impl IntoIterator<Item = String>) -> Option<Self> {
        let local = |url: String| match whereabouts(&url) {
            ServerLocation::Here(pid) => Some(pid.filter(|pid| Process::read(*pid).is_some_and(|it| !it.is_proxy()))),
            ServerLocation::Elsewhere => None,
        };
        let servers: Vec<_> = urls.into_iter().filter_map(local).collect();
        (!servers.is_empty()).then(|| Self { servers: servers.into_iter().collect() })
    }

    pub(crate) fn ticks(&self) -> Option<Ticks> {
        let stat = fs::read_to_string("/proc/stat").ok()?;
        let cells = stat.lines().next()?.split_whitespace().filter_map(|cell| cell.parse().ok());
        let counters: Vec<u64> = cells.take(8).collect();
        // Interrupts are left out of the busy time, since loopback traffic causes them.
        let [user, nice, system, _idle, _iowait, _irq, _softirq, steal] = counters[..] else { return None };
        Some(Ticks {
            at: Instant::now(),
            cores: stat.lines().skip(1).take_while(|line| line.starts_with("cpu")).count() as u32,
            all: counters.iter().sum(),
            busy: user + nice + system + steal,
            ours: self.servers.as_deref().and_then(ticks_of_client_and),
        })
    }
}

/// With their descendants.
fn ticks_of_client_and(servers: &[u32]) -> Option<u64> {
    let all: BTreeMap<_, _> = processes().filter_map(|pid| Some((pid, Process::read(pid)?))).collect();
    let is_ours = |pid: u32| {
        let ancestors = std::iter::successors(Some(pid), |pid| Some(all.get(pid)?.parent));
        ancestors.take(all.len()).any(|pid| pid == std::process::id() || servers.contains(&pid))
    };
    let ours = all.iter().filter(|(pid, _)| is_ours(**pid)).map(|(_, process)| process.ticks);
    servers.iter().all(|pid| all.contains_key(pid)).then(|| ours.sum())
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

impl Process {
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let cells: Vec<_> = rest.split_whitespace().collect();
        let ticks = cells.get(11..15)?.iter().map(|cell| cell.parse::<u64>().ok()).sum::<Option<_>>()?;
        Some(Self { name: name.into(), parent: cells[1].parse().ok()?, ticks })
    }

    fn is_proxy(&self) -> bool {
        PROXIES.iter().any(|proxy| self.name.starts_with(proxy))
    }
}
