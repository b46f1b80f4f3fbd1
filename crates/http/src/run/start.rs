//! A shard's run begins at a time that it shares with the others.

use std::time::Instant;

use jiff::Timestamp;
use tailmark_core::{Nanos, Observer, Start, StopReason};

use super::request_builder::RequestBuilder;
use super::shared::SharedState;

/// A shard that is less late than this catches up, and its lag says whether that mattered.
const MAX_CAUGHT_UP: Nanos = Nanos::from_secs(1);

#[derive(Default)]
pub(super) struct StartTime {
    /// `None` for as soon as every thread is ready.
    pub origin: Option<Instant>,
    pub late: Nanos,
    pub stop: Option<StopReason>,
}

pub(super) fn wait_for_start_time(
    shared: &SharedState,
    builder: &mut RequestBuilder,
    observer: &mut dyn Observer,
) -> StartTime {
    if shared.plan.shard.is_none() {
        return StartTime::default();
    }
    shared.wait_for_connections();
    let cancel = |stop| {
        shared.end();
        StartTime { stop: Some(stop), ..StartTime::default() }
    };
    let origin = match observer.start() {
        Start::Now => return StartTime::default(),
        Start::At(time) => instant_of(time),
        Start::Never(stop) => return cancel(stop),
    };
    let late = Nanos::from(origin.elapsed());
    if late > MAX_CAUGHT_UP {
        shared.lock().schedule.begin_late(late, |record| observer.record(record));
        if builder.prime().is_err() {
            return cancel(StopReason::ClientFailed);
        }
    }
    StartTime { origin: Some(origin), late, stop: None }
}

fn instant_of(time: Timestamp) -> Instant {
    let (ahead, now) = (time.duration_since(Timestamp::now()), Instant::now());
    let span = ahead.unsigned_abs();
    if ahead.is_negative() { now.checked_sub(span) } else { now.checked_add(span) }.unwrap_or(now)
}
