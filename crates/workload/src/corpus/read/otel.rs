//! OpenTelemetry's GenAI spans, as objects with the common names of a request log.

use serde_json::{Map, Value, json};
use tailmark_util::json::{items, plain_text};

use super::cells::{is_blank, unquoted};
use crate::corpus::content::{image_part, message, text_part};

type Object = Map<String, Value>;

/// A row's key, and the attributes that may fill it.
const RENAMED: [(&str, &[&str]); 15] = [
    ("session_id", &["gen_ai.conversation.id", "session.id"]),
    ("route", &["http.route", "service.name", "gen_ai.operation.name"]),
    ("model", &["gen_ai.request.model", "gen_ai.response.model"]),
    ("call_type", &["gen_ai.operation.name", "llm.request.type"]),
    ("stream", &["gen_ai.request.stream", "llm.is_streaming"]),
    ("prompt_tokens", &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"]),
    ("output_tokens", &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"]),
    ("max_tokens", &["gen_ai.request.max_tokens"]),
    ("temperature", &["gen_ai.request.temperature"]),
    ("top_p", &["gen_ai.request.top_p"]),
    ("seed", &["gen_ai.request.seed"]),
    ("stop", &["gen_ai.request.stop_sequences"]),
    ("frequency_penalty", &["gen_ai.request.frequency_penalty"]),
    ("presence_penalty", &["gen_ai.request.presence_penalty"]),
    ("tools", &["gen_ai.tool.definitions"]),
];
/// The same for the span's own keys.
const OF_SPAN: [(&str, [&str; 2]); 5] = [
    ("time_ns", ["startTimeUnixNano", "start_time_unix_nano"]),
    ("end_time_ns", ["endTimeUnixNano", "end_time_unix_nano"]),
    ("session_id", ["traceId", "trace_id"]),
    ("span_id", ["spanId", "span_id"]),
    ("parent_span_id", ["parentSpanId", "parent_span_id"]),
];
/// Spans of agents and tools repeat the usage of the calls inside them.
const INFERENCE: [&str; 4] = ["chat", "text_completion", "generate_content", "embeddings"];

/// One for each span of an OTLP export's `resourceSpans`; `None` for a span that is no call of a model.
pub(super) fn rows(resources: &Value) -> Vec<Option<Object>> {
    let mut rows = Vec::new();
    for resource in items(resources) {
        let service = attributes(&resource["resource"]["attributes"]).remove("service.name");
        let scopes = resource.get("scopeSpans").unwrap_or(&resource["scope_spans"]);
        for span in items(scopes).iter().flat_map(|scope| items(&scope["spans"])) {
            let mut own = attributes(&span["attributes"]);
            own.extend(service.clone().map(|name| ("service.name".into(), name)));
            let placed = |mut row: Object| {
                for (key, names) in OF_SPAN {
                    if let Some(value) = names.iter().find_map(|name| span.get(name)) {
                        row.entry(key).or_insert_with(|| value.clone());
                    }
                }
                row
            };
            rows.push(row(own, items(&span["events"])).map(placed));
        }
    }
    rows
}

/// From OTLP's list of typed pairs, or from the plain object that SDKs and stores write.
pub(super) fn attributes(value: &Value) -> Object {
    let pair = |pair: &Value| Some((pair["key"].as_str()?.to_string(), plain(&pair["value"])));
    value.as_object().cloned().unwrap_or_else(|| items(value).iter().filter_map(pair).collect())
}

fn plain(typed: &Value) -> Value {
    match typed.as_object().and_then(|typed| typed.iter().next()).map(|(kind, value)| (kind.as_str(), value)) {
        Some(("arrayValue" | "array_value", array)) => items(&array["values"]).iter().map(plain).collect(),
        Some(("kvlistValue" | "kvlist_value", pairs)) => attributes(&pairs["values"]).into(),
        Some(("intValue" | "int_value", Value::String(digits))) => digits.parse().unwrap_or_default(),
        Some((_, value)) => value.clone(),
        None => Value::Null,
    }
}

pub(super) fn row(mut own: Object, events: &[Value]) -> Option<Object> {
    let operation = own.get("gen_ai.operation.name").and_then(Value::as_str);
    let is_call = || own.keys().any(|name| name.starts_with("gen_ai.request.") || name.starts_with("gen_ai.usage."));
    if !operation.map_or_else(is_call, |operation| INFERENCE.contains(&operation)) {
        return None;
    }
    // Older instruments put the content on events of the span.
    let contents = ["gen_ai.prompt", "gen_ai.completion", "gen_ai.input.messages", "gen_ai.output.messages"];
    let of_events = events.iter().flat_map(|event| attributes(&event["attributes"]));
    own.extend(of_events.filter(|(name, _)| contents.contains(&name.as_str())));
    let found =
        |(key, names): &(&str, &[&str])| Some((key.to_string(), names.iter().find_map(|it| own.get(*it))?.clone()));
    let mut row: Object = RENAMED.iter().filter_map(found).collect();
    if let Some(tools) = row.get_mut("tools") {
        *tools = items(&unquoted(tools.take())).iter().map(chat_tool).collect();
    }
    let system = own.remove("gen_ai.system_instructions").map(unquoted);
    let system = system.map(|parts| chat_messages(&json!([{ "role": "system", "parts": parts }]))).unwrap_or_default();
    let mut content = |current: &str, older: &str| match own.remove(current).or_else(|| own.remove(older)).map(unquoted)
    {
        Some(Value::Array(messages)) => chat_messages(&messages.into()).into(),
        Some(text) => text,
        None => numbered(&own, older).into(),
    };
    let (asked, mut reply) =
        (content("gen_ai.input.messages", "gen_ai.prompt"), content("gen_ai.output.messages", "gen_ai.completion"));
    // Further messages of output are other choices.
    reply.as_array_mut().into_iter().for_each(|choices| choices.truncate(1));
    row.insert("reply".into(), reply);
    if !is_blank(&asked) {
        row.insert("system".into(), system.first().map(|system| system["content"].clone()).unwrap_or_default());
        row.insert(if asked.is_array() { "messages" } else { "prompt" }.into(), asked);
    }
    Some(row)
}

/// `gen_ai.prompt.0.role`, `gen_ai.prompt.0.content` and so on.
fn numbered(own: &Object, stem: &str) -> Vec<Value> {
    let one = |number| {
        let (role, content) = (own.get(&format!("{stem}.{number}.role")), own.get(&format!("{stem}.{number}.content")));
        let default = if stem == "gen_ai.prompt" { "user" } else { "assistant" };
        role.or(content)?;
        Some(message(role.and_then(Value::as_str).unwrap_or(default), content.cloned().unwrap_or("".into())))
    };
    (0..).map_while(one).collect()
}

fn chat_tool(tool: &Value) -> Value {
    let mut function = tool.clone();
    match function.as_object_mut().filter(|_| tool["name"].is_string()).and_then(|it| it.shift_remove("type")) {
        Some(kind) if kind == "function" => json!({ "type": kind, "function": function }),
        _ => tool.clone(),
    }
}

/// Messages of `parts`, in the shape of the chat API.
fn chat_messages(messages: &Value) -> Vec<Value> {
    let mut chat = Vec::new();
    for one in items(messages) {
        let Some(parts) = one.get("parts") else {
            chat.push(one.clone());
            continue;
        };
        let (mut content, mut calls) = (Vec::new(), Vec::new());
        content.extend(parts.as_str().map(text_part));
        for part in items(parts) {
            match (part["type"].as_str(), part["modality"] == "image") {
                (Some("text"), _) => content.push(text_part(plain_text(&part["content"]))),
                (Some("uri"), true) => content.push(image_part(plain_text(&part["uri"]))),
                (Some("blob"), true) => {
                    let [kind, data] = ["mime_type", "content"].map(|name| plain_text(&part[name]));
                    content.push(image_part(format!("data:{kind};base64,{data}")));
                }
                (Some("tool_call"), _) => {
                    let function = json!({ "name": part["name"], "arguments": plain_text(&part["arguments"]) });
                    calls.push(json!({ "id": part["id"], "type": "function", "function": function }));
                }
                (Some("tool_call_response"), _) => {
                    let result = plain_text(part.get("response").unwrap_or(&part["result"]));
                    chat.push(json!({ "role": "tool", "tool_call_id": part["id"], "content": result }));
                }
                _ => {}
            }
        }
        if content.is_empty() && calls.is_empty() {
            continue;
        }
        let texts: Option<Vec<_>> = content.iter().map(|part| part["text"].as_str()).collect();
        let content = texts.map(|texts| texts.join("\n").into()).unwrap_or(Value::Array(content.clone()));
        let mut made = message(one["role"].as_str().unwrap_or("user"), content);
        if !calls.is_empty() {
            made["tool_calls"] = calls.into();
        }
        chat.push(made);
    }
    chat
}
