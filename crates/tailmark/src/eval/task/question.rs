//! A row's question, with all that belongs to it: a system prompt, passages and options.

use serde_json::{Value, json};
use tailmark_analysis::eval::letter;
use tailmark_util::ParseError;
use tailmark_util::json::one_or_many;
use tailmark_util::table::is_missing;
use tailmark_util::text::printable;
use tailmark_workload::corpus::{RawRow, new_passages, parse_literal, text_of};

use super::Question;

pub(super) const CONTEXT: [&str; 7] =
    ["context", "contexts", "passage", "passages", "article", "flores_passage", "premise"];
const PASSAGE_KEYS: [&str; 5] = ["text", "passage_text", "content", "paragraph_text", "sentences"];
pub(super) const SYSTEM: [&str; 3] = ["system", "system_prompt", "system_message"];

/// What is asked, and a text that distinguishes it from other questions.
pub(super) fn whole(row: &RawRow, question: &Value, choices: &[String]) -> Result<(Question, String), ParseError> {
    let system = row.get(SYSTEM).filter(|cell| !cell.as_str().is_some_and(is_missing)).map(text).transpose()?;
    let mut passages = Vec::new();
    for own in CONTEXT.iter().filter_map(|name| passages_of(row.get([*name])?)) {
        passages.extend(new_passages(own, &passages.join("\n")));
    }
    if let Some(messages) =
        question.as_array().filter(|all| !all.is_empty() && all.iter().all(|it| it["role"].is_string()))
    {
        let messages = conversation(messages.clone(), system, passages, choices)?;
        let identity = json!(messages).to_string();
        return Ok((Question::Messages(messages), identity));
    }
    // Alpaca's form parts a question in two.
    let input = row.get(["input"]).filter(|_| row.get(["instruction"]) == Some(question)).map(text).transpose()?;
    let question = text(question)?;
    let lines = new_passages(passages, &question).into_iter().chain([question]).chain(input).chain(options(choices));
    let question = lines.collect::<Vec<_>>().join("\n");
    let identity = system.iter().chain([&question]).cloned().collect::<Vec<_>>().join("\0");
    Ok((Question::Text { system, question }, identity))
}

/// `None` for a cell that holds something else.
pub(super) fn passages_of(cell: &Value) -> Option<Vec<String>> {
    match cell {
        Value::String(text) if is_missing(text.trim()) => Some(Vec::new()),
        Value::String(own) if let Some(listed) = parse_literal(own).filter(is_list_of_texts) => passages_of(&listed),
        Value::Array(all) => Some(all.iter().map(passages_of).collect::<Option<Vec<_>>>()?.concat()),
        Value::Object(fields) => passages_of(PASSAGE_KEYS.iter().find_map(|key| fields.get(*key))?),
        other => Some(vec![text(other).ok()?]),
    }
}

/// A list of numbers is itself the passage.
fn is_list_of_texts(value: &Value) -> bool {
    value.as_array().is_some_and(|all| all.iter().all(Value::is_string))
}

/// Whether the text gives each choice after its letter.
fn lists_options(said: &str, choices: &[String]) -> bool {
    let is_listed = |(at, choice): (usize, &String)| {
        let mut before = said.match_indices(choice.as_str()).map(|(found, _)| said[..found].trim_end());
        before
            .any(|text| text.strip_suffix(['.', ')', ':']).is_some_and(|text| text.ends_with(&letter(at).to_string())))
    };
    choices.iter().enumerate().all(is_listed)
}

fn options(choices: &[String]) -> impl Iterator<Item = String> {
    let request = (!choices.is_empty()).then(|| "Answer with the letter of the right option.".into());
    choices.iter().enumerate().map(|(at, choice)| format!("{}. {choice}", letter(at))).chain(request)
}

/// Adds what the messages don't hold already. Passages and options go round the user's last one.
fn conversation(
    mut messages: Vec<Value>,
    system: Option<String>,
    passages: Vec<String>,
    choices: &[String],
) -> Result<Vec<Value>, ParseError> {
    let said = messages.iter().map(text_of).collect::<Vec<_>>().join("\n");
    let before = new_passages(passages, &said);
    let lacks_options = !lists_options(&said, choices);
    let after: Vec<_> = options(if lacks_options { choices } else { &[] }).collect();
    if !before.is_empty() || !after.is_empty() {
        let last = messages.iter_mut().rfind(|message| message["role"] == "user");
        let content = &mut last.ok_or("has a context or options, but no user message to add them to")?["content"];
        let part = |text: String| json!({ "type": "text", "text": text });
        *content = match content.take() {
            Value::Array(own) => before.into_iter().map(part).chain(own).chain(after.into_iter().map(part)).collect(),
            own => [before, vec![text(&own)?], after].concat().join("\n").into(),
        };
    }
    if let Some(system) = system.filter(|system| messages[0]["content"] != *system) {
        messages.insert(0, json!({ "role": "system", "content": system }));
    }
    Ok(messages)
}

/// The text of a table's cell.
pub(super) fn text(value: &Value) -> Result<String, ParseError> {
    match value {
        Value::String(text) => Ok(text.replace("\r\n", "\n")),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("{} is neither text nor a number", printable(&value.to_string(), 40)).into()),
    }
}

pub(super) fn texts(value: &Value) -> Result<Vec<String>, ParseError> {
    one_or_many(value).iter().map(|value| Ok(text(value)?.trim().into())).collect()
}
