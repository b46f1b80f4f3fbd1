//! OpenAI's embeddings API.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::conversation::plain_text;
use super::{Sink, Wire};
use crate::decode::json::{First, filled, is_set};
use crate::decode::usage::InputUsage;
use crate::decode::{Reading, Text};

pub(super) const WIRE: Wire = Wire {
    route: "/embeddings",
    headers: &[],
    key_header: None,
    prompt_field: "input",
    write_prompt: |prompt, _, _| plain_text(prompt),
    reserved_fields: &[],
    read,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct List<'a> {
    #[serde(borrow)]
    data: Option<First<Entry<'a>>>,
    usage: Option<InputUsage>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry<'a> {
    /// Numbers, or base64.
    #[serde(borrow)]
    embedding: Option<&'a RawValue>,
}

fn read<'a>(json: &'a str, output: Sink<'_, 'a>) -> serde_json::Result<Reading<'a>> {
    let list: List = serde_json::from_str(json)?;
    if list.data.as_ref().and_then(|data| filled(data.0.as_ref()?.embedding)).is_some() {
        output(Text::Other);
    }
    Ok(Reading {
        is_error: is_set(list.error),
        is_reply: list.data.is_some(),
        usage: list.usage.unwrap_or_default().counts(),
        ..Reading::default()
    })
}
