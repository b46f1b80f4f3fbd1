//! This machine's limits, and how much of it is in use.

use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use procfs_core::process::Status;
use procfs_core::{CpuTime, FromRead, FromReadSI, KernelStats};
use tailmark_core::{Machine, Nanos};

use crate::system::machine::this_machine;
use crate::system::processes::SYSTEM_INFO;

/// `/proc/stat` counts in hundredths of a second.
pub(super) const SAMPLE_TIME: Duration = Duration::from_millis(400);
/// Beside one for each connection: for files, pipes and the event loops.
pub const SPARE_DESCRIPTORS: u64 = 64;
/// macOS reports no hard limit, and refuses a soft one above this.
const MACOS_MAX: u64 = 10_240;
const TYPICAL_TABLE: u64 = 32_768;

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
    Synchronised { max_error: Nanos },
    Unsynchronised,
}

pub(super) fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The number after the word `name`.
fn number_after(text: &str, name: &str) -> Option<u64> {
    text.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok()
}

/// Watches the machine for a moment.
pub fn cpu() -> Cpu {
    let Machine { cores, cpu_limit: quota, .. } = this_machine();
    let allowed = Status::from_file("/proc/self/status").ok().and_then(|status| status.cpus_allowed_list);

    let (began, before, used) = (Instant::now(), cpu_times(), container_cpu_time());
    thread::sleep(SAMPLE_TIME);
    let idle = before.zip(cpu_times()).and_then(|(before, after)| idle_cores(&before, &after, &allowed?));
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

pub(crate) fn cpu_times() -> Option<KernelStats> {
    KernelStats::from_file("/proc/stat", &SYSTEM_INFO).ok()
}

/// Guest time is already part of the user's.
pub(crate) fn total_ticks(time: &CpuTime) -> u64 {
    let others = [time.iowait, time.irq, time.softirq, time.steal].into_iter().flatten().sum::<u64>();
    time.user + time.nice + time.system + time.idle + others
}

/// Of the cores in the `allowed` ranges. Time that a hypervisor took is not idle.
fn idle_cores(before: &KernelStats, after: &KernelStats, allowed: &[(u32, u32)]) -> Option<f64> {
    let idle = |time: &CpuTime| (time.idle + time.iowait.unwrap_or(0)) as f64;
    let share = |(from, to): (&CpuTime, &CpuTime)| {
        let all = total_ticks(to).checked_sub(total_ticks(from)).filter(|all| *all > 0)?;
        Some(((idle(to) - idle(from)) / all as f64).clamp(0.0, 1.0))
    };
    let cores = (0..).zip(before.cpu_time.iter().zip(&after.cpu_time));
    let cores = cores.filter(|(core, _)| allowed.iter().any(|(first, last)| (first..=last).contains(&core)));
    cores.map(|(_, times)| share(times)).reduce(|sum, share| Some(sum? + share?))?
}

/// The limit, after it was raised as a run raises it.
pub fn open_files() -> Option<u64> {
    // The limit is raised even where it stays too low.
    let _ = reserve_descriptors(0);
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

/// Asks the kernel, and no time server.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "neither std nor nix wraps adjtimex")]
pub fn clock() -> Option<ClockState> {
    // SAFETY: `timex` holds only integers, so all zeros is a valid value. With no mode set, the call only fills it in.
    let state = unsafe {
        let mut state: nix::libc::timex = std::mem::zeroed();
        (nix::libc::adjtimex(&mut state) >= 0).then_some(state)
    };
    Some(clock_state(state?.maxerror.try_into().ok()?))
}

#[cfg(not(target_os = "linux"))]
pub fn clock() -> Option<ClockState> {
    None
}

/// Some daemons leave the kernel's `STA_UNSYNC` flag set on purpose, so the bound on its error decides. That grows until
/// a daemon renews it, and stops at 16 s.
#[cfg(any(target_os = "linux", test))]
fn clock_state(max_error_micros: u64) -> ClockState {
    match max_error_micros {
        ..16_000_000 => ClockState::Synchronised { max_error: Nanos::from_micros(max_error_micros) },
        _ => ClockState::Unsynchronised,
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "this load needs {needed} open files, and this machine allows {allowed}; raise `ulimit -Hn`, or lower the load"
)]
pub struct TooFewDescriptors {
    needed: u64,
    allowed: u64,
}

/// Raises the limit on open files as far as it goes, and fails if `connections` still don't fit.
pub fn reserve_descriptors(connections: u64) -> Result<(), TooFewDescriptors> {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return Ok(()) };
    let raise = |limit: &u64| *limit > soft && setrlimit(Resource::RLIMIT_NOFILE, *limit, hard).is_ok();
    let allowed = [hard, MACOS_MAX.min(hard)].into_iter().find(raise).unwrap_or(soft);
    let needed = connections + SPARE_DESCRIPTORS;
    if needed > allowed {
        return Err(TooFewDescriptors { needed, allowed });
    }
    // Linux stalls a threaded process for milliseconds each time its descriptor table doubles, so grow it now.
    let highest = (2 * needed).max(TYPICAL_TABLE).min(allowed) - 1;
    if let Ok(copy) = fcntl(std::io::stderr(), FcntlArg::F_DUPFD_CLOEXEC(highest as i32)) {
        let _ = nix::unistd::close(copy);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_allowed_cores_count_and_stolen_time_is_not_idle() {
        let parse = |cores: &str| {
            let text = format!("cpu  0 0 0 0 0 0 0 0\n{cores}\nctxt 1\nbtime 1\nprocesses 1\n");
            KernelStats::from_read(text.as_bytes(), &SYSTEM_INFO).unwrap()
        };
        let before = parse("cpu0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\ncpu2 0 0 0 0 0 0 0 0");
        let after = parse("cpu0 0 0 0 30 10 0 0 0\ncpu1 10 0 0 10 0 0 0 20 10\ncpu2 40 0 0 0 0 0 0 0");
        let idle =
            [&[(0, 2)][..], &[(1, 1), (2, 2)], &[(2, 2)], &[]].map(|allowed| idle_cores(&before, &after, allowed));
        assert_eq!(idle, [Some(1.25), Some(0.25), Some(0.0), None]);
        assert_eq!(idle_cores(&before, &before, &[(0, 2)]), None, "some sandboxes show counters that never move");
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
        assert_eq!(clock_state(2500), ClockState::Synchronised { max_error: Nanos::from_micros(2500) });
    }
}
