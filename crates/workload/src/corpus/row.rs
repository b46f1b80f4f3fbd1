//! One row of a corpus, whatever format it came in.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tailmark_core::{Api, Nanos};

use super::Blocks;

pub(crate) const MAX_TOKENS: u32 = 100_000_000;
pub(crate) const MAX_CALLS: usize = 20_000;
pub(crate) const TOO_MANY_CALLS: &str = "exceeds the limit of 20,000 model calls in a session";
pub(crate) const MAX_DEPENDENCIES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CorpusRow {
    /// When it arrived: since 1970, or since the trace's own zero.
    pub time: Option<Nanos>,
    pub route: Option<String>,
    pub model: Option<String>,
    pub stream: Option<bool>,
    /// The API in whose shape its tools and parts are written, where the row shows that.
    pub api: Option<Api>,
    /// Tools, a response format, sampling settings and the like, untouched. Never the model, the prompt, the limit on
    /// output, `stream`, `stream_options`, `n`, or a log's own bookkeeping.
    pub fields: Map<String, Value>,
    /// What the first prompt of a row without text shares with other rows.
    pub blocks: Option<Blocks>,
    /// It is a session of an agent trace, so each turn counts as a sample.
    pub is_agent: bool,
    /// At least one. More make a session. A turn refers only to turns before it.
    pub turns: Vec<Turn>,
}

/// One request of a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub input: Input,
    /// The assistant's recorded messages, which answer this turn.
    pub reply: Vec<Value>,
    /// The whole prompt's length, as recorded beside its text.
    pub prompt_tokens: Option<u32>,
    /// The reply's length, as recorded.
    pub output_tokens: Option<u32>,
    pub output_limit: Option<u32>,
    /// From the end of the last turn that it waits for.
    pub think: Option<Nanos>,
    /// The turns that it waits for, in rising order. `None` for the turn before.
    pub after: Option<Box<[u32]>>,
    /// What goes before its input. `None` for all of the turn before and its reply.
    pub base: Option<Base>,
    /// 0 for the main agent, else a number for each sub-agent.
    pub agent: u32,
    /// In place of those of its base's turn, which for the first turn are the row's.
    pub fields: Option<Box<Map<String, Value>>>,
}

/// The beginning of an earlier turn's prompt and reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Base {
    pub turn: u32,
    /// Tokens, messages, or the bytes of a bare prompt, as the input is. 0 begins a new context.
    pub keep: u32,
}

/// What a turn adds to the history.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A bare prompt.
    Text(String),
    /// Objects with a `role` and a `content`. A system prompt is the first of them, in every API.
    Messages(Vec<Value>),
    /// This many tokens of no particular text.
    Tokens(u32),
}

impl CorpusRow {
    pub fn has_text(&self) -> bool {
        self.turns.iter().any(Turn::has_text)
    }

    /// The row's, and those that turns have in their place.
    pub(crate) fn all_fields(&self) -> impl Iterator<Item = &Map<String, Value>> {
        [&self.fields].into_iter().chain(self.turns.iter().filter_map(|turn| turn.fields.as_deref()))
    }

    pub(crate) fn all_fields_mut(&mut self) -> impl Iterator<Item = &mut Map<String, Value>> {
        [&mut self.fields].into_iter().chain(self.turns.iter_mut().filter_map(|turn| turn.fields.as_deref_mut()))
    }

    /// Those of all its prompts and replies.
    pub(crate) fn messages(&self) -> impl Iterator<Item = &Value> {
        self.turns.iter().flat_map(|turn| {
            let asked = if let Input::Messages(messages) = &turn.input { &messages[..] } else { &[] };
            asked.iter().chain(&turn.reply)
        })
    }
}

impl Turn {
    pub(crate) fn has_text(&self) -> bool {
        !matches!(self.input, Input::Tokens(_))
    }

    /// The turn whose history the turn `at` continues.
    pub(crate) fn base_turn(&self, at: usize) -> usize {
        self.base.map_or(at.saturating_sub(1), |base| base.turn as usize)
    }

    /// The turns that the turn `at` waits for.
    pub(crate) fn dependencies(&self, at: usize) -> impl Iterator<Item = usize> {
        dependencies(self.after.as_deref(), at)
    }

    pub(crate) fn wait_for(&mut self, at: usize, mut after: Vec<u32>) {
        after.sort_unstable();
        after.dedup();
        after.drain(..after.len().saturating_sub(MAX_DEPENDENCIES));
        self.after = (after != [at as u32 - 1]).then(|| after.into());
    }
}

pub(crate) fn dependencies(after: Option<&[u32]>, at: usize) -> impl Iterator<Item = usize> {
    let before = at.checked_sub(1).filter(|_| after.is_none());
    after.unwrap_or_default().iter().map(|turn| *turn as usize).chain(before)
}

impl From<Input> for Turn {
    fn from(input: Input) -> Self {
        let (reply, prompt_tokens, output_tokens, output_limit, think, after, base, agent, fields) = Default::default();
        Self { input, reply, prompt_tokens, output_tokens, output_limit, think, after, base, agent, fields }
    }
}
