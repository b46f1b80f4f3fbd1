//! The tokens of each prompt of a session, in time that grows with the session's text and not with its square.
//!
//! A long session's turn is counted as a change to its base: the end of what they share is tokenized with the old
//! ending and with the new. That is exact where a template writes each message by itself. Whole prompts are counted
//! now and then to check it.

use serde_json::{Map, Value};
use tailmark_core::random::mix;

use super::blocks::hash;
use super::content::{is_assistants, media_of, message};
use super::prompts::{Entry, Prompts};
use super::rope::{Rope, common_length};
use super::{Input, TokenCounter};

/// Up to here, every prompt of a session is counted whole.
const SHORT_SESSION_TURNS: usize = 8;
/// A prompt is counted whole when it has grown by this factor since one last was.
const CHECK_GROWTH: usize = 4;
const MAX_OVERLAP_MESSAGES: usize = 64;
const OVERLAP_BYTES: usize = 256;
const SHORTENED_KEYS: [&str; 5] = ["content", "text", "output", "reasoning", "reasoning_content"];

pub(crate) struct PromptIds<'a> {
    counter: &'a dyn TokenCounter,
    prompts: &'a Prompts<'a>,
    turns: usize,
    pub ids: Rope<u32>,
    /// For each turn, the length of the last prompt in its history that was counted whole.
    checked: Vec<usize>,
    /// A check failed, so the counts between the checks are approximate.
    pub has_drifted: bool,
}

impl<'a> PromptIds<'a> {
    pub fn new(counter: &'a dyn TokenCounter, prompts: &'a Prompts<'a>, turns: usize) -> Self {
        Self { counter, prompts, turns, ids: Rope::default(), checked: Vec::new(), has_drifted: false }
    }

    /// Counts the next turn, and gives the tokens that its prompt has in common with that of its base.
    pub fn advance(&mut self) -> usize {
        let at = self.checked.len();
        let Entry { base, fields, .. } = self.prompts.entry(at);
        let change = (at > 0 && self.turns > SHORT_SESSION_TURNS).then(|| self.change(at)).flatten();
        let expected = change.as_ref().map(|(common, own)| common + own.len());
        let is_due = |length| at + 1 == self.turns || length >= CHECK_GROWTH * self.checked[base];
        let (common, own) = match change {
            Some(change) if self.counter.is_estimate() || !expected.is_some_and(is_due) => {
                self.checked.push(self.checked[base]);
                change
            }
            _ => {
                let mut whole = ids_of(self.counter, &self.prompts.whole(at), fields);
                self.has_drifted |= expected.is_some_and(|length| length.abs_diff(whole.len()) > length / 1000);
                self.checked.push(whole.len());
                let common = common_length(self.ids.slice(base, 0..usize::MAX), &whole);
                whole.drain(..common);
                (common, whole)
            }
        };
        self.ids.push(base, common, own);
        common
    }

    /// The tokens that a turn keeps of its base, and those that it adds. `None` where it is better counted whole.
    fn change(&self, at: usize) -> Option<(usize, Vec<u32>)> {
        let (prompts, own) = (self.prompts, self.prompts.entry(at));
        let base = prompts.entry(own.base);
        let shared = own.keep.min(base.length);
        if 2 * shared <= base.length || !std::ptr::eq(own.fields, base.fields) {
            return None;
        }
        let endings = [(own.base, base.length), (at, own.length)];
        let [old, new] = if own.is_bare {
            let from = shared.checked_sub(OVERLAP_BYTES)?;
            endings.map(|(turn, length)| self.counter.prompt_ids(&prompts.text(turn, from..length)))
        } else {
            // Templates expect a question first, and a tool's result after its call.
            let recent = || prompts.messages(at, shared.saturating_sub(MAX_OVERLAP_MESSAGES)..shared);
            let from = shared - 1 - recent().rev().position(is_assistants)?;
            let overlap =
                [message("user", "Go on")].into_iter().chain(prompts.messages(at, from..shared).map(shortened));
            let (overlap, fields) = (overlap.collect::<Vec<_>>(), with_one_tool(own.fields));
            endings.map(|(turn, length)| {
                let messages: Vec<_> = overlap.iter().chain(prompts.messages(turn, shared..length)).cloned().collect();
                chat_ids(self.counter, &messages, &fields)
            })
        };
        let common = common_length(&old, &new);
        Some((self.ids.len(own.base).checked_sub(old.len() - common)?, new[common..].into()))
    }
}

fn shortened(value: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| match value {
        Value::String(text) if SHORTENED_KEYS.contains(&name.as_str()) && text.len() > OVERLAP_BYTES => {
            (name.clone(), text[text.floor_char_boundary(text.len() - OVERLAP_BYTES / 8)..].into())
        }
        _ => (name.clone(), shortened(value)),
    };
    match value {
        Value::Array(values) => values.iter().map(shortened).collect(),
        Value::Object(fields) => Value::Object(fields.iter().map(field).collect()),
        _ => value.clone(),
    }
}

/// A model may have another template for chats with tools.
fn with_one_tool(fields: &Map<String, Value>) -> Map<String, Value> {
    let field = |(name, value): (&String, &Value)| match value.get(0).filter(|_| name == "tools") {
        Some(first) => (name.clone(), vec![first.clone()].into()),
        None => (name.clone(), value.clone()),
    };
    fields.iter().map(field).collect()
}

/// Of a whole prompt.
pub(crate) fn ids_of(counter: &dyn TokenCounter, prompt: &Input, fields: &Map<String, Value>) -> Vec<u32> {
    match prompt {
        Input::Text(text) => counter.prompt_ids(text),
        Input::Messages(messages) => chat_ids(counter, messages, fields),
        Input::Tokens(_) => Vec::new(),
    }
}

fn chat_ids(counter: &dyn TokenCounter, messages: &[Value], fields: &Map<String, Value>) -> Vec<u32> {
    let mut ids = counter.chat_ids(messages, fields);
    // Images are not among the tokens, yet prompts part ways at the first that differs.
    if let Some(first) = messages.iter().position(|message| media_of(message).next().is_some()) {
        let media = messages.iter().flat_map(media_of).fold(0, |key, part| mix(key, hash(&part.to_string())));
        let at = if first == 0 { 0 } else { counter.chat(&messages[..first], fields) as usize };
        let at = at.min(ids.len().saturating_sub(1));
        ids.iter_mut().skip(at).take(1).for_each(|id| *id ^= media as u32);
    }
    ids
}
