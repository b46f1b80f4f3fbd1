//! A look at a file's first rows, to say what it is and to catch a column that was guessed wrongly.

use std::collections::BTreeMap;

use tailmark_util::text::printable;

use super::cells::Cells;
use super::column_roles::{Column, ColumnRole};
use super::format_detect::Layout;
use super::misfits::discard_misfits;

/// The well-known layout that the first row has, if any.
pub(super) fn kind(wrapped: &Cells, row: &Cells) -> Option<&'static str> {
    Some(
        match (row.name(ColumnRole::PromptTokens), wrapped.name(ColumnRole::Call), wrapped.name(ColumnRole::Request)) {
            _ if !wrapped.keys().any(|key| key.role < ColumnRole::Context)
                && wrapped.get(ColumnRole::Span).is_some() =>
            {
                "OpenTelemetry spans"
            }
            (Some("input_length"), ..) if row.ids.is_some() || row.get(ColumnRole::Blocks).is_some() => {
                "Mooncake trace"
            }
            (Some("context_tokens"), ..) => "Azure trace",
            (Some("request_tokens"), ..) => "BurstGPT trace",
            _ if row.name(ColumnRole::Call) == Some("call_type") => "LiteLLM log",
            (_, Some("url"), Some("body")) => "OpenAI Batch",
            _ if row.name(ColumnRole::Messages) == Some("conversations") => "ShareGPT",
            _ if row.get(ColumnRole::Turns).is_some_and(|(_, turns)| turns[0].is_string()) => "MT-bench",
            _ if row.get(ColumnRole::Messages).is_some() => "chat messages",
            _ => return None,
        },
    )
}

/// The columns whose names left their meaning to a guess.
pub(super) fn guesses(head: &[Cells], layout: &Layout) -> BTreeMap<ColumnRole, String> {
    // Under any name, these may not be meant for the prompt. The first row often has none.
    let is_added = |role| matches!(role, ColumnRole::Context | ColumnRole::Prefix | ColumnRole::History);
    let is_guess = |role: ColumnRole, name: &str| {
        role <= ColumnRole::BlockTokens && !name.is_empty() && (role.to_string() != name || is_added(role))
    };
    let mut head = head.to_vec();
    head.iter_mut().for_each(discard_misfits);
    let spelling = |role, name: &str| match layout {
        Layout::Table(header) => {
            let mut columns = header.keys.iter().zip(&header.names);
            columns.find(|(key, _)| key.is_some_and(|key| (key.role, key.name) == (role, name))).map(|it| it.1.clone())
        }
        _ => None,
    };
    let of_first = head.iter().take(1).flat_map(Cells::keys);
    let guessed = head
        .iter()
        .flat_map(Cells::keys)
        .filter(|key| is_added(key.role))
        .chain(of_first)
        .filter(|key| is_guess(key.role, key.name));
    guessed.map(|key| (key.role, spelling(key.role, key.name).unwrap_or(key.name.into()))).collect()
}

pub(super) fn check(head: &[Cells], columns: &[Column]) -> Result<(), String> {
    let is_found = |role| head.iter().any(|row| row.get(role).is_some());
    let is_unwrapped = |role| role == ColumnRole::Request;
    if let Some(Column { role, name }) = columns
        .iter()
        .find(|it| !head.is_empty() && !it.name.is_empty() && !is_found(it.role) && !is_unwrapped(it.role))
    {
        return Err(format!("has no '{}' in its first rows, for --column {role}", printable(name, 80)));
    }
    for role in [ColumnRole::Prompt, ColumnRole::Input] {
        let mut cells = head.iter().filter_map(|row| row.get(role)).peekable();
        let Some((key, _)) = cells.peek().filter(|(key, _)| !key.name.is_empty()) else { continue };
        let is_number = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || ".,".contains(c));
        if cells.all(|(_, value)| value.as_str().is_some_and(is_number)) {
            let name = key.name;
            return Err(format!(
                "has only numbers under '{name}'; give --column prompt_tokens={name} if they are lengths, \
                 or --column prompt={name} if they are the prompts"
            ));
        }
        break;
    }
    Ok(())
}
