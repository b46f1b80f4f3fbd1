//! A corpus's session as a graph: what each turn waits for, how long its reply is, and what its prompt shares.

use tailmark_core::{CorpusConfig, Dependency, Plan, PromptSegment};

use crate::corpus::{Row, TokenizedTurn};

/// Whether the session's prompts are the recorded ones, whatever the server replies. Those of any other are the prompt
/// before, a reply and a message.
pub(crate) fn has_recorded_prompts(row: &Row, turns: &[TokenizedTurn]) -> bool {
    // An agent's tool results answer its recorded calls, and no others.
    turns.len() > 1
        && ((row.is_agent && row.has_text) || turns.iter().any(|it| it.base.is_some() || it.after.is_some()))
}

/// The length of a turn's reply, and whether that is only a limit. `default` is for a row that has none.
pub(crate) fn reply_length(
    usage: &CorpusConfig,
    row: &Row,
    turn: &TokenizedTurn,
    default: impl FnOnce() -> u32,
) -> (u32, bool) {
    match (turn.reply_tokens, turn.output_limit) {
        (Some(tokens), limit) if usage.own_output => (tokens.min(limit.unwrap_or(tokens)).max(1), row.is_constrained),
        (None, Some(limit)) if usage.own_output => (limit.max(1), true),
        _ => (default(), row.is_constrained),
    }
}

/// The tokens of the reply to the first of two turns as the history will hold it, and of the message after it.
pub(crate) fn exchange(plan: &Plan, turns: &[TokenizedTurn], asked: u32) -> [u32; 2] {
    let added = turns[1].prompt_tokens.saturating_sub(turns[0].prompt_tokens);
    let recorded = turns[0].reply_tokens.map(|tokens| tokens.min(added));
    [recorded.filter(|_| !plan.history.is_real()).unwrap_or(asked), (added - recorded.unwrap_or(0)).max(1)]
}

pub(crate) fn waits_for(turns: &[TokenizedTurn], turn: u32) -> impl Iterator<Item = u32> {
    let listed = turns[turn as usize].after.as_deref();
    listed.into_iter().flatten().copied().chain(turn.checked_sub(1).filter(|_| listed.is_none()))
}

pub(crate) fn dependencies(turns: &[TokenizedTurn]) -> impl Iterator<Item = Dependency> {
    (1..turns.len() as u32)
        .flat_map(move |after| waits_for(turns, after).map(move |before| Dependency { before, after }))
}

/// For a later turn: the earlier one whose recorded prompt it begins with, and for how many tokens.
pub(crate) fn shared_prefix(turns: &[TokenizedTurn], turn: u32) -> (u32, u32) {
    let own = &turns[turn as usize];
    let (base, keep) = own.base.as_ref().map_or((turn - 1, u32::MAX), |base| (base.turn, base.keep));
    (base, keep.min(turns[base as usize].prompt_tokens).min(own.prompt_tokens))
}

/// The recorded prompt of `turn`, from the first turn's and the `key` of what each later one adds.
pub(crate) fn layout(
    turns: &[TokenizedTurn],
    mut turn: u32,
    first: Vec<PromptSegment>,
    key: impl Fn(u32) -> u64,
) -> Vec<PromptSegment> {
    let (mut left, mut added) = (turns[turn as usize].prompt_tokens, Vec::new());
    while turn > 0 && left > 0 {
        let (base, shared) = shared_prefix(turns, turn);
        added.extend((left > shared).then(|| PromptSegment { key: key(turn), tokens: left - shared }));
        (turn, left) = (base, left.min(shared));
    }
    let kept = first.into_iter().map_while(|segment| {
        let tokens = (left > 0).then_some(segment.tokens.min(left))?;
        left -= tokens;
        Some(PromptSegment { tokens, ..segment })
    });
    kept.chain(added.into_iter().rev()).collect()
}
