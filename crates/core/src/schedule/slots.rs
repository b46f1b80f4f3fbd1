//! The places that a shape has for sessions: a closed loop's users, a gate's batch, or the room under a cap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::{LoadModel, Nanos, Plan, RunLength};

pub(super) struct Slots<'a> {
    plan: &'a Plan,
    /// Those that no session has had yet, or that are left in a gate's batch.
    unused: Range<u32>,
    /// Those of users who join in the course of the window.
    joining_later: Range<u32>,
    freed: BinaryHeap<Reverse<(Nanos, u32)>>,
    taken: u64,
    window_start: Option<Nanos>,
    /// When the gate last opened.
    opened: Nanos,
}

impl<'a> Slots<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let own = |slots| plan.shard_id().own_among(slots);
        let width = own(plan.shape.width().unwrap_or(0));
        let first = match (plan.shape, &plan.course) {
            (LoadModel::Closed { .. }, Some(levels)) => own(levels.first() as u32),
            _ => width,
        };
        let (unused, joining_later, freed) = (0..first, first..width, BinaryHeap::new());
        Self { plan, unused, joining_later, freed, taken: 0, window_start: None, opened: Nanos::ZERO }
    }

    pub fn has_unused(&self) -> bool {
        !self.unused.is_empty()
    }

    pub fn next_unused(&self) -> Option<u32> {
        self.unused.clone().next()
    }

    /// From when the next one is free. `None` until a session ends.
    pub fn next_free(&self) -> Option<Nanos> {
        match self.plan.shape {
            LoadModel::Open { cap: None, .. } => Some(Nanos::ZERO),
            _ if self.has_unused() => Some(self.opened),
            LoadModel::Gated { .. } => None,
            _ => self.freed.peek().map(|Reverse((at, _))| *at),
        }
    }

    pub fn take(&mut self) -> u32 {
        self.taken += 1;
        self.unused.next().or_else(|| self.freed.pop().map(|Reverse((_, slot))| slot)).unwrap_or(0)
    }

    pub fn release(&mut self, slot: u32, at: Nanos) {
        self.taken -= 1;
        self.offer(slot, at);
        if let LoadModel::Gated { batch } = self.plan.shape
            && self.taken == 0
            && !self.has_unused()
        {
            self.opened = self.freed.drain().map(|Reverse((end, _))| end).max().unwrap_or(at);
            self.unused = 0..batch.get();
        }
    }

    /// False for a user who will have left by then.
    pub fn stays(&self, slot: u32, until: Nanos) -> bool {
        self.next_time(slot, until) == Some(until)
    }

    /// No more sessions join a gate's present batch.
    pub fn close_batch(&mut self) {
        if matches!(self.plan.shape, LoadModel::Gated { .. }) {
            self.unused = 0..0;
        }
    }

    /// Gives the slots of the users who join later. Each is to be offered, or taken.
    pub fn window_opens(&mut self, at: Nanos) -> Range<u32> {
        self.window_start = Some(at);
        std::mem::take(&mut self.joining_later)
    }

    pub fn take_joining(&mut self) {
        self.taken += 1;
    }

    pub fn offer(&mut self, slot: u32, at: Nanos) {
        let free = self.next_time(slot, at).filter(|_| self.plan.shape.width().is_some());
        self.freed.extend(free.map(|at| Reverse((at, slot))));
    }

    /// The first time from `at` on at which the load schedule has this slot.
    pub fn next_time(&self, slot: u32, at: Nanos) -> Option<Nanos> {
        match (self.plan.shape, &self.plan.course, self.plan.length, self.window_start) {
            (LoadModel::Closed { .. }, Some(levels), RunLength::Time(span), Some(start)) if at >= start => {
                levels.admits(self.plan.shard_id().place_of(slot), at - start, span).map(|offset| start + offset)
            }
            _ => Some(at),
        }
    }
}
