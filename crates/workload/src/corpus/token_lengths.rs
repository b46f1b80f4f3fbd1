//! One row's lengths, and its prompts as pieces that other rows may share.

use serde_json::{Map, Value};
use tailmark_core::PromptSegment;
use tailmark_core::random::mix;
use twox_hash::XxHash3_64;

use crate::corpus::content::{media_of, message, text_of};
use crate::corpus::{ApproxTokenCounter, Blocks, CorpusRow, Estimated, Input, TokenCounter, TokenizedTurn, Turn};

/// The size of a piece of text, which is that of the smallest cache blocks in use.
pub(crate) const PIECE_TOKENS: u32 = 16;

#[derive(Default)]
pub(crate) struct RowLengths {
    /// With only a session's own history counted as reusable.
    pub turns: Vec<TokenizedTurn>,
    /// For each turn of a row with text; else for the first, as far as its blocks go.
    pub pieces: Vec<Vec<PromptSegment>>,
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

    fn of(sample: &CorpusRow, turn: &Turn, sent: usize) -> Option<Self> {
        let recorded = turn.prompt_tokens?;
        let is_far_above = |one: usize, other: usize| one > Self::MAX_FACTOR * other + Self::MAX_TEMPLATE_TOKENS;
        let has_uncounted_parts =
            || sample.fields.contains_key("tools") || sample.messages().flat_map(media_of).next().is_some();
        (is_far_above(sent, recorded as usize) || (is_far_above(recorded as usize, sent) && !has_uncounted_parts()))
            .then_some(Self { recorded, sent })
    }
}

impl RowLengths {
    pub fn longest_prompt(&self) -> u32 {
        self.turns.iter().map(|turn| turn.prompt_tokens).max().unwrap_or(0)
    }
}

pub(crate) struct LengthCounter<'a> {
    counter: &'a dyn TokenCounter,
    /// How many of the counter's tokens are worth a piece. Equal text must give equal pieces in every row, so an
    /// estimate is fitted to a log's own counts once, and not row by row.
    ids_per_piece: usize,
}

impl<'a> LengthCounter<'a> {
    pub fn new(counter: &'a dyn TokenCounter, first_rows: &[CorpusRow]) -> Self {
        let mut gauge = Self { counter, ids_per_piece: PIECE_TOKENS as usize };
        let recorded = first_rows.iter().filter(|sample| counter.is_estimate() && sample.has_text());
        let mut ratios: Vec<f64> = recorded
            .filter_map(|sample| {
                let (recorded, estimated) = (sample.turns[0].prompt_tokens?, gauge.first_ids(sample).len());
                let fits = Mismatch::of(sample, &sample.turns[0], estimated).is_none();
                fits.then(|| estimated as f64 / f64::from(recorded))
            })
            .collect();
        ratios.sort_by(f64::total_cmp);
        if let Some(median) = ratios.get(ratios.len() / 2) {
            gauge.ids_per_piece = ((median * f64::from(PIECE_TOKENS)).round() as usize).clamp(4, 64);
        }
        gauge
    }

    pub fn tokens_in(&self, ids: usize) -> u32 {
        (ids * PIECE_TOKENS as usize).div_ceil(self.ids_per_piece) as u32
    }

    pub fn first_ids(&self, sample: &CorpusRow) -> Vec<u32> {
        match &sample.turns[0].input {
            Input::Text(text) if sample.turns.len() == 1 => self.text_ids(text).0,
            input => self.chat_ids(&as_messages(input), &sample.fields).0,
        }
    }

    pub fn measure(&self, sample: &CorpusRow) -> RowLengths {
        let mut gauged = RowLengths::default();
        let (mut history, mut held, mut min_prompt_tokens) = (Vec::new(), 0u32, None);
        for turn in &sample.turns {
            let added = match &turn.input {
                Input::Text(text) => Some(ApproxTokenCounter::min_tokens(text)),
                Input::Messages(messages) => Some(ApproxTokenCounter::min_chat_tokens(messages)),
                Input::Tokens(_) => None,
            };
            min_prompt_tokens = added.map(|added| added + min_prompt_tokens.unwrap_or(0));
            let prompt_tokens = match &turn.input {
                Input::Tokens(tokens) => held.saturating_add(*tokens),
                Input::Text(text) if sample.turns.len() == 1 => {
                    self.add_prompt(&mut gauged, sample, turn, self.text_ids(text))
                }
                Input::Messages(messages) if sample.turns.len() == 1 => {
                    self.add_prompt(&mut gauged, sample, turn, self.chat_ids(messages, &sample.fields))
                }
                input => {
                    history.extend(as_messages(input));
                    let tokens = self.add_prompt(&mut gauged, sample, turn, self.chat_ids(&history, &sample.fields));
                    history.extend(turn.reply.is_empty().then(|| message("assistant", "")));
                    history.extend_from_slice(&turn.reply);
                    tokens
                }
            };
            let counted = || turn.reply.iter().map(|message| self.counter.text(&text_of(message))).sum();
            let reply_tokens = turn.output_tokens.or_else(|| Some(counted()).filter(|tokens| *tokens > 0));
            gauged.estimated.output_tokens |= self.counter.is_estimate() && reply_tokens != turn.output_tokens;
            let (output_limit, think, reusable_tokens) = (turn.output_limit, turn.think, held.min(prompt_tokens));
            gauged.turns.push(TokenizedTurn {
                prompt_tokens,
                min_prompt_tokens,
                reusable_tokens,
                reply_tokens,
                output_limit,
                think,
            });
            held = prompt_tokens.saturating_add(reply_tokens.unwrap_or(0));
        }
        if let Some(blocks) = &sample.blocks {
            gauged.pieces = vec![blocks.pieces(gauged.turns[0].prompt_tokens)];
        }
        gauged
    }

    /// Gives the prompt's length.
    fn add_prompt(
        &self,
        gauged: &mut RowLengths,
        sample: &CorpusRow,
        turn: &Turn,
        (ids, count): (Vec<u32>, usize),
    ) -> u32 {
        let mismatch = Mismatch::of(sample, turn, count);
        gauged.mismatch = gauged.mismatch.or(mismatch);
        let recorded = turn.prompt_tokens.filter(|_| self.counter.is_estimate() && mismatch.is_none());
        gauged.estimated.prefixes = self.counter.is_estimate();
        gauged.estimated.prompt_tokens |= self.counter.is_estimate() && recorded.is_none();
        let tokens = recorded.unwrap_or(self.tokens_in(count)).max(1);
        let mut key = 0;
        let piece = |(ids, from): (&[u32], u32)| {
            key = ids.iter().fold(mix(key, 0), |key, id| mix(key, u64::from(*id)));
            PromptSegment { key, tokens: PIECE_TOKENS.min(tokens - from) }
        };
        let starts = (0..tokens).step_by(PIECE_TOKENS as usize);
        let mut pieces: Vec<_> = ids.chunks(self.ids_per_piece).zip(starts).map(piece).collect();
        // Where the text runs out before the count does, the rest follows from the whole of it.
        let rest = tokens.saturating_sub(pieces.len() as u32 * PIECE_TOKENS);
        pieces.extend((rest > 0).then(|| PromptSegment { key: mix(key, 1), tokens: rest }));
        gauged.pieces.push(pieces);
        tokens
    }

    fn text_ids(&self, text: &str) -> (Vec<u32>, usize) {
        let ids = self.counter.prompt_ids(text).map(with_length);
        ids.unwrap_or_else(|| (ApproxTokenCounter::ids_of_text(text), self.counter.text(text) as usize))
    }

    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> (Vec<u32>, usize) {
        let ids_of = |messages| {
            let ids = self.counter.chat_ids(messages, fields).map(with_length);
            ids.unwrap_or_else(|| {
                (ApproxTokenCounter::ids_of_chat(messages, fields), self.counter.chat(messages, fields) as usize)
            })
        };
        let (mut ids, count) = ids_of(messages);
        // Images are not among the tokens, yet prompts part ways at the first that differs.
        if let Some(first) = messages.iter().position(|message| media_of(message).next().is_some()) {
            let media = messages.iter().flat_map(media_of).fold(0, |key, part| mix(key, hash(&part.to_string())));
            let at = if first == 0 { 0 } else { ids_of(&messages[..first]).0.len() }.min(ids.len().saturating_sub(1));
            ids.iter_mut().skip(at).take(1).for_each(|id| *id ^= media as u32);
        }
        (ids, count)
    }
}

fn with_length(ids: Vec<u32>) -> (Vec<u32>, usize) {
    let length = ids.len();
    (ids, length)
}

fn as_messages(input: &Input) -> Vec<Value> {
    match input {
        Input::Text(text) => vec![message("user", text.as_str())],
        Input::Messages(messages) => messages.clone(),
        Input::Tokens(_) => Vec::new(),
    }
}

pub(crate) fn hash(text: &str) -> u64 {
    XxHash3_64::oneshot(text.as_bytes())
}

/// Folds `id` into a well-mixed `key`. It is quicker than `mix`, and a trace has tens of millions of ids.
pub(crate) fn chain(key: u64, id: u64) -> u64 {
    let product = (key ^ id).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

pub(crate) fn block_pieces(
    block_tokens: u32,
    ids: impl Iterator<Item = u64>,
    prompt_tokens: u32,
) -> impl Iterator<Item = PromptSegment> {
    let mut key = mix(0, block_tokens.into());
    let piece = move |(id, from): (u64, u32)| {
        key = chain(key, id);
        PromptSegment { key, tokens: block_tokens.min(prompt_tokens - from) }
    };
    ids.zip((0..prompt_tokens).step_by(block_tokens as usize)).map(piece)
}

impl Blocks {
    pub(crate) fn pieces(&self, prompt_tokens: u32) -> Vec<PromptSegment> {
        block_pieces(self.tokens, self.ids.iter().copied(), prompt_tokens).collect()
    }
}
