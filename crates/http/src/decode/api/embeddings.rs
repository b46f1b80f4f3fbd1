//! OpenAI's embeddings API.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{First, above_zero, filled, is_set};
use super::{Counts, Reading, Text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct List<'a> {
    #[serde(borrow)]
    data: Option<First<Entry<'a>>>,
    usage: Option<Usage>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry<'a> {
    /// Numbers, or base64.
    #[serde(borrow)]
    embedding: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    prompt_tokens: Option<f64>,
    total_tokens: Option<f64>,
}

pub(super) fn read<'a>(json: &'a str, output: &mut impl FnMut(Text<'a>)) -> serde_json::Result<Reading<'a>> {
    let list: List = serde_json::from_str(json)?;
    if list.data.as_ref().and_then(|data| filled(data.0.as_ref()?.embedding)).is_some() {
        output(Text::Other);
    }
    let prompt = above_zero(list.usage.and_then(|usage| usage.prompt_tokens.or(usage.total_tokens)));
    Ok(Reading {
        is_error: is_set(list.error),
        is_reply: list.data.is_some(),
        usage: Counts { prompt, output: Some(0), ..Counts::default() },
        ..Reading::default()
    })
}
