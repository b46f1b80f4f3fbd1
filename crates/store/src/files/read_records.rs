//! Reading a run's records back, on several cores.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::thread::{self, ScopedJoinHandle};

use tailmark_core::{Nanos, RequestRecord};
use tailmark_util::file::FileError;

/// Above the longest line that the limit on a reply's chunks allows.
pub(super) const LINE_LIMIT_MIB: u64 = 256;
/// Worth a thread of its own. On one core, a smaller block stays in its cache.
const BLOCK: u64 = 1 << 20;
/// More parsers would outrun whoever takes the records.
const MAX_PARSERS: usize = 4;

/// A block's records, up to its first bad line.
#[derive(Default)]
struct Parsed {
    records: Vec<RequestRecord>,
    lines: u64,
    problem: Option<String>,
}

/// Hands over each record in turn. A last line that a crash tore is skipped.
pub fn read_records(path: &Path, each: impl FnMut(RequestRecord)) -> Result<(), FileError> {
    read_records_on(thread::available_parallelism().map_or(1, usize::from), path, each)
}

/// The same on this many `cores`, for a caller that reads several files at once.
pub fn read_records_on(cores: usize, path: &Path, mut each: impl FnMut(RequestRecord)) -> Result<(), FileError> {
    let unreadable = |error| FileError::new(path, format!("can't be read: {error}"));
    let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
    let mut lines = 0;
    let mut deliver = |parsed: Parsed| {
        parsed.records.into_iter().for_each(&mut each);
        lines += parsed.lines;
        parsed.problem.map_or(Ok(()), |problem| Err(FileError::new(path, format!("line {lines} {problem}"))))
    };
    let join =
        |parser: ScopedJoinHandle<Parsed>| parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    thread::scope(|scope| {
        let (mut parsers, mut has_more) = (VecDeque::new(), true);
        while has_more {
            let block = next_block(&mut reader, if cores > 1 { BLOCK } else { BLOCK / 32 }).map_err(unreadable)?;
            has_more = block.ends_with(b"\n");
            if cores <= 1 {
                deliver(parse(&block))?;
                continue;
            }
            parsers.push_back(thread::Builder::new().spawn_scoped(scope, move || parse(&block)).map_err(unreadable)?);
            let surplus = parsers.len().saturating_sub(cores.min(MAX_PARSERS));
            parsers.drain(..surplus).map(join).try_for_each(&mut deliver)?;
        }
        parsers.into_iter().map(join).try_for_each(deliver)
    })
}

/// Whole lines, unless the file ends or a line passes the limit.
fn next_block(reader: &mut impl BufRead, size: u64) -> io::Result<Vec<u8>> {
    let mut block = Vec::with_capacity(size as usize + (16 << 10));
    reader.take(size).read_to_end(&mut block)?;
    reader.take(LINE_LIMIT_MIB << 20).read_until(b'\n', &mut block)?;
    Ok(block)
}

fn parse(mut block: &[u8]) -> Parsed {
    let (mut parsed, mut head) = (Parsed::default(), Vec::new());
    while !block.is_empty() && parsed.problem.is_none() {
        let line;
        (line, block) = block.split_at(memchr::memchr(b'\n', block).map_or(block.len(), |end| end + 1));
        parsed.lines += 1;
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        match parse_quickly(line, &mut head).map_or_else(|| serde_json::from_slice(text), Ok) {
            Ok(record) => parsed.records.push(record),
            Err(_) if line.len() as u64 >= LINE_LIMIT_MIB << 20 => {
                parsed.problem = Some(format!("is longer than the limit of {LINE_LIMIT_MIB} MiB"));
            }
            Err(_) if !line.ends_with(b"\n") || text.is_empty() => {}
            Err(error) => parsed.problem = Some(format!("is not a record: {error}")),
        }
    }
    parsed
}

/// Reads a line just as [`super::RecordLog`] wrote it. Most of it is the gaps, which this reads faster than serde does.
fn parse_quickly(line: &[u8], head: &mut Vec<u8>) -> Option<RequestRecord> {
    const GAPS: &[u8] = br#","chunk_gaps_ns":["#;
    let (before, gaps) = line.strip_suffix(b"]}\n")?.split_at_checked(memchr::memrchr(b'[', line)? + 1)?;
    let mut chunk_gaps = Vec::with_capacity(gaps.len() / 7 + 1);
    let (mut gap, mut digits) = (0u64, 0);
    for byte in gaps.iter().chain((!gaps.is_empty()).then_some(&b',')) {
        match byte {
            // JSON has no leading zeros.
            b'0'..=b'9' if digits == 0 || (digits < 19 && gap > 0) => {
                (gap, digits) = (gap * 10 + u64::from(byte - b'0'), digits + 1)
            }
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
    Some(RequestRecord { chunk_gaps, ..serde_json::from_str(str::from_utf8(head).ok()?).ok()? })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use tailmark_core::{ErrorKind, Failure};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_quick_reader_reads_what_was_written(gaps in prop::collection::vec(0..1u64 << 60, 0..20), message in "[\\[\\]\",a]*") {
            let outcome = Failure::new(ErrorKind::Timeout, message).into();
            let record = RequestRecord { chunk_gaps: gaps.into_iter().map(Nanos).collect(), outcome, ..RequestRecord::default() };
            let line = serde_json::to_string(&record).unwrap() + "\n";
            prop_assert_eq!(parse_quickly(line.as_bytes(), &mut Vec::new()), Some(record));
        }
    }

    #[test]
    fn the_quick_reader_takes_no_number_that_is_not_json() {
        let line =
            serde_json::to_string(&RequestRecord { chunk_gaps: vec![Nanos(0), Nanos(7)], ..RequestRecord::default() })
                .unwrap()
                + "\n";
        let is_taken = |gaps| parse_quickly(line.replace("[0,7]", gaps).as_bytes(), &mut Vec::new()).is_some();
        assert_eq!(["[0,70]", "[0,07]", "[00]"].map(is_taken), [true, false, false]);
    }

    #[test]
    fn a_long_file_keeps_its_order_and_its_line_numbers() {
        let line = |id| serde_json::to_string(&RequestRecord { id, ..RequestRecord::default() }).unwrap() + "\r\n";
        let text: String = (0..30_000).map(line).collect();
        assert!(text.len() as u64 > 3 * BLOCK);
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |cores, text: String| {
            std::fs::write(file.path(), text).unwrap();
            let mut ids = Vec::new();
            read_records_on(cores, file.path(), |record| ids.push(record.id)).map(|()| ids)
        };
        for cores in [1, 3] {
            assert!(read(cores, format!("\u{feff}{text}\n{{\"id\":")).unwrap().into_iter().eq(0..30_000));
            assert!(read(cores, format!("{text}\noops\n{text}")).unwrap_err().problem.starts_with("line 30002 is not"));
        }
    }
}
