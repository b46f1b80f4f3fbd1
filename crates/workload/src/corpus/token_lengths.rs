//! One row's lengths, and its prompts as pieces that other rows may share.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};
use tailmark_core::random::mix;
use tailmark_core::{Nanos, PromptSegment, Warning, WarningCode};

use super::blocks::{PIECE_TOKENS, hash};
use super::content::{has_media, media_of, message};
use super::{ApproxTokenCounter, CorpusRow, Input, TokenCounter, Turn, text_of};

/// One request of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    pub think: Option<Nanos>,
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

    fn of(row: &CorpusRow, turn: &Turn, sent: usize) -> Option<Self> {
        let recorded = turn.prompt_tokens?;
        let is_far_above = |one: usize, other: usize| one > Self::MAX_FACTOR * other + Self::MAX_TEMPLATE_TOKENS;
        let has_uncounted_parts = || row.fields.contains_key("tools") || has_media(row);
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
                let fits = Mismatch::of(row, &row.turns[0], estimated).is_none();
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
        match &row.turns[0].input {
            Input::Text(text) if row.turns.len() == 1 => self.counter.prompt_ids(text),
            input => self.chat_ids(&as_messages(input), &row.fields),
        }
    }

    pub fn measure(&self, row: &CorpusRow) -> RowLengths {
        let mut lengths = RowLengths::default();
        let (mut history, mut held, mut min_prompt_tokens) = (Vec::new(), 0u32, None);
        for turn in &row.turns {
            let added = match &turn.input {
                Input::Text(text) => Some(ApproxTokenCounter::min_tokens(text)),
                Input::Messages(messages) => Some(ApproxTokenCounter::min_chat_tokens(messages)),
                Input::Tokens(_) => None,
            };
            min_prompt_tokens = added.map(|added| added + min_prompt_tokens.unwrap_or(0));
            let mut add = |ids| self.add_prompt(&mut lengths, row, turn, ids);
            let prompt_tokens = match &turn.input {
                Input::Tokens(tokens) => held.saturating_add(*tokens),
                _ if row.turns.len() == 1 => add(self.first_ids(row)),
                input => {
                    history.extend_from_slice(&as_messages(input));
                    let tokens = add(self.chat_ids(&history, &row.fields));
                    history.extend(turn.reply.is_empty().then(|| message("assistant", "")));
                    history.extend_from_slice(&turn.reply);
                    tokens
                }
            };
            let counted = || turn.reply.iter().map(|message| self.counter.text(&text_of(message))).sum();
            let reply_tokens = turn.output_tokens.or_else(|| Some(counted()).filter(|tokens| *tokens > 0));
            lengths.estimated.output_tokens |= self.counter.is_estimate() && reply_tokens != turn.output_tokens;
            let (output_limit, think, reusable_tokens) = (turn.output_limit, turn.think, held.min(prompt_tokens));
            let tokenized =
                TokenizedTurn { prompt_tokens, min_prompt_tokens, reusable_tokens, reply_tokens, output_limit, think };
            lengths.turns.push(tokenized);
            held = prompt_tokens.saturating_add(reply_tokens.unwrap_or(0));
        }
        if let Some(blocks) = &row.blocks {
            lengths.pieces = vec![blocks.pieces(lengths.turns[0].prompt_tokens)];
        }
        lengths
    }

    /// Gives the prompt's length.
    fn add_prompt(&self, lengths: &mut RowLengths, row: &CorpusRow, turn: &Turn, ids: Vec<u32>) -> u32 {
        let mismatch = Mismatch::of(row, turn, ids.len());
        lengths.mismatch = lengths.mismatch.or(mismatch);
        let recorded = turn.prompt_tokens.filter(|_| self.counter.is_estimate() && mismatch.is_none());
        lengths.estimated.prefixes = self.counter.is_estimate();
        lengths.estimated.prompt_tokens |= self.counter.is_estimate() && recorded.is_none();
        let tokens = recorded.unwrap_or(self.tokens_in(ids.len())).max(1);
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
        lengths.pieces.push(pieces);
        tokens
    }

    fn chat_ids(&self, messages: &[Value], fields: &Map<String, Value>) -> Vec<u32> {
        let mut ids = self.counter.chat_ids(messages, fields);
        // Images are not among the tokens, yet prompts part ways at the first that differs.
        if let Some(first) = messages.iter().position(|message| media_of(message).next().is_some()) {
            let media = messages.iter().flat_map(media_of).fold(0, |key, part| mix(key, hash(&part.to_string())));
            let at = if first == 0 { 0 } else { self.counter.chat(&messages[..first], fields) as usize };
            let at = at.min(ids.len().saturating_sub(1));
            ids.iter_mut().skip(at).take(1).for_each(|id| *id ^= media as u32);
        }
        ids
    }
}

fn as_messages(input: &Input) -> Cow<'_, [Value]> {
    match input {
        Input::Text(text) => vec![message("user", text.as_str())].into(),
        Input::Messages(messages) => messages.into(),
        Input::Tokens(_) => Cow::default(),
    }
}
