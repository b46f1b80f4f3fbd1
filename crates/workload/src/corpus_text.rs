//! The prompt of one turn of a row that has text.

use serde_json::{Map, Value};
use tailmark_core::random::mix;
use tailmark_core::{CacheBusting, CorpusConfig, Plan, PromptBody, PromptSegment};

use crate::PromptGenerator;
use crate::corpus::content::{calls_of, message, text_part};
use crate::corpus::{CorpusRow, Input};
use crate::session_layout::real_reply;

/// Enough that no two runs draw the same.
const SALT_WORDS: u32 = 5;

pub(crate) struct CorpusText<'a> {
    pub plan: &'a Plan,
    pub usage: &'a CorpusConfig,
    pub writer: &'a PromptGenerator,
    /// The run's.
    pub salt: u64,
}

impl CorpusText<'_> {
    pub fn conversation(&self, content: CorpusRow, turn: u32, replies: &[String]) -> (PromptBody, Map<String, Value>) {
        let mut messages = Vec::new();
        for (own, at) in content.turns.into_iter().zip(0..=turn) {
            match own.input {
                Input::Text(text) if turn == 0 && self.plan.images.is_none() => {
                    return (PromptBody::Text(text), content.fields);
                }
                Input::Text(text) => messages.push(message("user", text)),
                Input::Messages(added) => messages.extend(added),
                Input::Tokens(tokens) => {
                    let text = self.writer.message(PromptSegment { key: mix(self.salt, at.into()), tokens });
                    messages.push(message("user", text));
                }
            }
            // A recorded tool result answers the recorded call, and no other.
            let is_recorded = !own.reply.is_empty()
                && (!self.plan.history.is_real() || own.reply.iter().flat_map(calls_of).next().is_some());
            match real_reply(replies, at as usize, turn as usize).filter(|_| !is_recorded) {
                _ if at == turn => {}
                Some(real) => messages.push(message("assistant", real.as_str())),
                None => messages.extend(own.reply),
            }
        }
        (PromptBody::Messages(messages), content.fields)
    }

    pub fn recorded_prompt(&self, content: &CorpusRow, turn: u32) -> (PromptBody, Map<String, Value>) {
        let text = match content.prompt(turn as usize) {
            Input::Messages(messages) => {
                return (PromptBody::Messages(messages), content.fields_of(turn as usize).clone());
            }
            Input::Text(text) => text,
            Input::Tokens(tokens) => self.writer.message(PromptSegment { key: mix(self.salt, turn.into()), tokens }),
        };
        let wording = match self.plan.images {
            Some(_) => PromptBody::Messages(vec![message("user", text)]),
            None => PromptBody::Text(text),
        };
        (wording, content.fields_of(turn as usize).clone())
    }

    pub fn add_salt(&self, salt: u64, wording: &mut PromptBody, fields: &mut Map<String, Value>) {
        if self.usage.salting == CacheBusting::Field {
            // A row's own salt keeps its tenant apart from the others, as it should go on doing.
            let own = fields.get("cache_salt").and_then(Value::as_str).unwrap_or("");
            fields.insert("cache_salt".into(), format!("{own}{salt:016x}").into());
            return;
        }
        let words = self.writer.write(salt, SALT_WORDS) + "\n";
        match wording {
            PromptBody::Text(text) => text.insert_str(0, &words),
            PromptBody::Messages(messages) => match messages.first_mut().and_then(|first| first.get_mut("content")) {
                Some(Value::String(text)) => text.insert_str(0, &words),
                Some(Value::Array(parts)) => parts.insert(0, text_part(words)),
                _ => messages.insert(0, message("system", words)),
            },
        }
    }
}
