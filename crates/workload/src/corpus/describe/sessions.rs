//! The shape of sessions, and the KV cache that many of them need at once.

use std::collections::HashMap;

use serde::Serialize;
use tailmark_stats::Sorted;

use super::sharing::SharedPrefix;
use crate::corpus::TokenizedTurn;
use crate::corpus::row::dependencies;

const CONCURRENCIES: [u32; 5] = [8, 16, 32, 64, 256];
/// The 95th percentile of the normal distribution.
const Z_95: f64 = 1.645;

#[derive(Debug, Serialize)]
pub struct SessionStats {
    /// Of a session, with its sub-agents'.
    pub turns: Spread,
    /// From one prompt of an agent to its next, where that is no rewrite.
    pub context_growth_tokens: Option<Spread>,
    /// The prompts that keep less than half of their agent's last one, as after a compaction.
    pub rewrites: u64,
    /// Tool and think times.
    pub pause_s: Option<Spread>,
    pub sub_agents: u64,
    /// For each session, the most calls that wait directly for one call.
    pub fan_out: Spread,
    pub working_set: WorkingSet,
}

#[derive(Debug, Serialize)]
pub struct Spread {
    pub n: u64,
    pub sum: f64,
    pub mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

/// The KV cache in which nothing is evicted that a later call could reuse.
#[derive(Debug, Serialize)]
pub struct WorkingSet {
    /// Over calls: what the call's session holds when it ends.
    pub session_tokens: Spread,
    /// Each session is at a random call, and a prefix that sessions share is held once.
    pub concurrent: Vec<Concurrent>,
}

#[derive(Debug, Serialize)]
pub struct Concurrent {
    pub sessions: u32,
    pub mean_tokens: u64,
    /// By the normal approximation.
    pub p95_tokens: u64,
}

impl Spread {
    fn of(values: Vec<f64>) -> Option<Self> {
        let (n, sum) = (values.len() as u64, values.iter().sum::<f64>());
        let sorted = Sorted::new(values)?;
        let [p50, p95, p99, max] = [0.5, 0.95, 0.99, 1.0].map(|level| sorted.quantile(level));
        Some(Self { n, sum, mean: sum / n as f64, p50, p95, p99, max })
    }
}

impl SessionStats {
    pub(super) fn of<'a>(
        sessions: impl Iterator<Item = &'a [TokenizedTurn]>,
        shared: Option<&SharedPrefix>,
    ) -> Option<Self> {
        let [mut counts, mut growth, mut pauses, mut fan_outs, mut held] = [const { Vec::new() }; 5];
        let (mut rewrites, mut sub_agents) = (0, 0);
        for turns in sessions {
            let (mut last_prompts, mut waiting) = (HashMap::new(), vec![0u32; turns.len()]);
            for (at, turn) in turns.iter().enumerate() {
                match last_prompts.insert(turn.agent, turn.prompt_tokens) {
                    Some(last) if TokenizedTurn::base_in(turns, at).keep < last / 2 => rewrites += 1,
                    Some(last) => growth.push(f64::from(turn.prompt_tokens) - f64::from(last)),
                    None => sub_agents += u64::from(turn.agent > 0),
                }
                pauses.extend(turn.think.filter(|_| at > 0).map(|pause| pause.secs()));
                dependencies(turn.after.as_deref(), at).for_each(|earlier| waiting[earlier] += 1);
            }
            counts.push(turns.len() as f64);
            fan_outs.push(waiting.into_iter().fold(1, u32::max).into());
            held.extend(live_tokens(turns).into_iter().map(|tokens| tokens as f64));
        }
        Some(Self {
            turns: Spread::of(counts)?,
            context_growth_tokens: Spread::of(growth),
            rewrites,
            pause_s: Spread::of(pauses),
            sub_agents,
            fan_out: Spread::of(fan_outs)?,
            working_set: WorkingSet::of(held, shared)?,
        })
    }
}

impl WorkingSet {
    fn of(held: Vec<f64>, shared: Option<&SharedPrefix>) -> Option<Self> {
        let squares: f64 = held.iter().map(|tokens| tokens * tokens).sum();
        let session_tokens = Spread::of(held)?;
        let (mean, variance) = (session_tokens.mean, squares / session_tokens.n as f64 - session_tokens.mean.powi(2));
        let concurrent = |sessions: u32| {
            let count = f64::from(sessions);
            let saved = shared.map_or(0.0, |it| (it.share * count - 1.0).max(0.0) * f64::from(it.tokens).min(mean));
            let p95 = (count * mean + Z_95 * (count * variance.max(0.0)).sqrt()).min(count * session_tokens.max);
            Concurrent {
                sessions,
                mean_tokens: (count * mean - saved).round() as u64,
                p95_tokens: (p95 - saved).round() as u64,
            }
        };
        Some(Self { concurrent: CONCURRENCIES.map(concurrent).into(), session_tokens })
    }
}

/// For each turn, the tokens of its prompt and reply, and of all that earlier turns wrote and later ones reuse.
fn live_tokens(turns: &[TokenizedTurn]) -> Vec<u64> {
    // Going backwards: how far into each turn's context the turns from here on reach.
    let (mut needed, mut live, mut each) = (vec![0; turns.len()], 0, vec![0; turns.len()]);
    for at in (0..turns.len()).rev() {
        let (mut turn, mut depth) = (at, turns[at].held());
        while depth > needed[turn] {
            let base = TokenizedTurn::base_in(turns, turn);
            live += u64::from(depth.saturating_sub(needed[turn].max(base.keep)));
            needed[turn] = depth;
            (turn, depth) = (base.turn as usize, depth.min(base.keep));
        }
        each[at] = live;
        live -= u64::from(needed[at].saturating_sub(TokenizedTurn::base_in(turns, at).keep));
    }
    each
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use tailmark_core::random::Rng;

    use super::*;
    use crate::corpus::Base;

    #[test]
    fn live_tokens_are_those_written_so_far_and_still_to_be_read() {
        let mut rng = Rng::new(1);
        for _ in 0..50 {
            // Each token is named by the turn that wrote it and its place.
            let (mut turns, mut contexts) = (Vec::new(), Vec::<Vec<(usize, usize)>>::new());
            for at in 0..12 {
                let turn = rng.below(at.max(1) as u64) as usize;
                let mut context = contexts.get(turn).cloned().unwrap_or_default();
                context.truncate(rng.below(20) as usize);
                let base = Some(Base { turn: turn as u32, keep: context.len() as u32 });
                context.extend((context.len()..).take(2 + rng.below(6) as usize).map(|place| (at, place)));
                turns.push(TokenizedTurn {
                    prompt_tokens: context.len() as u32 - 1,
                    reply_tokens: Some(1),
                    base,
                    ..<_>::default()
                });
                contexts.push(context);
            }
            let live = |at: usize| {
                contexts[at..].iter().flatten().filter(|it| it.0 <= at).collect::<HashSet<_>>().len() as u64
            };
            assert_eq!(live_tokens(&turns), (0..12).map(live).collect::<Vec<_>>());
        }
    }
}
