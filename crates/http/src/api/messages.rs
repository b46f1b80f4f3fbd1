//! Anthropic's Messages API.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tailmark_core::{PromptBody, Target};

use super::conversation::{PartFormat, plain_text};
use super::{Body, Sink, Wire};
use crate::decode::delta::Delta;
use crate::decode::json::{filled, is_set};
use crate::decode::usage::without_cached;
use crate::decode::{Counts, Finish, Reading, Text, Unsent};

pub(super) const WIRE: Wire = Wire {
    route: "/messages",
    headers: &[("anthropic-version", "2023-06-01")],
    key_header: Some(("x-api-key", "api.anthropic.com")),
    prompt_field: "messages",
    write_prompt,
    reserved_fields: &[],
    read,
};

const PARTS: PartFormat = PartFormat { user_text: "text", assistant_text: "text", image_type: "image", image };

fn image(url: &str) -> Value {
    let source = match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => json!({ "type": "base64", "media_type": media_type, "data": data }),
        None => json!({ "type": "url", "url": url }),
    };
    json!({ "type": "image", "source": source })
}

/// System prompts go in a field of their own.
fn write_prompt(prompt: PromptBody, _: &Target, body: &mut Body) -> Value {
    let mut messages = PARTS.messages(prompt);
    let leading = messages.iter().take_while(|it| it["role"] == "system" || it["role"] == "developer").count();
    // A row that has nothing but a system prompt still needs a message.
    let mut system: Vec<_> = messages.drain(..leading.min(messages.len().saturating_sub(1))).collect();
    messages.iter_mut().filter(|it| it["role"] == "system").for_each(|it| it["role"] = "user".into());
    match &mut system[..] {
        [] => {}
        [only] => drop(body.insert("system".into(), only["content"].take())),
        _ => drop(body.insert("system".into(), plain_text(PromptBody::Messages(system)))),
    }
    messages.into()
}

/// An event, or a message itself.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<&'a RawValue>,
    delta: Option<Delta<'a>>,
    content_block: Option<Block<'a>>,
    content: Option<Vec<Block<'a>>>,
    /// In an error it is text.
    message: Option<&'a RawValue>,
    stop_reason: Option<&'a RawValue>,
    #[serde(deserialize_with = "without_cached")]
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    thinking: Option<&'a RawValue>,
    /// A tool's.
    name: Option<&'a RawValue>,
    /// Redacted thinking.
    data: Option<&'a RawValue>,
}

impl Block<'_> {
    fn unsent(&self) -> Option<Unsent> {
        filled(self.data).map(|_| Unsent::Reasoning).or(filled(self.name).map(|_| Unsent::CallMarkup))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Opening {
    #[serde(deserialize_with = "without_cached")]
    usage: Option<Counts>,
}

fn read<'a>(json: &'a str, output: Sink<'_, 'a>) -> serde_json::Result<Reading<'a>> {
    let object: Object = serde_json::from_str(json)?;
    let delta = object.delta.unwrap_or_default();
    delta.give(output);
    // A call without arguments has no delta, so its name is all that it shows.
    for block in object.content_block.iter().chain(object.content.iter().flatten()) {
        filled(block.thinking).into_iter().for_each(|text| output(Text::Reasoning(text)));
        [block.text, block.name].into_iter().filter_map(filled).for_each(|text| output(Text::Answer(text)));
    }
    // The opening's count of output is a placeholder.
    let opening = object.message.and_then(|message| serde_json::from_str::<Opening>(message.get()).ok()?.usage);
    let opening = opening.map(|counts| Counts { output: None, reasoning: None, ..counts });
    let kind = filled(object.kind);
    Ok(Reading {
        is_error: is_set(object.error) || kind == Some("error"),
        is_reply: object.content.is_some(),
        is_last: kind == Some("message_stop"),
        is_delta: delta.has_text_field,
        unknown_field: delta.unknown_field.filter(|_| kind != Some("message_delta")),
        unsent: delta.unsent().or(object.content_block.as_ref().and_then(Block::unsent)),
        finish: filled(object.stop_reason.or(delta.stop_reason)).and_then(Finish::named),
        usage: object.usage.or(opening).unwrap_or_default(),
        ..Reading::default()
    })
}
