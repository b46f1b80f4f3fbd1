//! A prompt as messages or as plain text, for the APIs' requests.

use serde_json::{Value, json};
use tailmark_core::PromptBody;

/// How an API writes the parts of a message.
pub(super) struct PartFormat {
    pub user_text: &'static str,
    pub assistant_text: &'static str,
    pub image_type: &'static str,
    /// From the image's URL.
    pub image: fn(&str) -> Value,
}

impl PartFormat {
    /// Text and images are translated; anything else passes as it is.
    pub fn messages(&self, prompt: PromptBody) -> Vec<Value> {
        let mut messages = match prompt {
            PromptBody::Text(text) => vec![json!({ "role": "user", "content": text })],
            PromptBody::Messages(messages) => messages,
        };
        for message in &mut messages {
            let text_type = if message["role"] == "assistant" { self.assistant_text } else { self.user_text };
            for part in message.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
                match part["type"].as_str() {
                    Some("text" | "input_text" | "output_text") => part["type"] = text_type.into(),
                    Some(kind @ ("image_url" | "input_image" | "image")) if kind != self.image_type => {
                        image_url(part).into_iter().for_each(|url| *part = (self.image)(&url));
                    }
                    _ => {}
                }
            }
        }
        messages
    }
}

pub(super) fn plain_text(prompt: PromptBody) -> Value {
    let messages = match prompt {
        PromptBody::Text(text) => return text.into(),
        PromptBody::Messages(messages) => messages,
    };
    let texts = messages.iter().flat_map(|message| match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => Vec::from_iter(content.as_str()),
    });
    texts.collect::<Vec<_>>().join("\n\n").into()
}

fn image_url(part: &Value) -> Option<String> {
    let source = &part["source"];
    let inline = || Some(format!("data:{};base64,{}", source["media_type"].as_str()?, source["data"].as_str()?));
    let urls = [&part["image_url"]["url"], &part["image_url"], &source["url"]];
    urls.into_iter().find_map(Value::as_str).map(String::from).or_else(inline)
}
