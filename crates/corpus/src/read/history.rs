//! What a row has beside its prompt that goes before it: a context, a prefix and earlier messages.

use serde_json::Value;

use super::cells::{Cells, spelled};
use super::chat;
use super::names::Role;
use crate::Input;
use crate::content::message;

/// With `is_instruction`, the input and the context follow the prompt, as instruction data sets mean them to.
pub(super) fn whole_text(mut text: String, is_instruction: bool, cells: &mut Cells) -> String {
    if is_instruction && let Some(input) = cells.take_as(Role::Input, paragraphs) {
        text = format!("{text}\n\n{input}");
    }
    // Some files have both the parts and the prompt that was made of them.
    match cells.take_as(Role::Context, paragraphs) {
        Some(context) if is_instruction => text = format!("{text}\n\n{context}"),
        Some(context) if !text.contains(&context) => text = format!("{context}\n\n{text}"),
        _ => {}
    }
    match cells.take_as(Role::Prefix, paragraphs).filter(|prefix| !text.starts_with(prefix)) {
        Some(prefix) if prefix.ends_with(char::is_whitespace) => prefix + &text,
        Some(prefix) => format!("{prefix}\n\n{text}"),
        None => text,
    }
}

fn paragraphs(value: &Value) -> Option<String> {
    match value {
        Value::Array(list) => Some(list.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join("\n\n")),
        other => other.as_str().map(String::from),
    }
}

pub(super) fn with_history(input: Input, cells: &mut Cells) -> Input {
    let Input::Text(text) = input else { return input };
    if let Some(earlier) = cells.take_as(Role::History, |history| history.as_str().map(String::from)) {
        return Input::Text(format!("{earlier}\n\n{text}"));
    }
    match cells.take_as(Role::History, |history| messages(history.as_array()?)) {
        Some(earlier) => Input::Messages(earlier.into_iter().chain([message("user", text)]).collect()),
        None => Input::Text(text),
    }
}

/// From messages, from pairs of a question and its answer, or from texts that take turns.
fn messages(history: &[Value]) -> Option<Vec<Value>> {
    fn texts(item: &Value) -> Option<Vec<&str>> {
        match item {
            Value::String(text) => Some(vec![text]),
            Value::Array(pair) if pair.len() == 2 => pair.iter().map(Value::as_str).collect(),
            _ => [["user", "human", "question", "prompt"], ["assistant", "bot", "answer", "response"]]
                .iter()
                .map(|names| spelled(item, names)?.as_str())
                .collect(),
        }
    }
    chat::messages(history.to_vec()).ok().or_else(|| {
        let texts = history.iter().map(texts).collect::<Option<Vec<_>>>()?.concat();
        // The prompt is the user's, so the last text before it is the assistant's.
        let roles = ["user", "assistant"].into_iter().cycle().skip(texts.len() % 2);
        Some(roles.zip(texts).map(|(role, text)| message(role, text)).collect())
    })
}
