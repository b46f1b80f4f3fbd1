//! The JSON of one event of the chat and completions APIs, or of a whole reply. Text is borrowed, still escaped.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::excerpt;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Chunk<'a> {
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
struct Details {
    reasoning_tokens: Option<f64>,
    cached_tokens: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Timings {
    cache_n: Option<f64>,
    prompt_n: Option<f64>,
    predicted_n: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub prompt: Option<u32>,
    pub output: Option<u32>,
    pub cached: Option<u32>,
    pub reasoning: Option<u32>,
}

impl Counts {
    pub fn or(self, older: Self) -> Self {
        Self {
            prompt: self.prompt.or(older.prompt),
            output: self.output.or(older.output),
            cached: self.cached.or(older.cached),
            reasoning: self.reasoning.or(older.reasoning),
        }
    }
}

impl<'a> Chunk<'a> {
    fn choice(&self) -> Option<&Choice<'a>> {
        self.choices.as_ref()?.0.as_ref()
    }

    fn message(&self) -> Option<&Message<'a>> {
        self.choice().and_then(|choice| choice.delta.as_ref().or(choice.message.as_ref()))
    }

    pub fn has_choice(&self) -> bool {
        self.choice().is_some()
    }

    pub fn is_error(&self) -> bool {
        let is_set = |error: Option<&RawValue>| filled(error).is_some_and(|error| error != "false");
        is_set(self.error)
            || is_set(self.choice().and_then(|choice| choice.error))
            || filled(self.object) == Some("error")
    }

    pub fn finish_reason(&self) -> Option<&'a str> {
        filled(self.choice()?.finish_reason)
    }

    /// Servers that fill both fields put the same text in each.
    pub fn reasoning(&self) -> Option<&'a str> {
        self.message().and_then(|message| filled(message.reasoning).or(filled(message.reasoning_content)))
    }

    /// Content, a refusal, and a tool call's name and arguments.
    pub fn answer(&self) -> impl Iterator<Item = &'a str> {
        let message = self.message();
        let call = message.and_then(|message| {
            let tool = message.tool_calls.as_ref().and_then(|calls| calls.0.as_ref()?.function.as_ref());
            tool.or(message.function_call.as_ref())
        });
        let parts = [
            message.and_then(|message| message.content).or(self.choice().and_then(|choice| choice.text)),
            message.and_then(|message| message.refusal),
            call.and_then(|call| call.name),
            call.and_then(|call| call.arguments),
        ];
        parts.into_iter().filter_map(filled)
    }

    pub fn usage(&self) -> Counts {
        self.usage.as_ref().map_or_else(Counts::default, |usage| Counts {
            prompt: above_zero(usage.prompt_tokens),
            output: above_zero(usage.completion_tokens),
            cached: count(usage.prompt_tokens_details.as_ref().and_then(|details| details.cached_tokens)),
            reasoning: above_zero(
                usage.completion_tokens_details.as_ref().and_then(|details| details.reasoning_tokens),
            ),
        })
    }

    pub fn timings(&self) -> Counts {
        self.timings.as_ref().map_or_else(Counts::default, |timings| Counts {
            prompt: above_zero(timings.prompt_n.zip(timings.cache_n).map(|(fresh, cached)| fresh + cached)),
            output: above_zero(timings.predicted_n),
            cached: count(timings.cache_n),
            reasoning: None,
        })
    }
}

fn count(number: Option<f64>) -> Option<u32> {
    number.filter(|number| (0.0..=f64::from(u32::MAX)).contains(number)).map(|number| number as u32)
}

/// Gateways that don't count send zeros.
fn above_zero(number: Option<f64>) -> Option<u32> {
    count(number).filter(|count| *count > 0)
}

/// A string's escaped text or another value's JSON, unless it is empty.
fn filled(value: Option<&RawValue>) -> Option<&str> {
    let json = value?.get();
    let text = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match text {
        Some(text) => (!text.is_empty()).then_some(text),
        None => (!matches!(json, "[]" | "{}")).then_some(json),
    }
}

/// What an error's body says, in any of the shapes that servers use.
pub fn error_message(body: &[u8]) -> String {
    fn find(value: &Value) -> Option<&str> {
        let inner = |key| value.get(key).and_then(find);
        let text = value.as_str().filter(|text| !text.is_empty());
        text.or_else(|| ["error", "message", "detail", "choices"].into_iter().find_map(inner))
            .or_else(|| find(value.get(0)?))
    }
    let parsed = serde_json::from_slice(body).unwrap_or(Value::Null);
    match excerpt(find(&parsed).map_or(body, str::as_bytes)) {
        text if text.is_empty() => "no message".into(),
        text => text.into(),
    }
}

/// The first element of an array, read without building the array.
struct First<T>(Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for First<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TakeFirst<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for TakeFirst<T> {
            type Value = First<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<First<T>, A::Error> {
                let first = elements.next_element()?;
                while first.is_some() && elements.next_element::<IgnoredAny>()?.is_some() {}
                Ok(First(first))
            }
        }

        deserializer.deserialize_seq(TakeFirst(PhantomData))
    }
}
