//! tailmark's own format: a row as one line of JSON, without the fields that it lacks.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use tailmark_core::Nanos;

use super::content::{is_assistants, message};
use super::{CorpusRow, Input, Turn};

/// Up to here, seconds as a float keep every nanosecond.
const MAX_OFFSET: Nanos = Nanos::from_secs(20 * 86_400);

fn entry<M: SerializeMap>(map: &mut M, name: &str, value: Option<impl Serialize>) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| map.serialize_entry(name, &value))
}

fn turn_entries<M: SerializeMap>(map: &mut M, turn: &Turn) -> Result<(), M::Error> {
    entry(map, "think_s", turn.think.map(Nanos::secs))?;
    entry(map, "after", turn.after.as_ref())?;
    entry(map, "base", turn.base)?;
    entry(map, "agent", Some(turn.agent).filter(|agent| *agent > 0))?;
    entry(map, "fields", turn.fields.as_ref())?;
    let mut prompt_tokens = turn.prompt_tokens;
    match &turn.input {
        Input::Text(text) => map.serialize_entry("prompt", text)?,
        Input::Messages(messages) => map.serialize_entry("messages", messages)?,
        Input::Tokens(tokens) => prompt_tokens = Some(*tokens),
    }
    let is_plain = |only: &Value| {
        only["content"].as_str().is_some_and(|it| !it.trim().is_empty() && *only == message("assistant", it))
    };
    match &turn.reply[..] {
        [] => {}
        [only] if is_plain(only) => map.serialize_entry("reply", &only["content"])?,
        messages => map.serialize_entry("reply", messages)?,
    }
    entry(map, "prompt_tokens", prompt_tokens)?;
    entry(map, "output_tokens", turn.output_tokens)?;
    entry(map, "max_tokens", turn.output_limit)
}

impl Serialize for Turn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        turn_entries(&mut map, self).and_then(|()| map.end())
    }
}

impl Serialize for CorpusRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        entry(&mut map, "time", self.time.filter(|time| *time > MAX_OFFSET).map(date))?;
        entry(&mut map, "time_s", self.time.filter(|time| *time <= MAX_OFFSET).map(Nanos::secs))?;
        entry(&mut map, "route", self.route.as_ref())?;
        entry(&mut map, "model", self.model.as_ref())?;
        entry(&mut map, "stream", self.stream)?;
        entry(&mut map, "api", self.api)?;
        // At the top of a row, messages that end with the assistant's would be read as a session.
        let is_flat = |turn: &Turn| !matches!(&turn.input, Input::Messages(it) if it.last().is_some_and(is_assistants));
        match &self.turns[..] {
            calls if self.is_agent => map.serialize_entry("model_calls", calls)?,
            [only] if is_flat(only) => turn_entries(&mut map, only)?,
            turns => map.serialize_entry("turns", turns)?,
        }
        entry(&mut map, "fields", Some(&self.fields).filter(|fields| !fields.is_empty()))?;
        entry(&mut map, "block_tokens", self.blocks.as_ref().map(|blocks| blocks.tokens))?;
        entry(&mut map, "blocks", self.blocks.as_ref().map(|blocks| &blocks.ids))?;
        map.end()
    }
}

impl CorpusRow {
    /// With its line break.
    pub fn to_line(&self) -> Vec<u8> {
        (serde_json::to_string(self).expect("a row is plain data") + "\n").into()
    }
}

pub(crate) fn date(time: Nanos) -> String {
    jiff::Timestamp::from_nanosecond(time.0.into()).expect("64 bits of nanoseconds end in 2554").to_string()
}
