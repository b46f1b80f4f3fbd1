//! This machine's limits, and how much of it is in use.

use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::resource::{Resource, getrlimit};
use tailmark_core::{Environment, Nanos};
use tailmark_host::system::ProvenanceInputs;

/// `/proc/stat` counts in hundredths of a second.
pub(crate) const SAMPLE_TIME: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpu {
    /// Those that this process may keep busy, rounded down.
    pub cores: usize,
    /// A container's quota, in cores.
    pub quota: Option<f64>,
    /// The cores that other work leaves, inside the quota.
    pub free: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ports {
    pub range: u64,
    /// Open, or waiting out their close.
    pub taken: u64,
    /// `net.ipv4.tcp_tw_reuse`: 1 reuses a closed connection's port after a second, and 2 does so on loopback only.
    pub reuse: u8,
}

/// The kernel's view of its wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockState {
    Synchronised { most_error: Nanos },
    Unsynchronised,
}

pub(crate) fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The number after the word `name`.
fn number_after(text: &str, name: &str) -> Option<u64> {
    text.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok()
}

/// Watches the machine for a moment.
pub fn cpu() -> Cpu {
    let mut environment = Environment::default();
    // Only another machine can fail to answer, and none is asked.
    let _ = ProvenanceInputs::default().fill(&mut environment);
    let (cores, quota) = (environment.client.cores, environment.client.cpu_limit);
    let status = read("/proc/self/status");
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or("").trim();

    let (began, stat, used) = (Instant::now(), read("/proc/stat"), container_cpu_time());
    thread::sleep(SAMPLE_TIME);
    let idle = idle_cores(&stat, &read("/proc/stat"), allowed);
    let in_container =
        used.zip(container_cpu_time()).map(|(from, to)| (to - from).secs() / began.elapsed().as_secs_f64());
    // Where a quota is set further down than the root of the control groups, `cores` has it.
    let left = quota.map_or(cores as f64, |quota| (quota - in_container.unwrap_or(0.0)).max(0.0));
    Cpu { cores, quota, free: idle.map(|idle| idle.min(left)) }
}

fn container_cpu_time() -> Option<Nanos> {
    let first_version = || read("/sys/fs/cgroup/cpuacct/cpuacct.usage").trim().parse().ok().map(Nanos);
    number_after(&read("/sys/fs/cgroup/cpu.stat"), "usage_usec").map(Nanos::from_micros).or_else(first_version)
}

/// Between two readings of `/proc/stat`, of the cores in a list such as `0-3,8`. Time that a hypervisor took is not idle.
fn idle_cores(before: &str, after: &str, allowed: &str) -> Option<f64> {
    let is_allowed = |core: u32| {
        let ends = allowed.split(',').map(|span| span.split_once('-').unwrap_or((span, span)));
        ends.filter_map(|(from, to)| Some(from.parse::<u32>().ok()?..=to.parse().ok()?)).any(|it| it.contains(&core))
    };
    let of_core = |line: &str| {
        let (core, ticks) = line.strip_prefix("cpu")?.split_once(' ')?;
        // The fields after the eighth are counted in the first two.
        let ticks: Vec<f64> = ticks.split_whitespace().take(8).filter_map(|it| it.parse().ok()).collect();
        is_allowed(core.parse().ok()?).then_some((ticks.get(3)? + ticks.get(4)?, ticks.iter().sum::<f64>()))
    };
    let pairs = before.lines().filter_map(of_core).zip(after.lines().filter_map(of_core));
    let shares = pairs.map(|(from, to)| (to.1 > from.1).then(|| ((to.0 - from.0) / (to.1 - from.1)).clamp(0.0, 1.0)));
    shares.reduce(|sum, share| Some(sum? + share?))?
}

/// The limit, after it was raised as a run raises it.
pub fn open_files() -> Option<u64> {
    // The limit is raised even where it stays too low.
    let _ = tailmark_host::system::reserve_descriptors(0);
    getrlimit(Resource::RLIMIT_NOFILE).ok().map(|(soft, _)| soft)
}

pub fn ports() -> Option<Ports> {
    let setting = |name| read(&format!("/proc/sys/net/ipv4/{name}"));
    ports_in(&setting("ip_local_port_range"), &read("/proc/net/sockstat"), &setting("tcp_tw_reuse"))
}

fn ports_in(range: &str, sockets: &str, reuse: &str) -> Option<Ports> {
    let mut ends = range.split_whitespace().map(|port| port.parse::<u64>().ok());
    let (first, last) = (ends.next()??, ends.next()??);
    let tcp = sockets.lines().find(|line| line.starts_with("TCP:"))?;
    Some(Ports {
        range: last.checked_sub(first)? + 1,
        taken: number_after(tcp, "inuse")? + number_after(tcp, "tw")?,
        reuse: reuse.trim().parse().unwrap_or(0),
    })
}

/// Asks the kernel, and no time server. With no modes set, `adjtimex` changes nothing.
#[cfg(target_os = "linux")]
pub fn clock() -> Option<ClockState> {
    let mut state = rtime_clock::adjtime::Timex::new();
    rtime_clock::adjtime::adjtimex(&mut state).ok()?;
    Some(clock_state(state.0.maxerror.try_into().ok()?))
}

#[cfg(not(target_os = "linux"))]
pub fn clock() -> Option<ClockState> {
    None
}

/// Some daemons leave the kernel's `STA_UNSYNC` flag set on purpose, so the bound on its error decides. That grows until
/// a daemon renews it, and stops at 16 s.
#[cfg(any(target_os = "linux", test))]
fn clock_state(most_error_micros: u64) -> ClockState {
    match most_error_micros {
        ..16_000_000 => ClockState::Synchronised { most_error: Nanos::from_micros(most_error_micros) },
        _ => ClockState::Unsynchronised,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_allowed_cores_count_and_stolen_time_is_not_idle() {
        let before = "cpu  0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\ncpu2 0 0 0 0 0 0 0 0\nintr 1";
        let after = "cpu  9 9 9 9 9 9 9 9\ncpu0 0 0 0 30 10 0 0 0\ncpu1 10 0 0 10 0 0 0 20 10\ncpu2 40 0 0 0 0 0 0 0";
        let idle = ["0-2", "1,2", "2", ""].map(|allowed| idle_cores(before, after, allowed));
        assert_eq!(idle, [Some(1.25), Some(0.25), Some(0.0), None]);
        assert_eq!(idle_cores(before, before, "0-2"), None, "some sandboxes show counters that never move");
    }

    #[test]
    fn ports_are_read_or_unknown() {
        let sockets = "sockets: used 15\nTCP: inuse 7 orphan 0 tw 300 alloc 1 mem 0\nUDP: inuse 99 mem 0\n";
        assert_eq!(ports_in("32768\t60999\n", sockets, "2\n"), Some(Ports { range: 28_232, taken: 307, reuse: 2 }));
        assert_eq!(ports_in("", sockets, "2"), None);
    }

    #[test]
    fn the_kernels_largest_error_means_that_nothing_sets_the_clock() {
        assert_eq!(clock_state(16_000_000), ClockState::Unsynchronised);
        assert_eq!(clock_state(2500), ClockState::Synchronised { most_error: Nanos::from_micros(2500) });
    }
}
