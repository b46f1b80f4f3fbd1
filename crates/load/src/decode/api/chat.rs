//! OpenAI's chat and completions APIs.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Details, First, above_zero, count, filled, is_set};
use super::{Counts, Finish, Reading, Text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<First<Choice<'a>>>,
    usage: Option<Usage>,
    /// llama.cpp's own counts, which it sends even where it sends no usage.
    timings: Option<Timings>,
    error: Option<&'a RawValue>,
    object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Message<'a>>,
    message: Option<Message<'a>>,
    text: Option<&'a RawValue>,
    finish_reason: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    reasoning: Option<&'a RawValue>,
    reasoning_content: Option<&'a RawValue>,
    refusal: Option<&'a RawValue>,
    tool_calls: Option<First<ToolCall<'a>>>,
    function_call: Option<Function<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall<'a> {
    #[serde(borrow)]
    function: Option<Function<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    prompt_tokens: Option<f64>,
    completion_tokens: Option<f64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Timings {
    cache_n: Option<f64>,
    prompt_n: Option<f64>,
    predicted_n: Option<f64>,
}

pub(super) fn read<'a>(json: &'a str, output: &mut impl FnMut(Text<'a>)) -> serde_json::Result<Reading<'a>> {
    let chunk: Chunk = serde_json::from_str(json)?;
    let choice = chunk.choices.as_ref().and_then(|choices| choices.0.as_ref());
    choice.iter().for_each(|choice| choice.give(output));
    let usage = chunk.usage.map(|usage| Counts {
        prompt: above_zero(usage.prompt_tokens),
        output: above_zero(usage.completion_tokens),
        cached: count(usage.prompt_tokens_details.and_then(|details| details.cached_tokens)),
        reasoning: above_zero(usage.completion_tokens_details.and_then(|details| details.reasoning_tokens)),
    });
    let timings = chunk.timings.map(|timings| Counts {
        prompt: above_zero(timings.prompt_n.zip(timings.cache_n).map(|(fresh, cached)| fresh + cached)),
        output: above_zero(timings.predicted_n),
        cached: count(timings.cache_n),
        reasoning: None,
    });
    Ok(Reading {
        is_error: is_set(chunk.error)
            || is_set(choice.and_then(|choice| choice.error))
            || filled(chunk.object) == Some("error"),
        is_reply: choice.is_some(),
        is_last: false,
        finish: choice.and_then(|choice| filled(choice.finish_reason)).map(Finish::named),
        usage: usage.unwrap_or_default(),
        timings: timings.unwrap_or_default(),
    })
}

impl<'a> Choice<'a> {
    fn give(&self, output: &mut impl FnMut(Text<'a>)) {
        let none = Message::default();
        let message = self.delta.as_ref().or(self.message.as_ref()).unwrap_or(&none);
        // Servers that fill both fields put the same text in each.
        let reasoning = filled(message.reasoning).or(filled(message.reasoning_content));
        reasoning.into_iter().for_each(|text| output(Text::Reasoning(text)));
        let tool = message.tool_calls.as_ref().and_then(|calls| calls.0.as_ref()?.function.as_ref());
        let (name, arguments) =
            tool.or(message.function_call.as_ref()).map_or((None, None), |call| (call.name, call.arguments));
        let parts = [message.content.or(self.text), message.refusal, name, arguments];
        parts.into_iter().filter_map(filled).for_each(|text| output(Text::Answer(text)));
    }
}
