//! An I/O thread: it sends what is due, reads what has come, and sleeps until either is so again.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token, Waker};
use nix::time::ClockId;
use tailmark_record::{Failure, Nanos};

use super::board::{Board, Turn};
use super::cpu_time;
use super::exchange::{Exchange, Finished};
use super::pool::{Pool, Role};
use crate::net::{Inbox, Stopwatch, Stream, Timer};

const WAKE: Token = Token(usize::MAX - 1);
/// A thread that is stalled in its sleep learns so by waking later than this.
const HEARTBEAT: Nanos = Nanos::from_millis(5);
const IDLE_HEARTBEAT: Nanos = Nanos::from_millis(50);
/// A poll that returns sooner found its events waiting.
const SHORTEST_SLEEP: Nanos = Nanos::from_micros(200);
const BACKLOG_GRACE: Nanos = Nanos::from_secs(1);
const UPKEEP_PERIOD: Nanos = Nanos::from_millis(100);
const PREWARM_PATIENCE: Duration = Duration::from_secs(3);
/// Bounds on one turn of the loop, so that neither a burst of sends nor one flooding reply starves the rest.
const MOST_SENDS: usize = 64;
const MOST_EVENTS: usize = 128;
const MOST_READS: usize = 4;

pub(super) struct Worker<'a> {
    board: &'a Board<'a>,
    seat: usize,
    poll: Poll,
    timer: Timer,
    clock: Stopwatch,
    inbox: Inbox,
    pool: Pool<'a>,
    /// Requests without a connection, oldest first. Each has a dial under way.
    waiting: VecDeque<Exchange>,
    in_flight: usize,
    /// No request's deadline is sooner.
    next_deadline: Nanos,
    /// Bytes may have lain unread from this time on.
    unattended_since: Nanos,
}

impl<'a> Worker<'a> {
    pub fn new(board: &'a Board<'a>, seat: usize) -> io::Result<Self> {
        let poll = Poll::new()?;
        let (timer, registry) = (Timer::new(poll.registry(), WAKE)?, poll.registry().try_clone()?);
        board.seat(seat, Waker::new(poll.registry(), WAKE)?);
        Ok(Self {
            board,
            seat,
            poll,
            timer,
            clock: Stopwatch::since(Instant::now()),
            inbox: Inbox::new(),
            pool: Pool::new(board.setting, registry),
            waiting: VecDeque::new(),
            in_flight: 0,
            next_deadline: Nanos::MAX,
            unattended_since: Nanos::ZERO,
        })
    }

    /// Gives the share of a core that it used.
    pub fn run(mut self) -> io::Result<f64> {
        let _ending = self.board.end_on_drop();
        let mut events = Events::with_capacity(MOST_EVENTS);
        self.prewarm(&mut events);
        self.clock = Stopwatch::since(self.board.join(self.seat));
        let (joined, cpu_before) = (self.clock.now(), cpu_time(ClockId::CLOCK_THREAD_CPUTIME_ID));
        let cpu_used = || cpu_time(ClockId::CLOCK_THREAD_CPUTIME_ID) - cpu_before;
        let outcome = self.serve(&mut events, cpu_used);
        let (now, used) = (self.clock.now(), cpu_used());
        let busy = self.pool.links.drain().filter_map(|link| match link.role {
            Role::Busy { exchange, .. } => Some(exchange),
            _ => None,
        });
        busy.chain(self.waiting).for_each(|exchange| self.board.finish(exchange.abandon(now)));
        outcome.map(|()| used.secs() / (now - joined).secs().max(1e-6))
    }

    /// Opens the first connections, in time that no run is charged for.
    fn prewarm(&mut self, events: &mut Events) {
        let mut last_opened = Instant::now();
        while !self.board.is_over() && last_opened.elapsed() < PREWARM_PATIENCE {
            self.pool.maintain(self.board.plan.shape, self.board.threads().max(self.seat + 1), 0, Nanos::ZERO);
            if self.pool.dialing() == 0 {
                break;
            }
            if self.poll.poll(events, Some(IDLE_HEARTBEAT.into())).is_ok() && !events.is_empty() {
                last_opened = Instant::now();
            }
            events.iter().for_each(|event| self.handle(event, Nanos::ZERO));
        }
    }

    fn serve(&mut self, events: &mut Events, cpu_used: impl Fn() -> Nanos) -> io::Result<()> {
        let (mut now, mut next_upkeep) = (self.clock.now(), Nanos::ZERO);
        // The last poll was interrupted, or had more events than fit.
        let mut has_backlog = false;
        let mut last_looked = now;
        while !self.board.is_over() {
            let next_send = self.send_due();
            self.pool.maintain(self.board.plan.shape, self.board.threads(), self.in_flight, now);
            if now >= next_upkeep {
                self.board.report_cpu(self.seat, cpu_used());
                self.redial(now);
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
            has_backlog = was_interrupted || events.iter().count() == MOST_EVENTS;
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
        for _ in 0..MOST_SENDS {
            let now = self.clock.now();
            match self.board.turn(self.seat, self.in_flight, now) {
                Turn::WaitUntil(time) => return time,
                Turn::Send(ticket, prepared) => {
                    let exchange = Exchange::new(&ticket, prepared, self.board.plan.timeout, now);
                    self.in_flight += 1;
                    self.next_deadline = self.next_deadline.min(exchange.deadline());
                    if exchange.deadline() <= now {
                        self.finish(exchange.finish(now));
                    } else {
                        self.place(exchange, now);
                    }
                    self.board.feed_if_low(ticket.phase.lane());
                }
            }
        }
        Nanos::ZERO
    }

    /// Sends on an idle connection, or dials one.
    fn place(&mut self, mut exchange: Exchange, now: Nanos) {
        if let Some((key, was_reused)) = self.pool.take(now, exchange.was_resent()) {
            let link = &mut self.pool.links[key];
            let (at, outcome) = link.connection.send(&exchange.prepared.bytes, &self.clock);
            exchange.written(at);
            link.role = Role::Busy { exchange, was_reused };
            if outcome.is_err() {
                self.read(key, true);
            }
            return;
        }
        exchange.wait_for_connection();
        // It takes whichever connection opens first, and does not count on a spare one's, which may hang.
        match self.pool.dial(now) {
            Ok(()) => self.waiting.push_back(exchange),
            Err(failure) => self.finish(exchange.fail(failure, now)),
        }
    }

    fn handle(&mut self, event: &mio::event::Event, now: Nanos) {
        let key = event.token().0;
        let Some(link) = self.pool.links.get_mut(key) else { return };
        let is_closing = event.is_read_closed() || event.is_error();
        if matches!(link.role, Role::Dialing) {
            match link.connection.establish(self.board.setting.route, &mut self.inbox, &self.clock) {
                Ok(false) => return,
                Ok(true) => self.pool.opened(key, now),
                Err(failure) => return self.dial_failed(key, failure, now),
            }
            if let Some(exchange) = self.waiting.pop_front() {
                self.place(exchange, now);
            }
        } else if link.connection.is_sending() {
            // A write that fails leaves the server's answer, or its close, to be read.
            let _ = link.connection.flush();
        }
        if (event.is_readable() || is_closing)
            && self.pool.links.get(key).is_some_and(|it| !matches!(it.role, Role::Dialing))
        {
            self.read(key, is_closing);
        }
    }

    fn redial(&mut self, now: Nanos) {
        self.pool.drop_hung_dials(now);
        while self.waiting.len() > self.pool.dialing() {
            if let Err(failure) = self.pool.dial(now)
                && let Some(exchange) = self.waiting.pop_front()
            {
                self.finish(exchange.fail(failure, now));
            }
        }
    }

    fn dial_failed(&mut self, key: usize, failure: Failure, now: Nanos) {
        self.pool.discard(key, now);
        if self.waiting.len() > self.pool.dialing()
            && let Some(exchange) = self.waiting.pop_front()
        {
            self.finish(exchange.fail(failure, now));
        }
    }

    /// Reads until the socket is drained, or with `to_the_end` until it is closed.
    fn read(&mut self, key: usize, to_the_end: bool) {
        for _ in 0..MOST_READS {
            let Some(link) = self.pool.links.get_mut(key) else { return };
            let mut exchange = match &mut link.role {
                Role::Busy { exchange, .. } => Some(exchange),
                _ => None,
            };
            let mut is_unasked = false;
            let outcome = link.connection.read(&mut self.inbox, &self.clock, |bytes, at| match &mut exchange {
                Some(exchange) => exchange.prepared.reply.feed(bytes, at),
                None => is_unasked = true,
            });
            let read = match outcome {
                Ok(read) if !is_unasked => read,
                Ok(read) => return self.closed(key, None, read.at),
                Err(failure) => return self.closed(key, Some(failure.message), self.clock.now()),
            };
            if let Some(exchange) = exchange {
                exchange.was_read(&read, self.unattended_since);
                self.next_deadline = self.next_deadline.min(exchange.deadline());
                if exchange.prepared.reply.is_over() {
                    let is_open = !to_the_end && !matches!(read.stream, Stream::Closed(_) | Stream::More);
                    let is_usable = is_open && exchange.prepared.reply.leaves_connection_usable();
                    let finished = self.pool.release(key, is_usable, read.returned).map(|it| it.finish(read.at));
                    return finished.into_iter().for_each(|finished| self.finish(finished));
                }
            }
            match read.stream {
                Stream::Closed(cause) => return self.closed(key, cause, read.at),
                Stream::Empty => return,
                Stream::Drained if !to_the_end => return,
                Stream::Drained | Stream::More => {}
            }
        }
        if let Err(error) = self.pool.links[key].connection.rearm(&self.pool.registry, Token(key)) {
            self.closed(key, Some(error.to_string()), self.clock.now());
        }
    }

    fn closed(&mut self, key: usize, cause: Option<String>, at: Nanos) {
        let Role::Busy { mut exchange, was_reused } = self.pool.discard(key, at) else { return };
        if was_reused && exchange.try_resend() {
            return self.place(exchange, at);
        }
        exchange.prepared.reply.closed(at, cause);
        self.finish(exchange.finish(at));
    }

    fn expire(&mut self, now: Nanos) {
        let (mut late, mut soonest) = (Vec::new(), Nanos::MAX);
        for (key, link) in &self.pool.links {
            match &link.role {
                Role::Busy { exchange, .. } if exchange.deadline() <= now => late.push(key),
                Role::Busy { exchange, .. } => soonest = soonest.min(exchange.deadline()),
                _ => {}
            }
        }
        let (unconnected, waiting): (VecDeque<_>, _) = self.waiting.drain(..).partition(|it| it.deadline() <= now);
        self.waiting = waiting;
        self.next_deadline = self.waiting.iter().map(Exchange::deadline).fold(soonest, Nanos::min);
        let late: Vec<_> = late.into_iter().filter_map(|key| self.pool.release(key, false, now)).collect();
        for exchange in late.into_iter().chain(unconnected) {
            let deadline = exchange.deadline();
            self.finish(exchange.finish(deadline));
        }
    }

    fn finish(&mut self, finished: Finished) {
        self.in_flight -= 1;
        self.board.finish(finished);
    }
}
