//! Messages and tools, reduced to what an API takes.

use std::borrow::Cow;

use serde_json::{Value, json};
use tailmark_util::text::is_among;

use super::cells::{is_blank, unquoted};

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
