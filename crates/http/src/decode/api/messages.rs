//! Anthropic's Messages API.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::delta::Delta;
use super::json::{filled, is_set};
use super::usage::without_cached;
use super::{Counts, Finish, Reading, Text, Unsent};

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

pub(super) fn read<'a>(json: &'a str, output: &mut impl FnMut(Text<'a>)) -> serde_json::Result<Reading<'a>> {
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
        fallback: Counts::default(),
    })
}
