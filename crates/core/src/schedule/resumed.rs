//! The sessions that start part way.
//!
//! A closed loop has one for each user. How many an open loop has depends on how long calls take, so it begins with those
//! that its pauses alone keep open, and resumes more as replies show the server's speed.

use super::Schedule;
use super::open_session::OpenSession;
use crate::{CallTime, Nanos, RequestRecord, RequestStream};

impl Schedule<'_> {
    pub(super) fn resume_first_sessions(&mut self) {
        if self.plan.shape.rate().is_some() {
            return self.resume_arrivals(Nanos::ZERO);
        }
        while let Some(slot) = self.slots.next_unused()
            && self.resume_user(slot, Nanos::ZERO)
        {
            self.slots.take();
        }
    }

    /// Lets in the users who join in the course of a window that opens `at` that time.
    pub(super) fn admit_users(&mut self, at: Nanos) {
        for slot in self.slots.window_opens(at) {
            match self.slots.next_time(slot, at).is_some_and(|joins| self.resume_user(slot, joins)) {
                true => self.slots.take_joining(),
                false => self.slots.offer(slot, at),
            }
        }
    }

    pub(super) fn learn_call_time(&mut self, record: &RequestRecord) {
        if !self.resumable.is_empty() && self.plan.shape.rate().is_some() && record.succeeded() {
            self.calls = (self.calls.0 + 1, self.calls.1 + (record.end - record.due));
            self.resume_arrivals(record.end);
        }
    }

    fn resume_arrivals(&mut self, at: Nanos) {
        let call = CallTime { fixed_s: self.calls.1.secs() / self.calls.0.max(1) as f64, per_token_s: 0.0 };
        let wanted = self.plan.open_sessions(self.mean_path.seconds(call));
        while self.resumed < wanted
            && self.counted_phase_at(at).is_some()
            && let Some(session) = self.resumable.next()
        {
            self.resumed += 1;
            let has_room = self.slots.next_free().is_some_and(|free| free <= at);
            if has_room && self.plan.owns(session) {
                let slot = self.slots.take();
                if !self.resume(session, slot, at) {
                    self.slots.release(slot, at);
                }
            }
        }
    }

    fn resume_user(&mut self, slot: u32, at: Nanos) -> bool {
        let session = self.resumable.start + u64::from(self.plan.shard_id().place_of(slot));
        self.resumable.contains(&session) && self.resume(session, slot, at)
    }

    /// False where the source has no such session.
    fn resume(&mut self, session: u64, slot: u32, at: Nanos) -> bool {
        let Some(resumed) = self.source.resume(session) else { return false };
        let Some(turns) = resumed.next.first().map(|request| request.turns) else { return false };
        let mut open = OpenSession::new(slot, turns, resumed.dependencies);
        open.active = resumed.next.len() as u32;
        self.sessions.insert((RequestStream::Warmup, session), open);
        resumed.next.into_iter().for_each(|request| self.begin_pause(request, slot, at, Nanos::ZERO));
        true
    }
}
