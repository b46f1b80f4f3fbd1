//! What a row has beside its prompt that goes before it: a context, a prefix and earlier messages.

use serde_json::Value;
use tailmark_util::json::one_or_many;

use super::cells::{Cells, is_blank, spelled};
use super::chat;
use super::column_roles::Role;
use crate::corpus::Input;
use crate::corpus::content::message;

/// A shorter word, such as a number, may stand in a prompt by chance.
const MIN_REPEATED_BYTES: usize = 12;

/// With `is_instruction`, the input and the context follow the prompt, as instruction data sets mean them to.
pub(super) fn whole_text(mut text: String, is_instruction: bool, cells: &mut Cells) -> String {
    if is_instruction && let Some(input) = cells.take_as(Role::Input, paragraphs) {
        text = format!("{text}\n\n{input}");
    }
    match cells.take_as(Role::Context, texts).map(|passages| new_passages(passages, &text).join("\n\n")) {
        Some(context) if context.is_empty() => {}
        Some(context) if is_instruction => text = format!("{text}\n\n{context}"),
        Some(context) => text = format!("{context}\n\n{text}"),
        None => {}
    }
    match cells.take_as(Role::Prefix, paragraphs).filter(|prefix| !text.starts_with(prefix)) {
        Some(prefix) if prefix.ends_with(char::is_whitespace) => prefix + &text,
        Some(prefix) => format!("{prefix}\n\n{text}"),
        None => text,
    }
}

/// Those that `prompt` does not hold already: some files have both the parts and the prompt that was made of them.
pub fn new_passages(mut passages: Vec<String>, prompt: &str) -> Vec<String> {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let prompt = words(prompt);
    passages.retain(|passage| {
        !passage.trim().is_empty()
            && ((passage.len() < MIN_REPEATED_BYTES && !passage.contains(char::is_whitespace))
                || !prompt.contains(&words(passage)))
    });
    passages
}

fn texts(value: &Value) -> Option<Vec<String>> {
    one_or_many(value).iter().map(|text| text.as_str().map(String::from)).collect()
}

fn paragraphs(value: &Value) -> Option<String> {
    Some(texts(value)?.join("\n\n"))
}

pub(super) fn with_history(input: Input, cells: &mut Cells) -> Input {
    let Input::Text(text) = input else { return input };
    // A list that could not be parsed is no transcript.
    let transcript =
        |history: &Value| history.as_str().filter(|it| !it.starts_with('[') || !it.ends_with(']')).map(String::from);
    if let Some(earlier) = cells.take_as(Role::History, transcript) {
        let mut all = new_passages(vec![earlier], &text);
        all.push(text);
        return Input::Text(all.join("\n\n"));
    }
    let mut unused = Vec::new();
    let Some(mut all) = cells.take_as(Role::History, |history| messages(history.as_array()?, &mut unused)) else {
        return Input::Text(text);
    };
    cells.note_unused(unused);
    // Some histories end with the prompt.
    all.pop_if(|last| last["role"] == "user" && last["content"] == text);
    all.push(message("user", text));
    Input::Messages(all)
}

/// From messages, from pairs of a question and its answer, or from texts that take turns.
fn messages(history: &[Value], unused: &mut Vec<String>) -> Option<Vec<Value>> {
    let mut said = |item: &Value| {
        let Some(keys) = item.as_object() else {
            return texts(item).filter(|pair| item.is_string() || pair.len() == 2);
        };
        let pair = [["user", "human", "question", "prompt"], ["assistant", "bot", "answer", "response"]];
        let [asked, answered] = pair.map(|names| spelled(item, &names));
        let others = keys.iter().filter(|(_, value)| !is_blank(value) && ![asked, answered].contains(&Some(*value)));
        unused.extend(others.map(|(name, _)| format!("history.{name}")));
        Some(vec![asked?.as_str()?.into(), answered?.as_str()?.into()])
    };
    chat::messages(history.to_vec()).ok().or_else(|| {
        let texts = history.iter().map(&mut said).collect::<Option<Vec<_>>>()?.concat();
        // The prompt is the user's, so the last text before it is the assistant's.
        let roles = ["user", "assistant"].into_iter().cycle().skip(texts.len() % 2);
        Some(roles.zip(texts).map(|(role, text)| message(role, text)).collect())
    })
}
