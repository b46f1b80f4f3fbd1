//! What each call of a session waits for, from when the calls ran and which agent made them.
//!
//! Within an agent, a call waits for all that had ended when it began. A sub-agent counts there as one long call, so
//! sub-agents that ran side by side don't wait for each other's steps, and their parent waits for their last calls.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use tailmark_core::Nanos;

use crate::corpus::Turn;
use crate::corpus::row::MAX_DEPENDENCIES;

#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub start: Nanos,
    pub end: Nanos,
}

impl Interval {
    /// From when a later call counts as following this one, on a clock that may be off by `slack`.
    pub fn settled(self, slack: Nanos) -> Nanos {
        (self.end - slack).max(self.end.min(self.start + Nanos(1)))
    }
}

/// A call or a sub-agent.
struct Step {
    span: Interval,
    /// Its first call.
    first: usize,
    agent: Option<usize>,
    /// The calls whose ends end it.
    last: Vec<u32>,
}

/// Sets each turn's `after` and `think`. `calls` are in order of their starts, each with its agent. Agent 0 is the main
/// one, and any other comes after its entry in `parents`.
pub(super) fn connect(turns: &mut [Turn], calls: &[(Interval, usize)], parents: &[usize], slack: Nanos) {
    let mut steps: Vec<Vec<Step>> = parents.iter().map(|_| Vec::new()).collect();
    for (at, (span, agent)) in calls.iter().enumerate() {
        steps[*agent].push(Step { span: *span, first: at, agent: None, last: vec![at as u32] });
    }
    let (mut of_calls, mut of_agents) = (vec![Vec::new(); calls.len()], vec![Vec::new(); parents.len()]);
    for agent in (0..parents.len()).rev() {
        let mut own = std::mem::take(&mut steps[agent]);
        own.sort_by_key(|step| step.first);
        let last = sweep(&own, slack, |step, after| match step.agent {
            Some(agent) => of_agents[agent] = after,
            None => of_calls[step.first] = after,
        });
        if let Some((first, end)) = own.first().zip(own.iter().map(|step| step.span.end).max()) {
            let span = Interval { end, ..first.span };
            steps[parents[agent]].push(Step { span, first: first.first, agent: Some(agent), last });
        }
    }
    for agent in 1..parents.len() {
        if of_agents[agent].is_empty() {
            of_agents[agent] = of_agents[parents[agent]].clone();
        }
    }
    for (at, own) in of_calls.into_iter().enumerate().skip(1) {
        let mut after = if own.is_empty() { of_agents[calls[at].1].clone() } else { own };
        after.retain(|earlier| (*earlier as usize) < at);
        set(turns, calls, at, after);
    }
}

/// A call that waited for nothing waits for the session's first.
pub(super) fn set(turns: &mut [Turn], calls: &[(Interval, usize)], at: usize, mut after: Vec<u32>) {
    after.extend(after.is_empty().then_some(0));
    let ready = after.iter().map(|earlier| calls[*earlier as usize].0.end).max().unwrap_or_default();
    turns[at].think = Some(calls[at].0.start - ready);
    turns[at].wait_for(at, after);
}

/// Tells `found` the calls that each step waits for directly, and gives those that none waits for.
fn sweep(steps: &[Step], slack: Nanos, mut found: impl FnMut(&Step, Vec<u32>)) -> Vec<u32> {
    let (mut running, mut ended) = (BinaryHeap::new(), VecDeque::<usize>::new());
    let mut advance = |running: &mut BinaryHeap<_>, now: Nanos| {
        while let Some(&Reverse((_, at))) = running.peek().filter(|it: &&Reverse<(Nanos, usize)>| it.0.0 <= now) {
            running.pop();
            // What this step waited for is implied by waiting for it.
            let is_implied =
                |earlier: &usize| *earlier < at && steps[*earlier].span.settled(slack) <= steps[at].span.start;
            while ended.front().is_some_and(is_implied) {
                ended.pop_front();
            }
            ended.push_back(at);
        }
        ended.iter().rev().flat_map(|at| &steps[*at].last).take(MAX_DEPENDENCIES).copied().collect()
    };
    for (at, step) in steps.iter().enumerate() {
        found(step, advance(&mut running, step.span.start));
        running.push(Reverse((step.span.settled(slack), at)));
    }
    advance(&mut running, Nanos::MAX)
}
