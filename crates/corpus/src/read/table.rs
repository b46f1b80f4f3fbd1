//! Delimited text, a row at a time.

use std::io::BufRead;

use csv::ByteRecord;
use tailmark_exchange::{DELIMITERS, MOST_COLUMNS, Rows, Unfit, told_delimiter, trim_cell};
use tailmark_record::text::decode;

use super::names::{Column, Key, key_of};
use super::source::unreadable;
use super::split::{MOST_ROW_BYTES, too_long};

pub(super) const MOST_TITLE_ROWS: usize = 30;
/// A last row that only an unclosed quote can hide.
const SENTINEL: &[u8] = b"\n\0\n";
/// Stands for the separator of a table of one column, whose cells may hold commas without quotes.
const NO_DELIMITER: u8 = 0x1f;

pub(super) struct Header {
    pub delimiter: u8,
    pub line: u64,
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
            rows.take(MOST_TITLE_ROWS).enumerate().map(move |(above, (line, record))| {
                let names = cells_of(&record);
                let keys = names.iter().map(|name| key_of(name, columns)).collect();
                Self { delimiter, line, names, keys, has_title: above > 0 }
            })
        });
        let known = |header: &Self| header.keys.iter().flatten().count();
        // One word among lines of prose makes no header.
        let is_credible = |header: &Self| {
            header.keys.iter().flatten().any(|key| key.role.is_content())
                && (is_surely_table || !header.has_title || known(header) > 1)
        };
        candidates
            .filter(is_credible)
            .min_by_key(|it| (std::cmp::Reverse(known(it)), it.line, usize::MAX - it.names.len()))
    }

    /// For files that were joined.
    pub fn is_repeated_in(&self, record: &ByteRecord) -> bool {
        let is_name = |(name, cell): (&String, &[u8])| str::from_utf8(cell).is_ok_and(|cell| trim_cell(cell) == name);
        self.names.len() > 1 && record.len() >= self.names.len() && self.names.iter().zip(record).all(is_name)
    }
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
    Rows::new(text.chain(SENTINEL), delimiter, MOST_ROW_BYTES).filter_map(move |row| {
        Some(match row {
            Err(Unfit::Unreadable(error)) => Err(unreadable(error)),
            Err(Unfit::Long(line)) => Err(too_long(line)),
            Err(Unfit::Wide(line)) => Err(too_wide(line)),
            Ok((line, record)) => match record.as_slice() {
                bytes if bytes.ends_with(SENTINEL) => Err(format!("line {line}: a quote opens and never closes")),
                _ if record.len() > MOST_COLUMNS => Err(too_wide(line)),
                bytes if matches!(bytes.trim_ascii(), b"" | b"\0" | b"\x1a") => return None,
                _ => Ok((line, record)),
            },
        })
    })
}
