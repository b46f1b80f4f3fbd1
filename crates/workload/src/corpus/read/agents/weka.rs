//! WEKA's traces of coding agents: an object for each session, with lengths, hashes of blocks and nested sub-agents.

use serde::Deserialize;
use tailmark_core::Nanos;
use tailmark_util::text::printable;
use tailmark_util::{ParseResult, bail, ensure};

use super::graph::{Interval, connect};
use crate::corpus::longest_prefix::LongestPrefix;
use crate::corpus::read::notes::Note;
use crate::corpus::read::record::not_json;
use crate::corpus::row::{MAX_CALLS, MAX_TOKENS, TOO_MANY_CALLS};
use crate::corpus::{Base, Blocks, CorpusRow, Input, Turn};

const DEFAULT_BLOCK_TOKENS: u32 = 64;
/// Calls are stamped in whole seconds.
const SLACK: Nanos = Nanos::from_secs(1);
const MAX_SECONDS: f64 = 1e9;

#[derive(Deserialize)]
struct Trace {
    block_size: Option<u32>,
    hash_id_scope: Option<String>,
    requests: Vec<Entry>,
}

/// A call or a sub-agent.
#[derive(Deserialize)]
struct Entry {
    t: f64,
    #[serde(rename = "type")]
    kind: Option<String>,
    model: Option<String>,
    #[serde(rename = "in")]
    prompt_tokens: Option<u32>,
    out: Option<u32>,
    hash_ids: Option<Vec<u64>>,
    api_time: Option<f64>,
    think_time: Option<f64>,
    duration_ms: Option<f64>,
    requests: Option<Vec<Entry>>,
}

struct Call {
    entry: Entry,
    span: Interval,
    agent: usize,
}

struct Flattened<'a> {
    calls: Vec<Call>,
    parents: Vec<usize>,
    notes: &'a mut Vec<Note>,
}

impl Flattened<'_> {
    /// `zero` is what the entries' times count from.
    fn add(&mut self, entries: Vec<Entry>, agent: usize, zero: f64) -> ParseResult<()> {
        let mut last_end = zero;
        for mut entry in entries {
            let start = zero + entry.t;
            match entry.kind.as_deref() {
                Some("subagent") => {
                    let inner = entry.requests.take().unwrap_or_default();
                    // Inner times count from the sub-agent's start, or in some releases from the session's.
                    let is_absolute = inner.first().is_some_and(|first| first.t > 0.0 && first.t + 1.0 >= entry.t);
                    // The published traces stamp a sub-agent when it returns: its duration leads back to the call that
                    // started it. Where it doesn't, the stamp is the start.
                    let began =
                        entry.duration_ms.map(|ms| start - ms / 1e3).filter(|it| *it >= last_end - SLACK.secs());
                    self.parents.push(agent);
                    self.add(inner, self.parents.len() - 1, if is_absolute { zero } else { began.unwrap_or(start) })?;
                }
                Some("n" | "s") | None => {
                    let Some((prompt, output)) = entry.prompt_tokens.zip(entry.out) else {
                        bail!("its call at t = {} lacks 'in' or 'out'", entry.t);
                    };
                    ensure!(prompt.max(output) <= MAX_TOKENS, "has a call over the limit of 100,000,000 tokens");
                    last_end = start + entry.api_time.unwrap_or(0.0);
                    let is_time = |it: f64| (0.0..=MAX_SECONDS).contains(&it);
                    let mut times = [Some(entry.t), entry.api_time, entry.think_time].into_iter().flatten();
                    ensure!(times.all(is_time), "its call at t = {} has a time that is negative or too long", entry.t);
                    let [start, end] = [start, last_end].map(|time| Nanos::from_secs_f64(time.clamp(0.0, MAX_SECONDS)));
                    match prompt {
                        0 => self.notes.push(Note::NoTokens),
                        _ => self.calls.push(Call { entry, span: Interval { start, end }, agent }),
                    }
                }
                Some(other) => bail!("has a request of the unknown type '{}'", printable(other, 40)),
            }
        }
        Ok(())
    }
}

/// `None` for a session without a call. `block_tokens` is the user's word on the size of blocks.
pub(in crate::corpus::read) fn session(
    text: &str,
    block_tokens: Option<u32>,
    notes: &mut Vec<Note>,
) -> ParseResult<Option<CorpusRow>> {
    let trace: Trace = serde_json::from_str(text).map_err(|error| not_json(&error))?;
    let block_tokens = block_tokens.or(trace.block_size).unwrap_or(DEFAULT_BLOCK_TOKENS);
    ensure!(block_tokens != 0, "its blocks have 0 tokens");
    let is_global = match trace.hash_id_scope.as_deref() {
        None | Some("local") => false,
        Some("global") => true,
        Some(other) => bail!("its hash_id_scope is '{}', not local or global", printable(other, 40)),
    };
    let mut flattened = Flattened { calls: Vec::new(), parents: vec![0], notes };
    flattened.add(trace.requests, 0, 0.0)?;
    let Flattened { mut calls, parents, notes } = flattened;
    ensure!(calls.len() <= MAX_CALLS, "{TOO_MANY_CALLS}");
    calls.sort_by_key(|call| call.span.start);
    let Some(first) = calls.first().map(|call| &call.entry) else {
        notes.push(Note::NoPrompt);
        return Ok(None);
    };
    let mut turns = turns_of(&calls, block_tokens, notes);
    connect(&mut turns, &calls.iter().map(|call| (call.span, call.agent)).collect::<Vec<_>>(), &parents, SLACK);
    for (at, turn) in turns.iter_mut().enumerate().skip(1) {
        // After a sub-agent, the recorded time includes the wait for it.
        if let [only] = turn.dependencies(at).collect::<Vec<_>>()[..]
            && calls[only].agent == calls[at].agent
            && let Some(recorded) = calls[at].entry.think_time.map(Nanos::from_secs_f64)
            && (calls[only].entry.api_time.is_none() || turn.think.is_some_and(|gap| gap <= recorded + SLACK + SLACK))
        {
            turn.think = Some(recorded);
        }
    }
    let is_vague = |call: &Call| call.entry.api_time.is_none() && call.entry.think_time.is_none();
    notes.extend((calls.len() > 1 && calls.iter().all(is_vague)).then_some(Note::NoEndTimes));
    let ids = first.hash_ids.iter().flatten().take(first.prompt_tokens.unwrap_or(0).div_ceil(block_tokens) as usize);
    let blocks = Blocks { tokens: block_tokens, ids: ids.copied().collect() };
    let is_alike = calls.iter().all(|call| call.entry.kind == first.kind);
    Ok(Some(CorpusRow {
        model: first.model.as_deref().map(|model| printable(model, 400)).filter(|model| !model.trim().is_empty()),
        stream: first.kind.as_deref().filter(|_| is_alike).map(|kind| kind == "s"),
        blocks: Some(blocks).filter(|blocks| is_global && !blocks.ids.is_empty()),
        is_agent: true,
        turns,
        ..CorpusRow::default()
    }))
}

fn turns_of(calls: &[Call], block_tokens: u32, notes: &mut Vec<Note>) -> Vec<Turn> {
    let mut earlier = LongestPrefix::new();
    let length = |call: &Call| call.entry.prompt_tokens.unwrap_or(0);
    let ids = |call: &'_ Call| call.entry.hash_ids.as_ref().map_or(0, Vec::len);
    let has_spare_ids = calls.iter().any(|call| ids(call) > length(call).div_ceil(block_tokens) as usize);
    notes.extend(has_spare_ids.then_some(Note::SpareBlocks));
    let turn = |(at, call): (usize, &Call)| {
        let (turn, blocks) = earlier.add(call.entry.hash_ids.as_deref().unwrap_or_default()).unwrap_or_default();
        let keep = (blocks as u32).saturating_mul(block_tokens).min(length(call)).min(length(&calls[turn]));
        Turn {
            base: (at > 0).then_some(Base { turn: turn as u32, keep }),
            output_tokens: call.entry.out,
            agent: call.agent as u32,
            ..Input::Tokens(length(call) - keep).into()
        }
    };
    calls.iter().enumerate().map(turn).collect()
}
