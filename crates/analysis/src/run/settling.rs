//! How long an open loop takes to reach its steady state in a server that batches.
//!
//! Such a server has no queue until its batch or its KV pool is full. Until then, too much load only slows every
//! stream. As in a processor-sharing queue, the time to settle is about a reply's time multiplied by that slowdown.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{Nanos, RequestRecord};

use super::RequestSummary;
use crate::result::Metrics;

/// The first gaps of a run's first replies met a server that was nearly empty.
const FIRST_REPLIES: usize = 3;
const FIRST_GAPS: usize = 16;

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
    pub fn is_unsettled(&self, rows: &[RequestSummary], metrics: &Metrics) -> Option<bool> {
        let mean = |latency: Latency| metrics.latency(latency, Stat::Mean);
        let unloaded =
            Some(self.0.iter().map(|(_, gap)| gap).sum::<f64>() / self.0.len() as f64).filter(|it| *it > 0.0)?;
        let (reply, slowdown) = (mean(Latency::E2e)? - mean(Latency::Ttft)?, mean(Latency::Itl)? / unloaded);
        Some(reply * slowdown.max(1.0) > rows.iter().map(|row| row.due).max()?.millis())
    }
}
