//! MLPerf's agentic conversations: a message a line, with a conversation's lines together and in order.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use tailmark_util::json::{items, plain_text};
use tailmark_util::text::decode_piece;
use tailmark_util::{ParseError, ParseResult};

use crate::corpus::blocks::hash;
use crate::corpus::content::message;
use crate::corpus::read::layout::{Raw, Record};
use crate::corpus::read::record::{json_text, not_json};

const ROLES: [&str; 4] = ["system", "user", "assistant", "tool"];
const DISORDER: &str = "is out of order; a conversation's lines must follow one another, with rising turns";

struct Line {
    conversation: u64,
    turn: f64,
    keys: Map<String, Value>,
}

impl Line {
    fn of(raw: &Raw) -> ParseResult<Self> {
        let text = if let Raw::Json(bytes) = raw { decode_piece(bytes) } else { "".into() };
        let mut keys: Map<_, _> = serde_json::from_str(json_text(&text)).map_err(|error| not_json(&error))?;
        let conversation = keys.shift_remove("conversation_id").filter(|id| !id.is_null());
        let turn = keys.shift_remove("turn").and_then(|turn| plain_text(&turn).parse().ok());
        if let Some(delay) = keys.get_mut("delay_seconds").filter(|delay| delay.is_string()) {
            *delay =
                plain_text(delay).parse().ok().filter(Value::is_number).ok_or("its delay_seconds is not a number")?;
        }
        let has_role = keys.get("role").is_some_and(|role| ROLES.iter().any(|known| role == known));
        match conversation.zip(turn).filter(|_| has_role) {
            Some((id, turn)) => Ok(Self { conversation: hash(&plain_text(&id)), turn, keys }),
            None => Err("lacks a conversation_id, a turn, or a role of system, user, assistant or tool".into()),
        }
    }

    /// A line's delay is the pause before it is sent, and stays with its first message.
    fn add_to(mut self, row: &mut Map<String, Value>, messages: &mut Vec<Value>) {
        for name in ["system", "tools"] {
            if let Some(value) = self.keys.shift_remove(name).filter(|value| !value.is_null()) {
                row.entry(name).or_insert(value);
            }
        }
        let results = self.keys.shift_remove("tool_results").unwrap_or_default();
        if items(&results).is_empty() {
            self.keys.entry("content").or_insert(Value::Null);
            return messages.push(self.keys.into());
        }
        for result in items(&results) {
            let mut made = message("tool", result["content"].clone());
            made["tool_call_id"] = result["tool_call_id"].clone();
            for (name, value) in std::mem::take(&mut self.keys).into_iter().filter(|(_, value)| !value.is_null()) {
                made[name] = value;
            }
            messages.push(made);
        }
    }
}

/// A record for each conversation.
pub(in crate::corpus::read) fn conversations(
    records: impl Iterator<Item = ParseResult<Record>>,
) -> impl Iterator<Item = ParseResult<Record>> {
    let parsed = |record: Record| (record.place, record.bytes(), Line::of(&record.raw));
    let (mut lines, mut seen) = (records.map(move |record| record.map(parsed)).peekable(), HashSet::new());
    std::iter::from_fn(move || {
        let (place, mut bytes, mut line) = match lines.next()? {
            Ok((place, bytes, Ok(line))) if seen.insert((place.file, line.conversation)) => (place, bytes, line),
            Ok((place, _, line)) => {
                let problem = line.err().unwrap_or_else(|| ParseError::from(DISORDER));
                return Some(Ok(Record { place, raw: Raw::Bad(problem) }));
            }
            Err(problem) => return Some(Err(problem)),
        };
        let (mut row, mut messages) = (Map::new(), Vec::new());
        loop {
            let (conversation, turn) = (line.conversation, line.turn);
            line.add_to(&mut row, &mut messages);
            let goes_on = |next: &Line| next.conversation == conversation && next.turn > turn;
            let next =
                lines.next_if(|next| matches!(next, Ok((at, _, Ok(next))) if at.file == place.file && goes_on(next)));
            let Some(Ok((_, more, Ok(next)))) = next else { break };
            (bytes, line) = (bytes + more, next);
        }
        row.insert("model_calls".into(), json!(messages));
        Some(Ok(Record { place, raw: Raw::Joined { row, bytes } }))
    })
}
