//! One session as a graph of turns: which of them each reply releases, and when the session is over.
//!
//! A turn that does not succeed calls off every turn that waits for it, directly or not. The others go on.

use crate::{Dependency, Nanos};

pub(super) struct OpenSession {
    pub slot: u32,
    /// The turns that are in a pause or in flight. With none, the session is over.
    pub active: u32,
    /// The turns that have not been released.
    pub unreleased: u32,
    /// Its slot is free no sooner.
    pub free_at: Nanos,
    /// Sorted.
    dependencies: Vec<Dependency>,
    /// By turn.
    waits: Vec<Wait>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Wait {
    unmet: u32,
    /// The latest end among the turns waited for, and the pauses that had led to that turn.
    pub since: Nanos,
    pub paused: Nanos,
}

impl OpenSession {
    /// With its first turn in flight. It ends before the turn `turns`.
    pub fn new(slot: u32, turns: u32, mut dependencies: Vec<Dependency>) -> Self {
        dependencies.retain(|it| it.after < turns);
        dependencies.sort_unstable();
        let mut waits = vec![Wait::default(); if dependencies.is_empty() { 0 } else { turns as usize }];
        dependencies.iter().for_each(|it| waits[it.after as usize].unmet += 1);
        Self { slot, active: 1, unreleased: turns.saturating_sub(1), free_at: Nanos::ZERO, dependencies, waits }
    }

    /// `turn` has succeeded at `end`, after pauses of `paused` in all. Gives the turns that now wait for nothing more.
    pub fn complete(&mut self, turn: u32, end: Nanos, paused: Nanos) -> Vec<(u32, Wait)> {
        let first = self.dependencies.partition_point(|it| it.before < turn);
        let dependents = self.dependencies[first..].iter().take_while(|it| it.before == turn);
        let meet = |dependency: &Dependency| {
            let wait = &mut self.waits[dependency.after as usize];
            wait.unmet -= 1;
            // Threads may report ends out of their order.
            (wait.since, wait.paused) = (wait.since, wait.paused).max((end, paused));
            (wait.unmet == 0).then_some((dependency.after, *wait))
        };
        dependents.filter_map(meet).collect()
    }
}
