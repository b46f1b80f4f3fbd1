//! What a run that was cut short can say of its latencies. Slow requests are the likeliest to be in flight at any
//! moment, so those that finished are a biased sample.

use tailmark_core::metric::Latency;
use tailmark_core::{LoadModel, Nanos, Plan, RunLength, StopReason};

use super::RequestSummary;
use super::totals::Totals;

/// A percentile is reported only if the requests that did not finish can't raise it by more than this share.
pub(super) const MAX_BIAS: f64 = 0.05;

#[derive(Clone, Copy)]
pub(super) struct Censoring {
    is_cut: bool,
    /// Measured requests that left no record.
    pub missing: u64,
}

impl Censoring {
    pub fn new(plan: &Plan, totals: &Totals, rows: &[RequestSummary], stop: Option<StopReason>) -> Self {
        // A search judges the windows that it ends, with its own allowance for the requests in flight.
        let is_cut = stop.is_some_and(|stop| stop != StopReason::Decided);
        let missing = if stop == Some(StopReason::Killed) { in_flight_at_kill(plan, totals, rows) } else { 0 };
        Self { is_cut, missing }
    }

    /// The requests whose latency is unknown, among `rows` or missing from them.
    pub fn unknown(self, rows: &[RequestSummary]) -> u64 {
        let is_unfinished = |row: &&RequestSummary| self.is_cut && !row.succeeded && !row.failed && !row.hung_up;
        self.missing + rows.iter().filter(is_unfinished).count() as u64
    }
}

/// Sessions are numbered in order, so those in flight left gaps.
fn in_flight_at_kill(plan: &Plan, totals: &Totals, rows: &[RequestSummary]) -> u64 {
    let session_of = |id: u64| id / u64::from(plan.max_turns());
    let begun = totals.first_drain_id.map_or(session_of(totals.last_id) + 1, session_of);
    let gaps = ((begun as f64 * plan.own_share()) as u64).saturating_sub(totals.first_turns);
    // Later turns, and the latest requests, leave no gap.
    let of_gaps = (gaps as f64 * plan.mean_turns()).ceil() as u64;
    let in_flight = match plan.own_shape() {
        _ if totals.first_drain_id.is_some() => of_gaps,
        LoadModel::Closed { concurrency: users } | LoadModel::Gated { batch: users } => {
            u64::from(users.get()).saturating_sub(users_past_the_window(plan, rows))
        }
        LoadModel::Open { .. } => of_gaps + 1,
    };
    match plan.length {
        RunLength::Requests(count) => in_flight.min(count.saturating_sub(totals.requests)),
        RunLength::Time(_) => in_flight,
    }
}

/// A user whose reply ended after the window sent no further measured request.
fn users_past_the_window(plan: &Plan, rows: &[RequestSummary]) -> u64 {
    let (LoadModel::Closed { .. }, RunLength::Time(warmup), RunLength::Time(span)) =
        (plan.shape, plan.warmup, plan.length)
    else {
        return 0;
    };
    let ends = rows.iter().filter_map(|row| Some(row.due + Nanos::from_millis_f64(row.latency(Latency::E2e)?)));
    ends.filter(|end| *end >= warmup + span).count() as u64
}
