//! OpenAI's chat API.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::conversation::PartFormat;
use super::{Sink, Wire};
use crate::decode::delta::Delta;
use crate::decode::json::{First, above_zero, count, filled, is_set};
use crate::decode::usage::with_cached;
use crate::decode::{Counts, Finish, Reading, Text};

pub(super) const WIRE: Wire = Wire {
    route: "/chat/completions",
    headers: &[],
    key_header: None,
    prompt_field: "messages",
    write_prompt: |prompt, _, _| PARTS.messages(prompt).into(),
    reserved_fields: &[],
    read,
};

const PARTS: PartFormat = PartFormat {
    user_text: "text",
    assistant_text: "text",
    image_type: "image_url",
    image: |url| json!({ "type": "image_url", "image_url": { "url": url } }),
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<First<Choice<'a>>>,
    #[serde(deserialize_with = "with_cached")]
    usage: Option<Counts>,
    /// Gemini's and Bedrock's own counts, which some gateways pass on.
    #[serde(deserialize_with = "with_cached", rename = "usageMetadata", alias = "amazon-bedrock-invocationMetrics")]
    provider_usage: Option<Counts>,
    x_groq: Option<Groq<'a>>,
    /// llama.cpp's own counts, which it sends even where it sends no usage.
    timings: Option<Timings>,
    error: Option<&'a RawValue>,
    object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Groq<'a> {
    #[serde(deserialize_with = "with_cached")]
    usage: Option<Counts>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    message: Option<Delta<'a>>,
    text: Option<&'a RawValue>,
    finish_reason: Option<&'a RawValue>,
    native_finish_reason: Option<&'a RawValue>,
    provider_specific_fields: Option<Provider<'a>>,
    /// Where Moonshot puts it.
    #[serde(deserialize_with = "with_cached")]
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider<'a> {
    #[serde(borrow)]
    native_finish_reason: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Timings {
    cache_n: Option<f64>,
    prompt_n: Option<f64>,
    predicted_n: Option<f64>,
}

pub(super) fn read<'a>(json: &'a str, output: Sink<'_, 'a>) -> serde_json::Result<Reading<'a>> {
    let chunk: Chunk = serde_json::from_str(json)?;
    let choice = chunk.choices.as_ref().and_then(|choices| choices.0.as_ref());
    let delta = choice.and_then(|choice| choice.delta.as_ref().or(choice.message.as_ref()));
    let mut has_output = false;
    if let Some(delta) = delta {
        delta.give(&mut |piece| {
            has_output = true;
            output(piece)
        });
    }
    let text = choice.and_then(|choice| filled(choice.text)).filter(|_| !has_output);
    text.into_iter().for_each(|text| output(Text::Answer(text)));
    let groq = chunk.x_groq.unwrap_or_default();
    let timings = chunk.timings.map(|timings| Counts {
        prompt: above_zero(timings.prompt_n.zip(timings.cache_n).map(|(fresh, cached)| fresh + cached)),
        output: above_zero(timings.predicted_n),
        cached: count(timings.cache_n),
        reasoning: None,
    });
    let fallback = groq.usage.or(choice.and_then(|choice| choice.usage)).or(chunk.provider_usage).or(timings);
    Ok(Reading {
        is_error: [chunk.error, groq.error, choice.and_then(|choice| choice.error)].into_iter().any(is_set)
            || filled(chunk.object) == Some("error"),
        is_reply: choice.is_some(),
        is_delta: choice.is_some(),
        unknown_field: delta.and_then(|delta| delta.unknown_field),
        unsent: delta.and_then(Delta::unsent),
        finish: choice.and_then(Choice::finish),
        usage: chunk.usage.unwrap_or_default(),
        fallback: fallback.unwrap_or_default(),
        ..Reading::default()
    })
}

impl<'a> Choice<'a> {
    fn finish(&self) -> Option<Finish<'a>> {
        let native =
            self.native_finish_reason.or(self.provider_specific_fields.as_ref().and_then(|it| it.native_finish_reason));
        filled(native).and_then(Finish::of_provider).or_else(|| Finish::named(filled(self.finish_reason)?))
    }
}
