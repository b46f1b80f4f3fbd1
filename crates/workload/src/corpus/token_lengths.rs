//! One row's lengths, and its prompts as pieces that other rows may share.

use serde::Serialize;
use tailmark_core::random::mix;
use tailmark_core::{Nanos, PromptSegment, Warning, WarningCode};

use super::blocks::PIECE_TOKENS;
use super::content::{has_media, reasoning_of};
use super::longest_prefix::LongestPrefix;
use super::prompt_ids::{PromptIds, ids_of};
use super::prompts::Prompts;
use super::rope::Rope;
use super::{ApproxTokenCounter, Base, CorpusRow, Input, TokenCounter, Turn, text_of};

/// One request of a row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TokenizedTurn {
    /// The whole prompt, with the recorded history.
    pub prompt_tokens: u32,
    /// A lower bound on the tokens of its text, without replies. `None` for a row without text.
    pub min_prompt_tokens: Option<u32>,
    /// What an unlimited prefix cache would hold of it, from earlier rows and its own earlier turns.
    pub reusable_tokens: u32,
    /// The recorded count, else the recorded reply's text counted.
    pub reply_tokens: Option<u32>,
    pub output_limit: Option<u32>,
    /// From the end of the last turn that it waits for.
    pub think: Option<Nanos>,
    /// The turns that it waits for. `None` for the turn before.
    pub after: Option<Box<[u32]>>,
    /// The tokens that its prompt begins with. `None` for all of the turn before and its reply.
    pub base: Option<Base>,
    /// 0 for the main agent.
    pub agent: u32,
}

impl TokenizedTurn {
    /// The tokens of its prompt and its reply.
    pub(crate) fn held(&self) -> u32 {
        self.prompt_tokens.saturating_add(self.reply_tokens.unwrap_or(0))
    }

    /// The base of one of a session's turns, also where it is the turn before.
    pub(crate) fn base_in(turns: &[Self], at: usize) -> Base {
        let before = at.saturating_sub(1);
        let keep = || if at == 0 { 0 } else { turns[before].held().min(turns[at].prompt_tokens) };
        turns[at].base.unwrap_or_else(|| Base { turn: before as u32, keep: keep() })
    }
}

/// Which lengths rest on an estimate, for lack of a tokenizer and of recorded counts, or of a chat template.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Estimated {
    pub prompt_tokens: bool,
    pub output_tokens: bool,
    /// Where text is cut into tokens, even if the totals were recorded.
    pub prefixes: bool,
}

impl Estimated {
    pub(crate) fn include(&mut self, other: Self) {
        self.prompt_tokens |= other.prompt_tokens;
        self.output_tokens |= other.output_tokens;
        self.prefixes |= other.prefixes;
    }

    /// Marks prompts as estimated if `counter` had to do without the chat template.
    pub(crate) fn check_template(&mut self, counter: &dyn TokenCounter) -> Option<Warning> {
        let why = counter.template_fault()?;
        (self.prompt_tokens, self.prefixes) = (true, true);
        let message =
            format!("the corpus's prompts are estimated, and too short: {why}, so chats were counted without it");
        Some(Warning::new(WarningCode::EstimatedTokens, message))
    }

    pub(crate) fn warning(self, counter: &dyn TokenCounter) -> Option<Warning> {
        let what = match self {
            _ if !counter.is_estimate() => return None,
            Self { prompt_tokens: true, .. } | Self { output_tokens: true, .. } => "token counts are",
            Self { prefixes: true, .. } => "the lengths of shared prefixes are",
            _ => return None,
        };
        let message = format!(
            "{what} estimated from the text, and may be off by a third or more; --tokenizer takes a folder or hub name"
        );
        Some(Warning::new(WarningCode::EstimatedTokens, message))
    }
}

#[derive(Default)]
pub(crate) struct RowLengths {
    /// With only a session's own history counted as reusable.
    pub turns: Vec<TokenizedTurn>,
    /// For each turn of a row with text; else for the first, as far as its blocks go.
    pub pieces: Rope<PromptSegment>,
    /// Its template writes earlier messages anew as the chat goes on, so some lengths are approximate.
    pub has_drifted: bool,
    pub estimated: Estimated,
    pub mismatch: Option<Mismatch>,
}

/// A recorded length that no tokenizer or template explains, as where a log kept only the question.
#[derive(Clone, Copy)]
pub(crate) struct Mismatch {
    pub recorded: u32,
    pub sent: usize,
}

impl Mismatch {
    const MAX_FACTOR: usize = 4;
    const MAX_TEMPLATE_TOKENS: usize = 256;

    fn of(turn: &Turn, sent: usize, has_uncounted_parts: bool) -> Option<Self> {
        let recorded = turn.prompt_tokens?;
        let is_far_above = |one: usize, other: usize| one > Self::MAX_FACTOR * other + Self::MAX_TEMPLATE_TOKENS;
        (is_far_above(sent, recorded as usize) || (is_far_above(recorded as usize, sent) && !has_uncounted_parts))
            .then_some(Self { recorded, sent })
    }
}

impl RowLengths {
    pub fn longest_prompt(&self) -> u32 {
        self.turns.iter().map(|turn| turn.prompt_tokens).max().unwrap_or(0)
    }

    /// A prompt that is mostly new may still begin like an earlier one in its tokens, as sub-agents do with the same tools.
    fn rebase_new_contexts(&mut self) {
        let (mut earlier, mut numbers) = (LongestPrefix::new(), Vec::new());
        for at in 0..self.turns.len() {
            let TokenizedTurn { base, prompt_tokens, reusable_tokens, .. } = self.turns[at];
            if at > 0 && (base.is_none() || reusable_tokens > prompt_tokens / 2) {
                continue;
            }
            numbers.push(at);
            let keys: Vec<_> = self.pieces.slice(at, 0..usize::MAX).map(|piece| piece.key).collect();
            let Some((found, pieces)) = earlier.add(&keys) else { continue };
            let keep = (pieces as u32 * PIECE_TOKENS).min(prompt_tokens).min(self.turns[numbers[found]].prompt_tokens);
            if keep > reusable_tokens {
                (self.turns[at].base, self.turns[at].reusable_tokens) =
                    (Some(Base { turn: numbers[found] as u32, keep }), keep);
            }
        }
    }
}

pub(crate) struct LengthCounter<'a> {
    counter: &'a dyn TokenCounter,
    /// How many of the counter's tokens make one piece. Equal text must give equal pieces in every row, so an
    /// estimate is fitted to a log's own counts once, and not row by row.
    ids_per_piece: usize,
}

impl<'a> LengthCounter<'a> {
    pub fn new(counter: &'a dyn TokenCounter, first_rows: &[CorpusRow]) -> Self {
        let mut measurer = Self { counter, ids_per_piece: PIECE_TOKENS as usize };
        let recorded = first_rows.iter().filter(|row| counter.is_estimate() && row.has_text());
        let mut ratios: Vec<f64> = recorded
            .filter_map(|row| {
                let (recorded, estimated) = (row.turns[0].prompt_tokens?, measurer.first_ids(row).len());
                let fits = Mismatch::of(&row.turns[0], estimated, has_uncounted_parts(row)).is_none();
                fits.then(|| estimated as f64 / f64::from(recorded))
            })
            .collect();
        ratios.sort_by(f64::total_cmp);
        if let Some(median) = ratios.get(ratios.len() / 2) {
            measurer.ids_per_piece = ((median * f64::from(PIECE_TOKENS)).round() as usize).clamp(4, 64);
        }
        measurer
    }

    pub fn tokens_in(&self, ids: usize) -> u32 {
        (ids * PIECE_TOKENS as usize).div_ceil(self.ids_per_piece) as u32
    }

    pub fn first_ids(&self, row: &CorpusRow) -> Vec<u32> {
        ids_of(self.counter, &row.prompt(0), &row.fields)
    }

    pub fn measure(&self, row: &CorpusRow) -> RowLengths {
        let mut lengths = RowLengths::default();
        if row.has_text() {
            self.measure_text(row, &mut lengths);
            return lengths;
        }
        for (at, turn) in row.turns.iter().enumerate() {
            let held = lengths.turns.get(turn.base_turn(at)).map_or(0, TokenizedTurn::held);
            let keep = turn.base.map_or(held, |base| base.keep.min(held));
            let added = if let Input::Tokens(tokens) = turn.input { tokens } else { 0 };
            lengths.turns.push(tokenized(turn, keep.saturating_add(added).max(1), keep));
        }
        if let Some(blocks) = &row.blocks {
            lengths.pieces.push(0, 0, blocks.pieces(lengths.turns[0].prompt_tokens));
        }
        lengths
    }

    fn measure_text(&self, row: &CorpusRow, lengths: &mut RowLengths) {
        let (prompts, is_estimate) = (Prompts::of(row, row.turns.len()), self.counter.is_estimate());
        let (mut counted, has_uncounted_parts) =
            (PromptIds::new(self.counter, &prompts, row.turns.len()), has_uncounted_parts(row));
        for (at, turn) in row.turns.iter().enumerate() {
            let (common, entry) = (counted.advance(), prompts.entry(at));
            let mismatch = Mismatch::of(turn, counted.ids.len(at), has_uncounted_parts);
            let recorded = turn.prompt_tokens.filter(|_| is_estimate && mismatch.is_none());
            let prompt_tokens = recorded.unwrap_or(self.tokens_in(counted.ids.len(at))).max(1);
            lengths.mismatch = lengths.mismatch.or(mismatch);
            lengths.estimated.prompt_tokens |= is_estimate && recorded.is_none();

            let (base, earlier) = (lengths.turns.get(entry.base), prompts.entry(entry.base));
            // An agent's reasoning is mostly left out of its next prompt, and then a cache can't supply the reply.
            let is_reply_changed = |base: &TokenizedTurn| {
                base.held() >= prompt_tokens || row.turns[entry.base].reply.iter().any(|it| reasoning_of(it).is_some())
            };
            let keep = base.map_or(0, |base| match entry.keep > earlier.length {
                true if row.is_agent && is_reply_changed(base) => base.prompt_tokens,
                true => base.held(),
                false => {
                    (common as u64 * u64::from(base.prompt_tokens) / counted.ids.len(entry.base).max(1) as u64) as u32
                }
            });
            let mut measured = tokenized(turn, prompt_tokens, keep.min(prompt_tokens));
            if base.is_some_and(|base| row.is_agent && is_reply_changed(base)) {
                measured.base = Some(Base { turn: entry.base as u32, keep: measured.reusable_tokens });
            }
            let inherited = base.filter(|_| entry.keep >= earlier.length).and_then(|base| base.min_prompt_tokens);
            measured.min_prompt_tokens = Some(inherited.unwrap_or(0).saturating_add(min_tokens(&turn.input)));
            measured.reply_tokens = turn.output_tokens.or_else(|| self.reply_tokens(turn, row.is_agent));
            lengths.estimated.output_tokens |= is_estimate && measured.reply_tokens != turn.output_tokens;

            let whole_pieces = base.map_or(0, |base| base.prompt_tokens).min(prompt_tokens) / PIECE_TOKENS;
            let skipped = (common / self.ids_per_piece).min(whole_pieces as usize);
            let key = lengths.pieces.last_of(entry.base, skipped).map_or(0, |piece| piece.key);
            let wanted = skipped..prompt_tokens.div_ceil(PIECE_TOKENS) as usize;
            let ids = counted.ids.slice(at, wanted.start * self.ids_per_piece..wanted.end * self.ids_per_piece);
            let own =
                self.pieces(key, &ids.copied().collect::<Vec<_>>(), prompt_tokens - skipped as u32 * PIECE_TOKENS);
            lengths.pieces.push(entry.base, skipped, own);
            lengths.turns.push(measured);
        }
        if row.is_agent {
            lengths.rebase_new_contexts();
        }
        lengths.has_drifted = counted.has_drifted;
        lengths.estimated.prompt_tokens |= counted.has_drifted;
        lengths.estimated.prefixes = is_estimate;
    }

    fn reply_tokens(&self, turn: &Turn, with_reasoning: bool) -> Option<u32> {
        let reasoning = turn.reply.iter().filter_map(reasoning_of).filter(|_| with_reasoning);
        let texts = turn.reply.iter().map(text_of).chain(reasoning.map(Into::into));
        Some(texts.map(|text| self.counter.text(&text)).sum()).filter(|tokens| *tokens > 0)
    }

    /// The last `tokens` of a prompt, which follow the piece with this `key`.
    fn pieces(&self, mut key: u64, ids: &[u32], tokens: u32) -> Vec<PromptSegment> {
        let piece = |(ids, from): (&[u32], u32)| {
            key = ids.iter().fold(mix(key, 0), |key, id| mix(key, u64::from(*id)));
            PromptSegment { key, tokens: PIECE_TOKENS.min(tokens - from) }
        };
        let starts = (0..tokens).step_by(PIECE_TOKENS as usize);
        let mut pieces: Vec<_> = ids.chunks(self.ids_per_piece).zip(starts).map(piece).collect();
        // Where the text runs out before the count does, the rest follows from the whole of it.
        let rest = tokens.saturating_sub(pieces.len() as u32 * PIECE_TOKENS);
        pieces.extend((rest > 0).then(|| PromptSegment { key: mix(key, 1), tokens: rest }));
        pieces
    }
}

/// `keep` is the tokens that it has of its base.
fn tokenized(turn: &Turn, prompt_tokens: u32, keep: u32) -> TokenizedTurn {
    TokenizedTurn {
        prompt_tokens,
        min_prompt_tokens: None,
        reusable_tokens: keep,
        reply_tokens: turn.output_tokens,
        output_limit: turn.output_limit,
        think: turn.think,
        after: turn.after.clone(),
        base: turn.base.map(|base| Base { keep, ..base }),
        agent: turn.agent,
    }
}

fn min_tokens(input: &Input) -> u32 {
    match input {
        Input::Text(text) => ApproxTokenCounter::min_tokens(text),
        Input::Messages(messages) => ApproxTokenCounter::min_chat_tokens(messages),
        Input::Tokens(_) => 0,
    }
}

fn has_uncounted_parts(row: &CorpusRow) -> bool {
    row.all_fields().any(|fields| fields.contains_key("tools")) || has_media(row)
}
