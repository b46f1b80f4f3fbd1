//! Which calls of a log belong to one agent. A log doesn't say, but an agent's call continues its last one's context.

use tailmark_core::Nanos;

use super::graph::Interval;

/// Of the contexts that a call might continue, only so many of the newest are tried.
const MAX_CANDIDATES: usize = 256;

/// Lineage 0 stands for the session, and has no calls.
pub(super) struct Lineages {
    /// Each call's time and lineage.
    pub calls: Vec<(Interval, usize)>,
    /// Each lineage's calls.
    members: Vec<Vec<usize>>,
    pub slack: Nanos,
}

impl Lineages {
    pub fn new(slack: Nanos) -> Self {
        Self { calls: Vec::new(), members: vec![Vec::new()], slack }
    }

    pub fn has_ended(&self, call: usize, now: Nanos) -> bool {
        self.calls[call].0.settled(self.slack) <= now
    }

    /// The newest call in the lineage of `call`.
    pub fn tip(&self, call: usize) -> usize {
        self.members[self.calls[call].1].last().copied().unwrap_or(call)
    }

    pub fn is_first(&self, call: usize) -> bool {
        self.members[self.calls[call].1][0] == call
    }

    /// The calls that have ended, and that no call has continued.
    pub fn tips(&self, now: Nanos) -> impl Iterator<Item = usize> {
        let tips = self.members.iter().rev().take(MAX_CANDIDATES).filter_map(|calls| calls.last().copied());
        tips.filter(move |call| self.has_ended(*call, now))
    }

    pub fn push(&mut self, span: Interval, continued: Option<usize>) {
        let lineage = continued.map_or(self.members.len(), |call| self.calls[call].1);
        self.members.extend(continued.is_none().then(Vec::new));
        self.members[lineage].push(self.calls.len());
        self.calls.push((span, lineage));
    }

    /// For each lineage, the one that started it: the last to pause for all of its time, or else the oldest that is still
    /// going. `spawner` gives the call that started a call, where the log says.
    pub fn parents(&self, spawner: impl Fn(usize) -> Option<usize>) -> Vec<usize> {
        let (mut parents, mut going) = (vec![0], Vec::<usize>::new());
        for (lineage, own) in self.members.iter().enumerate().skip(1) {
            let (first, last) = (own[0], own[own.len() - 1]);
            going.retain(|other| self.members[*other].last().is_some_and(|its_last| *its_last > first));
            let paused_since = |other: &usize| {
                let calls = &self.members[*other];
                let next = calls.partition_point(|call| *call < first);
                let is_paused = self.has_ended(calls[next - 1], self.calls[first].0.start)
                    && calls[next] > last
                    && self.has_ended(last, self.calls[calls[next]].0.start);
                is_paused.then_some((calls[next - 1], *other))
            };
            let paused = going.iter().take(MAX_CANDIDATES).filter_map(paused_since).max().map(|(_, other)| other);
            let named = spawner(first).map(|call| self.calls[call].1);
            parents.push(named.or(paused).or(going.first().copied()).unwrap_or(0));
            going.push(lineage);
        }
        parents
    }
}
