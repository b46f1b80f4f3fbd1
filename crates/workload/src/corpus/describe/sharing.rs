//! What prompts have in common, and what a prefix cache would make of it.

use std::io;
use std::num::NonZeroU32;

use rayon::prelude::*;
use serde::Serialize;

use crate::corpus::token_lengths::LengthCounter;
use crate::corpus::{Corpus, TokenCounter, TokenizedTurn};

/// How many of the rows that share a prefix are tokenized again, to find the very token at which they part.
const ROWS_COMPARED: usize = 64;

/// The beginning of first prompts that saves the most tokens when it is computed once.
#[derive(Debug, Default, Serialize)]
pub struct SharedPrefix {
    pub share: f64,
    pub samples: u64,
    pub tokens: u32,
}

/// By a cache that forgets nothing, and holds a prompt from the moment that it arrives.
#[derive(Debug, Serialize)]
pub struct Reuse {
    pub share: f64,
    pub tokens: u64,
    pub block_size: u32,
}

/// A trace's own blocks that an earlier row had, with all before them; a partial one counts like any other.
#[derive(Debug, Serialize)]
pub struct BlockReuse {
    pub share: f64,
    pub seen: u64,
    pub blocks: u64,
}

impl Reuse {
    /// Engines compute a prompt's last token anew, to get the first of the reply.
    pub(super) fn of<'a>(turns: impl Iterator<Item = &'a TokenizedTurn>, block: NonZeroU32) -> Self {
        let (tokens, all) = turns.fold((0, 0), |(tokens, all), turn| {
            let hit = turn.reusable_tokens.min(turn.prompt_tokens - 1) / block * block.get();
            (tokens + u64::from(hit), all + u64::from(turn.prompt_tokens))
        });
        Self { share: tokens as f64 / all as f64, tokens, block_size: block.get() }
    }
}

pub(super) fn shared_prefix(corpus: &Corpus, counter: &dyn TokenCounter) -> io::Result<SharedPrefix> {
    let (rows, measurer) = (corpus.rows(), LengthCounter::new(counter, &corpus.raw.first_rows));
    let common_tokens = |sharers: &[usize]| -> io::Result<u32> {
        let spread = sharers.par_iter().step_by(sharers.len().div_ceil(ROWS_COMPARED).max(1));
        let ids: Vec<_> =
            spread.map(|row| Ok(measurer.first_ids(&corpus.content(*row)?))).collect::<io::Result<_>>()?;
        let common = ids.iter().map(|own| own.iter().zip(&ids[0]).take_while(|(one, other)| one == other).count());
        let shortest = sharers.iter().map(|row| corpus.turns(*row)[0].prompt_tokens).min();
        Ok(measurer.tokens_in(common.min().unwrap_or(0)).min(shortest.unwrap_or(0)))
    };
    let mut candidates = Vec::new();
    if let Some(common) = corpus.findings.commonest {
        let mut sharers = Vec::new();
        for row in (0..rows.len()).filter(|row| rows[*row].has_text) {
            sharers.extend(corpus.layout(row)?.iter().any(|piece| piece.key == common.last_key).then_some(row));
        }
        // Rows that begin alike may go on alike for a part of the next piece.
        let exact = if sharers.len() == common.rows as usize { common_tokens(&sharers)? } else { 0 };
        candidates.push((common.tokens.max(exact), u64::from(common.rows)));
    }
    // A system prompt may be too short to fill a piece.
    let mut prompts = corpus.findings.system_prompts.clone();
    prompts.sort_unstable();
    let groups = prompts.chunk_by(|one, other| one.0 == other.0).filter(|group| group.len() > 1);
    if let Some(group) = groups.max_by_key(|group| group.len()) {
        let sharers: Vec<_> = group.iter().map(|(_, row)| *row).collect();
        candidates.push((common_tokens(&sharers)?, sharers.len() as u64));
    }
    let best = candidates.into_iter().filter(|(tokens, _)| *tokens > 0);
    let best = best.max_by_key(|(tokens, samples)| u64::from(*tokens) * (samples - 1));
    let prefix = |(tokens, samples)| SharedPrefix { share: samples as f64 / rows.len() as f64, samples, tokens };
    Ok(best.map(prefix).unwrap_or_default())
}
