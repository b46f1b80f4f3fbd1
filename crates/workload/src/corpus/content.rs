//! What messages hold, in the shapes of all three chat APIs.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};
use tailmark_core::Api;
use tailmark_util::json::items;
use tailmark_util::text::is_among;

use super::CorpusRow;

const CONSTRAINTS: &str = "tools functions response_format text output_config stop stop_sequences structured_outputs \
    guided_json guided_regex guided_choice guided_grammar";

pub(crate) fn message(role: &str, content: impl Into<Value>) -> Value {
    let mut message = json!({ "role": role });
    message["content"] = content.into();
    message
}

pub(crate) fn text_part(text: impl Serialize) -> Value {
    json!({ "type": "text", "text": text })
}

pub(crate) fn image_part(url: String) -> Value {
    json!({ "type": "image_url", "image_url": { "url": url } })
}

/// Takes a message's content out, as a list of parts.
pub(crate) fn take_parts(message: &mut Value) -> Vec<Value> {
    match message["content"].take() {
        Value::Array(parts) => parts,
        text => vec![text_part(text)],
    }
}

/// The Responses API has items without a role: the assistant's calls and reasoning, and the results of calls.
pub fn role_of(message: &Value) -> &str {
    message["role"].as_str().unwrap_or(if kind_of(message).ends_with("_output") { "tool" } else { "assistant" })
}

pub(crate) fn is_assistants(message: &Value) -> bool {
    role_of(message) == "assistant"
}

fn kind_of(part: &Value) -> &str {
    part["type"].as_str().unwrap_or("")
}

/// All that a model would read of a message as text: its words, its calls of tools, and their results.
pub fn text_of(message: &Value) -> Cow<'_, str> {
    let mut texts = Vec::new();
    gather(message, &mut texts);
    if texts.len() == 1 { texts.remove(0) } else { texts.join("\n").into() }
}

fn gather<'a>(value: &'a Value, texts: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::String(text) if !text.is_empty() => texts.push(text.into()),
        Value::Array(parts) => parts.iter().for_each(|part| gather(part, texts)),
        Value::Object(fields) => {
            for (name, value) in fields {
                match name.as_str() {
                    "input" | "arguments" if value.is_object() => texts.push(value.to_string().into()),
                    "name" if fields.contains_key("role") => {}
                    "content" | "text" | "name" | "arguments" | "output" | "tool_calls" | "function"
                    | "function_call" => gather(value, texts),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Images, audio and files, whose tokens only the server can count.
pub(crate) fn media_of(message: &Value) -> impl Iterator<Item = &Value> {
    let is_medium = |part: &&Value| {
        ["image", "audio", "video", "file", "document"].iter().any(|medium| kind_of(part).contains(medium))
    };
    let parts = items(&message["content"]).iter();
    parts.flat_map(|part| [part].into_iter().chain(items(&part["content"]))).filter(is_medium)
}

pub(crate) fn has_media(row: &CorpusRow) -> bool {
    row.messages().flat_map(media_of).next().is_some()
}

pub(crate) fn has_images(row: &CorpusRow) -> bool {
    row.messages().flat_map(media_of).any(|part| kind_of(part).contains("image"))
}

/// A message's calls of tools, in the shape of any API. Each has a `name`, and `arguments` or an `input`.
pub fn calls_of(message: &Value) -> impl Iterator<Item = &Value> {
    let of_chat = items(&message["tool_calls"]).iter().map(|call| call.get("function").unwrap_or(call));
    let parts = items(&message["content"]).iter().chain([message]);
    let of_parts = parts.filter(|part| ["tool_use", "function_call"].contains(&kind_of(part)));
    of_chat.chain(message.get("function_call").filter(|call| call.is_object())).chain(of_parts)
}

/// The reasoning that the chat API keeps beside a message's content.
pub(crate) fn reasoning_of(message: &Value) -> Option<&str> {
    ["reasoning_content", "reasoning"].iter().find_map(|name| message[name].as_str()).filter(|text| !text.is_empty())
}

/// Whether something other than its length may end a reply. A session's replies keep their lengths, as its later prompts
/// need, unless a call of a tool is forced.
pub(crate) fn is_constrained(row: &CorpusRow) -> bool {
    let is_forced = |choice: &Value| !["auto", "none"].contains(&choice.as_str().unwrap_or(kind_of(choice)));
    let choices = row.all_fields().flatten().filter(|(name, _)| is_among("tool_choice function_call", name));
    let tools_bind = (row.turns.len() == 1 && !row.is_agent) || choices.map(|(_, choice)| choice).any(is_forced);
    let binds = |name: &str, value: &Value| match name {
        "tools" | "functions" if !tools_bind => false,
        "response_format" => kind_of(value) != "text",
        "text" | "output_config" => !["", "text"].contains(&kind_of(&value["format"])),
        _ => value.as_array().is_none_or(|list| !list.is_empty()),
    };
    row.all_fields().flatten().any(|(name, value)| is_among(CONSTRAINTS, name) && binds(name, value))
}

/// The one API that takes this row's tools, formats and parts as they are written.
pub(crate) fn api_by_shape(row: &CorpusRow) -> Option<Api> {
    let of_part = |part: &Value| match kind_of(part) {
        "image_url" | "input_audio" | "audio_url" | "video_url" | "file" => Some(Api::Chat),
        "input_text" | "output_text" | "input_image" | "input_file" => Some(Api::Responses),
        "image" | "document" | "tool_use" | "tool_result" | "thinking" => Some(Api::Messages),
        _ => None,
    };
    let of_message = |message: &Value| match message["role"].as_str() {
        None => Some(Api::Responses),
        Some("tool") => Some(Api::Chat),
        _ if message["tool_calls"].is_array() => Some(Api::Chat),
        _ => items(&message["content"]).iter().find_map(of_part),
    };
    let of_field = |(name, value): (&String, &Value)| match name.as_str() {
        "tools" if value[0]["function"].is_object() => Some(Api::Chat),
        "tools" if value[0]["input_schema"].is_object() => Some(Api::Messages),
        "tools" if kind_of(&value[0]) == "function" => Some(Api::Responses),
        "functions" | "response_format" => Some(Api::Chat),
        "text" => Some(Api::Responses),
        "output_config" => Some(Api::Messages),
        _ => None,
    };
    row.all_fields().flatten().find_map(of_field).or_else(|| row.messages().find_map(of_message))
}
