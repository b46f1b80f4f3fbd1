//! One row of a corpus, whatever format it came in.

use serde_json::{Map, Value};
use tailmark_core::{Api, Nanos};

use super::Blocks;

pub(crate) const MAX_TOKENS: u32 = 100_000_000;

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
    /// At least one. More make a session.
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
    /// From the end of the turn before.
    pub think: Option<Nanos>,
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
}

impl From<Input> for Turn {
    fn from(input: Input) -> Self {
        Self { input, reply: Vec::new(), prompt_tokens: None, output_tokens: None, output_limit: None, think: None }
    }
}
