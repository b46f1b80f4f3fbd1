//! A run's records as JSON Lines, appended as requests end.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use super::FileError;
use crate::{Nanos, Record};

/// Above the longest line that the limit on a reply's chunks allows.
const LINE_LIMIT_MIB: u64 = 256;

pub struct RecordLog {
    path: PathBuf,
    file: File,
    pending: Vec<u8>,
    written: u64,
}

impl RecordLog {
    pub(super) fn create(path: PathBuf) -> Result<Self, FileError> {
        let file = File::options().append(true).create_new(true).open(&path).map_err(FileError::writing(&path))?;
        Ok(Self { path, file, pending: Vec::new(), written: 0 })
    }

    pub fn append(&mut self, record: &Record) {
        serde_json::to_writer(&mut self.pending, record).expect("a record is plain data, and memory takes any write");
        self.pending.push(b'\n');
    }

    /// Hands what was appended to the kernel, where it outlives this process. A full disk leaves whole lines only.
    pub fn flush(&mut self) -> Result<(), FileError> {
        let outcome = self.file.write_all(&self.pending);
        let mut kept = self.pending.len();
        if outcome.is_err() {
            let landed = self.file.metadata().map_or(0, |found| found.len().saturating_sub(self.written));
            let landed = &self.pending[..kept.min(landed as usize)];
            kept = landed.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            // Readers skip a torn last line too, so a failure here loses nothing.
            let _ = self.file.set_len(self.written + kept as u64);
        }
        self.written += kept as u64;
        self.pending.drain(..kept);
        outcome.map_err(FileError::writing(&self.path))
    }

    pub fn finish(mut self) -> Result<(), FileError> {
        self.flush()?;
        self.file.sync_all().map_err(FileError::writing(&self.path))
    }
}

/// Hands over each record in turn. A last line that a crash tore is skipped.
pub fn read_records(path: &Path, mut each: impl FnMut(Record)) -> Result<(), FileError> {
    let unreadable = |error| FileError::new(path, format!("can't be read: {error}"));
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path).map_err(unreadable)?);
    let (mut line, mut head) = (Vec::new(), Vec::new());
    for number in 1u64.. {
        line.clear();
        let length = reader.by_ref().take(LINE_LIMIT_MIB << 20).read_until(b'\n', &mut line).map_err(unreadable)?;
        if length as u64 == LINE_LIMIT_MIB << 20 {
            return Err(FileError::new(
                path,
                format!("line {number} is longer than the limit of {LINE_LIMIT_MIB} MiB"),
            ));
        }
        if let Some(record) = parse_quickly(&line, &mut head) {
            each(record);
            continue;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match serde_json::from_slice(text) {
            Ok(record) => each(record),
            Err(_) if !line.ends_with(b"\n") => break,
            Err(_) if text.is_empty() => {}
            Err(error) => return Err(FileError::new(path, format!("line {number} is not a record: {error}"))),
        }
    }
    Ok(())
}

/// Reads a line just as [`RecordLog`] wrote it. Most of it is the gaps, which this reads faster than serde does.
fn parse_quickly(line: &[u8], head: &mut Vec<u8>) -> Option<Record> {
    const GAPS: &[u8] = br#","chunk_gaps_ns":["#;
    let (before, gaps) = line.strip_suffix(b"]}\n")?.split_at_checked(memchr::memrchr(b'[', line)? + 1)?;
    let mut chunk_gaps = Vec::with_capacity(gaps.len() / 7 + 1);
    let (mut gap, mut digits) = (0u64, 0);
    for byte in gaps.iter().chain((!gaps.is_empty()).then_some(&b',')) {
        match byte {
            b'0'..=b'9' if digits < 19 => (gap, digits) = (gap * 10 + u64::from(byte - b'0'), digits + 1),
            b',' if digits > 0 => {
                chunk_gaps.push(Nanos(gap));
                (gap, digits) = (0, 0);
            }
            _ => return None,
        }
    }
    head.clear();
    head.extend_from_slice(before.ends_with(GAPS).then_some(before)?);
    head.extend_from_slice(b"]}");
    Some(Record { chunk_gaps, ..serde_json::from_slice(head).ok()? })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::{ErrorKind, Failure};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_quick_reader_reads_what_was_written(gaps in prop::collection::vec(0..1u64 << 60, 0..20), message in "[\\[\\]\",a]*") {
            let outcome = Failure::new(ErrorKind::Timeout, message).into();
            let record = Record { chunk_gaps: gaps.into_iter().map(Nanos).collect(), outcome, ..Record::default() };
            let line = serde_json::to_string(&record).unwrap() + "\n";
            prop_assert_eq!(parse_quickly(line.as_bytes(), &mut Vec::new()), Some(record));
        }
    }
}
