//! When each request of a run falls due, and when the run is over.
//!
//! The HTTP client and the simulator drive this same state machine, so a load means the same in both. It is told the
//! time and never reads it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{
    Budget, ErrorKind, Extent, Lane, Nanos, Phase, Plan, Pulse, Record, Request, RunEnd, RunOrder, Shape, Source, Stop,
    Window,
};

/// How long drain requests get to end by themselves, which leaves the server idle for the next run.
const DRAIN_GRACE: Nanos = Nanos::from_secs(5);
/// A closed loop would spin on a server that refuses connections.
const PAUSE_AFTER_REFUSAL: Nanos = Nanos::from_millis(100);

/// Leave to send one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub request: Request,
    pub phase: Phase,
    pub due: Nanos,
    /// Later than `due` only after a wait behind the cap on concurrency.
    pub released: Nanos,
}

pub struct Schedule<'a> {
    plan: &'a Plan,
    source: &'a dyn Source,
    budget: Budget,
    /// Requests issued, by lane.
    issued: [u64; 2],
    phase: Phase,
    window_start: Option<Nanos>,
    /// The next arrival of an open loop, the opening of a gate, or the latest due time of a closed loop.
    cursor: Nanos,
    /// Slots that no request has had yet, or places left in a gate's batch.
    unused_slots: u32,
    freed_slots: BinaryHeap<Reverse<Nanos>>,
    in_flight: u64,
    /// Those in flight that the run must see end: all but the drain's.
    awaited: u64,
    measured_in_flight: u64,
    last_awaited_end: Nanos,
    /// When the budget ran out, and which limit it was.
    exhausted: Option<(Nanos, Stop)>,
}

impl<'a> Schedule<'a> {
    pub fn new(order: &RunOrder<'a>, source: &'a dyn Source) -> Self {
        Self {
            plan: order.plan,
            source,
            budget: order.budget,
            issued: [0; 2],
            phase: if order.plan.warmup.is_empty() { Phase::Measured } else { Phase::Warmup },
            window_start: None,
            cursor: Nanos::ZERO,
            unused_slots: order.plan.shape.width().unwrap_or(0),
            freed_slots: BinaryHeap::new(),
            in_flight: 0,
            awaited: 0,
            measured_in_flight: 0,
            last_awaited_end: Nanos::ZERO,
            exhausted: None,
        }
    }

    /// When the next request may be sent. `None` until one ends, or for good.
    pub fn next_release(&self) -> Option<Nanos> {
        let (due, released) = self.next_times()?;
        self.phase_at(due).map(|_| released)
    }

    /// The next request, if its time has come and its lane `is_ready`. Each must come back through [`Self::ended`].
    pub fn take(&mut self, now: Nanos, is_ready: impl FnOnce(Lane) -> bool) -> Option<Ticket> {
        let (mut due, mut released) = self.next_times().filter(|(_, released)| *released <= now)?;
        if matches!(self.plan.shape, Shape::Closed { .. }) && self.unused_slots > 0 {
            // No reply comes before a user's first request, so it is due whenever the client gets to it.
            (due, released) = (now, now);
        }
        let ticket = self.ticket(due, released).filter(|ticket| is_ready(ticket.phase.lane()))?;
        if let Err(limit) = self.budget.reserve(Record::begin(&ticket).reserved()) {
            self.exhausted = Some((due, limit));
            return None;
        }
        self.advance(&ticket);
        if self.unused_slots > 0 {
            self.unused_slots -= 1;
        } else {
            self.freed_slots.pop();
        }
        // A batch never mixes warm-up and measured requests.
        let warmed_up = ticket.phase == Phase::Warmup && self.phase_at(due) != Some(Phase::Warmup);
        if warmed_up && matches!(self.plan.shape, Shape::Gated { .. }) {
            self.unused_slots = 0;
        }
        self.in_flight += 1;
        self.awaited += u64::from(ticket.phase != Phase::Drain);
        self.measured_in_flight += u64::from(ticket.phase == Phase::Measured);
        Some(ticket)
    }

    pub fn ended(&mut self, record: &Record) {
        self.budget.settle(record.reserved(), record.used());
        self.in_flight -= 1;
        self.measured_in_flight -= u64::from(record.phase == Phase::Measured);
        if record.phase != Phase::Drain {
            self.awaited -= 1;
            self.last_awaited_end = self.last_awaited_end.max(record.end);
        }
        let refused =
            record.failure().is_some_and(|failure| matches!(failure.kind, ErrorKind::Connect | ErrorKind::Client));
        let next_due = if refused { record.end + PAUSE_AFTER_REFUSAL } else { record.end };
        match self.plan.shape {
            Shape::Closed { .. } => self.freed_slots.push(Reverse(next_due)),
            // A request that timed out behind the cap ended before it had its slot.
            Shape::Open { cap: Some(_), .. } => {
                self.freed_slots.push(Reverse(record.end.max(record.due + record.cap_wait)));
            }
            Shape::Open { cap: None, .. } => {}
            Shape::Gated { batch } => {
                self.freed_slots.push(Reverse(next_due));
                if self.in_flight == 0 && self.unused_slots == 0 {
                    self.cursor = self.freed_slots.drain().map(|Reverse(end)| end).max().unwrap_or(next_due);
                    self.unused_slots = batch.get();
                }
            }
        }
    }

    /// When the run ends, once nothing that counts is left to send or to wait for.
    pub fn ends_at(&self) -> Option<Nanos> {
        let grace = if self.in_flight == 0 { Nanos::ZERO } else { DRAIN_GRACE };
        (self.awaited == 0 && !self.has_more_to_measure()).then_some(self.last_awaited_end + grace)
    }

    pub fn pulse(&self, now: Nanos) -> Pulse {
        Pulse { now, phase: self.phase, window_start: self.window_start, in_flight: self.in_flight }
    }

    /// Ends the run at `now`. Arrivals that were due and never sent become unfinished records.
    pub fn close(&mut self, now: Nanos, stop: Option<Stop>, mut unsent: impl FnMut(Record)) -> RunEnd {
        let cut = self.exhausted.filter(|(at, _)| matches!(self.phase_at(*at), Some(Phase::Warmup | Phase::Measured)));
        // A stop that comes when only the drain is left has cost the run nothing.
        let stop = stop.filter(|_| self.ends_at().is_none());
        let until = cut.map(|(at, _)| at).or(stop.map(|_| now)).unwrap_or(Nanos::MAX);
        if stop.is_some() && cut.is_none() && self.plan.shape.rate().is_some() {
            while let Some(ticket) = self.ticket(self.cursor, now).filter(|t| t.due < now && t.phase != Phase::Drain) {
                self.advance(&ticket);
                unsent(Record::begin(&ticket));
            }
        }
        let window = match (self.plan.length, self.window_start.or_else(|| self.fixed_window_start())) {
            (Extent::Time(span), Some(from)) if from < until => {
                // Half a batch is all prefill or all decoding, so a gate's window takes in the whole of its last.
                let is_gated = matches!(self.plan.shape, Shape::Gated { .. });
                let last_end = if self.awaited == 0 { self.last_awaited_end } else { now };
                Some(Window { from, to: until.min(if is_gated { last_end.max(from + span) } else { from + span }) })
            }
            _ => None,
        };
        RunEnd { window, stop: stop.or(cut.map(|(_, limit)| limit)), spent: self.budget.spent, client: None }
    }

    /// When the next request is due, and when a slot lets it go.
    fn next_times(&self) -> Option<(Nanos, Nanos)> {
        if self.exhausted.is_some() {
            return None;
        }
        let slot =
            || if self.unused_slots > 0 { Some(Nanos::ZERO) } else { self.freed_slots.peek().map(|slot| slot.0) };
        match self.plan.shape {
            Shape::Closed { .. } => slot().map(|free| (free.max(self.cursor), free.max(self.cursor))),
            Shape::Open { cap: None, .. } => Some((self.cursor, self.cursor)),
            Shape::Open { cap: Some(_), .. } => slot().map(|free| (self.cursor, free.max(self.cursor))),
            Shape::Gated { .. } => (self.unused_slots > 0).then_some((self.cursor, self.cursor)),
        }
    }

    /// The phase of a request that falls due next, at `due`. `None` when there is to be no such request.
    fn phase_at(&self, due: Nanos) -> Option<Phase> {
        let warming = match self.plan.warmup {
            Extent::Requests(count) => self.issued[Lane::Warmup as usize] < count,
            Extent::Time(span) => due < span,
        };
        if warming && self.window_start.is_none() {
            return Some(Phase::Warmup);
        }
        match self.plan.length {
            Extent::Requests(count) => (self.issued[Lane::Main as usize] < count).then_some(Phase::Measured),
            Extent::Time(span) if due < self.window_start_for(due) + span => Some(Phase::Measured),
            Extent::Time(_) => (self.measured_in_flight > 0).then_some(Phase::Drain),
        }
    }

    /// A closed loop's window opens by the clock. Others open with a request, so that arrivals keep their offsets.
    fn fixed_window_start(&self) -> Option<Nanos> {
        match (self.plan.shape, self.plan.warmup) {
            (Shape::Closed { .. }, Extent::Time(span)) => Some(span),
            _ => None,
        }
    }

    fn window_start_for(&self, due: Nanos) -> Nanos {
        self.window_start.or_else(|| self.fixed_window_start()).unwrap_or(due)
    }

    fn has_more_to_measure(&self) -> bool {
        let due = self.next_times().map_or(self.cursor, |(due, _)| due);
        self.exhausted.is_none() && matches!(self.phase_at(due), Some(Phase::Warmup | Phase::Measured))
    }

    fn ticket(&self, due: Nanos, released: Nanos) -> Option<Ticket> {
        let phase = self.phase_at(due)?;
        let request = self.source.request(phase.lane(), self.issued[phase.lane() as usize]);
        Some(Ticket { request, phase, due, released })
    }

    fn advance(&mut self, ticket: &Ticket) {
        self.issued[ticket.phase.lane() as usize] += 1;
        self.phase = ticket.phase;
        if ticket.phase != Phase::Warmup {
            self.window_start = Some(self.window_start_for(ticket.due));
        }
        self.cursor = match self.plan.shape {
            Shape::Open { .. } => ticket.due + ticket.request.gap,
            _ => ticket.due,
        };
    }
}
