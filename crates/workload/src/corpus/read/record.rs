//! One record of a file, opened into the cells of its rows.

use std::borrow::Cow;

use serde_json::Value;
use tailmark_util::text::{decode, printable};

use super::cells::Cells;
use super::column_roles::{Column, ColumnRole};
use super::dialect::Dialect;
use super::format_detect::{Layout, Raw};
use super::read_stats::Note;
use super::row::{NO_PROMPT, RowBuilder, cells_of};
use crate::corpus::CorpusRow;

/// `None` for a table's header that comes again, and for its summary.
pub(super) fn open(
    raw: Raw,
    layout: &Layout,
    columns: &[Column],
    notes: &mut Vec<Note>,
) -> Result<Option<Cells>, String> {
    if let Raw::Session(cells, own) = raw {
        notes.extend(own);
        return Ok(Some(*cells));
    }
    notes.extend(matches!(raw, Raw::Summary).then_some(Note::Summary));
    let mut text = |bytes| {
        str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            notes.push(Note::NotUtf8);
            decode(bytes).into()
        })
    };
    Ok(Some(match (&raw, layout) {
        (Raw::Json(bytes), _) => of_json(text(bytes).trim_end().trim_end_matches(','), columns)?,
        (Raw::Line(bytes), _) => cells_of(text(bytes).into(), columns),
        (Raw::Cells(record), Layout::Table(header)) if !header.is_repeated_in(record) => {
            text(record.as_slice());
            Cells::of_table(record, header)?
        }
        _ => return Ok(if let Raw::Object(object) = raw { Some(Cells::of_object(object, columns)) } else { None }),
    }))
}

fn of_json(text: &str, columns: &[Column]) -> Result<Cells, String> {
    let is_usable = |cells: &Cells| cells.keys().any(|key| key.role.is_content() || key.role == ColumnRole::Rows);
    if let Some(cells) = columns.is_empty().then(|| serde_json::from_str(text).ok()).flatten().filter(is_usable) {
        return Ok(cells);
    }
    let value: Value = serde_json::from_str(text)
        .or_else(|error| serde_json::from_str(&repaired(text)).or(Err(error)))
        .map_err(|error| {
            let message = error.to_string();
            let what = message.split(" at line ").next().unwrap_or_default();
            let within =
                if error.line() > 1 { format!("{} lines further down, ", error.line() - 1) } else { String::new() };
            match what {
                "recursion limit exceeded" => "is nested past the limit of 128 levels".into(),
                _ => format!("is not JSON ({what}, {within}at column {})", error.column()),
            }
        })?;
    let names: Vec<_> =
        value.as_object().iter().flat_map(|it| it.keys()).take(12).map(|it| printable(it, 24)).collect();
    let cells = cells_of(value, columns);
    if names.is_empty() || is_usable(&cells) || !columns.is_empty() {
        return Ok(cells);
    }
    Err(format!("{NO_PROMPT} among the keys [{}]; name one with --column prompt=NAME", names.join(", ")))
}

/// Python writes `NaN` for a missing number, and JavaScript half of a pair of surrogates where it cut a text.
fn repaired(text: &str) -> Cow<'_, str> {
    static FAULTS: std::sync::LazyLock<[regex::Regex; 2]> = std::sync::LazyLock::new(|| {
        [r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#, r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f].."]
            .map(|pattern| regex::Regex::new(pattern).expect("a fixed pattern"))
    });
    let mend = |escape: &regex::Captures| if escape[0].len() == 6 { r"\ufffd".into() } else { escape[0].to_string() };
    FAULTS[0].replace_all(text, |found: &regex::Captures| match &found[0] {
        string if string.starts_with('"') => FAULTS[1].replace_all(string, mend).into_owned(),
        _ => "null".into(),
    })
}

/// A line that [`CorpusRow::to_line`] wrote.
pub(crate) fn read_back(line: &[u8]) -> Result<CorpusRow, String> {
    let cells = serde_json::from_slice(line).map_err(|error| error.to_string())?;
    RowBuilder { dialect: &Dialect::default(), notes: &mut Vec::new() }.sample(cells)?.ok_or_else(|| NO_PROMPT.into())
}
