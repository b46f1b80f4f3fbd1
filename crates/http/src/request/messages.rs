//! A conversation in each API's own form. Text and pictures are translated; anything else passes as it is.

use serde_json::{Map, Value, json};
use tailmark_core::Api;

pub(super) fn field_of(api: Api) -> &'static str {
    match api {
        Api::Chat | Api::Messages => "messages",
        Api::Completions => "prompt",
        Api::Responses | Api::Embeddings => "input",
    }
}

pub(super) fn put(mut messages: Vec<Value>, api: Api, body: &mut Map<String, Value>) {
    if !api.is_chat() {
        body.insert(field_of(api).into(), plain_text(&messages).into());
        return;
    }
    for message in &mut messages {
        let is_reply = message["role"] == "assistant";
        let parts = message.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten();
        parts.for_each(|part| translate(part, api, is_reply));
    }
    if api == Api::Messages {
        let leading = messages.iter().take_while(|it| it["role"] == "system" || it["role"] == "developer").count();
        // A row that has nothing but a system prompt still needs a message.
        let mut system: Vec<_> = messages.drain(..leading.min(messages.len().saturating_sub(1))).collect();
        messages.iter_mut().filter(|it| it["role"] == "system").for_each(|it| it["role"] = "user".into());
        match &mut system[..] {
            [] => {}
            [only] => drop(body.insert("system".into(), only["content"].take())),
            several => drop(body.insert("system".into(), plain_text(several).into())),
        }
    }
    body.insert(field_of(api).into(), messages.into());
}

fn plain_text(messages: &[Value]) -> String {
    let texts = messages.iter().flat_map(|message| match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => Vec::from_iter(content.as_str()),
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

fn translate(part: &mut Value, api: Api, is_reply: bool) {
    let (text_kind, image_kind) = match api {
        Api::Responses => (if is_reply { "output_text" } else { "input_text" }, "input_image"),
        Api::Messages => ("text", "image"),
        _ => ("text", "image_url"),
    };
    match part["type"].as_str() {
        Some("text" | "input_text" | "output_text") => part["type"] = text_kind.into(),
        Some(kind @ ("image_url" | "input_image" | "image")) if kind != image_kind => {
            if let Some(url) = image_url(part) {
                *part = image(&url, api);
            }
        }
        _ => {}
    }
}

fn image_url(part: &Value) -> Option<String> {
    let source = &part["source"];
    let inline = || Some(format!("data:{};base64,{}", source["media_type"].as_str()?, source["data"].as_str()?));
    let urls = [&part["image_url"]["url"], &part["image_url"], &source["url"]];
    urls.into_iter().find_map(Value::as_str).map(String::from).or_else(inline)
}

fn image(url: &str, api: Api) -> Value {
    match (api, url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"))) {
        (Api::Responses, _) => json!({ "type": "input_image", "image_url": url, "detail": "auto" }),
        (Api::Messages, Some((media_type, data))) => {
            json!({ "type": "image", "source": { "type": "base64", "media_type": media_type, "data": data } })
        }
        (Api::Messages, None) => json!({ "type": "image", "source": { "type": "url", "url": url } }),
        _ => json!({ "type": "image_url", "image_url": { "url": url } }),
    }
}
