//! Delimited text, a row at a time. Unlike `csv`'s own reader, it gives up inside a row that is far too large.

use std::io::{self, BufRead};

use csv::ByteRecord;
use csv_core::ReadRecordResult;

/// Room for the empty cells with which a spreadsheet pads its rows.
const MAX_CELLS: usize = 1 << 16;

/// Why no more rows come, with the line on which the row began.
#[derive(Debug)]
pub enum RowError {
    Wide(u64),
    Long(u64),
    Unreadable(io::Error),
}

/// Gives each row that is not an empty line, with the line on which it begins.
pub struct Rows<R> {
    text: R,
    parser: csv_core::Reader,
    most_bytes: usize,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// The parser never sees these, so that its count of lines stands at a row's start.
    empty_lines: u64,
    has_ended: bool,
}

impl<R: BufRead> Rows<R> {
    pub fn new(text: R, delimiter: u8, most_bytes: usize) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { text, parser, most_bytes, bytes: vec![0; 1024], ends: vec![0; 64], empty_lines: 0, has_ended: false }
    }

    fn read(&mut self) -> Result<Option<(u64, ByteRecord)>, RowError> {
        while self.text.fill_buf().map_err(RowError::Unreadable)?.starts_with(b"\n") {
            self.text.consume(1);
            self.empty_lines += 1;
        }
        let (line, mut length, mut cells) = (self.parser.line() + self.empty_lines, 0, 0);
        loop {
            let input = self.text.fill_buf().map_err(RowError::Unreadable)?;
            let (outcome, read, written, ended) =
                self.parser.read_record(input, &mut self.bytes[length..], &mut self.ends[cells..]);
            self.text.consume(read);
            (length, cells) = (length + written, cells + ended);
            match outcome {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull if length >= self.most_bytes => return Err(RowError::Long(line)),
                ReadRecordResult::OutputFull => self.bytes.resize(2 * length, 0),
                ReadRecordResult::OutputEndsFull if cells >= MAX_CELLS => return Err(RowError::Wide(line)),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * cells, 0),
                ReadRecordResult::Record => break,
                ReadRecordResult::End => return Ok(None),
            }
        }
        let (mut record, mut start) = (ByteRecord::with_capacity(length, cells), 0);
        for &end in &self.ends[..cells] {
            record.push_field(&self.bytes[start..end]);
            start = end;
        }
        Ok(Some((line, record)))
    }
}

impl<R: BufRead> Iterator for Rows<R> {
    type Item = Result<(u64, ByteRecord), RowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let row = if self.has_ended { None } else { self.read().transpose() };
        self.has_ended = !matches!(row, Some(Ok(_)));
        row
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Read};

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn rows_are_those_of_csv_s_own_reader(text in "([a,\"\n]|,{70}|b{1100}){0,30}", read_size in 1..2000usize) {
            let theirs = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
            let ours = Rows::new(BufReader::with_capacity(read_size, text.as_bytes()), b',', usize::MAX);
            let ours: Vec<_> = ours.map(|row| row.unwrap().1).collect();
            prop_assert_eq!(ours, theirs.into_byte_records().map(Result::unwrap).collect::<Vec<_>>());
        }
    }

    #[test]
    fn an_endless_row_is_given_up_and_named_by_its_first_line() {
        let last = |byte| Rows::new(BufReader::new(b"\n\"a\nb\"\n\n".chain(io::repeat(byte))), b',', 4096).last();
        assert!(matches!([last(b','), last(b'x')], [Some(Err(RowError::Wide(5))), Some(Err(RowError::Long(5)))]));
    }
}
