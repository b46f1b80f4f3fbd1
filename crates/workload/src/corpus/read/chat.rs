//! Messages as data sets and logs write them, made into turns and reduced to what an API takes.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use tailmark_util::ParseResult;
use tailmark_util::text::{is_among, printable};

use super::cells::{is_blank, spelled, unquoted};
use super::column_roles::fold;
use crate::corpus::content::{is_assistants, message};
use crate::corpus::{Input, Turn};

// Only these keys are sent and exported. Data sets keep addresses, headers and ratings beside them.
const MESSAGE_KEYS: &str = "role content name tool_calls tool_call_id function_call refusal audio reasoning \
    reasoning_content reasoning_details thinking thinking_blocks cache_control prefix partial";
/// Of the Responses API.
const ITEM_KEYS: &str = "type id role content status call_id name namespace arguments input output summary \
    encrypted_content action actions operation queries results result code container_id outputs server_label tools \
    error approval_request_id approve reason pending_safety_checks acknowledged_safety_checks";
const PART_KEYS: &str = "type text refusal annotations citations cache_control image_url audio_url video_url \
    input_audio image_embeds uuid detail file file_id file_data file_url filename source title context id name input \
    tool_use_id content is_error thinking signature data";
const CALL_KEYS: &str = "id type function custom name arguments extra_content";

/// Gives each a `role` and a `content`. One that has them already stays as it is.
pub(super) fn messages(list: Vec<Value>) -> ParseResult<Vec<Value>> {
    let numbered = |(number, item)| normal(item).map_err(|lack| format!("message {number} {lack}").into());
    (1..).zip(list).map(numbered).collect()
}

fn normal(mut item: Value) -> ParseResult<Value> {
    let has_content = ["content", "tool_calls", "function_call"].iter().any(|name| item.get(name).is_some());
    match item["role"].as_str().map(|role| (role, standard_role(role))) {
        Some((own, standard)) if has_content => {
            if let Some(standard) = standard.filter(|standard| *standard != own) {
                item["role"] = standard.into();
            }
            return Ok(item);
        }
        None if item["type"].as_str().is_some_and(is_responses_item) => return Ok(item),
        _ => {}
    }
    let (speakers, contents) = (["from", "role", "speaker", "type"], ["value", "content", "text"]);
    let speaker = spelled(&item, &speakers).and_then(Value::as_str).ok_or("has no role")?;
    let role = standard_role(speaker).ok_or_else(|| format!("has the unknown role '{}'", printable(speaker, 40)))?;
    let content = spelled(&item, &contents).ok_or("has no content")?;
    let mut made = message(role, content.clone());
    let is_other = |name: &str| !speakers.iter().chain(&contents).any(|used| *used == fold(name));
    for (name, value) in item.as_object().into_iter().flatten().filter(|(name, _)| is_other(name)) {
        made[name] = value.clone();
    }
    Ok(made)
}

fn is_responses_item(kind: &str) -> bool {
    kind.contains("_call") || kind.starts_with("mcp_") || ["reasoning", "item_reference"].contains(&kind)
}

fn standard_role(speaker: &str) -> Option<&'static str> {
    match fold(speaker).as_str() {
        "system" => Some("system"),
        // A data set's tool results have no call to refer to, so a server takes them only as the user's.
        "user" | "human" | "prompter" | "observation" | "functionresponse" => Some("user"),
        "assistant" | "gpt" | "chatgpt" | "bard" | "bing" | "bot" | "model" | "ai" | "functioncall" => {
            Some("assistant")
        }
        "tool" => Some("tool"),
        _ => None,
    }
}

/// A turn for each point at which the assistant answers, and for a last question without an answer.
pub(super) fn session(messages: Vec<Value>) -> Vec<Turn> {
    let (mut turns, mut asked, mut is_asked) = (Vec::<Turn>::new(), Vec::new(), false);
    for message in messages {
        if !is_assistants(&message) {
            asked.push(message);
            is_asked = true;
            continue;
        }
        if std::mem::take(&mut is_asked) {
            turns.push(Input::Messages(std::mem::take(&mut asked)).into());
        }
        // A greeting before any question is history.
        turns.last_mut().map_or(&mut asked, |turn| &mut turn.reply).push(message);
    }
    turns.extend(is_asked.then(|| Input::Messages(asked).into()));
    turns
}

/// A recorded reply: text, messages, or the body of any API's response. The second part is its `usage`.
pub(super) fn reply(value: Value) -> (Vec<Value>, Option<Value>) {
    let said = |content: Value| Some(content).filter(|it| !is_blank(it)).map(|it| message("assistant", it));
    match value {
        Value::String(text) if is_withheld(&text) => (Vec::new(), None),
        Value::String(_) => (said(value).into_iter().collect(), None),
        Value::Array(list) => (messages(list).unwrap_or_default(), None),
        Value::Object(mut body) => {
            let (usage, mut take) = (body.get("usage").cloned(), |name: &str| body.remove(name).unwrap_or_default());
            let (choices, output, content) = (take("choices"), take("output"), take("content"));
            let messages = match (&choices[0], output) {
                (choice, _) if choice["message"].is_object() => vec![without_bookkeeping(&choice["message"])],
                (choice, _) if choice["text"].is_string() => said(choice["text"].clone()).into_iter().collect(),
                (_, Value::Array(items)) => items,
                _ if content.is_null() && body.contains_key("body") => return reply(body["body"].take()),
                _ => said(content).into_iter().collect(),
            };
            (if messages.iter().any(is_withheld_in) { Vec::new() } else { messages }, usage)
        }
        _ => (Vec::new(), None),
    }
}

fn without_bookkeeping(reply: &Value) -> Value {
    let mut kept = Map::from_iter([("role".into(), "assistant".into()), ("content".into(), reply["content"].clone())]);
    for name in ["tool_calls", "function_call"] {
        kept.extend(reply.get(name).filter(|it| !is_blank(it)).map(|calls| (name.into(), calls.clone())));
    }
    kept.into()
}

/// LiteLLM logs a mark in place of text that it may not keep, and in the middle of text that is long.
pub(super) fn is_withheld(text: &str) -> bool {
    text == "redacted-by-litellm" || text.contains("(litellm_truncated")
}

pub(super) fn is_withheld_in(message: &Value) -> bool {
    is_withheld(&crate::corpus::text_of(message))
}

/// Removes the keys that no API defines, and gives the names of those that held anything.
pub fn strip_unknown_keys(message: &mut Value) -> Vec<String> {
    let mut removed = Vec::new();
    let mut known = Cow::from(if message["role"].is_string() { MESSAGE_KEYS } else { ITEM_KEYS });
    if message["role"].is_string() && message["type"] == "message" {
        // Logs have an id and a status of their own; only those of the Responses API stay.
        let has_id = message["id"].as_str().is_some_and(|id| id.starts_with("msg_"));
        let has_status = ["completed", "incomplete", "in_progress"].iter().any(|status| message["status"] == *status);
        let (id, status) = (if has_id { " id" } else { "" }, if has_status { " status" } else { "" });
        known = format!("{known} type phase{id}{status}").into();
    }
    keep(message, &known, &mut removed);
    removed
}

fn keep(object: &mut Value, known: &str, removed: &mut Vec<String>) {
    let Some(object) = object.as_object_mut() else { return };
    object.retain(|name, value| {
        let is_known = is_among(known, name);
        removed.extend((!is_known && !is_blank(value)).then(|| format!("messages.{name}")));
        is_known
    });
    for (list, known) in [("content", PART_KEYS), ("tool_calls", CALL_KEYS)] {
        // The results of a server's own tools have keys of their own.
        let items = object.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        items
            .filter(|item| !item["type"].as_str().is_some_and(|kind| kind.ends_with("_tool_result")))
            .for_each(|item| keep(item, known, removed));
    }
}

/// Gives a function that is in no API's shape that of the chat API. True if there was one.
pub(super) fn wrap_bare_tools(tools: &mut Value) -> bool {
    let mut has_wrapped = false;
    for tool in tools.as_array_mut().into_iter().flatten() {
        *tool = unquoted(tool.take());
        if tool["name"].is_string() && tool["type"].is_null() && tool["input_schema"].is_null() {
            *tool = json!({ "type": "function", "function": tool.take() });
            has_wrapped = true;
        }
    }
    has_wrapped
}
