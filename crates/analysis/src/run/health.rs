//! Whether the instrument worked. Only what is found here makes a run invalid.

use tailmark_core::metric::{Latency, LatencyMetric, Stat};
use tailmark_core::{ErrorKind, HostLoad, Nanos, RunEnd, StopReason, Warning, WarningCode, Window, metric};
use tailmark_stats::Histogram;
use tailmark_util::text::{counted, grouped, percent};

use super::RequestSummary;
use super::totals::Totals;
use crate::result::{Metrics, Run};

pub const LAG_WARNING_MS: f64 = 1.0;
/// Of the median TTFT. At p99, less lag than this moves no percentile by more.
const MINOR_LAG_SHARE: f64 = 0.05;
pub const LATE: Nanos = Nanos::from_millis(20);
const MAX_LATE_SHARE: f64 = 0.01;
const MIN_LATE: u64 = 3;
pub const BUSY_CPU: f64 = 0.7;
pub const SATURATED_CPU: f64 = 0.9;
/// In a shorter run, a thread's share of a core is mostly its start.
const SHORTEST_FOR_CPU: Nanos = Nanos::from_secs(1);
pub const RELIEF: &str = "give tailmark cores of its own or another machine, or lower the load";

/// Less is the ordinary background of a machine.
const MIN_OTHER_CORES: f64 = 0.5;
/// Of the cores. Past it, shared caches and clock speed suffer even while cores are idle.
const MAX_OTHER_SHARE: f64 = 0.25;
const SATURATED_SHARE: f64 = 0.9;

pub(super) fn report_lag(rows: &[RequestSummary], metrics: &mut Metrics) {
    if let Some(lags) = rows.iter().map(|row| row.lag.millis()).collect::<Histogram>().rank() {
        metrics.set(metric::LAG_P50, lags.quantile(0.5, 0));
        metrics.set(metric::LAG_P99, lags.quantile(0.99, 0));
        metrics.set(metric::LAG_MAX, lags.max);
    }
}

pub(super) fn warnings(
    rows: &[RequestSummary],
    totals: &Totals,
    metrics: &Metrics,
    end: &RunEnd,
    window: Option<Window>,
) -> Vec<Warning> {
    let is_long_enough = window.is_some_and(|window| window.span() >= SHORTEST_FOR_CPU);
    let cpu = end.client.filter(|_| is_long_enough).map_or(0.0, |client| client.busiest_thread_cpu);
    let found = [
        lag(rows, metrics),
        busy(cpu),
        resources(totals, end),
        lost(totals, end),
        nothing(totals, metrics, end, window),
        end.client.and_then(|client| busy_host(client.host?)),
    ];
    found.into_iter().flatten().collect()
}

/// Whether so many requests that were over [`LATE`] make a run invalid.
pub fn too_many_late(late: u64, requests: usize) -> bool {
    late >= MIN_LATE && late as f64 > MAX_LATE_SHARE * requests as f64
}

fn lag(rows: &[RequestSummary], metrics: &Metrics) -> Option<Warning> {
    let late = rows.iter().filter(|row| row.lag > LATE).count() as u64;
    let p99 = metrics.get(metric::LAG_P99)?;
    if too_many_late(late, rows.len()) {
        let requests = counted(rows.len() as u64, "request");
        let message =
            format!("the client was over {LATE} late in sending or reading {} of {requests}; {RELIEF}", grouped(late));
        return Some(Warning::new(WarningCode::ClientOverloaded, message));
    }
    let message = || format!("the client was up to {p99:.1} ms late (p99), so times may be off by that much; {RELIEF}");
    let response = [Latency::Ttft, Latency::E2e].into_iter().find_map(|it| metrics.latency(it, Stat::P50));
    let is_minor = response.is_some_and(|response| p99 < MINOR_LAG_SHARE * response);
    (p99 > LAG_WARNING_MS).then(|| Warning::new(WarningCode::ClientLag, message()).minor_if(is_minor))
}

fn busy(cpu: f64) -> Option<Warning> {
    let code = if cpu > SATURATED_CPU { WarningCode::ClientOverloaded } else { WarningCode::ClientCpu };
    let message = || format!("one of the client's I/O threads used {} of a core; {RELIEF}", percent(cpu));
    (cpu > BUSY_CPU).then(|| Warning::new(code, message()))
}

/// Whether an I/O thread was so busy that it may have held replies back.
pub(crate) fn is_client_busy(run: &Run) -> bool {
    run.client.is_some_and(|client| client.busiest_thread_cpu > BUSY_CPU)
}

fn resources(totals: &Totals, end: &RunEnd) -> Option<Warning> {
    let message = match totals.errors.get(&ErrorKind::Client) {
        Some(error) => format!("{} could not be sent: {}", counted(error.count, "request"), error.message),
        None if end.shards.is_some_and(|sync| sync.lost.is_some()) => return None,
        None if end.stop == Some(StopReason::ClientFailed) => {
            "one of the client's threads failed during the run".into()
        }
        None => return None,
    };
    Some(Warning::new(WarningCode::ClientResources, message))
}

fn lost(totals: &Totals, end: &RunEnd) -> Option<Warning> {
    let message = "the server was lost during the run; look in its log for a crash";
    (end.stop == Some(StopReason::ServerLost) || totals.lost_the_server())
        .then(|| Warning::new(WarningCode::ServerLost, message))
}

fn nothing(totals: &Totals, metrics: &Metrics, end: &RunEnd, window: Option<Window>) -> Option<Warning> {
    let message = match (totals.successes, totals.requests) {
        (0, 0) if end.stop.is_some() => "the run was stopped before its warm-up had ended".into(),
        (0, 0) if totals.longest_retry_after.is_some() => {
            "the server's Retry-After kept every user waiting past the window".into()
        }
        (0, 0) => "no request was scheduled after the warm-up; measure for longer, or give --requests".into(),
        (0, requests) => format!("none of {} succeeded", counted(requests, "measured request")),
        _ if window.is_none() && end.stop.is_some_and(|stop| stop != StopReason::Killed) => {
            "the run was stopped too soon to show a steady load; to measure only a few requests, give --requests".into()
        }
        _ if end.stop == Some(StopReason::Killed)
            && metrics.iter().all(|(key, _)| key.parse::<LatencyMetric>().is_err()) =>
        {
            "too few requests had finished before the kill to show any latency".into()
        }
        _ => return None,
    };
    Some(Warning::new(WarningCode::NothingMeasured, message))
}

/// Whether other processes competed with the client and the server for their machine's cores.
fn busy_host(HostLoad { cores, busy_cpu, other_cpu }: HostLoad) -> Option<Warning> {
    let is_saturated = busy_cpu >= SATURATED_SHARE * f64::from(cores);
    let message = match other_cpu {
        Some(other) if other >= MIN_OTHER_CORES && (is_saturated || other >= MAX_OTHER_SHARE * f64::from(cores)) => {
            format!(
                "other processes used {other:.1} of the {cores} cores that client and server share, which may have slowed \
                 both; stop them, and measure again"
            )
        }
        None if is_saturated => format!(
            "{busy_cpu:.1} of the {cores} cores that client and server share were busy, and the server's share is \
             unknown; check that nothing else runs there"
        ),
        _ => return None,
    };
    Some(Warning::new(WarningCode::BusyHost, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_load_that_can_slow_the_server_is_reported() {
        let warns = |cores, busy_cpu, other_cpu| busy_host(HostLoad { cores, busy_cpu, other_cpu }).is_some();
        assert!(warns(2, 1.2, Some(1.0)) && warns(16, 15.9, Some(1.0)) && warns(2, 1.95, None));
        assert!(!warns(2, 2.0, Some(0.1)) && !warns(64, 9.0, Some(3.0)) && !warns(2, 1.0, None));
    }
}
