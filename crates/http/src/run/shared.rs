//! What a run's threads share: the schedule, the requests that are ready, and the records that are finished.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use mio::Waker;
use tailmark_core::{
    LoadModel, Nanos, Outcome, Plan, Request, RequestSource, RequestStream, RunInput, Schedule, ScheduledRequest, Tick,
};

use super::RunTarget;
use super::in_flight::{Finished, Prepared};
use crate::decode::ReplyText;

/// A thread that has its share leaves an arrival to the others for this long.
const HANDOFF_WAIT: Nanos = Nanos::from_micros(300);
/// How soon to look again when the builder is behind.
const BUILDER_WAIT: Nanos = Nanos::from_micros(200);
/// A later turn is written no sooner before it is due, so that a session in a long pause holds no request.
const WRITE_AHEAD: Nanos = Nanos::from_secs(2);

pub(super) struct SharedState<'a> {
    pub target: RunTarget<'a>,
    pub plan: &'a Plan,
    /// This client's part of the plan's.
    pub shape: LoadModel,
    state: Mutex<State<'a>>,
    refill: Condvar,
    ending: Condvar,
    over: AtomicBool,
    origin: OnceLock<Instant>,
    /// The first I/O threads that have yet to open their connections, and the main thread.
    unready: AtomicUsize,
    threads: AtomicUsize,
    workers: Vec<WorkerHandle>,
}

pub(super) struct State<'a> {
    pub schedule: Schedule<'a>,
    /// First turns, by sequence and in their order.
    pub ready: [VecDeque<Prepared>; 2],
    /// Later turns, by id.
    pub ready_turns: HashMap<u64, Prepared>,
    /// Later turns that the builder has yet to write, by due time and id.
    unwritten: BTreeMap<(Nanos, u64), PendingTurn>,
    /// The builder is woken when a sequence falls to this.
    pub low_water: usize,
    pub warmup_is_over: bool,
    finished: Vec<Finished>,
}

pub(super) struct PendingTurn {
    pub request: Request,
    pub earlier_replies: Vec<String>,
    /// `None` where its prompt holds no reply of the server's.
    pub last_reply: Option<Option<ReplyText>>,
}

impl State<'_> {
    /// Queues the schedule's new later turns for the builder, and says whether there were any. They may follow `ended`.
    fn queue_upcoming(&mut self, mut ended: Option<&mut Finished>) -> bool {
        let before = self.unwritten.len();
        for (due, request) in self.schedule.take_upcoming() {
            let carries_reply = |ended: &mut &mut Finished| {
                ended.scheduled.request.keeps_reply && ended.scheduled.request.id + 1 == request.id
            };
            let mut turn = PendingTurn { request, earlier_replies: Vec::new(), last_reply: None };
            if let Some(Finished { replies, text, record, .. }) = ended.take_if(carries_reply) {
                turn.earlier_replies = std::mem::take(replies);
                // The text is also needed where the server did not count it.
                turn.last_reply = Some(if record.output_tokens.is_some() { text.take() } else { text.clone() });
            }
            self.unwritten.insert((due, request.id), turn);
        }
        self.unwritten.len() > before
    }

    /// When the builder is to write the next later turn.
    fn next_write(&self) -> Option<Nanos> {
        self.unwritten.first_key_value().map(|((due, _), _)| *due - WRITE_AHEAD)
    }

    /// The later turn that is due first, if it is time to write that.
    pub fn take_unwritten(&mut self, now: Nanos) -> Option<PendingTurn> {
        self.next_write().filter(|at| *at <= now).and_then(|_| self.unwritten.pop_first()).map(|(_, turn)| turn)
    }
}

#[derive(Default)]
struct WorkerHandle {
    waker: OnceLock<Waker>,
    cpu_time: AtomicU64,
}

/// What an I/O thread should do next.
pub(super) enum Action {
    Send(ScheduledRequest, Prepared),
    WaitUntil(Nanos),
}

pub(super) struct EndOnDrop<'b, 'a>(&'b SharedState<'a>);

impl Drop for EndOnDrop<'_, '_> {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl<'a> SharedState<'a> {
    pub fn new(
        target: RunTarget<'a>,
        input: &RunInput<'a>,
        source: &'a dyn RequestSource,
        threads: usize,
        max: usize,
    ) -> Self {
        let mut state = State {
            schedule: Schedule::new(input, source),
            ready: Default::default(),
            ready_turns: HashMap::new(),
            unwritten: BTreeMap::new(),
            low_water: 0,
            warmup_is_over: input.plan.warmup.is_empty(),
            finished: Vec::new(),
        };
        state.queue_upcoming(None);
        Self {
            target,
            plan: input.plan,
            shape: input.plan.own_shape(),
            state: Mutex::new(state),
            refill: Condvar::new(),
            ending: Condvar::new(),
            over: AtomicBool::new(false),
            origin: OnceLock::new(),
            unready: AtomicUsize::new(threads + 1),
            threads: AtomicUsize::new(threads),
            workers: (0..max).map(|_| WorkerHandle::default()).collect(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn threads(&self) -> usize {
        self.threads.load(Relaxed)
    }

    pub fn register(&self, index: usize, waker: Waker) {
        let _ = self.workers[index].waker.set(waker);
    }

    /// A later thread gets work from here on.
    pub fn join(&self, index: usize) -> Instant {
        self.threads.fetch_max(index + 1, Relaxed);
        self.wait_for_start()
    }

    /// Until only the main thread has yet to wait for the start.
    pub fn wait_for_connections(&self) {
        while self.unready.load(Relaxed) > 1 && !self.wait_for_end(Nanos::from_millis(1)) {}
    }

    pub fn start_at(&self, origin: Instant) {
        self.origin.get_or_init(|| origin);
    }

    /// Unless a time was set, the clock starts when the last of the first threads waits here.
    pub fn wait_for_start(&self) -> Instant {
        if self.origin.get().is_none() && self.unready.fetch_sub(1, Relaxed) == 1 {
            self.origin.get_or_init(Instant::now);
        }
        let origin = *self.origin.wait();
        std::thread::sleep(origin.saturating_duration_since(Instant::now()));
        origin
    }

    pub fn is_over(&self) -> bool {
        self.over.load(Relaxed)
    }

    pub fn end(&self) {
        // Under the lock, so that no thread is between its check and its wait.
        let state = self.lock();
        self.over.store(true, Relaxed);
        drop(state);
        self.origin.get_or_init(Instant::now);
        self.refill.notify_all();
        self.ending.notify_all();
        self.wake_all_but(usize::MAX);
    }

    pub fn end_on_drop(&self) -> EndOnDrop<'_, 'a> {
        EndOnDrop(self)
    }

    /// Whether the run is over, after at most `timeout`.
    pub fn wait_for_end(&self, timeout: Nanos) -> bool {
        drop(self.ending.wait_timeout_while(self.lock(), timeout.into(), |_| !self.is_over()));
        self.is_over()
    }

    /// On the run's clock, which stands at zero until it starts.
    pub fn now(&self) -> Nanos {
        self.origin.get().map_or(Nanos::ZERO, |origin| origin.elapsed().into())
    }

    /// Sleeps until the builder has a later turn to write or `lacks_first_turns`, or the run is over.
    pub fn wait_for_refill(&self, lacks_first_turns: impl Fn(&State) -> bool) {
        let mut state = self.lock();
        loop {
            let wait = state.next_write().map_or(WRITE_AHEAD, |at| at - self.now());
            if self.is_over() || wait.is_zero() || lacks_first_turns(&state) {
                return;
            }
            state = self.refill.wait_timeout(state, wait.into()).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Called after a send, since waking the builder may cost this thread its core.
    pub fn refill_if_low(&self, sequence: RequestStream) {
        let state = self.lock();
        let is_low = state.ready[sequence as usize].len() <= state.low_water;
        drop(state);
        if is_low {
            self.refill.notify_one();
        }
    }

    pub fn tick(&self, now: Nanos) -> Tick {
        self.lock().schedule.tick(now)
    }

    /// For the thread of this `index`, which has `in_flight` requests.
    pub fn next_action(&self, index: usize, in_flight: usize, now: Nanos) -> Action {
        let mut guard = self.lock();
        let state = &mut *guard;
        let release = state.schedule.next_release().unwrap_or(Nanos::MAX);
        if release <= now {
            let fair_share = state.schedule.tick(now).in_flight as usize / self.threads() + 1;
            let (share, left_until) = match self.shape {
                LoadModel::Open { .. } => (fair_share, release + HANDOFF_WAIT),
                // Another thread has room and a connection open, where this one would have to dial. With sub-agents, more
                // requests are in flight than there are users.
                shape => ((shape.width().unwrap_or(1) as usize).div_ceil(self.threads()).max(fair_share), Nanos::MAX),
            };
            if in_flight >= share && now < left_until {
                drop(guard);
                // Without a bound on requests in flight, every thread's own timer is set for each arrival.
                if self.shape.width().is_some() {
                    self.wake_all_but(index);
                }
                return Action::WaitUntil(left_until);
            }
            let scheduled = state.schedule.take(now, |request| match request.turn {
                0 => !state.ready[request.sequence as usize].is_empty(),
                _ => state.ready_turns.contains_key(&request.id),
            });
            let prepared = scheduled.and_then(|ScheduledRequest { request, .. }| match request.turn {
                0 => state.ready[request.sequence as usize].pop_front(),
                _ => state.ready_turns.remove(&request.id),
            });
            let Some((scheduled, prepared)) = scheduled.zip(prepared) else {
                return Action::WaitUntil(now + BUILDER_WAIT);
            };
            if state.queue_upcoming(None) {
                self.refill.notify_one();
            }
            state.warmup_is_over |= scheduled.request.sequence == RequestStream::Main;
            return Action::Send(scheduled, prepared);
        }
        let end = state.schedule.ends_at().unwrap_or(Nanos::MAX);
        drop(guard);
        if end <= now {
            self.end();
        }
        Action::WaitUntil(release.min(end))
    }

    pub fn finish(&self, mut finished: Finished) {
        let mut state = self.lock();
        match finished.record.outcome {
            Outcome::Unfinished => state.schedule.charge(&finished.record),
            _ => state.schedule.ended(&finished.scheduled, &finished.record),
        }
        let has_later_turns = state.queue_upcoming(Some(&mut finished));
        state.finished.push(finished);
        drop(state);
        if has_later_turns {
            self.refill.notify_one();
        }
    }

    pub fn take_finished(&self) -> Vec<Finished> {
        let fresh = Vec::with_capacity(256);
        std::mem::replace(&mut self.lock().finished, fresh)
    }

    pub fn report_cpu(&self, index: usize, time: Nanos) {
        self.workers[index].cpu_time.store(time.0, Relaxed);
    }

    pub fn cpu_times(&self) -> Vec<Nanos> {
        self.workers.iter().map(|worker| Nanos(worker.cpu_time.load(Relaxed))).collect()
    }

    fn wake_all_but(&self, own: usize) {
        for (_, worker) in self.workers.iter().enumerate().filter(|(index, _)| *index != own) {
            // A thread that can't be woken wakes at its next heartbeat.
            let _ = worker.waker.get().map(Waker::wake);
        }
    }
}
