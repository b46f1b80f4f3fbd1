//! One thread's connections, with enough of them open before they are needed.

use std::collections::VecDeque;

use mio::{Registry, Token};
use slab::Slab;
use tailmark_record::{Failure, Nanos, Shape};

use super::Setting;
use super::exchange::Exchange;
use crate::net::Connection;

/// A server that closes after a reply does so within this time.
const PROBATION: Nanos = Nanos::from_millis(50);
/// A server may time out a connection that has been idle this long, so its close is no failure of the request's.
const STALE: Nanos = Nanos::from_secs(1);
/// A dial or a handshake that has hung for this long is given up, and tried anew if a request waits for it.
const DIAL_PATIENCE: Nanos = Nanos::from_secs(10);
const BACKOFF: Nanos = Nanos::from_millis(100);
/// More spare connections at once would overflow small listen queues.
const MOST_SPARE_DIALS: usize = 16;
/// An open loop has connections ready for this many seconds of arrivals.
const SPARE_SECS: f64 = 0.05;

pub(super) struct Link {
    pub connection: Connection,
    pub role: Role,
    served: bool,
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
        exchange: Exchange,
        /// A close before any reply would be the connection's fault.
        was_reused: bool,
    },
}

pub(super) struct Pool<'a> {
    setting: Setting<'a>,
    pub registry: Registry,
    pub links: Slab<Link>,
    /// Those that served last are in front, and unused ones behind in the order that the server accepted them.
    idle: VecDeque<usize>,
    on_probation: VecDeque<usize>,
    dialing: usize,
    closes_after_reply: bool,
    no_spares_until: Nanos,
}

impl<'a> Pool<'a> {
    pub fn new(setting: Setting<'a>, registry: Registry) -> Self {
        Self {
            setting,
            registry,
            links: Slab::with_capacity(256),
            idle: VecDeque::new(),
            on_probation: VecDeque::new(),
            dialing: 0,
            closes_after_reply: setting.closes_after_reply,
            no_spares_until: Nanos::ZERO,
        }
    }

    pub fn dialing(&self) -> usize {
        self.dialing
    }

    pub fn dial(&mut self, now: Nanos) -> Result<(), Failure> {
        let entry = self.links.vacant_entry();
        let connection =
            Connection::dial(self.setting.route, self.setting.address, &self.registry, Token(entry.key()))?;
        entry.insert(Link { connection, role: Role::Dialing, served: false, since: now });
        self.dialing += 1;
        Ok(())
    }

    pub fn drop_hung_dials(&mut self, now: Nanos) {
        if self.dialing > 0 {
            let before = self.links.len();
            self.links.retain(|_, link| !matches!(link.role, Role::Dialing) || now - link.since < DIAL_PATIENCE);
            self.dialing -= before - self.links.len();
        }
    }

    pub fn opened(&mut self, key: usize, now: Nanos) {
        self.dialing -= 1;
        (self.links[key].role, self.links[key].since) = (Role::Idle, now);
        self.idle.push_back(key);
    }

    /// An idle connection, and whether it counts as reused. With `must_be_new`, only one that does not.
    pub fn take(&mut self, now: Nanos, must_be_new: bool) -> Option<(usize, bool)> {
        let is_reused = |key: &usize| self.links[*key].served || now - self.links[*key].since >= STALE;
        let position = self.idle.iter().position(|key| !must_be_new || !is_reused(key))?;
        let was_reused = is_reused(&self.idle[position]);
        Some((self.idle.remove(position)?, was_reused))
    }

    /// Ends a link's exchange, and keeps its connection if that `is_usable`.
    pub fn release(&mut self, key: usize, is_usable: bool, now: Nanos) -> Option<Exchange> {
        let link = &mut self.links[key];
        let Role::Busy { exchange, .. } = std::mem::replace(&mut link.role, Role::Idle) else { return None };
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
            Role::Busy { .. } => {}
        }
        let age = now - link.since;
        if link.served {
            self.closes_after_reply |= age < PROBATION;
        } else if matches!(link.role, Role::Dialing) || age < STALE {
            self.no_spares_until = now + BACKOFF;
        }
        link.role
    }

    /// Ends probations, and dials spare connections for one of `threads` that has `in_flight` requests.
    pub fn maintain(&mut self, shape: Shape, threads: usize, in_flight: usize, now: Nanos) {
        while let Some(key) = self.on_probation.pop_front_if(|key| now - self.links[*key].since >= PROBATION) {
            self.links[key].role = Role::Idle;
            self.idle.push_front(key);
            self.closes_after_reply = false;
        }
        let width = shape.width().map_or(usize::MAX, |width| (width as usize).div_ceil(threads));
        let wanted = match shape.rate() {
            Some(rate) => width.min(in_flight + 2 + (rate * SPARE_SECS) as usize / threads),
            None => width,
        };
        // Replies often end together, and each one's successor needs a new connection at once.
        let successors = if self.closes_after_reply && matches!(shape, Shape::Closed { .. }) { width } else { 0 };
        while self.links.len() - self.on_probation.len() < wanted + successors
            && self.dialing < MOST_SPARE_DIALS
            && now >= self.no_spares_until
        {
            if self.dial(now).is_err() {
                self.no_spares_until = now + BACKOFF;
            }
        }
    }
}
