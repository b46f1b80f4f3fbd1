//! Delimited text, a row at a time. Unlike `csv`'s own reader, it gives up inside a row that is far too large.

use std::io::BufRead;

use csv::ByteRecord;
use csv_core::ReadRecordResult;

use super::trim_cell;
use crate::text::decode_piece;
use crate::{ParseError, ParseResult};

/// Room for the empty cells with which a spreadsheet pads its rows.
const MAX_CELLS: usize = 1 << 16;
pub const MAX_COLUMNS: usize = 2000;
pub const MAX_ROW_BYTES: usize = 64 << 20;
/// A last row that only an unclosed quote can hide.
const SENTINEL: &[u8] = b"\n\0\n";

/// With the line on which it begins.
type Row = (u64, ByteRecord);

pub fn row_too_long(line: u64) -> ParseError {
    ParseError::at(line, format!("a row exceeds the limit of {} MiB", MAX_ROW_BYTES >> 20))
}

fn row_too_wide(line: u64) -> ParseError {
    ParseError::at(line, "exceeds the limit of 2,000 columns")
}

/// The rows that hold anything.
pub(super) fn filled_rows(text: impl BufRead, delimiter: u8) -> impl Iterator<Item = ParseResult<Row>> {
    let check = |(line, record): Row| match record.as_slice() {
        bytes if bytes.ends_with(SENTINEL) => Err(ParseError::at(line, "a quote opens and never closes")),
        _ if record.len() > MAX_COLUMNS => Err(row_too_wide(line)),
        bytes if matches!(bytes.trim_ascii(), b"" | b"\0" | b"\x1a" | b"```") => Ok(None),
        _ => Ok(Some((line, record))),
    };
    rows(text.chain(SENTINEL), delimiter, MAX_ROW_BYTES).filter_map(move |row| row.and_then(check).transpose())
}

/// Trimmed, and without the empty ones at the end.
pub fn trimmed_cells(record: &ByteRecord) -> Vec<String> {
    let mut cells: Vec<String> = record.iter().map(|cell| trim_cell(&decode_piece(cell)).into()).collect();
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

/// Fails if a row has more cells than its header has names.
pub fn require_named(line: u64, cells: usize, names: usize) -> ParseResult<()> {
    let advice = "name every column, and quote any value that contains the separator";
    let error = || ParseError::at(line, format!("{cells} cells under a header of {names}; {advice}"));
    if cells > names { Err(error()) } else { Ok(()) }
}

/// Gives each row that is not an empty line.
pub(super) fn rows(mut text: impl BufRead, delimiter: u8, max_bytes: usize) -> impl Iterator<Item = ParseResult<Row>> {
    let mut parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
    let (mut bytes, mut ends, mut empty_lines, mut has_ended) = (vec![0; 1024], vec![0; 64], 0, false);
    let mut read_row = move || {
        // The parser never sees empty lines, so that its count of lines stands at a row's start.
        while text.fill_buf()?.starts_with(b"\n") {
            text.consume(1);
            empty_lines += 1;
        }
        let (line, mut length, mut cells) = (parser.line() + empty_lines, 0, 0);
        loop {
            let input = text.fill_buf()?;
            let (outcome, read, written, ended) = parser.read_record(input, &mut bytes[length..], &mut ends[cells..]);
            text.consume(read);
            (length, cells) = (length + written, cells + ended);
            match outcome {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull if length >= max_bytes => return Err(row_too_long(line)),
                ReadRecordResult::OutputFull => bytes.resize(2 * length, 0),
                ReadRecordResult::OutputEndsFull if cells >= MAX_CELLS => return Err(row_too_wide(line)),
                ReadRecordResult::OutputEndsFull => ends.resize(2 * cells, 0),
                ReadRecordResult::Record => break,
                ReadRecordResult::End => return Ok(None),
            }
        }
        let (mut record, mut start) = (ByteRecord::with_capacity(length, cells), 0);
        for &end in &ends[..cells] {
            record.push_field(&bytes[start..end]);
            start = end;
        }
        Ok(Some((line, record)))
    };
    std::iter::from_fn(move || {
        let row = if has_ended { None } else { read_row().transpose() };
        has_ended = !matches!(row, Some(Ok(_)));
        row
    })
}

#[cfg(test)]
mod tests {
    use std::io::{self, BufReader, Read};

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn rows_are_those_of_csv_s_own_reader(text in "([a,\"\n]|,{70}|b{1100}){0,30}", read_size in 1..2000usize) {
            let theirs = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
            let ours = rows(BufReader::with_capacity(read_size, text.as_bytes()), b',', usize::MAX);
            let ours: Vec<_> = ours.map(|row| row.unwrap().1).collect();
            prop_assert_eq!(ours, theirs.into_byte_records().map(Result::unwrap).collect::<Vec<_>>());
        }
    }

    #[test]
    fn an_endless_row_is_given_up_and_named_by_its_first_line() {
        let last = |byte| rows(BufReader::new(b"\n\"a\nb\"\n\n".chain(io::repeat(byte))), b',', 4096).last();
        assert_eq!([last(b','), last(b'x')], [Some(Err(row_too_wide(5))), Some(Err(row_too_long(5)))]);
    }
}
