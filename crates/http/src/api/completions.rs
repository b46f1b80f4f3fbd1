//! OpenAI's completions API, whose replies are read as chat's.

use super::conversation::plain_text;
use super::{Wire, chat};

pub(super) const WIRE: Wire = Wire {
    route: "/completions",
    headers: &[],
    key_header: None,
    prompt_field: "prompt",
    write_prompt: |prompt, _, _| plain_text(prompt),
    reserved_fields: &[],
    read: chat::read,
};
