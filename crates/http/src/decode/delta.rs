//! A delta of the chat or Messages API, or a chat's whole message: the fields in which servers and gateways put output.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::json::{First, each_element, filled};
use super::{Text, Unsent};

#[derive(Default)]
pub(crate) struct Delta<'a> {
    /// Text, or a list of parts.
    content: Option<&'a RawValue>,
    /// Servers that fill several fields of one kind put the same text in each.
    reasoning: Option<&'a RawValue>,
    reasoning_parts: Option<&'a RawValue>,
    refusal: Option<&'a RawValue>,
    call: Function<'a>,
    has_media: bool,
    is_signed: bool,
    /// It has a field for text, be that empty.
    pub has_text_field: bool,
    pub unknown_field: Option<&'a str>,
    pub stop_reason: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall<'a> {
    #[serde(borrow)]
    function: Option<Function<'a>>,
    custom: Option<Function<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
    input: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<&'a RawValue>,
    text: Option<&'a RawValue>,
    refusal: Option<&'a RawValue>,
    /// Each of these is text, or more parts.
    thinking: Option<&'a RawValue>,
    summary: Option<&'a RawValue>,
    reasoning: Option<&'a RawValue>,
}

/// Parts nest no deeper on any server.
const MAX_DEPTH: u8 = 3;

impl<'a> Delta<'a> {
    pub fn unsent(&self) -> Option<Unsent> {
        self.is_signed.then_some(Unsent::Reasoning).or(filled(self.call.name).map(|_| Unsent::CallMarkup))
    }

    pub fn give(&self, output: &mut dyn FnMut(Text<'a>)) {
        give_parts(self.reasoning.or(self.reasoning_parts), true, 0, output);
        give_parts(self.content, false, 0, output);
        let others = [self.refusal, self.call.name, self.call.arguments, self.call.input];
        others.into_iter().filter_map(filled).for_each(|text| output(Text::Answer(text)));
        if self.has_media {
            output(Text::Other);
        }
    }
}

/// `value` is text, a part, or a list of either.
fn give_parts<'a>(value: Option<&'a RawValue>, is_reasoning: bool, depth: u8, output: &mut dyn FnMut(Text<'a>)) {
    let Some((value, text)) = value.zip(filled(value)).filter(|_| depth <= 2 * MAX_DEPTH) else { return };
    match value.get().as_bytes().first() {
        Some(b'[') => each_element(value, |part| give_parts(Some(part), is_reasoning, depth + 1, output)),
        Some(b'{') => {
            let part: Part = serde_json::from_str(value.get()).unwrap_or_default();
            let kind = filled(part.kind).unwrap_or("");
            let is_reasoning = is_reasoning || ["think", "reasoning", "thought"].iter().any(|it| kind.contains(it));
            give_parts(part.thinking.or(part.summary).or(part.reasoning), true, depth + 1, output);
            give_parts(part.text.or(part.refusal), is_reasoning, depth + 1, output);
        }
        _ => output(if is_reasoning { Text::Reasoning(text) } else { Text::Answer(text) }),
    }
}

/// Whether a value of unknown meaning is text, or has some under a common name.
fn holds_text(value: &RawValue) -> bool {
    let json = value.get();
    filled(Some(value)).is_some()
        && (json.starts_with('"') || json.contains("\"text\"") || json.contains("\"content\""))
}

impl<'de: 'a, 'a> Deserialize<'de> for Delta<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Delta<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a delta or a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Delta<'de>, A::Error> {
        let mut delta = Delta::default();
        while let Some(name) = map.next_key::<&RawValue>()? {
            let name = filled(Some(name)).unwrap_or("");
            let slot = match name {
                "content" | "text" => &mut delta.content,
                "reasoning" | "reasoning_content" | "reasoning_text" | "thinking" => &mut delta.reasoning,
                "reasoning_details" | "thinking_blocks" => &mut delta.reasoning_parts,
                "refusal" => &mut delta.refusal,
                "partial_json" => &mut delta.call.arguments,
                "stop_reason" => &mut delta.stop_reason,
                "tool_calls" => {
                    let call = map.next_value::<Option<First<ToolCall>>>()?.and_then(|calls| calls.0);
                    delta.call = call.and_then(|call| call.function.or(call.custom)).unwrap_or(delta.call);
                    continue;
                }
                "function_call" => {
                    delta.call = map.next_value::<Option<Function>>()?.unwrap_or(delta.call);
                    continue;
                }
                "audio" | "images" => {
                    delta.has_media |= filled(map.next_value()?).is_some();
                    continue;
                }
                "signature" | "reasoning_opaque" | "encrypted_content" => {
                    delta.is_signed |= filled(map.next_value()?).is_some();
                    continue;
                }
                "role" | "type" | "id" | "name" | "channel" | "phase" | "tool_call_id" | "annotations" | "citation"
                | "stop_sequence" => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => {
                    let value = map.next_value()?;
                    delta.unknown_field = delta.unknown_field.or(holds_text(value).then_some(name));
                    continue;
                }
            };
            let value = map.next_value()?;
            *slot = slot.or(filled(value).and(value));
            delta.has_text_field |= name != "stop_reason";
        }
        Ok(delta)
    }
}
