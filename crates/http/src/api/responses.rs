//! OpenAI's Responses API.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tailmark_core::PromptBody;

use super::conversation::PartFormat;
use super::{Sink, Wire};
use crate::decode::json::{filled, is_set};
use crate::decode::usage::with_cached;
use crate::decode::{Counts, Finish, Reading, Text, Unsent};

pub(super) const WIRE: Wire = Wire {
    route: "/responses",
    headers: &[],
    key_header: None,
    prompt_field: "input",
    write_prompt: |prompt, _, _| match prompt {
        PromptBody::Text(text) => text.into(),
        PromptBody::Messages(_) => PARTS.messages(prompt).into(),
    },
    reserved_fields: &[],
    read,
};

const PARTS: PartFormat = PartFormat {
    user_text: "input_text",
    assistant_text: "output_text",
    image_type: "input_image",
    image: |url| json!({ "type": "input_image", "image_url": url, "detail": "auto" }),
};

/// An event, or a response itself: they share no field that matters here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<&'a RawValue>,
    delta: Option<&'a RawValue>,
    response: Option<Box<Object<'a>>>,
    error: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
    incomplete_details: Option<Incomplete<'a>>,
    output: Option<Vec<Item<'a>>>,
    #[serde(deserialize_with = "with_cached")]
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Incomplete<'a> {
    #[serde(borrow)]
    reason: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<&'a RawValue>,
    text: Option<&'a RawValue>,
    refusal: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
    /// A custom tool's.
    input: Option<&'a RawValue>,
    content: Option<Vec<Item<'a>>>,
    summary: Option<Vec<Item<'a>>>,
}

fn read<'a>(json: &'a str, output: Sink<'_, 'a>) -> serde_json::Result<Reading<'a>> {
    let object: Object = serde_json::from_str(json)?;
    let kind = filled(object.kind).unwrap_or("");
    let mut reading = Reading::default();
    match (kind.strip_prefix("response.").unwrap_or(kind), filled(object.delta)) {
        // A tool that the server runs made this, and not the model.
        ("shell_call_output_content.delta", _) => {}
        ("audio.delta", Some(_)) => output(Text::Other),
        (name, text) if name.ends_with(".delta") => {
            let piece = if name.contains("reasoning") { Text::Reasoning } else { Text::Answer };
            text.into_iter().for_each(|text| output(piece(text)));
            reading.is_delta = true;
            reading.unsent = name.contains("call").then_some(Unsent::CallMarkup);
        }
        // Its response repeats all the output that the deltas have carried.
        (end @ ("completed" | "incomplete"), _) => {
            reading =
                Reading { is_last: true, ..object.response.as_deref().unwrap_or(&Object::default()).outcome(end) };
        }
        ("failed" | "error", _) => reading.is_error = true,
        ("", _) if object.output.is_some() => {
            object.output.iter().flatten().for_each(|item| item.give(false, output));
            reading = Reading { is_reply: true, ..object.outcome("completed") };
        }
        (_, Some(_)) => reading.unknown_field = Some(kind),
        _ => {}
    }
    reading.is_error |= is_set(object.error);
    Ok(reading)
}

impl<'a> Object<'a> {
    fn outcome(&self, default_status: &'a str) -> Reading<'a> {
        let reason = self.incomplete_details.as_ref().and_then(|details| filled(details.reason));
        let finish = Finish::named(reason.or(filled(self.status)).unwrap_or(default_status));
        Reading { is_error: is_set(self.error), finish, usage: self.usage.unwrap_or_default(), ..Reading::default() }
    }
}

impl<'a> Item<'a> {
    fn give(&self, is_in_reasoning: bool, output: Sink<'_, 'a>) {
        let is_reasoning = is_in_reasoning || filled(self.kind) == Some("reasoning");
        let texts = [self.text, self.refusal, self.arguments, self.input].into_iter().filter_map(filled);
        texts.for_each(|text| output(if is_reasoning { Text::Reasoning(text) } else { Text::Answer(text) }));
        self.content.iter().chain(&self.summary).flatten().for_each(|part| part.give(is_reasoning, output));
    }
}
