//! The limit on the load after the window. Without one, a stalled request or a backlog would keep it going until they
//! time out.

use super::Schedule;
use crate::{Nanos, RequestRecord, RunLength, ScheduledRequest};

/// The drain adds no more than this share to the run's planned time, or to its estimated requests and tokens. The rest,
/// up to [`Budget::MAX_TIMES_ESTIMATE`](crate::Budget::MAX_TIMES_ESTIMATE), is room for the checks.
const MAX_DRAIN_SHARE: f64 = 0.9;

impl Schedule<'_> {
    /// Before the run, since the mean of a distribution of lengths takes too long for the thread that sends.
    pub(super) fn limit_drain(&mut self) {
        let requests = self.own_requests().filter(|_| matches!(self.plan.length, RunLength::Time(_)));
        self.drain_limit = requests.map(|it| it * (1.0 + MAX_DRAIN_SHARE)).map(|max| (max, self.plan.tokens_of(max)));
    }

    pub(super) fn drain_has_room_for(&self, scheduled: &ScheduledRequest) -> bool {
        let RunLength::Time(span) = self.plan.length else { return false };
        let planned = self.window_start_for(scheduled.due) + span;
        let asked = self.asked.plus(RequestRecord::begin(scheduled).reserved());
        let is_within_estimate = self.drain_limit.is_none_or(|(max_requests, max_tokens)| {
            (self.sent + 1) as f64 <= max_requests && max_tokens.max(asked) == max_tokens
        });
        is_within_estimate && scheduled.released.secs() < planned.secs() * (1.0 + MAX_DRAIN_SHARE)
    }

    /// Sessions whose next turn would be the drain's give up their slots, for which measured arrivals may be waiting.
    pub(super) fn stop_drain(&mut self, at: Nanos) {
        self.load_stopped = Some(at);
        self.call_off(at, Self::is_past_the_load);
    }

    /// Whether a later turn that is `due` then will never be sent.
    pub(super) fn is_past_the_load(&self, due: Nanos) -> bool {
        self.load_stopped.is_some() && self.counted_phase_at(due).is_none()
    }
}
