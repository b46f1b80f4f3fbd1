//! Delimited text, a row at a time.

use std::collections::VecDeque;
use std::io::BufRead;

use csv::ByteRecord;
use tailmark_util::table::{
    DELIMITERS, MAX_COLUMNS, RowError, Rows, is_like_percentile, is_summary_row, is_units_row, told_delimiter,
    trim_cell,
};
use tailmark_util::text::decode;

use super::column_roles::{Column, ColumnRole, Key, key_of};
use super::source::unreadable;
use super::split::{MAX_ROW_BYTES, too_long};

pub(super) const MAX_TITLE_ROWS: usize = 30;
const MAX_SUMMARY_ROWS: usize = 20;
/// A last row that only an unclosed quote can hide.
const SENTINEL: &[u8] = b"\n\0\n";
/// Stands for the separator of a table of one column, whose cells may hold commas without quotes.
const NO_DELIMITER: u8 = 0x1f;

pub(super) struct Header {
    pub delimiter: u8,
    pub line: u64,
    /// That of the row of units under it, if there is one.
    pub last_line: u64,
    pub names: Vec<String>,
    /// What each column holds.
    pub keys: Vec<Option<Key>>,
    pub has_title: bool,
}

impl Header {
    /// The row of `head` with the most names that are known, if it names prompts or their lengths.
    pub fn find(head: &str, columns: &[Column], is_surely_table: bool) -> Option<Self> {
        let told = told_delimiter(head);
        let delimiters = told.map_or([&[NO_DELIMITER][..], &DELIMITERS].concat(), |told| vec![told]);
        let candidates = delimiters.into_iter().flat_map(|delimiter| {
            let rows = rows(head.as_bytes(), delimiter).map_while(Result::ok).skip(told.iter().count());
            rows.take(MAX_TITLE_ROWS).enumerate().map(move |(above, (line, record))| {
                let names = cells_of(&record);
                let keys = names.iter().map(|name| key_of(name, columns)).collect();
                Self { delimiter, line, last_line: line, names, keys, has_title: above > 0 }
            })
        });
        let known = |header: &Self| header.keys.iter().flatten().count();
        // One word among lines of prose makes no header.
        let is_credible = |header: &Self| {
            header.keys.iter().flatten().any(|key| key.role.is_content())
                && (is_surely_table || !header.has_title || known(header) > 1)
        };
        let mut header = candidates
            .filter(is_credible)
            .min_by_key(|it| (std::cmp::Reverse(known(it)), it.line, usize::MAX - it.names.len()))?;
        if let Some((line, units)) = units_under(head, header.delimiter, header.line, header.names.len()) {
            header.last_line = line;
            for (key, unit) in header.keys.iter_mut().zip(units).filter_map(|(key, unit)| Some((key.as_mut()?, unit))) {
                let unit = unit.trim_matches(['(', ')', '[', ']']).parse().ok();
                key.unit = key.unit.or(unit.filter(|_| matches!(key.role, ColumnRole::Time | ColumnRole::Think)));
            }
        }
        Some(header)
    }

    /// For files that were joined.
    pub fn is_repeated_in(&self, record: &ByteRecord) -> bool {
        let is_name = |(name, cell): (&String, &[u8])| str::from_utf8(cell).is_ok_and(|cell| trim_cell(cell) == name);
        self.names.len() > 1 && record.len() >= self.names.len() && self.names.iter().zip(record).all(is_name)
    }
}

/// The row of units under a header, with its line. Under a single column, a short word is a prompt.
pub(super) fn units_under(head: &str, delimiter: u8, header_line: u64, columns: usize) -> Option<(u64, Vec<String>)> {
    let (line, record) =
        rows(head.as_bytes(), delimiter).map_while(Result::ok).find(|(line, _)| *line > header_line)?;
    let cells = cells_of(&record);
    (columns > 1 && is_units_row(cells.iter().map(String::as_str))).then_some((line, cells))
}

pub(super) enum BodyRow {
    Data(ByteRecord),
    Summary,
}

/// The rows after the header. Totals and statistics count as such only at the end, since a user may be `Max`.
pub(super) fn body(
    text: impl BufRead,
    delimiter: u8,
    header_line: u64,
) -> impl Iterator<Item = Result<(u64, BodyRow), String>> {
    let is_above = move |row: &Result<(u64, _), String>| row.as_ref().is_ok_and(|(line, _)| *line <= header_line);
    let may_be_summary = |row: &Result<(u64, ByteRecord), String>| {
        let text = |cell| str::from_utf8(cell).map_or("?", trim_cell);
        row.as_ref().is_ok_and(|(_, record)| is_summary_row(record.iter().map(text)))
    };
    let mut rest = rows(text, delimiter).skip_while(is_above).peekable();
    let (mut held, mut follows_data, mut are_summaries) = (VecDeque::new(), false, false);
    std::iter::from_fn(move || {
        if held.is_empty() && follows_data {
            held.extend(std::iter::from_fn(|| rest.next_if(may_be_summary)).take(MAX_SUMMARY_ROWS));
            are_summaries = !held.is_empty() && rest.peek().is_none();
        }
        let row = held.pop_front().or_else(|| rest.next())?;
        let first_cell = row.as_ref().ok().and_then(|(_, record)| str::from_utf8(record.get(0)?).ok());
        follows_data = !first_cell.is_some_and(is_like_percentile);
        Some(row.map(|(line, record)| (line, if are_summaries { BodyRow::Summary } else { BodyRow::Data(record) })))
    })
}

pub(super) fn cells_of(record: &ByteRecord) -> Vec<String> {
    let mut cells: Vec<String> = record.iter().map(|cell| trim_cell(&decode(cell)).into()).collect();
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

/// The first row's cells, if the first rows all have the same number of them, and several.
pub(super) fn likely_names(head: &str) -> Option<Vec<String>> {
    DELIMITERS.into_iter().find_map(|delimiter| {
        let rows: Vec<_> = rows(head.as_bytes(), delimiter).map_while(Result::ok).take(20).collect();
        let (_, first) = rows.first()?;
        let is_even = first.len() > 1 && rows.len() > 1 && rows.iter().all(|(_, row)| row.len() == first.len());
        is_even.then(|| cells_of(first))
    })
}

/// Those that hold anything, each with the line on which it begins.
pub(super) fn rows(text: impl BufRead, delimiter: u8) -> impl Iterator<Item = Result<(u64, ByteRecord), String>> {
    let too_wide = |line| format!("line {line}: past the limit of 2,000 columns");
    Rows::new(text.chain(SENTINEL), delimiter, MAX_ROW_BYTES).filter_map(move |row| {
        Some(match row {
            Err(RowError::Unreadable(error)) => Err(unreadable(error)),
            Err(RowError::Long(line)) => Err(too_long(line)),
            Err(RowError::Wide(line)) => Err(too_wide(line)),
            Ok((line, record)) => match record.as_slice() {
                bytes if bytes.ends_with(SENTINEL) => Err(format!("line {line}: a quote opens and never closes")),
                _ if record.len() > MAX_COLUMNS => Err(too_wide(line)),
                bytes if matches!(bytes.trim_ascii(), b"" | b"\0" | b"\x1a" | b"```") => return None,
                _ => Ok((line, record)),
            },
        })
    })
}
