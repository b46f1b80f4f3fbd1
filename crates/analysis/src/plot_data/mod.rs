//! Any number of records, reduced to what a page can draw. Extremes survive it.

mod gauges;
mod run_timeline;

use std::collections::BTreeMap;

pub use gauges::{Gauge, TimeSeries};
pub use run_timeline::{RequestSpan, RunTimeline, RunTimelineBuilder};
use tailmark_core::metric::Latency;
use tailmark_core::{ErrorKind, Phase, RequestRecord};
use tailmark_stats::Sorted;

use crate::RequestSummary;

const LATENCIES: [Latency; 4] = [Latency::Ttft, Latency::Tpot, Latency::WorstGap, Latency::E2e];
/// In each decade of a tail. They make round percentiles.
const STEPS: [f64; 8] = [1.0, 1.25, 1.6, 2.0, 2.5, 4.0, 5.0, 8.0];
const SLOWEST: usize = 10;
/// Messages that hold a request's id are all different.
const MAX_MESSAGES: usize = 50;

/// The measured requests of the runs that count.
#[derive(Default)]
pub struct PlotData {
    pub tails: Vec<LatencyCdf>,
    /// By their first token, or else their end: each with its run's number.
    pub slowest: Vec<(usize, RequestSummary)>,
    pub errors: Errors,
    pub timeline: Option<RunTimeline>,
}

/// The distribution of one latency among the requests that succeeded.
pub struct LatencyCdf {
    pub latency: Latency,
    pub pooled: Vec<CdfPoint>,
    pub by_run: Vec<Vec<CdfPoint>>,
}

/// One request in `one_in` is slower. The last rank of a curve is its maximum, at the number of its requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CdfPoint {
    pub one_in: f64,
    pub millis: f64,
}

/// Counts by kind and message. Those whose message found no room have none.
#[derive(Default)]
pub struct Errors(pub BTreeMap<(ErrorKind, Option<String>), u64>);

impl Errors {
    fn add(&mut self, kind: ErrorKind, message: Option<String>, count: u64) {
        let key = (kind, message);
        let is_first_of_kind = || self.0.keys().all(|(known, _)| *known != kind);
        let has_room = self.0.len() < MAX_MESSAGES || self.0.contains_key(&key) || is_first_of_kind();
        *self.0.entry(if has_room { key } else { (kind, None) }).or_default() += count;
    }
}

/// Takes one run's records.
#[derive(Default)]
pub struct PlotDataBuilder {
    latencies: [Vec<f64>; LATENCIES.len()],
    slowest: Vec<RequestSummary>,
    errors: Errors,
}

fn slowness(row: &RequestSummary) -> f64 {
    row.latency(Latency::Ttft).or(row.latency(Latency::E2e)).unwrap_or(0.0)
}

impl PlotDataBuilder {
    pub fn add(&mut self, record: &RequestRecord) {
        if record.phase != Phase::Measured {
            return;
        }
        if let Some(failure) = record.failure() {
            self.errors.add(failure.kind, Some(failure.to_string()), 1);
        }
        let row = RequestSummary::of(record);
        self.latencies.iter_mut().zip(LATENCIES).for_each(|(values, latency)| values.extend(row.latency(latency)));
        let place = self.slowest.partition_point(|known| slowness(known) >= slowness(&row));
        if row.succeeded && place < SLOWEST {
            self.slowest.insert(place, row);
            self.slowest.truncate(SLOWEST);
        }
    }
}

impl PlotData {
    /// Each builder with its run's number.
    pub fn of(mut builders: Vec<(usize, PlotDataBuilder)>, timeline: Option<RunTimeline>) -> Self {
        builders.sort_by_key(|(number, _)| *number);
        let mut data = Self { timeline, ..Self::default() };
        for (at, latency) in LATENCIES.into_iter().enumerate() {
            let runs: Vec<_> =
                builders.iter_mut().filter_map(|(_, it)| Sorted::new(std::mem::take(&mut it.latencies[at]))).collect();
            if !runs.is_empty() {
                let (pooled, by_run) = (ranks(&Sorted::merged(&runs)), runs.iter().map(ranks).collect());
                data.tails.push(LatencyCdf { latency, pooled, by_run });
            }
        }
        for (number, builder) in builders {
            data.slowest.extend(builder.slowest.into_iter().map(|row| (number, row)));
            builder.errors.0.into_iter().for_each(|((kind, message), count)| data.errors.add(kind, message, count));
        }
        data.slowest.sort_by(|(_, a), (_, b)| slowness(b).total_cmp(&slowness(a)));
        data.slowest.truncate(SLOWEST);
        data
    }
}

fn ranks(values: &Sorted) -> Vec<CdfPoint> {
    let count = values.values().len() as f64;
    let steps = (0..).flat_map(|decade| STEPS.map(|step| step * 10f64.powi(decade))).take_while(|it| *it < count);
    let ranks = steps.map(|one_in| CdfPoint { one_in, millis: values.quantile(1.0 - 1.0 / one_in) });
    ranks.chain([CdfPoint { one_in: count, millis: values.max() }]).collect()
}
