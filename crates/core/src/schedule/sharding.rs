//! What a schedule does for a shard: it walks the whole plan, and hands out only its own sessions.

use super::{Next, Schedule};
use crate::{ErrorKind, Failure, Nanos, Phase, RequestRecord, RequestStream, RunLength, ScheduledRequest};

impl Schedule<'_> {
    /// The first session of `sequence` that is still to come.
    pub fn next_session(&self, sequence: RequestStream) -> u64 {
        self.begun[sequence as usize]
    }

    /// The run's clock is at `now` already. Arrivals before that fail: sent at once, they would be a burst that the
    /// plan doesn't have.
    pub fn begin_late(&mut self, now: Nanos, mut missed: impl FnMut(RequestRecord)) {
        let failure = Failure::new(ErrorKind::Client, format!("shard {} began {now} late", self.plan.shard_id()));
        while let Some(record) = self.give_up_arrival(now) {
            missed(RequestRecord { end: record.due, cap_wait: Nanos::ZERO, outcome: failure.clone().into(), ..record });
        }
    }

    /// Moves on to the next session that is this shard's own.
    pub(super) fn skip_other_shards(&mut self) {
        match (self.plan.shard, self.plan.shape.rate()) {
            (None, _) => {}
            (_, Some(_)) => self.skip_arrivals(),
            (_, None) => [Phase::Warmup, Phase::Measured].into_iter().for_each(|it| self.skip_sessions(it)),
        }
    }

    fn skip_arrivals(&mut self) {
        let (own_phase, drain) = (self.phase, matches!(self.plan.length, RunLength::Time(_)).then_some(Phase::Drain));
        while let Some(phase) = self.counted_phase_at(self.cursor).or(drain)
            && let Some(scheduled) = self.request_of_another_shard(phase)
        {
            self.advance(&scheduled);
        }
        self.phase = own_phase;
        if !self.is_warming(self.cursor) {
            self.open_window(self.cursor);
        }
    }

    fn skip_sessions(&mut self, phase: Phase) {
        let has_more = |it: &Self| match (phase, it.plan.warmup, it.plan.length) {
            (Phase::Warmup, RunLength::Requests(count), _) => it.warmup_requests < count,
            (Phase::Measured, _, RunLength::Requests(count)) => it.promised < count,
            _ => true,
        };
        while has_more(self)
            && let Some(scheduled) = self.request_of_another_shard(phase)
        {
            self.count(&scheduled);
        }
    }

    fn request_of_another_shard(&self, phase: Phase) -> Option<ScheduledRequest> {
        let next = Next { due: self.cursor, released: self.cursor, phase, is_later_turn: false };
        (!self.plan.owns(self.next_session(phase.sequence()))).then(|| self.request_for(next))?
    }

    /// An open loop's window opens with an arrival, the one event that all shards know of.
    pub(super) fn is_before_shared_window(&self, due: Nanos) -> bool {
        self.plan.shard.is_some() && self.plan.shape.rate().is_some() && self.window_start.is_none_or(|it| due < it)
    }

    pub(super) fn shared_window_end(&self) -> Option<Nanos> {
        match (self.plan.shard, self.plan.length) {
            (Some(_), RunLength::Time(span)) if !self.is_exhausted => {
                Some(self.window_start.or_else(|| self.fixed_window_start())? + span)
            }
            _ => None,
        }
    }

    /// The last measured requests of other shards must not meet an emptying server. Their replies are like its own.
    pub(super) fn others_need_load_until(&self) -> Nanos {
        self.shared_window_end()
            .map_or(Nanos::ZERO, |end| (end + self.longest_reply).min(self.load_stopped.unwrap_or(Nanos::MAX)))
    }
}
