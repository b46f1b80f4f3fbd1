//! What follows when a turn ends: the turns that waited for it fall due, or its session gives up its slot.

use std::vec::Drain;

use super::open_session::OpenSession;
use super::{PausedTurn, Schedule};
use crate::{Failure, LoadModel, Nanos, Request, RequestRecord, RequestStream, RunLength, ScheduledRequest};

impl Schedule<'_> {
    /// The later turns that have got a due time since the last call, each with that time.
    pub fn take_upcoming(&mut self) -> Drain<'_, (Nanos, Request)> {
        self.upcoming.drain(..)
    }

    pub(super) fn open_session(&mut self, first: &ScheduledRequest) {
        let Request { sequence, session, turns, .. } = first.request;
        if turns > 1 {
            let open = OpenSession::new(first.slot, turns, self.source.dependencies(&first.request));
            self.sessions.insert((sequence, session), open);
        }
    }

    /// `paused` is the sum of the pauses before the request's own, which begins at `since`.
    pub(super) fn begin_pause(&mut self, request: Request, slot: u32, since: Nanos, paused: Nanos) {
        let due = since + request.think;
        self.thinking.insert((due, request.id), PausedTurn { request, slot, paused: paused + request.think });
        self.upcoming.push((due, request));
    }

    pub(super) fn continue_session(&mut self, scheduled: &ScheduledRequest, record: &RequestRecord) {
        let Request { sequence, session, turn, .. } = scheduled.request;
        let only_turn = || OpenSession::new(scheduled.slot, 1, Vec::new());
        let mut open = self.sessions.remove(&(sequence, session)).unwrap_or_else(only_turn);
        open.active -= 1;
        open.free_at = open.free_at.max(match self.plan.shape {
            // A request that timed out behind the cap ended before it had its slot.
            LoadModel::Open { .. } => record.end.max(scheduled.released),
            _ => record.end + record.failure().map_or(Nanos::ZERO, Failure::backoff),
        });
        let released = if record.succeeded() { open.complete(turn, record.end, scheduled.paused) } else { Vec::new() };
        for (turn, wait) in released {
            let Some(next) = self.source.request(sequence, session, turn) else { continue };
            let due = wait.since + next.think;
            if !self.slots.stays(open.slot, due) {
                open.free_at = open.free_at.max(due);
            } else if !self.is_left_behind(sequence, due) && !self.is_past_the_load(due) {
                (open.active, open.unreleased) = (open.active + 1, open.unreleased - 1);
                self.begin_pause(next, open.slot, wait.since, wait.paused);
            }
        }
        if open.active > 0 {
            self.sessions.insert((sequence, session), open);
            return;
        }
        self.slots.release(open.slot, open.free_at);
        if sequence == RequestStream::Main {
            self.make_up_for(open.unreleased.into(), record.end);
        }
    }

    /// Other sessions make up for the turns that one lost `at` that time, unless they would be a replay's second round,
    /// or another shard's.
    fn make_up_for(&mut self, lost: u64, at: Nanos) {
        if lost == 0 || self.plan.shard.is_some() || self.plan.shape.replay_speed().is_some() {
            return;
        }
        // An arrival that only makes up for lost turns was not waiting all the while.
        if self.plan.length == RunLength::Requests(self.promised) {
            self.cursor = self.cursor.max(at);
        }
        self.promised -= lost;
    }

    /// Calls off, `at` that time, the turns in a pause whose due time `is_unwanted`.
    pub(super) fn call_off(&mut self, at: Nanos, is_unwanted: impl Fn(&Self, Nanos) -> bool) {
        for ((due, id), turn) in std::mem::take(&mut self.thinking) {
            let key = (turn.request.sequence, turn.request.session);
            if !is_unwanted(self, due) {
                self.thinking.insert((due, id), turn);
            } else if let Some(open) = self.sessions.get_mut(&key).filter(|open| open.active > 1) {
                open.active -= 1;
            } else {
                self.sessions.remove(&key);
                self.slots.release(turn.slot, at);
            }
        }
    }
}
