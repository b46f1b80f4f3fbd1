//! tailmark's own format: a row as one line of JSON.

use serde::Serialize;
use serde_json::{Map, Value};
use tailmark_core::{Api, Nanos};

use crate::corpus::content::{is_assistants, message};
use crate::corpus::{CorpusRow, Input, Turn};

/// Up to here, seconds as a float keep every nanosecond.
const LONGEST_OFFSET: Nanos = Nanos::from_secs(20 * 86_400);

#[derive(Serialize)]
struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api: Option<Api>,
    #[serde(flatten)]
    only_turn: Option<TurnLine<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    turns: Vec<TurnLine<'a>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    fields: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<&'a [u64]>,
}

#[derive(Serialize)]
struct TurnLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    think_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    messages: Option<&'a [Value]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Reply<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Reply<'a> {
    Text(&'a str),
    Messages(&'a [Value]),
}

impl<'a> From<&'a Turn> for TurnLine<'a> {
    fn from(turn: &'a Turn) -> Self {
        let (prompt, messages, prompt_tokens) = match &turn.input {
            Input::Text(text) => (Some(text.as_str()), None, turn.prompt_tokens),
            Input::Messages(messages) => (None, Some(&messages[..]), turn.prompt_tokens),
            Input::Tokens(tokens) => (None, None, Some(*tokens)),
        };
        let plain = |only: &'a Value| {
            only["content"].as_str().filter(|text| !text.trim().is_empty() && *only == message("assistant", *text))
        };
        let reply = match &turn.reply[..] {
            [] => None,
            [only] if plain(only).is_some() => plain(only).map(Reply::Text),
            messages => Some(Reply::Messages(messages)),
        };
        let (think_s, output_tokens) = (turn.think.map(Nanos::secs), turn.output_tokens);
        Self { think_s, prompt, messages, reply, prompt_tokens, output_tokens, max_tokens: turn.output_limit }
    }
}

impl CorpusRow {
    /// With its line break.
    pub fn to_line(&self) -> Vec<u8> {
        // At the top of a row, messages that end with the assistant's would be read as a session.
        let is_flat = |turn: &Turn| !matches!(&turn.input, Input::Messages(it) if it.last().is_some_and(is_assistants));
        let (only_turn, turns) = match &self.turns[..] {
            [only] if is_flat(only) => (Some(only.into()), Vec::new()),
            turns => (None, turns.iter().map(Into::into).collect()),
        };
        let line = Line {
            time: self.time.filter(|time| *time > LONGEST_OFFSET).map(date),
            time_s: self.time.filter(|time| *time <= LONGEST_OFFSET).map(Nanos::secs),
            route: self.route.as_deref(),
            model: self.model.as_deref(),
            stream: self.stream,
            api: self.api,
            only_turn,
            turns,
            fields: &self.fields,
            block_tokens: self.blocks.as_ref().map(|blocks| blocks.tokens),
            blocks: self.blocks.as_ref().map(|blocks| &blocks.ids[..]),
        };
        let mut bytes = serde_json::to_vec(&line).expect("a row is plain data");
        bytes.push(b'\n');
        bytes
    }
}

pub(crate) fn date(time: Nanos) -> String {
    jiff::Timestamp::from_nanosecond(time.0.into()).expect("64 bits of nanoseconds end in 2554").to_string()
}
