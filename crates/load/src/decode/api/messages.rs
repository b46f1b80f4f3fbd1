//! Anthropic's Messages API.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{above_zero, count, filled, is_set};
use super::{Counts, Finish, Reading, Text};

/// An event, or a message itself.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<&'a RawValue>,
    delta: Option<Block<'a>>,
    content_block: Option<Block<'a>>,
    content: Option<Vec<Block<'a>>>,
    /// In an error it is text.
    message: Option<&'a RawValue>,
    stop_reason: Option<&'a RawValue>,
    usage: Option<Usage>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    thinking: Option<&'a RawValue>,
    partial_json: Option<&'a RawValue>,
    /// A tool's.
    name: Option<&'a RawValue>,
    stop_reason: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Opening {
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
    cache_read_input_tokens: Option<f64>,
    output_tokens: Option<f64>,
}

pub(super) fn read<'a>(json: &'a str, output: &mut impl FnMut(Text<'a>)) -> serde_json::Result<Reading<'a>> {
    let object: Object = serde_json::from_str(json)?;
    // A call without arguments has no delta, so its name is all that it shows.
    for block in object.delta.iter().chain(&object.content_block).chain(object.content.iter().flatten()) {
        filled(block.thinking).into_iter().for_each(|text| output(Text::Reasoning(text)));
        [block.text, block.name, block.partial_json]
            .into_iter()
            .filter_map(filled)
            .for_each(|text| output(Text::Answer(text)));
    }
    // The opening's count of output is a placeholder.
    let opening = object.message.and_then(|message| serde_json::from_str::<Opening>(message.get()).ok()?.usage);
    let opening = opening.map(|usage| Counts { output: None, ..usage.counts() });
    let stop_reason = object.stop_reason.or(object.delta.and_then(|delta| delta.stop_reason));
    Ok(Reading {
        is_error: is_set(object.error) || filled(object.kind) == Some("error"),
        is_reply: object.content.is_some(),
        is_last: filled(object.kind) == Some("message_stop"),
        finish: filled(stop_reason).map(Finish::named),
        usage: object.usage.map(|usage| usage.counts()).or(opening).unwrap_or_default(),
        timings: Counts::default(),
    })
}

impl Usage {
    /// `input_tokens` leaves out those that were cached.
    fn counts(&self) -> Counts {
        let cached =
            [self.cache_creation_input_tokens, self.cache_read_input_tokens].into_iter().flatten().sum::<f64>();
        Counts {
            prompt: above_zero(self.input_tokens.map(|fresh| fresh + cached)),
            output: above_zero(self.output_tokens),
            cached: count(self.cache_read_input_tokens),
            reasoning: None,
        }
    }
}
