//! When each request of a run falls due, and when the run is over.
//!
//! The HTTP client and the simulator drive this same state machine, so a load means the same in both. It is given the
//! time and never reads it.

mod drain;
mod later_turns;
mod open_session;
mod resumed;
mod sharding;
mod slots;

use std::collections::BTreeMap;
use std::ops::Range;

use self::open_session::OpenSession;
use self::slots::Slots;
use crate::{
    Budget, CriticalPath, LoadModel, Nanos, Phase, Plan, Request, RequestRecord, RequestSource, RequestStream, RunEnd,
    RunInput, RunLength, ScheduledRequest, StopReason, Tick, TokenUsage, Window,
};

/// How long drain requests get to end by themselves, which leaves the server idle for the next run.
const DRAIN_GRACE: Nanos = Nanos::from_secs(5);

/// What is to be sent next.
#[derive(Clone, Copy)]
struct Next {
    due: Nanos,
    released: Nanos,
    phase: Phase,
    is_later_turn: bool,
}

/// A later turn that waits only for its time.
#[derive(Clone, Copy)]
struct PausedTurn {
    request: Request,
    slot: u32,
    /// See [`RequestRecord::paused`].
    paused: Nanos,
}

pub struct Schedule<'a> {
    plan: &'a Plan,
    source: &'a dyn RequestSource,
    budget: Budget,
    spent_before: TokenUsage,
    /// The requests of this run so far, and the tokens that they asked for.
    sent: u64,
    asked: TokenUsage,
    /// The requests and tokens that the run may reach with its drain, where it has an estimate.
    drain_limit: Option<(f64, TokenUsage)>,
    /// When the drain reached its limit.
    load_stopped: Option<Nanos>,
    /// Sessions begun, by sequence.
    begun: [u64; 2],
    warmup_requests: u64,
    /// The turns of the measured sessions, less those that a failure called off.
    promised: u64,
    phase: Phase,
    window_start: Option<Nanos>,
    /// The next arrival of an open loop, or else the time at which the latest session was due.
    cursor: Nanos,
    slots: Slots<'a>,
    /// Those of more than one turn.
    sessions: BTreeMap<(RequestStream, u64), OpenSession>,
    /// By due time and id.
    thinking: BTreeMap<(Nanos, u64), PausedTurn>,
    /// Those of them that the backend has not been told of.
    upcoming: Vec<(Nanos, Request)>,
    /// The sessions that may yet start part way, and how many an open loop has had, in all shards.
    resumable: Range<u64>,
    resumed: u64,
    mean_path: CriticalPath,
    /// The number of replies so far, and the sum of their times.
    calls: (u64, Nanos),
    in_flight: u64,
    /// Those in flight that the run must see end: all but the drain's.
    awaited: u64,
    measured_in_flight: u64,
    last_awaited_end: Nanos,
    /// Of the measured requests that succeeded.
    longest_reply: Nanos,
    /// The budget or the corpus has run out.
    is_exhausted: bool,
    /// When and why, if that cost the run a request that counts.
    cut: Option<(Nanos, StopReason)>,
}

impl<'a> Schedule<'a> {
    pub fn new(input: &RunInput<'a>, source: &'a dyn RequestSource) -> Self {
        let mut schedule = Self {
            plan: input.plan,
            source,
            budget: input.budget,
            spent_before: input.budget.spent,
            sent: 0,
            asked: TokenUsage::default(),
            drain_limit: None,
            load_stopped: None,
            begun: [0; 2],
            warmup_requests: 0,
            promised: 0,
            phase: if input.plan.warmup.is_empty() { Phase::Measured } else { Phase::Warmup },
            window_start: None,
            cursor: Nanos::ZERO,
            slots: Slots::new(input.plan),
            sessions: BTreeMap::new(),
            thinking: BTreeMap::new(),
            upcoming: Vec::new(),
            resumable: input.plan.resumed_sessions(),
            resumed: 0,
            mean_path: input.plan.steady_state().map(|steady| CriticalPath::mean(&steady.paths)).unwrap_or_default(),
            calls: (0, Nanos::ZERO),
            in_flight: 0,
            awaited: 0,
            measured_in_flight: 0,
            last_awaited_end: Nanos::ZERO,
            longest_reply: Nanos::ZERO,
            is_exhausted: false,
            cut: None,
        };
        schedule.limit_drain();
        schedule.resume_first_sessions();
        schedule.fixed_window_start().into_iter().for_each(|start| schedule.admit_users(start));
        schedule.skip_other_shards();
        schedule.limit_if_overbilled();
        schedule
    }

    /// When the next request may be sent. `None` until one ends, or for good.
    pub fn next_release(&self) -> Option<Nanos> {
        self.next().map(|next| next.released)
    }

    /// The next request, if its time has come and it `is_ready`. Each must come back through [`Self::ended`].
    pub fn take(&mut self, now: Nanos, is_ready: impl FnOnce(&Request) -> bool) -> Option<ScheduledRequest> {
        let mut next = self.next().filter(|next| next.released <= now)?;
        if !next.is_later_turn && matches!(self.plan.shape, LoadModel::Closed { .. }) && self.slots.has_unused() {
            // No reply comes before a user's first request, so it is due whenever the client gets to it.
            self.cursor = self.cursor.max(now);
            next = Next { due: now, released: now, phase: self.phase_at(now)?, ..next };
        }
        let Some(mut scheduled) = self.request_for(next) else { return self.exhaust(next, StopReason::CorpusSpent) };
        if scheduled.phase == Phase::Drain && !self.drain_has_room_for(&scheduled) {
            self.stop_drain(scheduled.released);
            return None;
        }
        if !is_ready(&scheduled.request) {
            return None;
        }
        let reserved = RequestRecord::begin(&scheduled).reserved();
        if let Err(limit) = self.budget.reserve(reserved) {
            return self.exhaust(next, limit);
        }
        (self.sent, self.asked) = (self.sent + 1, self.asked.plus(reserved));
        if next.is_later_turn {
            self.thinking.pop_first();
        } else {
            scheduled.slot = self.slots.take();
            self.open_session(&scheduled);
        }
        self.advance(&scheduled);
        self.skip_other_shards();
        if scheduled.phase == Phase::Warmup && !self.is_warming(scheduled.due) {
            self.end_warmup(scheduled.due);
        }
        self.in_flight += 1;
        self.awaited += u64::from(scheduled.phase != Phase::Drain);
        self.measured_in_flight += u64::from(scheduled.phase == Phase::Measured);
        Some(scheduled)
    }

    /// For a request that has ended, or that the run's end cut off.
    pub fn charge(&mut self, record: &RequestRecord) {
        let excess = self.budget.excess;
        self.budget.settle(record.reserved(), record.used());
        if self.budget.excess != excess {
            self.limit_if_overbilled();
        }
    }

    fn limit_if_overbilled(&mut self) {
        if let Some(requests) = self.own_requests() {
            self.budget.limit_if_overbilled(self.spent_before, self.plan.tokens_of(requests), requests);
        }
    }

    /// Those that the dry run expects of this client in this run.
    fn own_requests(&self) -> Option<f64> {
        self.plan.requests_per_run().map(|requests| requests * self.plan.own_share())
    }

    /// The turns that this releases come from [`Self::take_upcoming`].
    pub fn ended(&mut self, scheduled: &ScheduledRequest, record: &RequestRecord) {
        self.charge(record);
        self.in_flight -= 1;
        self.measured_in_flight -= u64::from(record.phase == Phase::Measured);
        if record.phase != Phase::Drain {
            self.awaited -= 1;
            self.last_awaited_end = self.last_awaited_end.max(record.end);
        }
        if record.phase == Phase::Measured && record.succeeded() {
            self.longest_reply = self.longest_reply.max(record.end - record.start);
        }
        self.continue_session(scheduled, record);
        self.learn_call_time(record);
    }

    /// When the run ends, once nothing that counts is left to send or to wait for.
    pub fn ends_at(&self) -> Option<Nanos> {
        let grace = if self.in_flight == 0 { Nanos::ZERO } else { DRAIN_GRACE };
        let last_end = self.last_awaited_end.max(self.others_need_load_until());
        (self.awaited == 0 && !self.has_more_to_measure()).then_some(last_end + grace)
    }

    pub fn tick(&self, now: Nanos) -> Tick {
        // A shard knows it beforehand.
        let window_start = self.window_start.filter(|start| *start <= now);
        Tick { now, phase: self.phase, window_start, in_flight: self.in_flight }
    }

    /// Ends the run at `now`. Arrivals that were due and never sent become unfinished records.
    pub fn close(&mut self, now: Nanos, stop: Option<StopReason>, mut unsent: impl FnMut(RequestRecord)) -> RunEnd {
        // A stop that comes when only the drain is left has cost the run nothing.
        let stop = stop.filter(|_| self.ends_at().is_none() || self.shared_window_end().is_some_and(|end| now < end));
        let until = self.cut.map(|(at, _)| at).or(stop.map(|_| now)).unwrap_or(Nanos::MAX);
        while stop.is_some()
            && let Some(record) = self.give_up_arrival(now)
        {
            unsent(record);
        }
        let window = match (self.plan.length, self.window_start.or_else(|| self.fixed_window_start())) {
            (RunLength::Time(span), Some(from)) if from < until => {
                // Half a batch is all prefill or all decoding, so a gate's window takes in the whole of its last.
                let is_gated = matches!(self.plan.shape, LoadModel::Gated { .. });
                let last_end = if self.awaited == 0 { self.last_awaited_end } else { now };
                Some(Window { from, to: until.min(if is_gated { last_end.max(from + span) } else { from + span }) })
            }
            _ => None,
        };
        RunEnd {
            window,
            stop: stop.or(self.cut.map(|(_, limit)| limit)),
            load_stopped: self.load_stopped,
            spent: self.budget.spent,
            ..RunEnd::default()
        }
    }

    /// The next arrival that counts, if it was due before `now`.
    fn give_up_arrival(&mut self, now: Nanos) -> Option<RequestRecord> {
        let phase = self.phase_of_arrival().filter(|_| self.cursor < now)?;
        let scheduled = self.request_for(Next { due: self.cursor, released: now, phase, is_later_turn: false })?;
        self.advance(&scheduled);
        self.skip_other_shards();
        Some(RequestRecord::begin(&scheduled))
    }

    fn next(&self) -> Option<Next> {
        let first_turn = self.slots.next_free().and_then(|free| {
            let released = free.max(self.cursor);
            let due = if self.plan.shape.rate().is_some() { self.cursor } else { released };
            Some(Next { due, released, phase: self.phase_at(due)?, is_later_turn: false })
        });
        let later_turn = self.thinking.first_key_value().and_then(|(&(due, _), PausedTurn { request, .. })| {
            let phase = match (self.plan.length, request.sequence) {
                (RunLength::Time(_), _) if self.is_before_shared_window(due) => Phase::Warmup,
                (RunLength::Time(_), _) => self.phase_at(due)?,
                (RunLength::Requests(_), RequestStream::Warmup) => Phase::Warmup,
                (RunLength::Requests(_), RequestStream::Main) => Phase::Measured,
            };
            Some(Next { due, released: due, phase, is_later_turn: true })
        });
        later_turn.into_iter().chain(first_turn).min_by_key(|next| next.released).filter(|_| !self.is_exhausted)
    }

    fn is_warming(&self, due: Nanos) -> bool {
        match self.plan.warmup {
            RunLength::Requests(count) => self.warmup_requests < count,
            RunLength::Time(span) => due < span,
        }
    }

    /// A set number of requests is the same in every run only if the warm-up's sessions end with it.
    fn is_left_behind(&self, sequence: RequestStream, due: Nanos) -> bool {
        sequence == RequestStream::Warmup && matches!(self.plan.length, RunLength::Requests(_)) && !self.is_warming(due)
    }

    /// The phase of a session that begins at `due`, or by the clock of any request. `None` where there is to be none.
    fn phase_at(&self, due: Nanos) -> Option<Phase> {
        let has_waiting_arrival = || self.phase_of_arrival().is_some();
        self.counted_phase_at(due).or_else(|| match self.plan.length {
            _ if self.load_stopped.is_some() => None,
            RunLength::Time(_) if self.measured_in_flight > 0 || has_waiting_arrival() => Some(Phase::Drain),
            RunLength::Time(_) if due < self.others_need_load_until() => Some(Phase::Drain),
            _ => None,
        })
    }

    fn counted_phase_at(&self, due: Nanos) -> Option<Phase> {
        match self.plan.length {
            _ if self.is_warming(due) => Some(Phase::Warmup),
            RunLength::Requests(count) => (self.promised < count).then_some(Phase::Measured),
            RunLength::Time(span) => (due < self.window_start_for(due) + span).then_some(Phase::Measured),
        }
    }

    /// Of an open loop's next arrival, if it counts. It may be waiting for a slot.
    fn phase_of_arrival(&self) -> Option<Phase> {
        self.plan.shape.rate().filter(|_| !self.is_exhausted).and_then(|_| self.counted_phase_at(self.cursor))
    }

    /// A closed loop's window opens by the clock. Others open with a request, so that arrivals keep their offsets.
    fn fixed_window_start(&self) -> Option<Nanos> {
        match (self.plan.shape, self.plan.warmup) {
            (LoadModel::Closed { .. }, RunLength::Time(span)) => Some(span),
            (LoadModel::Closed { .. }, RunLength::Requests(0)) if self.plan.shard.is_some() => Some(Nanos::ZERO),
            _ => None,
        }
    }

    fn window_start_for(&self, due: Nanos) -> Nanos {
        self.window_start.or_else(|| self.fixed_window_start()).unwrap_or(due)
    }

    fn has_more_to_measure(&self) -> bool {
        self.phase_of_arrival().is_some() || self.next().is_some_and(|next| next.phase != Phase::Drain)
    }

    /// `None` where the source has run out.
    fn request_for(&self, Next { due, released, phase, is_later_turn }: Next) -> Option<ScheduledRequest> {
        if is_later_turn {
            let (_, &PausedTurn { request, slot, paused }) = self.thinking.first_key_value()?;
            return Some(ScheduledRequest { request, phase, due, released, slot, session_turns: 0, paused });
        }
        let mut request = self.source.request(phase.sequence(), self.begun[phase.sequence() as usize], 0)?;
        let session_turns = if self.plan.max_turns() > 1 { request.turns } else { 0 };
        if let (RunLength::Requests(count), Phase::Measured) = (self.plan.length, phase) {
            request.turns = u64::from(request.turns).min(count - self.promised) as u32;
        }
        Some(ScheduledRequest { request, phase, due, released, slot: 0, session_turns, paused: Nanos::ZERO })
    }

    fn exhaust(&mut self, next: Next, why: StopReason) -> Option<ScheduledRequest> {
        self.cut = self.has_more_to_measure().then_some((next.due, why));
        self.load_stopped = self.load_stopped.or(self.cut.is_none().then_some(next.released));
        self.is_exhausted = true;
        None
    }

    fn advance(&mut self, scheduled: &ScheduledRequest) {
        let ScheduledRequest { request, phase, due, .. } = *scheduled;
        self.phase = phase;
        self.count(scheduled);
        if phase != Phase::Warmup {
            self.open_window(due);
        }
        if request.turn == 0 {
            self.cursor = due + self.gap_after(due, request.gap);
        }
    }

    fn count(&mut self, &ScheduledRequest { request, phase, .. }: &ScheduledRequest) {
        // A shard can't know when another's later turns are sent.
        self.warmup_requests += u64::from(phase == Phase::Warmup && (request.turn == 0 || self.plan.shard.is_none()));
        if request.turn == 0 {
            self.begun[request.sequence as usize] += 1;
            self.promised += if request.sequence == RequestStream::Main { request.turns.into() } else { 0 };
        }
    }

    /// Unless it is open.
    fn open_window(&mut self, due: Nanos) {
        if self.window_start.is_none() {
            self.window_start = Some(self.window_start_for(due));
            self.admit_users(self.window_start_for(due));
        }
    }

    /// `gap` is that of the shape's own rate, which is a load schedule's highest.
    fn gap_after(&self, due: Nanos, gap: Nanos) -> Nanos {
        let (Some(levels), RunLength::Time(span)) = (&self.plan.course, self.plan.length) else { return gap };
        let arrivals = gap.secs() * levels.peak();
        match self.window_start {
            _ if gap.is_zero() => gap,
            Some(start) => levels.time_for(arrivals, due - start, span),
            None => Nanos::from_secs_f64(arrivals / levels.first()),
        }
    }

    /// Follows the last request of a warm-up that is counted in requests.
    fn end_warmup(&mut self, at: Nanos) {
        // A batch never mixes warm-up and measured requests.
        self.slots.close_batch();
        if self.is_left_behind(RequestStream::Warmup, at) {
            self.call_off(at, |_, _| true);
        }
    }
}
