//! The chat API's tools, calls and results, as the Responses and Messages APIs take them.
//!
//! What is in another shape already passes as it is.

use serde_json::{Map, Value, json};
use tailmark_analysis::eval::parse_arguments;
use tailmark_core::Api;
use tailmark_util::json::{items, plain_text};

type Fields = Map<String, Value>;

pub(in crate::eval::task) fn for_api(api: Api, messages: &[Value], fields: &Fields) -> (Vec<Value>, Fields) {
    let mut fields = fields.clone();
    let messages = match api {
        Api::Responses => for_responses(messages, &mut fields),
        Api::Messages => for_messages(messages, &mut fields),
        Api::Chat | Api::Completions | Api::Embeddings | Api::Rerank => messages.into(),
    };
    (messages, fields)
}

fn functions(tools: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    tools.and_then(Value::as_array_mut).into_iter().flatten().filter(|tool| tool["function"].is_object())
}

fn has_content(message: &Value) -> bool {
    !message["content"].is_null() && message["content"] != ""
}

fn for_responses(messages: &[Value], fields: &mut Fields) -> Vec<Value> {
    let flatten = |tool: &mut Value| {
        *tool = tool["function"].take();
        tool["type"] = "function".into();
    };
    for tool in functions(fields.get_mut("tools")) {
        flatten(tool);
        // Here a function is strict unless it says otherwise, and in the chat API the other way round.
        tool["strict"] = (tool["strict"] == true).into();
    }
    fields.get_mut("tool_choice").filter(|choice| choice["function"].is_object()).into_iter().for_each(flatten);
    let mut input = Vec::new();
    for message in messages {
        let calls = items(&message["tool_calls"]);
        if message["role"] == "tool" {
            input.push(json!({ "type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"] }));
        } else if calls.is_empty() {
            input.push(message.clone());
        } else {
            input.extend(has_content(message).then(|| json!({ "role": "assistant", "content": message["content"] })));
            input.extend(calls.iter().map(|call| {
                let (name, arguments) = (&call["function"]["name"], plain_text(&call["function"]["arguments"]));
                json!({ "type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments })
            }));
        }
    }
    input
}

fn for_messages(messages: &[Value], fields: &mut Fields) -> Vec<Value> {
    for tool in functions(fields.get_mut("tools")) {
        let function = tool["function"].take();
        let schema = function.get("parameters").cloned().unwrap_or(json!({ "type": "object" }));
        *tool = json!({ "name": function["name"], "description": function["description"].as_str().unwrap_or(""), "input_schema": schema });
    }
    if let Some(choice) = fields.get_mut("tool_choice") {
        match choice.as_str() {
            Some("required") => *choice = json!({ "type": "any" }),
            Some(kind) => *choice = json!({ "type": kind }),
            None if choice["function"].is_object() => {
                *choice = json!({ "type": "tool", "name": choice["function"]["name"] })
            }
            None => {}
        }
    }
    if fields.shift_remove("parallel_tool_calls") == Some(false.into())
        && let Some(choice) = fields.entry("tool_choice").or_insert(json!({ "type": "auto" })).as_object_mut()
    {
        choice.insert("disable_parallel_tool_use".into(), true.into());
    }
    let result =
        |it: &Value| json!({ "type": "tool_result", "tool_use_id": it["tool_call_id"], "content": it["content"] });
    let call = |call: &Value| {
        let input = parse_arguments(&plain_text(&call["function"]["arguments"])).unwrap_or_default();
        json!({ "type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": input })
    };
    // The results of parallel calls go in one message.
    let translate = |group: &[Value]| match (&group[0], items(&group[0]["tool_calls"])) {
        (first, _) if first["role"] == "tool" => {
            json!({ "role": "user", "content": group.iter().map(result).collect::<Value>() })
        }
        (only, []) => only.clone(),
        (only, calls) => {
            let text = only["content"]
                .as_str()
                .filter(|_| has_content(only))
                .map(|text| json!({ "type": "text", "text": text }));
            let parts = text.into_iter().chain(items(&only["content"]).iter().cloned()).chain(calls.iter().map(call));
            json!({ "role": "assistant", "content": parts.collect::<Value>() })
        }
    };
    messages.chunk_by(|one, next| one["role"] == "tool" && next["role"] == "tool").map(translate).collect()
}
