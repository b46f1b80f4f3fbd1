//! One record of a file, opened into the cells of its rows.

use std::borrow::Cow;

use regex::{Captures, regex};
use serde_json::Value;
use tailmark_util::json::cause_of;
use tailmark_util::text::{decode_piece, printable};
use tailmark_util::{ParseError, ParseResult, bail};

use super::cells::Cells;
use super::column_roles::Role;
use super::dialect::Dialect;
use super::layout::{Layout, Raw};
use super::notes::Note;
use super::row_builder::{NO_PROMPT, RowBuilder};
use super::{Column, otel};
use crate::corpus::CorpusRow;

/// `None` for a table's header that comes again, and for its summary.
pub(super) fn open(raw: Raw, layout: &Layout, columns: &[Column], notes: &mut Vec<Note>) -> ParseResult<Option<Cells>> {
    notes.extend(matches!(raw, Raw::Summary).then_some(Note::Summary));
    let mut text = |bytes| {
        let text = decode_piece(bytes);
        notes.extend(matches!(text, Cow::Owned(_)).then_some(Note::NotUtf8));
        text
    };
    Ok(Some(match (&raw, layout) {
        (Raw::Json(bytes), _) => of_json(json_text(&text(bytes)), columns)?,
        (Raw::Line(bytes), _) => cells_of(text(bytes).into(), columns),
        (Raw::Cells(record), Layout::Table(header, keys)) if !header.is_repeated_in(record) => {
            text(record.as_slice());
            Cells::of_table(record, &header.names, keys)?
        }
        (Raw::Bad(problem), _) => return Err(problem.clone()),
        _ => match raw {
            Raw::Object(row) | Raw::Joined { row, .. } => Cells::of_object(row, columns),
            _ => return Ok(None),
        },
    }))
}

/// The rows in one record: a log may wrap a request in its own keys, or many in a list. `None` for a span that is no
/// request.
pub(super) fn unwrap(mut cells: Cells, columns: &[Column], rows: &mut Vec<Option<Cells>>) {
    let is_otlp = cells.name(Role::Span) == Some("resource_spans");
    let has_content = cells.keys().any(|key| key.role.is_content() && key.role != Role::Span);
    let of_object = |object| Cells::of_object(object, &[]);
    match cells.take(Role::Span) {
        Some(resources) if is_otlp => {
            return rows.extend(otel::rows(&resources).into_iter().map(|row| row.map(of_object)));
        }
        None if is_otlp => return,
        Some(attributes) if !has_content => {
            let span = otel::row(otel::attributes(&attributes), &[]).map(of_object);
            return rows.push(span.map(|mut span| {
                // An SDK's own exporter keeps a span's ids in its `context`.
                let ids = cells.take_as(Role::Context, |context| context.as_object().cloned()).map(of_object);
                for other in ids.into_iter().chain([cells]) {
                    span.fill_from(other, |role| role == Role::Time || role.is_of_session());
                }
                span
            }));
        }
        None if !has_content && cells.has(Role::Span) => return rows.push(None),
        _ => {}
    }
    if !has_content && let Some(Value::Array(list)) = cells.take(Role::Rows) {
        let is_shared = |role| matches!(role, Role::System | Role::Prefix | Role::MaxTokens | Role::BlockTokens);
        let from = rows.len();
        list.into_iter().for_each(|value| unwrap(cells_of(value, columns), columns, rows));
        return rows[from..].iter_mut().flatten().for_each(|row| row.fill_from(cells.clone(), is_shared));
    }
    // LiteLLM keeps the request two levels down.
    for _ in 0..2 {
        if cells.get(Role::Request).is_some_and(|(_, request)| !request.is_object())
            && cells.keys().any(|key| key.role.is_content() && key.role != Role::Request)
        {
            break;
        }
        match cells.take(Role::Request) {
            Some(Value::Object(request)) => cells.fill_from(Cells::of_object(request, columns), |_| true),
            Some(text @ Value::String(_)) if !cells.keys().any(|key| key.role.is_content()) => {
                cells.put(Role::Prompt, text);
            }
            _ => break,
        }
    }
    if let Some(settings) = cells.take_as(Role::Settings, |it| it.as_object().cloned()) {
        cells.fill_from(of_object(settings), |role| matches!(role, Role::MaxTokens | Role::Stream));
    }
    rows.push(Some(cells));
}

/// A bare string is a prompt, and a bare list is one of messages.
fn cells_of(value: Value, columns: &[Column]) -> Cells {
    let mut cells = Cells::default();
    match value {
        Value::Object(object) => return Cells::of_object(object, columns),
        Value::Array(_) => cells.put(Role::Messages, value),
        Value::String(_) => cells.put(Role::Prompt, value),
        _ => {}
    }
    cells
}

/// Without the comma that follows a value in a list.
pub(super) fn json_text(text: &str) -> &str {
    text.trim_end().trim_end_matches(',')
}

fn of_json(text: &str, columns: &[Column]) -> ParseResult<Cells> {
    let is_usable = |cells: &Cells| cells.keys().any(|key| key.role.is_content() || key.role == Role::Rows);
    if let Some(cells) = columns.is_empty().then(|| serde_json::from_str(text).ok()).flatten().filter(is_usable) {
        return Ok(cells);
    }
    let value: Value = text.parse().or_else(|error| repaired(text).parse().or(Err(not_json(&error))))?;
    let names: Vec<_> =
        value.as_object().iter().flat_map(|it| it.keys()).take(12).map(|it| printable(it, 24)).collect();
    let cells = cells_of(value, columns);
    if names.is_empty() || is_usable(&cells) || !columns.is_empty() {
        return Ok(cells);
    }
    bail!("{NO_PROMPT} among the keys [{}]; name one with --column prompt=NAME", names.join(", "))
}

pub(super) fn not_json(error: &serde_json::Error) -> String {
    let within = if error.line() > 1 { format!("{} lines further down, ", error.line() - 1) } else { String::new() };
    let fault = if error.is_data() { "does not fit its format" } else { "is not JSON" };
    match cause_of(error).as_str() {
        "recursion limit exceeded" => "is nested past the limit of 128 levels".into(),
        cause => format!("{fault} ({}, {within}at column {})", printable(cause, 100), error.column()),
    }
}

/// Python writes `NaN` for a missing number, and JavaScript half of a pair of surrogates where it cut a text.
fn repaired(text: &str) -> String {
    let escapes = regex!(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..");
    let whole = |escape: &Captures| if escape[0].len() == 6 { r"\ufffd".into() } else { escape[0].to_string() };
    escapes.replace_all(&tailmark_util::json::repaired(text, |_, _| None), whole).into()
}

/// A line that [`CorpusRow::to_line`] wrote.
pub(crate) fn read_back(line: &[u8]) -> ParseResult<CorpusRow> {
    let cells = serde_json::from_slice(line).map_err(ParseError::new)?;
    RowBuilder { dialect: &Dialect::default(), notes: &mut Vec::new() }.build(cells)?.ok_or_else(|| NO_PROMPT.into())
}
