//! A look at a file's first rows, to say what it is and to catch a column that was guessed wrongly.

use std::collections::BTreeMap;

use tailmark_util::text::printable;
use tailmark_util::{ParseResult, bail, ensure};

use super::Column;
use super::cells::{Cells, discard_misfits};
use super::column_roles::Role;
use super::layout::Layout;

/// The well-known layout that the first row has, if any.
pub(super) fn kind(wrapped: &Cells, row: &Cells) -> Option<&'static str> {
    let is_span = wrapped.has(Role::Span) && !wrapped.keys().any(|key| key.role < Role::Context);
    let is_batch = wrapped.name(Role::Call) == Some("url") && wrapped.name(Role::Request) == Some("body");
    Some(match row.name(Role::PromptTokens) {
        _ if is_span => "OpenTelemetry spans",
        Some("input_length") if row.ids.is_some() || row.has(Role::Blocks) => "Mooncake trace",
        Some("input_len") if row.adds_prefix() => "TraceLab table",
        _ if row.name(Role::Turns) == Some("model_calls") && row.get(Role::Turns).is_some_and(|it| it.1.is_array()) => {
            "agent sessions"
        }
        Some("context_tokens") => "Azure trace",
        Some("request_tokens") => "BurstGPT trace",
        _ if row.name(Role::Call) == Some("call_type") => "LiteLLM log",
        _ if is_batch => "OpenAI Batch",
        _ if row.name(Role::Messages) == Some("conversations") => "ShareGPT",
        _ if row.get(Role::Turns).is_some_and(|(_, turns)| turns[0].is_string()) => "MT-bench",
        _ if row.has(Role::Messages) => "chat messages",
        _ => return None,
    })
}

/// The columns whose names left their meaning to a guess.
pub(super) fn guesses(head: &[Cells], layout: &Layout) -> BTreeMap<Role, String> {
    // Under any name, these may not be meant for the prompt. The first row often has none.
    let is_added = |role| matches!(role, Role::Context | Role::Prefix | Role::History);
    let is_guess = |role: Role, name: &str| {
        role <= Role::BlockTokens && !name.is_empty() && (role.to_string() != name || is_added(role))
    };
    let mut head = head.to_vec();
    head.iter_mut().for_each(discard_misfits);
    let spelling = |role, name: &str| {
        let Layout::Table(header, keys) = layout else { return None };
        let at = keys.iter().position(|key| key.is_some_and(|key| (key.role, key.name) == (role, name)))?;
        Some(header.names[at].clone())
    };
    let added = head.iter().flat_map(Cells::keys).filter(|key| is_added(key.role));
    let guessed = added.chain(head.iter().take(1).flat_map(Cells::keys)).filter(|key| is_guess(key.role, key.name));
    guessed.map(|key| (key.role, spelling(key.role, key.name).unwrap_or(key.name.into()))).collect()
}

pub(super) fn check(head: &[Cells], columns: &[Column]) -> ParseResult<()> {
    // A request is unwrapped, so its own cell is gone by now.
    let is_found = |role| head.is_empty() || role == Role::Request || head.iter().any(|row| row.has(role));
    if let Some(Column { role, name }) = columns.iter().find(|it| !it.name.is_empty() && !is_found(it.role)) {
        bail!("has no '{}' in its first rows, for --column {role}", printable(name, 80));
    }
    for role in [Role::Prompt, Role::Input] {
        let mut cells = head.iter().filter_map(|row| row.get(role)).peekable();
        let Some((key, _)) = cells.peek().filter(|(key, _)| !key.name.is_empty()) else { continue };
        let is_number = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || ".,".contains(c));
        let name = key.name;
        let advice = format!("give --column prompt_tokens={name} if they are lengths, or --column prompt={name}");
        let has_only_numbers = cells.all(|(_, value)| value.as_str().is_some_and(is_number));
        ensure!(!has_only_numbers, "has only numbers under '{name}'; {advice} if they are the prompts");
        break;
    }
    Ok(())
}
