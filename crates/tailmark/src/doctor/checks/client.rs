//! Whether this machine has room for the load.

use tailmark_analysis::health::{BUSY_CPU, SATURATED_CPU};
use tailmark_analysis::result::{CheckId, CheckResult, PlannedLoad};
use tailmark_host::system::SPARE_DESCRIPTORS;
use tailmark_host::system::resources::{ClockState, Cpu, Ports};
use tailmark_util::text::{counted, grouped, percent};

use super::{rounded, seen};
use crate::doctor::self_test::SelfTestResult;

/// A client that wants more of the machine than this falls behind.
const MAX_CPU_SHARE: f64 = 0.9;
/// A chunk costs less as the load grows, so a cost that was scaled up may be this many times too high.
const MAX_OVERSTATEMENT: f64 = 2.0;
/// It wakes on time only where a core is idle: beside twice its own cost, this much should be free.
const SPARE_CORES: f64 = 0.5;
/// How long Linux keeps a closed connection's port.
const TIME_WAIT_SECS: f64 = 60.0;

pub fn cpu(cpu: Cpu, self_test: Option<&SelfTestResult>, is_loopback: bool) -> CheckResult {
    let capacity = cpu.quota.filter(|quota| *quota < cpu.cores as f64 + 1.0).unwrap_or(cpu.cores as f64);
    let cost = self_test.map(|it| it.cores / it.share);
    let quota = cpu.quota.map(|quota| format!(" under a quota of {quota}")).unwrap_or_default();
    let free = cpu.free.map_or("utilisation unknown".into(), |free| format!("{free:.1} free now"));
    let takes = match self_test.zip(cost) {
        Some((it, cost)) if it.share < 1.0 => {
            format!("would take up to {} cores, extrapolated from {} of it", rounded(cost), percent(it.share))
        }
        Some((_, cost)) => format!("takes about {} cores", rounded(cost)),
        None => "could not be tried".into(),
    };
    let beside = if is_loopback { ", not counting a server on this machine" } else { "" };
    let (cores, busiest) = (counted(cpu.cores as u64, "core"), self_test.map(|it| it.busiest_thread));
    let found = seen(CheckId::Cpu, format!("{cores}{quota}, {free}; the load {takes}{beside}"))
        .with("busiest_thread_cpu", busiest)
        .with("cores", cpu.cores as f64)
        .with("quota_cores", cpu.quota)
        .with("free_cores", cpu.free)
        .with("needed_cores", cost);
    let more = if cpu.quota.is_some() { "raise the container's CPU quota" } else { "use a machine with more cores" };
    let spread =
        |busiest| format!("one I/O thread used {} of a core: give more --io-threads, or {more}", percent(busiest));
    let busiest = busiest.unwrap_or(0.0);
    let surely = self_test.map_or(0.0, |it| it.cores.max(it.cores / it.share / MAX_OVERSTATEMENT));
    match (cost, cpu.free) {
        _ if surely > MAX_CPU_SHARE * capacity => found.fail(format!("{more}, or lower the load")),
        _ if busiest > SATURATED_CPU => found.fail(spread(busiest)),
        _ if busiest > BUSY_CPU => found.warn(spread(busiest)),
        (Some(cost), _) if 2.0 * cost + SPARE_CORES > capacity => {
            found.warn(format!("that leaves little headroom, so the client may be late: {more}"))
        }
        (cost, Some(free)) if 2.0 * cost.unwrap_or(0.0) + SPARE_CORES > free => {
            found.warn("other work will make the client late: stop it, or give tailmark cores of its own")
        }
        (None, _) => found.unknown("fix the dispatch check first"),
        (_, None) => found.unknown("check with `top` that the machine is idle"),
        _ => found.ok(),
    }
}

pub fn open_files(limit: Option<u64>, load: &PlannedLoad) -> CheckResult {
    let needed = load.streams() + SPARE_DESCRIPTORS;
    let Some(limit) = limit else {
        return seen(CheckId::OpenFiles, "the limit can't be read")
            .unknown(format!("check that `ulimit -Hn` is at least {needed}"));
    };
    let (factor, why) = match load.concurrency {
        Some(_) => (2, "a server that closes each connection needs twice as many"),
        None => (10, "an open loop needs many more once the server falls behind"),
    };
    let ample = factor * load.streams() + SPARE_DESCRIPTORS;
    let found = seen(CheckId::OpenFiles, format!("{} allowed; the load needs {}", grouped(limit), grouped(needed)))
        .with("limit", limit as f64)
        .with("needed", needed as f64);
    let raise = format!("raise `ulimit -Hn` (in Docker, --ulimit nofile) to {ample} or more");
    match limit {
        _ if limit < needed => found.fail(format!("{raise}, or lower the load")),
        _ if limit < ample => found.warn(format!("{why}: {raise}")),
        _ => found.ok(),
    }
}

pub fn ports(ports: Option<Ports>, load: &PlannedLoad, is_loopback: bool) -> CheckResult {
    let Some(ports) = ports else {
        return seen(CheckId::Ports, "this system does not show its local ports")
            .unknown(format!("check that their range is well over {}", grouped(load.streams())));
    };
    let is_reused = ports.reuse == 1 || (ports.reuse == 2 && is_loopback);
    let closing = load.requests_per_s() * if is_reused { 1.0 } else { TIME_WAIT_SECS };
    let (free, needed) = (ports.range.saturating_sub(ports.taken), load.streams());
    let at_worst = needed + closing.ceil() as u64;
    let [shown_free, shown_needed, shown_worst] = [free, needed, at_worst].map(grouped);
    let words =
        format!("{shown_free} free; the load needs {shown_needed}, or {shown_worst} if no connection is reused");
    let found = seen(CheckId::Ports, words)
        .with("free", free as f64)
        .with("needed", needed as f64)
        .with("needed_without_reuse", at_worst as f64);
    let widen = "widen net.ipv4.ip_local_port_range";
    match free {
        _ if ports.range < needed => found.fail(format!("{widen}, or lower the load")),
        _ if free < at_worst && is_reused => found.warn(widen),
        _ if free < at_worst => found.warn(format!("set net.ipv4.tcp_tw_reuse=1, or {widen}")),
        _ => found.ok(),
    }
}

pub fn clock_sync(state: Option<ClockState>) -> CheckResult {
    match state {
        Some(ClockState::Synchronised { max_error }) => {
            seen(CheckId::ClockSync, format!("synchronised, to within {max_error} by the kernel's bound"))
                .with("max_error_ms", max_error.millis())
                .ok()
        }
        Some(ClockState::Unsynchronised) => seen(CheckId::ClockSync, "the kernel's clock is not synchronised")
            .warn("latencies are unaffected; to match timestamps across machines, run chrony or another NTP client"),
        None => seen(CheckId::ClockSync, "the kernel does not say").unknown("ask the system's time service"),
    }
}

#[cfg(test)]
mod tests {
    use tailmark_analysis::result::CheckStatus::{Fail, Ok as Fine, Unknown, Warn};
    use tailmark_core::{Nanos, Rate};

    use super::*;
    use crate::doctor::test_fixtures::{assert_says, passing_self_test, users};

    const IDLE: Cpu = Cpu { cores: 4, quota: None, free: Some(3.9) };

    #[test]
    fn the_loads_cost_is_held_against_the_cores_the_quota_and_other_work() {
        let costing =
            |machine, cores, share| cpu(machine, Some(&SelfTestResult { cores, share, ..passing_self_test() }), false);
        assert_says(costing(IDLE, 0.1, 1.0), Fine, "4 cores, 3.9 free now; the load takes about 0.10");
        assert_says(costing(IDLE, 0.5, 0.25), Warn, "would take up to 2.0 cores");
        assert_says(costing(IDLE, 0.5, 0.125), Warn, "little headroom");
        assert_says(costing(IDLE, 0.5, 0.0625), Fail, "more cores");
        assert_says(costing(Cpu { free: Some(0.3), ..IDLE }, 0.1, 1.0), Warn, "other work");
        assert_says(
            costing(Cpu { cores: 1, quota: Some(0.5), free: Some(0.5) }, 0.48, 1.0),
            Fail,
            "raise the container",
        );
        assert_says(cpu(IDLE, Some(&passing_self_test()), true), Fine, "not counting a server");
        for (busiest_thread, status) in [(0.8, Warn), (0.95, Fail)] {
            assert_says(
                cpu(IDLE, Some(&SelfTestResult { busiest_thread, ..passing_self_test() }), false),
                status,
                "--io-threads",
            );
        }
    }

    #[test]
    fn open_files_need_room_for_every_stream_and_more_in_an_open_loop() {
        let statuses = |load, limits: [u64; 4]| limits.map(|limit| open_files(Some(limit), &load).status);
        assert_eq!(statuses(users(100), [163, 164, 263, 264]), [Fail, Warn, Warn, Fine]);
        let open = PlannedLoad { rate: Some(Rate::nearest(50.0)), ..users(0) };
        assert_eq!(statuses(open, [95, 96, 383, 384]), [Fail, Warn, Warn, Fine]);
    }

    #[test]
    fn closed_connections_hold_their_ports_unless_the_kernel_reuses_them() {
        let typical = |reuse| Some(Ports { range: 28_232, taken: 232, reuse });
        assert_says(ports(typical(0), &users(32), false), Fine, "28,000 free; the load needs 32, or 3,032");
        assert_says(ports(typical(2), &users(640), false), Warn, "tcp_tw_reuse=1");
        assert_says(ports(typical(2), &users(640), true), Fine, "1,640");
        assert_says(ports(typical(1), &users(640), false), Fine, "1,640");
        assert_says(ports(typical(1), &users(30_000), false), Fail, "ip_local_port_range");
    }

    #[test]
    fn a_clock_that_nothing_sets_warns() {
        assert_says(clock_sync(Some(ClockState::Synchronised { max_error: Nanos::from_millis(3) })), Fine, "3 ms");
        assert_says(clock_sync(Some(ClockState::Unsynchronised)), Warn, "chrony");
    }

    #[test]
    fn what_was_not_seen_is_unknown() {
        let lines = [
            cpu(IDLE, None, false),
            cpu(Cpu { free: None, ..IDLE }, Some(&passing_self_test()), false),
            open_files(None, &users(8)),
            ports(None, &users(8), true),
            clock_sync(None),
        ];
        assert_eq!(lines.map(|line| line.status), [Unknown; 5]);
    }
}
