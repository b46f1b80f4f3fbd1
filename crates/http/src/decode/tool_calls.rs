//! A reply's tool calls, put together as a client would: from the deltas of a stream, or from a whole reply.

use std::collections::HashMap;

use serde_json::Value;
use tailmark_core::Api;
use tailmark_core::eval::ToolCall;
use tailmark_util::json::{items, plain_text};

/// What a call counts for against the limit on a reply's size, beside its text.
const CALL_BYTES: usize = 100;

#[derive(Default)]
pub(super) struct ToolCalls {
    calls: Vec<Partial>,
    /// The call that each index of the stream stands for now.
    open: HashMap<Option<u64>, usize>,
    pub bytes: usize,
}

#[derive(Default)]
struct Partial {
    id: String,
    call: ToolCall,
    /// Arguments that came whole, which count if no delta follows.
    whole: String,
}

fn text(value: &Value) -> String {
    if value.is_null() { String::new() } else { plain_text(value) }
}

impl ToolCalls {
    pub fn take(&mut self, api: Api, json: &str) {
        let may_have_call = ["tool_", "function_call", "input_json"].iter().any(|mark| json.contains(mark));
        let Some(event) = may_have_call.then(|| json.parse::<Value>().ok()).flatten() else { return };
        match api {
            Api::Chat => self.take_chat(&event["choices"][0]),
            Api::Messages => self.take_messages(&event),
            Api::Responses => self.take_responses(&event),
            Api::Completions | Api::Embeddings | Api::Rerank => {}
        }
    }

    pub fn finish(self) -> Vec<ToolCall> {
        let finish = |Partial { call, whole, .. }| {
            if call.arguments.is_empty() { ToolCall { arguments: whole, ..call } } else { call }
        };
        self.calls.into_iter().map(finish).collect()
    }

    fn begin(&mut self, index: Option<u64>, name: &Value, whole: &Value) -> usize {
        let (call, whole) = (ToolCall { name: text(name), arguments: String::new() }, text(whole));
        self.bytes += CALL_BYTES + call.name.len() + whole.len();
        self.open.insert(index, self.calls.len());
        self.calls.push(Partial { id: String::new(), call, whole });
        self.calls.len() - 1
    }

    /// A piece of a call that never began makes one without a name.
    fn add_arguments(&mut self, index: Option<u64>, piece: &Value) {
        let at = self.open.get(&index).copied().unwrap_or_else(|| self.begin(index, &Value::Null, &Value::Null));
        let piece = text(piece);
        self.bytes += piece.len();
        self.calls[at].call.arguments += &piece;
    }

    fn take_chat(&mut self, choice: &Value) {
        if !choice["delta"].is_object() {
            for call in items(&choice["message"]["tool_calls"]) {
                self.begin(None, &call["function"]["name"], &call["function"]["arguments"]);
            }
        }
        for delta in items(&choice["delta"]["tool_calls"]) {
            let (index, id, name) = (delta["index"].as_u64(), text(&delta["id"]), text(&delta["function"]["name"]));
            // Some servers give every call the index 0, or none, and tell them apart by their ids or names alone.
            let is_new = |open: &Partial| {
                !name.is_empty()
                    && !open.call.name.is_empty()
                    && if id.is_empty() { index.is_none() } else { id != open.id }
            };
            let open = self.open.get(&index).copied().filter(|at| !is_new(&self.calls[*at]));
            let at = open.unwrap_or_else(|| self.begin(index, &Value::Null, &Value::Null));
            self.bytes += id.len() + name.len();
            let own = &mut self.calls[at];
            if own.id.is_empty() {
                own.id = id;
            }
            // A name may come in pieces, or whole in every delta.
            if own.call.name != name {
                own.call.name += &name;
            }
            self.add_arguments(index, &delta["function"]["arguments"]);
        }
    }

    fn take_messages(&mut self, event: &Value) {
        let index = event["index"].as_u64();
        for block in
            items(&event["content"]).iter().chain([&event["content_block"]]).filter(|it| it["type"] == "tool_use")
        {
            self.begin(index, &block["name"], &block["input"]);
        }
        // The server's own tools have such deltas too.
        if event["delta"]["type"] == "input_json_delta" && self.open.contains_key(&index) {
            self.add_arguments(index, &event["delta"]["partial_json"]);
        }
    }

    fn take_responses(&mut self, event: &Value) {
        let is_call = |item: &&Value| item["type"] == "function_call";
        let (index, item) = (event["output_index"].as_u64(), Some(&event["item"]).filter(is_call));
        match (event["type"].as_str(), item) {
            (Some("response.output_item.added"), Some(item)) => {
                _ = self.begin(index, &item["name"], &item["arguments"])
            }
            (Some("response.function_call_arguments.delta"), _) => self.add_arguments(index, &event["delta"]),
            _ => {}
        }
        // Clients act on the finished response, where it lists the calls.
        let whole: Vec<_> = items(&event.get("response").unwrap_or(event)["output"]).iter().filter(is_call).collect();
        if !whole.is_empty() {
            *self = Self::default();
            whole.into_iter().for_each(|item| _ = self.begin(None, &item["name"], &item["arguments"]));
        } else if let Some(item) =
            item.filter(|_| event["type"] == "response.output_item.done" && !self.open.contains_key(&index))
        {
            self.begin(index, &item["name"], &item["arguments"]);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn calls(api: Api, events: &[Value]) -> Vec<String> {
        let mut calls = ToolCalls::default();
        events.iter().for_each(|event| calls.take(api, &event.to_string()));
        calls.finish().into_iter().map(|call| call.name + &call.arguments).collect()
    }

    const BOTH: [&str; 2] = [r#"add{"a":1}"#, "now{}"];

    #[test]
    fn chat_deltas_are_joined_by_index_or_else_by_id() {
        let delta = |index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: &str| {
            let call = json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } });
            json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
        };
        let interleaved = [
            delta(Some(0), Some("x"), Some("a"), ""),
            delta(Some(0), None, Some("dd"), r#"{"a""#),
            delta(Some(1), Some("y"), Some("now"), "{"),
            delta(Some(0), None, None, ":1}"),
            delta(Some(1), Some("y"), Some("now"), "}"),
        ];
        assert_eq!(calls(Api::Chat, &interleaved), BOTH);
        for (index, ids) in [(Some(0), [Some("x"), Some("y")]), (None, [None; 2])] {
            let first = [delta(index, ids[0], Some("add"), r#"{"a""#), delta(index, None, None, ":1}")];
            assert_eq!(calls(Api::Chat, &[&first[..], &[delta(index, ids[1], Some("now"), "{}")]].concat()), BOTH);
        }
        let whole = [json!({ "name": "add", "arguments": { "a": 1 } }), json!({ "name": "now", "arguments": "{}" })];
        let message = json!({ "tool_calls": whole.map(|function| json!({ "function": function })) });
        assert_eq!(calls(Api::Chat, &[json!({ "choices": [{ "message": message }] })]), BOTH);
    }

    #[test]
    fn blocks_of_the_messages_api_take_their_deltas() {
        let block = |name, input| json!({ "type": "tool_use", "name": name, "input": input });
        let start = |index, name| json!({ "index": index, "content_block": block(name, json!({})) });
        let delta = |piece| json!({ "index": 1, "delta": { "type": "input_json_delta", "partial_json": piece } });
        assert_eq!(calls(Api::Messages, &[start(1, "add"), delta(r#"{"a""#), delta(":1}"), start(2, "now")]), BOTH);
        let whole = json!({ "content": [block("add", json!({ "a": 1 })), block("now", json!({}))] });
        assert_eq!(calls(Api::Messages, &[whole]), BOTH);
    }

    #[test]
    fn a_response_has_each_call_once() {
        let item = |name, arguments| json!({ "type": "function_call", "name": name, "arguments": arguments });
        let event = |kind: &str, index, item| json!({ "type": format!("response.output_item.{kind}"), "output_index": index, "item": item });
        let delta =
            json!({ "type": "response.function_call_arguments.delta", "output_index": 0, "delta": r#"{"a":1}"# });
        let (add, now) = (item("add", r#"{"a":1}"#), item("now", "{}"));
        let mut stream = vec![
            event("added", 0, item("add", "")),
            delta,
            event("done", 0, add.clone()),
            event("done", 1, now.clone()),
        ];
        assert_eq!(calls(Api::Responses, &stream), BOTH);
        stream.push(json!({ "type": "response.completed", "response": { "output": [add, now] } }));
        assert_eq!(calls(Api::Responses, &stream), BOTH);
        assert_eq!(calls(Api::Responses, &[stream[4]["response"].clone()]), BOTH);
    }
}
