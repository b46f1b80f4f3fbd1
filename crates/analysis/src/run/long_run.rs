//! How far a latency may rise in an open loop that goes on, seen from one short run.
//!
//! Near saturation a queue builds and clears over minutes. A short run begins empty and holds few such cycles, so it
//! understates the tail. Both show in its requests: they wait far longer than the quickest, and each waits about as
//! long as the one before. The numbers here were set on simulated servers.

use tailmark_core::metric::{Latency, LatencyMetric, Stat};
use tailmark_core::{Nanos, Plan, RequestRecord};
use tailmark_stats::{MeanEstimate, Sorted, effective_size};

use super::RequestSummary;
use crate::result::{Metrics, SloCheck};
use crate::statistic::statistic;

/// A run that holds this many independent waits may rise by the factor between its typical wait and its quickest.
const FEW_CYCLES: f64 = 17.0;
/// With fewer, it may rise by at most this power of that factor.
const MAX_POWER: f64 = 5.0;
const QUICKEST: f64 = 0.02;

/// The first gaps of a run's first replies met a server that was nearly empty.
const FIRST_REPLIES: usize = 3;
const FIRST_GAPS: usize = 16;

/// `checks` are those of the plan's SLO. A replay or a ramp is itself the question, and has no long run.
pub(super) fn extend(checks: &mut [SloCheck], plan: &Plan, rows: &[RequestSummary]) {
    if checks.is_empty() || !plan.is_steady_open_loop() {
        return;
    }
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|row| row.due);
    for (check, limit) in checks.iter_mut().zip(&plan.slo.0).filter(|(_, it)| it.metric.latency != Latency::Session) {
        let LatencyMetric { latency, stat } = limit.metric;
        let own = rise(&rows, latency, stat).map(|(_, factor)| factor);
        // A wait for the first token adds to the whole, beside which it looks small.
        let includes_wait = matches!(latency, Latency::E2e | Latency::FirstAnswer);
        let of_wait = includes_wait.then(|| rise(&rows, Latency::Ttft, stat)).flatten();
        let added = of_wait.map_or(0.0, |(wait, factor)| wait * (factor - 1.0));
        check.long_run_ms = check.value_ms.zip(own).map(|(value, factor)| (value * factor).max(value + added));
    }
}

/// The statistic of `rows`, which are in the order of arrival, and the factor by which it may rise.
fn rise(rows: &[&RequestSummary], latency: Latency, stat: Stat) -> Option<(f64, f64)> {
    let values = rows.iter().filter_map(|row| row.held_to(latency)).filter(|it| it.is_finite() && *it > 0.0);
    let (sorted, logs) = (Sorted::new(values.clone().collect())?, values.map(f64::ln).collect::<Vec<_>>());
    let spread = (MeanEstimate::of(&logs)?.mean - sorted.quantile(QUICKEST).ln()).max(0.0);
    let shortness = effective_size(&logs).recip() - (logs.len() as f64).recip();
    Some((statistic(stat, &sorted), (spread * (FEW_CYCLES * shortness).powi(2).min(MAX_POWER)).exp()))
}

/// When each of the earliest replies was due, and the mean of its first gaps in milliseconds.
#[derive(Default)]
pub(super) struct UnloadedPace(Vec<(Nanos, f64)>);

impl UnloadedPace {
    pub fn add(&mut self, record: &RequestRecord) {
        let gaps = &record.gaps()[..record.gaps().len().min(FIRST_GAPS)];
        let place = self.0.partition_point(|(due, _)| *due <= record.due);
        if place < FIRST_REPLIES && !gaps.is_empty() && record.succeeded() && !record.came_at_once() {
            self.0.insert(place, (record.due, gaps.iter().copied().sum::<Nanos>().millis() / gaps.len() as f64));
            self.0.truncate(FIRST_REPLIES);
        }
    }

    /// Whether the run's last measured request fell due before the server could have settled.
    ///
    /// A server that batches has no queue until its batch or its KV pool is full. Until then, too much load only slows
    /// every stream. As in a processor-sharing queue, the time to settle is about a reply's time times that slowdown.
    pub fn is_unsettled(&self, rows: &[RequestSummary], metrics: &Metrics) -> Option<bool> {
        let mean = |latency: Latency| metrics.latency(latency, Stat::Mean);
        let unloaded =
            Some(self.0.iter().map(|(_, gap)| gap).sum::<f64>() / self.0.len() as f64).filter(|it| *it > 0.0)?;
        let (reply, slowdown) = (mean(Latency::E2e)? - mean(Latency::Ttft)?, mean(Latency::Itl)? / unloaded);
        Some(reply * slowdown.max(1.0) > rows.iter().map(|row| row.due).max()?.millis())
    }
}
