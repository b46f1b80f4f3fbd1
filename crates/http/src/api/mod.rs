//! Each API's wire format, a file for each: its route, headers, request body and reply.

mod chat;
mod completions;
mod conversation;
mod embeddings;
mod messages;
mod rerank;
mod responses;

use serde_json::{Map, Value};
use tailmark_core::{Api, PromptBody, Target};

use crate::decode::{Reading, Text};

type Body = Map<String, Value>;
/// Takes each piece of output, in order.
type Sink<'s, 'a> = &'s mut dyn FnMut(Text<'a>);

pub(crate) struct Wire {
    /// Under the server's base path.
    pub route: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// A header of its own for the key, and the host that takes the key only there.
    pub key_header: Option<(&'static str, &'static str)>,
    pub prompt_field: &'static str,
    /// Gives the value of `prompt_field`, and may add other fields.
    pub write_prompt: fn(PromptBody, &Target, &mut Body) -> Value,
    /// Beside [`RESERVED_FIELDS`].
    pub reserved_fields: &'static [(&'static str, &'static str)],
    /// Reads one event, or a whole reply.
    pub read: for<'a> fn(&'a str, Sink<'_, 'a>) -> serde_json::Result<Reading<'a>>,
}

pub(crate) fn wire(api: Api) -> &'static Wire {
    match api {
        Api::Chat => &chat::WIRE,
        Api::Completions => &completions::WIRE,
        Api::Responses => &responses::WIRE,
        Api::Messages => &messages::WIRE,
        Api::Embeddings => &embeddings::WIRE,
        Api::Rerank => &rerank::WIRE,
    }
}

/// In any API, since servers take each other's names.
const RESERVED_FIELDS: [(&str, &str); 8] = [
    ("model", "--model"),
    ("messages", "--prompt-tokens"),
    ("prompt", "--prompt-tokens"),
    ("input", "--prompt-tokens"),
    ("max_output_tokens", "--output-tokens"),
    ("stream", "--no-stream"),
    ("max_tokens", "--output-tokens"),
    ("max_completion_tokens", "--output-tokens"),
];

/// The fields that a request's timing or counts rest on, each with the flag to use instead.
pub fn reserved_fields(api: Api) -> impl Iterator<Item = (&'static str, &'static str)> {
    RESERVED_FIELDS.into_iter().chain(wire(api).reserved_fields.iter().copied())
}
