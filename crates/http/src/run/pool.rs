//! One thread's connections to one replica, with enough of them open before they are needed.

use std::collections::VecDeque;

use mio::{Registry, Token};
use slab::Slab;
use tailmark_core::{ErrorKind, Failure, LoadModel, Nanos, Plan};

use super::in_flight::InFlight;
use super::{Replica, RunTarget};
use crate::net::{Connection, Stopwatch};

/// A server that closes after a reply does so within this time.
const PROBATION: Nanos = Nanos::from_millis(50);
/// A server may time out a connection that has been idle this long, so its close is no failure of the request's.
const STALE: Nanos = Nanos::from_secs(1);
/// A dial or a handshake that has hung for this long is given up, and tried anew if a request waits for it.
const DIAL_TIMEOUT: Nanos = Nanos::from_secs(10);
const BACKOFF: Nanos = Nanos::from_millis(100);
/// More spare connections at once would overflow small listen queues.
const MAX_SPARE_DIALS: usize = 16;
/// Connections beyond those in use. One reply may start several sub-agents at once.
const SPARES: usize = 2;
const SPARES_FOR_SUB_AGENTS: usize = 8;
/// An open loop has connections ready for this many seconds of arrivals.
const SPARE_SECS: f64 = 0.05;
/// A replay has them for its largest burst, up to this many.
const MAX_BURST_SPARES: usize = 256;

pub(super) struct PooledConnection {
    pub connection: Connection,
    pub role: Role,
    served: bool,
    /// It lay idle before the run's clock began, for a time that `since` doesn't show.
    has_waited: bool,
    /// When it was dialled, or last became idle.
    since: Nanos,
}

#[expect(clippy::large_enum_variant, reason = "most links are busy, and a box would cost each read a cache miss")]
pub(super) enum Role {
    Dialing,
    Idle,
    /// It served a reply, and the server may be about to close it.
    OnProbation,
    Busy {
        exchange: InFlight,
        /// A close before any reply would be the connection's fault.
        was_reused: bool,
    },
}

pub(super) struct Pool<'a> {
    pub replica: Replica<'a>,
    /// Its place among the replicas, and their number.
    place: (usize, usize),
    pub registry: Registry,
    pub links: Slab<PooledConnection>,
    /// Requests without a connection, oldest first. Each has a dial under way.
    pub waiting: VecDeque<InFlight>,
    busy: usize,
    /// Those that served last are in front, and unused ones behind in the order that the server accepted them.
    idle: VecDeque<usize>,
    on_probation: VecDeque<usize>,
    pub dialing: usize,
    closes_after_reply: bool,
    no_spares_until: Nanos,
    threads: usize,
    /// Connections to close as they fall idle, since threads that joined later open their own for that load.
    surplus: usize,
}

impl<'a> Pool<'a> {
    pub fn new(target: RunTarget<'a>, place: usize, registry: Registry) -> Self {
        Self {
            replica: target.replicas[place],
            place: (place, target.replicas.len()),
            registry,
            waiting: VecDeque::new(),
            busy: 0,
            links: Slab::with_capacity(256),
            idle: VecDeque::new(),
            on_probation: VecDeque::new(),
            dialing: 0,
            closes_after_reply: target.closes_after_reply,
            no_spares_until: Nanos::ZERO,
            threads: 0,
            surplus: 0,
        }
    }

    pub fn token(&self, key: usize) -> Token {
        Token(key * self.place.1 + self.place.0)
    }

    /// The pool among `count`, and the key in it, that a token stands for.
    pub fn locate(token: Token, count: usize) -> (usize, usize) {
        (token.0 % count, token.0 / count)
    }

    pub fn dial(&mut self, now: Nanos) -> Result<(), Failure> {
        let token = self.token(self.links.vacant_key());
        let connection = Connection::dial(self.replica.connector, self.replica.address, &self.registry, token)?;
        let link = PooledConnection { connection, role: Role::Dialing, served: false, has_waited: false, since: now };
        self.links.insert(link);
        self.dialing += 1;
        Ok(())
    }

    /// For a request that found no connection. Those that are merely kept in reserve must not cost it a descriptor.
    pub fn dial_in_need(&mut self, now: Nanos) -> Result<(), Failure> {
        match self.dial(now) {
            Err(failure) if failure.kind == ErrorKind::Client => {
                if let Some(key) = self.on_probation.pop_front().or_else(|| self.idle.pop_back()) {
                    self.links.remove(key);
                }
                self.dial(now).or_else(|failure| if self.dialing > self.waiting.len() { Ok(()) } else { Err(failure) })
            }
            outcome => outcome,
        }
    }

    pub fn drop_hung_dials(&mut self, now: Nanos) {
        if self.dialing > 0 {
            let before = self.links.len();
            self.links.retain(|_, link| !matches!(link.role, Role::Dialing) || now - link.since < DIAL_TIMEOUT);
            self.dialing -= before - self.links.len();
        }
    }

    pub fn opened(&mut self, key: usize, now: Nanos) {
        self.dialing -= 1;
        (self.links[key].role, self.links[key].since) = (Role::Idle, now);
        self.idle.push_back(key);
    }

    pub fn has_waited(&mut self) {
        self.links.iter_mut().for_each(|(_, link)| link.has_waited = true);
    }

    /// An idle connection, and whether it counts as reused. With `must_be_new`, only one that does not.
    pub fn take(&mut self, now: Nanos, must_be_new: bool) -> Option<(usize, bool)> {
        let is_reused = |key: &usize| {
            let PooledConnection { served, has_waited, since, .. } = self.links[*key];
            served || has_waited || now - since >= STALE
        };
        let position = self.idle.iter().position(|key| !must_be_new || !is_reused(key))?;
        let was_reused = is_reused(&self.idle[position]);
        self.busy += 1;
        Some((self.idle.remove(position)?, was_reused))
    }

    /// Tells a link's exchange when its bytes were sent. False where the kernel had no such time.
    pub fn take_send_times(&mut self, key: usize, clock: &Stopwatch) -> bool {
        let Some(link) = self.links.get_mut(key) else { return false };
        let Some(stamp) = link.connection.last_send_stamp() else { return false };
        if let (Role::Busy { exchange, .. }, Some(at)) = (&mut link.role, clock.place(stamp, clock.now())) {
            exchange.uploaded(at);
        }
        true
    }

    /// Ends a link's exchange, and keeps its connection if that `is_usable`.
    pub fn release(&mut self, key: usize, is_usable: bool, now: Nanos) -> Option<InFlight> {
        let link = &mut self.links[key];
        let Role::Busy { exchange, .. } = std::mem::replace(&mut link.role, Role::Idle) else { return None };
        self.busy -= 1;
        if !is_usable || link.connection.is_sending() {
            self.links.remove(key);
        } else if self.closes_after_reply {
            (link.role, link.served, link.since) = (Role::OnProbation, true, now);
            self.on_probation.push_back(key);
        } else {
            (link.served, link.since) = (true, now);
            self.idle.push_front(key);
        }
        Some(exchange)
    }

    /// Drops a connection that failed or that the server closed.
    pub fn discard(&mut self, key: usize, now: Nanos) -> Role {
        let link = self.links.remove(key);
        let forget =
            |queue: &mut VecDeque<usize>| queue.iter().rposition(|other| *other == key).map(|at| queue.remove(at));
        match link.role {
            Role::Dialing => self.dialing -= 1,
            Role::Idle => drop(forget(&mut self.idle)),
            Role::OnProbation => drop(forget(&mut self.on_probation)),
            Role::Busy { .. } => self.busy -= 1,
        }
        let age = now - link.since;
        if link.served {
            self.closes_after_reply |= age < PROBATION;
        } else if matches!(link.role, Role::Dialing) || age < STALE {
            self.no_spares_until = now + BACKOFF;
        }
        link.role
    }

    /// Ends probations, and dials spare connections for one of the `threads` that share `shape`.
    pub fn maintain(&mut self, plan: &Plan, shape: LoadModel, threads: usize, now: Nanos) {
        while let Some(key) = self.on_probation.pop_front_if(|key| now - self.links[*key].since >= PROBATION) {
            self.links[key].role = Role::Idle;
            self.idle.push_front(key);
            self.closes_after_reply = false;
        }
        let (replicas, in_flight) = (self.place.1, self.busy + self.waiting.len());
        let width = shape.width().map_or(usize::MAX, |width| (width as usize).div_ceil(threads));
        let share = width.div_ceil(replicas);
        let has_branches = plan.corpus.as_ref().is_some_and(|corpus| corpus.has_branches);
        let (width, spares) = if has_branches { (usize::MAX, SPARES_FOR_SUB_AGENTS) } else { (width, SPARES) };
        let wanted = match shape.rate() {
            Some(rate) => {
                let burst = plan.corpus.as_ref().map_or(0, |corpus| corpus.burst as usize).min(MAX_BURST_SPARES);
                width.min(in_flight + spares + burst.max((rate * SPARE_SECS) as usize) / threads / replicas)
            }
            // Replicas take sessions in turn, so one may have more than its share at a time.
            None => width.min(share.max(in_flight + spares)),
        };
        // Replies often end together, and each one's successor needs a new connection at once.
        let loses_connections = self.closes_after_reply || plan.hang_up.is_some();
        let successors = if loses_connections && matches!(shape, LoadModel::Closed { .. }) { share } else { 0 };
        if threads > self.threads {
            self.surplus += self.links.len() * (threads - self.threads) / threads;
            self.threads = threads;
        }
        while self.surplus > 0
            && self.links.len() - self.on_probation.len() > wanted + successors
            && let Some(key) = self.idle.pop_back()
        {
            self.links.remove(key);
            self.surplus -= 1;
        }
        while self.links.len() - self.on_probation.len() < wanted + successors
            && self.dialing < MAX_SPARE_DIALS
            && now >= self.no_spares_until
        {
            if self.dial(now).is_err() {
                self.no_spares_until = now + BACKOFF;
            }
        }
    }
}
