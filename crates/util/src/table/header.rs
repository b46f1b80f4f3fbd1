//! Finds a table's separator and header by the names of its columns, and streams the rows under it.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::io::BufRead;

use csv::ByteRecord;

use super::rows::filled_rows;
use super::{is_like_percentile, is_summary_row, is_units_row, trim_cell, trimmed_cells};
use crate::ParseResult;

/// In the order of preference: a comma in a file that has one of the others is a decimal comma, or prose.
pub(super) const DELIMITERS: [u8; 4] = *b"\t;|,";
/// Stands for the separator of a table of one column, whose cells may hold commas without quotes.
pub const NO_DELIMITER: u8 = 0x1f;
const MAX_TITLE_ROWS: usize = 30;
const MAX_SUMMARY_ROWS: usize = 20;

/// The separator that a first line such as `sep=;` names.
pub(super) fn declared_delimiter(text: &str) -> Option<u8> {
    text.lines().next()?.trim_matches('"').to_lowercase().strip_prefix("sep=")?.bytes().next()
}

fn head_rows(head: &str, delimiter: u8) -> impl Iterator<Item = (u64, ByteRecord)> {
    filled_rows(head.as_bytes(), delimiter).map_while(Result::ok)
}

/// The first row's cells, if the first rows all have the same number of them, and several.
pub fn likely_names(head: &str) -> Option<Vec<String>> {
    DELIMITERS.into_iter().find_map(|delimiter| {
        let rows: Vec<_> = head_rows(head, delimiter).take(20).collect();
        let (_, first) = rows.first()?;
        let is_even = first.len() > 1 && rows.len() > 1 && rows.iter().all(|(_, row)| row.len() == first.len());
        is_even.then(|| trimmed_cells(first))
    })
}

pub struct Header {
    pub delimiter: u8,
    pub line: u64,
    pub names: Vec<String>,
    pub has_title: bool,
    /// The row of units under it, with its line.
    pub units: Option<(u64, Vec<String>)>,
}

impl Header {
    /// The row of a file's `head` with the highest `score`; of equals, the earliest and then the widest.
    pub fn find(head: &str, score: impl Fn(&Self) -> Option<usize>) -> Option<Self> {
        let declared = declared_delimiter(head);
        let delimiters = declared.map_or([&[NO_DELIMITER][..], &DELIMITERS].concat(), |only| vec![only]);
        let candidates = delimiters.into_iter().flat_map(|delimiter| {
            let rows = head_rows(head, delimiter).skip(declared.iter().count()).take(MAX_TITLE_ROWS).enumerate();
            rows.map(move |(above, (line, row))| Self {
                delimiter,
                line,
                names: trimmed_cells(&row),
                has_title: above > 0,
                units: None,
            })
        });
        let scored = candidates.filter_map(|header| Some((score(&header)?, header)));
        let (_, header) = scored.min_by_key(|(score, it)| (Reverse(*score), it.line, Reverse(it.names.len())))?;
        let next = head_rows(head, header.delimiter).find(|(line, _)| *line > header.line);
        // Under a single column, a short word is data.
        let is_units =
            |(_, cells): &(_, Vec<String>)| header.names.len() > 1 && is_units_row(cells.iter().map(String::as_str));
        Some(Self { units: next.map(|(line, row)| (line, trimmed_cells(&row))).filter(is_units), ..header })
    }

    /// The rows under it, each with its line; `None` stands for a total or a statistic. Only the last rows can be
    /// those, since a user may be called `Max`.
    pub fn body<R: BufRead>(&self, text: R) -> impl Iterator<Item = ParseResult<(u64, Option<ByteRecord>)>> + use<R> {
        let last_line = self.units.as_ref().map_or(self.line, |(line, _)| *line);
        let is_above = move |row: &ParseResult<(u64, _)>| row.as_ref().is_ok_and(|(line, _)| *line <= last_line);
        let may_be_summary = |row: &ParseResult<(u64, ByteRecord)>| {
            let text = |cell| str::from_utf8(cell).map_or("?", trim_cell);
            row.as_ref().is_ok_and(|(_, record)| is_summary_row(record.iter().map(text)))
        };
        let mut rest = filled_rows(text, self.delimiter).skip_while(is_above).peekable();
        let (mut held, mut follows_data, mut are_summaries) = (VecDeque::new(), false, false);
        std::iter::from_fn(move || {
            if held.is_empty() && follows_data {
                held.extend(std::iter::from_fn(|| rest.next_if(may_be_summary)).take(MAX_SUMMARY_ROWS));
                are_summaries = !held.is_empty() && rest.peek().is_none();
            }
            let row = held.pop_front().or_else(|| rest.next())?;
            let first_cell = row.as_ref().ok().and_then(|(_, record)| str::from_utf8(record.get(0)?).ok());
            follows_data = !first_cell.is_some_and(is_like_percentile);
            Some(row.map(|(line, record)| (line, (!are_summaries).then_some(record))))
        })
    }

    /// As in files that were joined.
    pub fn is_repeated_in(&self, record: &ByteRecord) -> bool {
        let is_name = |(name, cell): (&String, &[u8])| str::from_utf8(cell).is_ok_and(|cell| trim_cell(cell) == name);
        self.names.len() > 1 && record.len() >= self.names.len() && self.names.iter().zip(record).all(is_name)
    }
}
