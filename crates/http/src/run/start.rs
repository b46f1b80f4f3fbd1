//! A shard's run begins at a time that it shares with the others.

use std::time::Instant;

use jiff::Timestamp;
use tailmark_core::{Nanos, Observer, Start, StopReason};

use super::request_builder::Feeder;
use super::shared::SharedState;

/// A shard that is less late than this catches up, and its lag says whether that mattered.
const MAX_CAUGHT_UP: Nanos = Nanos::from_secs(1);

#[derive(Default)]
pub(super) struct Began {
    /// `None` for as soon as every thread is ready.
    pub origin: Option<Instant>,
    pub late: Nanos,
    pub stop: Option<StopReason>,
}

pub(super) fn await_word(board: &SharedState, feeder: &mut Feeder, observer: &mut dyn Observer) -> Began {
    if board.plan.shard.is_none() {
        return Began::default();
    }
    board.wait_for_connections();
    let call_off = |stop| {
        board.end();
        Began { stop: Some(stop), ..Began::default() }
    };
    let origin = match observer.start() {
        Start::Now => return Began::default(),
        Start::At(time) => instant_of(time),
        Start::Never(stop) => return call_off(stop),
    };
    let late = Nanos::from(origin.elapsed());
    if late > MAX_CAUGHT_UP {
        board.lock().schedule.begin_late(late, |record| observer.record(record));
        if feeder.prime().is_err() {
            return call_off(StopReason::ClientFailed);
        }
    }
    Began { origin: Some(origin), late, stop: None }
}

fn instant_of(time: Timestamp) -> Instant {
    let (ahead, now) = (time.duration_since(Timestamp::now()), Instant::now());
    let span = ahead.unsigned_abs();
    if ahead.is_negative() { now.checked_sub(span) } else { now.checked_add(span) }.unwrap_or(now)
}
