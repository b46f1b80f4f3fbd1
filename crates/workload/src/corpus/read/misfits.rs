//! Cells whose values show that their names mean something else.

use serde_json::Value;

use super::cells::{Cells, is_blank};
use super::column_roles::{Key, Role};

const MAX_LABEL_BYTES: usize = 100;

/// Files use these names for other things too: a number of turns, a class as the answer, a server's own delay.
pub(super) fn discard_misfits(cells: &mut Cells) {
    if cells.get(Role::Turns).is_some_and(|(_, turns)| !turns.is_array()) {
        cells.discard(Role::Turns);
    }
    if cells.get(Role::Reply).is_some_and(|(_, reply)| reply.is_number() || reply.is_boolean()) {
        cells.discard(Role::Reply);
    }
    let has_turns = cells.has(Role::Turns) || cells.has(Role::Messages);
    if cells.get(Role::Think).is_some_and(|(key, delay)| key.name == "delay" && !(has_turns && delay.is_number())) {
        cells.discard(Role::Think);
    }
    discard_misfits_of_prompt(cells);
}

pub(super) fn discard_misfits_of_prompt(cells: &mut Cells) {
    // An instruction works on its context, however short that is.
    let is_instruction = cells.get(Role::Prompt).is_some_and(|(key, _)| key.name == "instruction");
    for role in [Role::Prefix, Role::History].into_iter().chain((!is_instruction).then_some(Role::Context)) {
        if cells.get(role).is_some_and(|(key, value)| key.rank > 0 && value.as_str().is_some_and(is_label)) {
            cells.discard(role);
        }
    }
    if cells.get(Role::Prompt).is_some_and(|(key, ids)| key.is_token_ids() && !are_best_prompt(key, ids, cells)) {
        cells.discard(Role::Prompt);
    }
}

/// One word, as a log's flag, path or file name is.
fn is_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Token ids are the prompt only if the row has no text, and any recorded length is theirs.
fn are_best_prompt(key: &Key, ids: &Value, cells: &Cells) -> bool {
    let filled = |role| cells.get(role).map(|(_, value)| value).filter(|value| !is_blank(value));
    let texts = [Role::Input, Role::Messages, Role::Turns].map(filled);
    let length = filled(Role::PromptTokens).or(filled(Role::Usage).and_then(|usage| usage.get("prompt_tokens")));
    let is_their_length = |length: &Value| {
        let length = length.as_f64().or_else(|| length.as_str()?.parse().ok());
        // vLLM's `token_ids` are those of the output.
        key.name != "token_ids" && ids.as_array().is_some_and(|ids| length == Some(ids.len() as f64))
    };
    !texts.into_iter().flatten().any(|it| it.is_string() || it.is_array()) && length.is_none_or(is_their_length)
}
