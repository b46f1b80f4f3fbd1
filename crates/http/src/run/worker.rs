//! An I/O thread: it sends what is due, reads what has come, and sleeps until either is so again.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token, Waker};
use nix::time::ClockId;
use tailmark_core::{Failure, Nanos, Outcome};

use super::cpu_time;
use super::in_flight::{Finished, InFlight};
use super::pool::{Pool, Role};
use super::shared::{Action, SharedState};
use crate::net::{ReadBuffer, Stopwatch, Stream, Timer};

const WAKE: Token = Token(usize::MAX - 1);
/// A thread that is stalled in its sleep learns so by waking later than this.
const HEARTBEAT: Nanos = Nanos::from_millis(5);
const IDLE_HEARTBEAT: Nanos = Nanos::from_millis(50);
/// A poll that returns sooner found its events waiting.
const SHORTEST_SLEEP: Nanos = Nanos::from_micros(200);
const BACKLOG_GRACE: Nanos = Nanos::from_secs(1);
const UPKEEP_PERIOD: Nanos = Nanos::from_millis(100);
const PREWARM_TIMEOUT: Duration = Duration::from_secs(3);
/// Bounds on one turn of the loop, so that neither a burst of sends nor one flooding reply starves the rest.
const MAX_SENDS: usize = 64;
const MAX_EVENTS: usize = 128;
const MAX_READS: usize = 4;

pub(super) struct Worker<'a> {
    shared: &'a SharedState<'a>,
    index: usize,
    poll: Poll,
    timer: Timer,
    clock: Stopwatch,
    inbox: ReadBuffer,
    /// By replica.
    pools: Vec<Pool<'a>>,
    in_flight: usize,
    /// No request's deadline is sooner.
    next_deadline: Nanos,
    /// Bytes may have lain unread from this time on.
    unattended_since: Nanos,
    /// Something has happened that may change what is due, or which connections are needed. A token does neither.
    needs_update: bool,
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a SharedState<'a>, index: usize) -> io::Result<Self> {
        let poll = Poll::new()?;
        let timer = Timer::new(poll.registry(), WAKE)?;
        let pool = |place| Ok(Pool::new(shared.target, place, poll.registry().try_clone()?));
        let pools = (0..shared.target.replicas.len()).map(pool).collect::<io::Result<_>>()?;
        shared.register(index, Waker::new(poll.registry(), WAKE)?);
        Ok(Self {
            shared,
            index,
            poll,
            timer,
            clock: Stopwatch::since(Instant::now()),
            inbox: ReadBuffer::new(),
            pools,
            in_flight: 0,
            next_deadline: Nanos::MAX,
            unattended_since: Nanos::ZERO,
            needs_update: true,
        })
    }

    /// Gives the share of a core that it used.
    pub fn run(mut self) -> io::Result<f64> {
        let _ending = self.shared.end_on_drop();
        let mut events = Events::with_capacity(MAX_EVENTS);
        self.prewarm(&mut events);
        if self.shared.plan.shard.is_some() {
            self.pools.iter_mut().for_each(Pool::has_waited);
        }
        self.clock = Stopwatch::since(self.shared.join(self.index));
        let (joined, cpu_before) = (self.clock.now(), cpu_time(ClockId::CLOCK_THREAD_CPUTIME_ID));
        let cpu_used = || cpu_time(ClockId::CLOCK_THREAD_CPUTIME_ID) - cpu_before;
        let outcome = self.serve(&mut events, cpu_used);
        let (now, used) = (self.clock.now(), cpu_used());
        for pool in self.pools {
            let busy = pool.links.into_iter().filter_map(|(_, link)| match link.role {
                Role::Busy { exchange, .. } => Some(exchange),
                _ => None,
            });
            busy.chain(pool.waiting)
                .for_each(|exchange| self.shared.finish(exchange.abandon(Outcome::Unfinished, now)));
        }
        outcome.map(|()| used.secs() / (now - joined).secs().max(1e-6))
    }

    /// Opens the first connections, in time that no run is charged for.
    fn prewarm(&mut self, events: &mut Events) {
        let mut last_opened = Instant::now();
        while !self.shared.is_over() && last_opened.elapsed() < PREWARM_TIMEOUT {
            self.maintain(self.shared.threads().max(self.index + 1), Nanos::ZERO);
            let dialing = self.pools.iter().map(|pool| pool.dialing).sum();
            if dialing == 0 {
                break;
            }
            // An interrupted wait is only a short one.
            let _ = self.poll.poll(events, Some(IDLE_HEARTBEAT.into()));
            events.iter().for_each(|event| self.handle(event, Nanos::ZERO));
            if self.pools.iter().map(|pool| pool.dialing).sum::<usize>() < dialing {
                last_opened = Instant::now();
            }
        }
    }

    fn serve(&mut self, events: &mut Events, cpu_used: impl Fn() -> Nanos) -> io::Result<()> {
        let (mut now, mut next_upkeep, mut next_send) = (self.clock.now(), Nanos::ZERO, Nanos::ZERO);
        // The last poll was interrupted, or had more events than fit.
        let mut has_backlog = false;
        let mut last_looked = now;
        while !self.shared.is_over() {
            if std::mem::take(&mut self.needs_update) || now >= next_send {
                next_send = self.send_due();
                self.maintain(self.shared.threads(), now);
            }
            if now >= next_upkeep {
                self.shared.report_cpu(self.index, cpu_used());
                (0..self.pools.len()).for_each(|pool| self.redial(pool, now));
                self.needs_update = true;
                next_upkeep = now + UPKEEP_PERIOD;
            }
            let before = self.clock.now();
            let heartbeat = before + if self.in_flight > 0 { HEARTBEAT } else { IDLE_HEARTBEAT };
            let (timeout, latest) = self.timer.wake_by(next_send.min(self.next_deadline).min(heartbeat), before)?;
            let was_interrupted = match self.poll.poll(events, timeout) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => true,
                outcome => outcome.map(|()| false)?,
            };
            now = self.clock.checked_now();
            // A poll that ends past its timer was stalled, before or after it looked at the sockets.
            let looked = now.min(latest);
            if !has_backlog {
                self.unattended_since = if now - before < SHORTEST_SLEEP { last_looked } else { looked };
            }
            last_looked = looked;
            has_backlog = was_interrupted || events.iter().count() == MAX_EVENTS;
            events.iter().for_each(|event| self.handle(event, now));
            // A reply that came in time may be in the backlog.
            if (if has_backlog { now - BACKLOG_GRACE } else { now }) >= self.next_deadline {
                self.expire(now);
            }
        }
        Ok(())
    }

    /// Gives the time of the next send.
    fn send_due(&mut self) -> Nanos {
        for _ in 0..MAX_SENDS {
            let now = self.clock.now();
            match self.shared.next_action(self.index, self.in_flight, now) {
                Action::WaitUntil(time) => return time,
                Action::Send(scheduled, prepared) => {
                    let mut exchange = InFlight::new(&scheduled, prepared, self.shared.plan, now);
                    let connector = self.shared.target.replicas[exchange.replica()].connector;
                    exchange.reply.join(&connector.finish_seen);
                    self.in_flight += 1;
                    self.next_deadline = self.next_deadline.min(exchange.deadline());
                    if exchange.deadline() <= now {
                        self.finish(exchange.finish(now));
                    } else {
                        self.place(exchange, now);
                    }
                    self.shared.refill_if_low(scheduled.request.sequence);
                }
            }
        }
        Nanos::ZERO
    }

    fn maintain(&mut self, threads: usize, now: Nanos) {
        self.pools.iter_mut().for_each(|pool| pool.maintain(self.shared.plan, self.shared.shape, threads, now));
    }

    /// Sends on an idle connection, or dials one.
    fn place(&mut self, mut exchange: InFlight, now: Nanos) {
        let replica = exchange.replica();
        let pool = &mut self.pools[replica];
        if let Some((key, was_reused)) = pool.take(now, exchange.was_resent()) {
            let link = &mut pool.links[key];
            let (at, outcome) = link.connection.send(&exchange.prepared.bytes, &self.clock);
            exchange.written(at);
            link.role = Role::Busy { exchange, was_reused };
            if outcome.is_err() {
                self.read(replica, key, true);
            }
            return;
        }
        exchange.wait_for_connection();
        // It takes whichever connection opens first, and does not count on a spare one's, which may hang.
        match pool.dial_in_need(now) {
            Ok(()) => pool.waiting.push_back(exchange),
            Err(failure) => self.finish(exchange.fail(failure, now)),
        }
    }

    fn handle(&mut self, event: &mio::event::Event, now: Nanos) {
        let (replica, key) = Pool::locate(event.token(), self.pools.len());
        let pool = &mut self.pools[replica];
        // The kernel's times of sent bytes come as errors do.
        let has_send_times = event.is_error() && pool.take_send_times(key, &self.clock);
        let is_closing = event.is_read_closed() || (event.is_error() && !has_send_times);
        self.needs_update |=
            is_closing || !pool.links.get(key).is_some_and(|link| matches!(link.role, Role::Busy { .. }));
        let Some(link) = pool.links.get_mut(key) else { return };
        if matches!(link.role, Role::Dialing) {
            match link.connection.establish(pool.replica.connector, &mut self.inbox, &self.clock) {
                Ok(false) => return,
                Ok(true) => pool.opened(key, now),
                Err(failure) => {
                    pool.discard(key, now);
                    return self.fail_unserved(replica, failure, now);
                }
            }
            if let Some(exchange) = pool.waiting.pop_front() {
                self.place(exchange, now);
            }
        } else if link.connection.is_sending() {
            // A write that fails leaves the server's answer, or its close, to be read.
            let _ = link.connection.flush();
        }
        if (event.is_readable() || is_closing)
            && self.pools[replica].links.get(key).is_some_and(|it| !matches!(it.role, Role::Dialing))
        {
            self.read(replica, key, is_closing);
        }
    }

    fn redial(&mut self, replica: usize, now: Nanos) {
        self.pools[replica].drop_hung_dials(now);
        while self.pools[replica].waiting.len() > self.pools[replica].dialing {
            if let Err(failure) = self.pools[replica].dial(now) {
                self.fail_unserved(replica, failure, now);
            }
        }
    }

    /// After a dial has failed: fails the oldest waiting request, unless each still has a dial under way.
    fn fail_unserved(&mut self, replica: usize, failure: Failure, now: Nanos) {
        let pool = &mut self.pools[replica];
        if pool.waiting.len() > pool.dialing
            && let Some(exchange) = pool.waiting.pop_front()
        {
            self.finish(exchange.fail(failure, now));
        }
    }

    /// Reads until the socket is drained, or with `to_the_end` until it is closed.
    fn read(&mut self, replica: usize, key: usize, to_the_end: bool) {
        let pool = &mut self.pools[replica];
        for _ in 0..MAX_READS {
            let Some(link) = pool.links.get_mut(key) else { return };
            let mut exchange = match &mut link.role {
                Role::Busy { exchange, .. } => Some(exchange),
                _ => None,
            };
            let mut is_unasked = false;
            let outcome = link.connection.read(&mut self.inbox, &self.clock, |bytes, at| match &mut exchange {
                Some(exchange) => exchange.reply.feed(bytes, at),
                None => is_unasked = true,
            });
            let read = match outcome {
                Ok(read) if !is_unasked => read,
                Ok(read) => return self.closed(replica, key, None, read.at),
                Err(failure) => return self.closed(replica, key, Some(failure.message), self.clock.now()),
            };
            if let Some(exchange) = exchange {
                exchange.was_read(&read, self.unattended_since);
                self.next_deadline = self.next_deadline.min(exchange.deadline());
                if exchange.reply.is_over() {
                    let is_open = !to_the_end && !matches!(read.stream, Stream::Closed(_) | Stream::More);
                    let is_usable = is_open && exchange.reply.leaves_connection_usable();
                    let finished = pool.release(key, is_usable, read.returned).map(|it| it.finish(read.at));
                    return finished.into_iter().for_each(|finished| self.finish(finished));
                }
                if exchange.should_cancel() && !to_the_end {
                    let left =
                        pool.release(key, false, read.returned).map(|it| it.abandon(Outcome::HungUp, read.returned));
                    return left.into_iter().for_each(|finished| self.finish(finished));
                }
            }
            match read.stream {
                Stream::Closed(cause) => return self.closed(replica, key, cause, read.at),
                Stream::Empty => return,
                Stream::Drained if !to_the_end => return,
                Stream::Drained | Stream::More => {}
            }
        }
        let token = pool.token(key);
        if let Err(error) = pool.links[key].connection.rearm(&pool.registry, token) {
            self.closed(replica, key, Some(error.to_string()), self.clock.now());
        }
    }

    fn closed(&mut self, replica: usize, key: usize, cause: Option<String>, at: Nanos) {
        let Role::Busy { mut exchange, was_reused } = self.pools[replica].discard(key, at) else { return };
        if was_reused && exchange.try_resend() {
            return self.place(exchange, at);
        }
        exchange.reply.closed(at, cause);
        self.finish(exchange.finish(at));
    }

    fn expire(&mut self, now: Nanos) {
        let (mut late, mut soonest) = (Vec::new(), Nanos::MAX);
        for pool in &mut self.pools {
            let mut keys = Vec::new();
            for (key, link) in &pool.links {
                match &link.role {
                    Role::Busy { exchange, .. } if exchange.deadline() <= now => keys.push(key),
                    Role::Busy { exchange, .. } => soonest = soonest.min(exchange.deadline()),
                    _ => {}
                }
            }
            let (unconnected, waiting): (VecDeque<_>, _) = pool.waiting.drain(..).partition(|it| it.deadline() <= now);
            pool.waiting = waiting;
            soonest = pool.waiting.iter().map(InFlight::deadline).fold(soonest, Nanos::min);
            late.extend(keys.into_iter().filter_map(|key| pool.release(key, false, now)).chain(unconnected));
        }
        self.next_deadline = soonest;
        for exchange in late {
            let deadline = exchange.deadline();
            self.finish(exchange.finish(deadline));
        }
    }

    fn finish(&mut self, finished: Finished) {
        (self.in_flight, self.needs_update) = (self.in_flight - 1, true);
        self.shared.finish(finished);
    }
}
