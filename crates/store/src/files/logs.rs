//! Records, telemetry samples and an eval's replies as JSON Lines: appended as they come, and read back.

use std::fs;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_core::eval::{EvalResponse, Replies};
use tailmark_core::{Nanos, RequestRecord, TelemetrySample};
use tailmark_util::jsonl::{Appender, Line};
use tailmark_util::parallel::pipeline;
use tailmark_util::{FileError, ParseResult, jsonl};

use super::read::read_result;
use super::{replies_path, samples_path};

/// More than a record needs, even with the most chunks that a reply may have.
const MAX_LINE_BYTES: usize = 256 << 20;
/// More than a sample needs, even with the most GPUs that a source may list.
const MAX_SAMPLE_BYTES: usize = 4 << 20;

fn read_lines(path: &Path, max_bytes: usize) -> ParseResult<impl Iterator<Item = ParseResult<Line>> + use<>> {
    let too_long = |line| format!("line {line} is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20).into();
    Ok(jsonl::lines(BufReader::with_capacity(1 << 16, File::open(path)?), max_bytes, too_long))
}

/// Hands over the samples that were saved beside `records`. A run does without those that are missing or damaged.
pub fn read_samples(records: &Path, each: impl FnMut(TelemetrySample)) {
    let Ok(lines) = read_lines(&samples_path(records), MAX_SAMPLE_BYTES) else { return };
    lines.flatten().filter_map(|line| serde_json::from_slice(&line.bytes).ok()).for_each(each);
}

pub struct RecordLog {
    records: Appender,
    /// Of the samples, until the first of them creates the file.
    samples_path: Option<PathBuf>,
    /// Given up if it can't be written, which must not end the run.
    samples: Option<Appender>,
}

impl RecordLog {
    pub fn create(path: PathBuf) -> Result<Self, FileError> {
        let (samples, records) = (samples_path(&path), Appender::create(path)?);
        // Any that is there belongs to records that are gone.
        let _ = fs::remove_file(&samples);
        Ok(Self { records, samples_path: Some(samples), samples: None })
    }

    pub fn append(&mut self, record: &RequestRecord) {
        self.records.append(record);
    }

    pub fn append_sample(&mut self, sample: &TelemetrySample) {
        if let Some(path) = self.samples_path.take() {
            self.samples = Appender::create(path).ok();
        }
        self.samples.iter_mut().for_each(|samples| samples.append(sample));
    }

    pub fn flush(&mut self) -> Result<(), FileError> {
        let outcome = self.records.flush();
        self.samples.take_if(|samples| samples.flush().is_err());
        outcome
    }

    pub fn finish(mut self) -> Result<(), FileError> {
        self.flush().and_then(|()| self.records.sync())
    }
}

#[derive(Serialize, Deserialize)]
struct ReplyLine<R> {
    key: String,
    pass: u64,
    #[serde(flatten)]
    reply: R,
}

pub struct ReplyLog(Appender);

impl ReplyLog {
    /// Goes on after the replies that are there.
    pub fn open(result: &Path) -> Result<Self, FileError> {
        Appender::resume(replies_path(result)).map(Self)
    }

    pub fn append(&mut self, key: &str, pass: u64, reply: &EvalResponse) -> Result<(), FileError> {
        self.0.append(&ReplyLine { key: key.into(), pass, reply });
        self.0.flush()
    }

    pub fn append_all(&mut self, replies: &Replies) -> Result<(), FileError> {
        replies.iter().try_for_each(|((key, pass), reply)| self.append(key, *pass, reply))
    }
}

/// Of two replies to one question, the later holds. A torn line is a question that has none.
pub fn read_replies(result: &Path) -> Result<Replies, FileError> {
    let (path, mut replies) = (replies_path(result), Replies::new());
    for line in read_lines(&path, MAX_LINE_BYTES).map_err(FileError::of(&path))? {
        let line = serde_json::from_slice::<ReplyLine<_>>(&line.map_err(FileError::of(&path))?.bytes);
        replies.extend(line.ok().map(|line| ((line.key, line.pass), line.reply)));
    }
    Ok(replies)
}

/// Hands over each record in turn. A last line that a crash tore is skipped.
pub fn read_records(path: &Path, mut each: impl FnMut(RequestRecord)) -> Result<(), FileError> {
    let search = || read_result::<CapacityResult>(&path.parent()?.with_extension("json"), ResultKind::Capacity).ok();
    if !path.exists() && search().is_some_and(|search| search.series.simulated) {
        let problem = "does not exist: a simulated search writes its records only with --keep-records";
        return Err(FileError::new(path, problem));
    }
    let read = |lines| pipeline(lines, |line: &Line| line.bytes.len(), parse, |record| record.map(&mut each));
    read_lines(path, MAX_LINE_BYTES).and_then(read).map_err(FileError::of(path))
}

fn parse(Line { number, bytes, is_whole }: Line) -> Option<ParseResult<RequestRecord>> {
    match parse_quickly(&bytes).map_or_else(|| serde_json::from_slice(&bytes), Ok) {
        Ok(record) => Some(Ok(record)),
        Err(error) => is_whole.then(|| Err(format!("line {number} is not a record: {error}").into())),
    }
}

/// Reads a line just as [`RecordLog`] wrote it. Most of it is the gaps, which this reads faster than serde does.
fn parse_quickly(line: &[u8]) -> Option<RequestRecord> {
    const GAPS: &[u8] = br#","chunk_gaps_ns":["#;
    let (before, gaps) = line.strip_suffix(b"]}")?.split_at_checked(memchr::memrchr(b'[', line)? + 1)?;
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
    let head = [before.ends_with(GAPS).then_some(before)?, b"]}"].concat();
    Some(RequestRecord { chunk_gaps, ..serde_json::from_str(str::from_utf8(&head).ok()?).ok()? })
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
            let line = serde_json::to_string(&record).unwrap();
            prop_assert_eq!(parse_quickly(line.as_bytes()), Some(record));
        }
    }

    #[test]
    fn the_quick_reader_takes_no_number_that_is_not_json() {
        let line =
            serde_json::to_string(&RequestRecord { chunk_gaps: vec![Nanos(0), Nanos(7)], ..RequestRecord::default() })
                .unwrap();
        let is_taken = |gaps| parse_quickly(line.replace("[0,7]", gaps).as_bytes()).is_some();
        assert_eq!(["[0,70]", "[0,07]", "[00]"].map(is_taken), [true, false, false]);
    }

    #[test]
    fn a_long_file_keeps_its_order_and_its_line_numbers() {
        let line = |id| serde_json::to_string(&RequestRecord { id, ..RequestRecord::default() }).unwrap() + "\r\n";
        let text: String = (0..30_000).map(line).collect();
        assert!(text.len() > 3 << 20);
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |cores, text: String| {
            std::fs::write(file.path(), text).unwrap();
            let mut ids = Vec::new();
            let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
            pool.install(|| read_records(file.path(), |record| ids.push(record.id))).map(|()| ids)
        };
        for cores in [1, 3] {
            assert!(read(cores, format!("\u{feff}{text}\n{{\"id\":")).unwrap().into_iter().eq(0..30_000));
            assert!(read(cores, format!("{text}\noops\n{text}")).unwrap_err().problem.starts_with("line 30002 is not"));
        }
    }
}
