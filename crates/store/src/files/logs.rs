//! Records, telemetry samples and an eval's replies as JSON Lines, appended as they come.

use std::fs;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tailmark_core::eval::{EvalResponse, Replies};
use tailmark_core::{RequestRecord, TelemetrySample};
use tailmark_util::jsonl::{Appender, Line};
use tailmark_util::{FileError, ParseResult, jsonl};

use super::{replies_path, samples_path};

/// More than a record needs, even with the most chunks that a reply may have.
const LINE_LIMIT_MIB: usize = 256;
/// More than a sample needs, even with the most GPUs that a source may list.
const MAX_SAMPLE_BYTES: usize = 4 << 20;

pub(super) fn read_lines(
    path: &Path,
    max_bytes: Option<usize>,
) -> ParseResult<impl Iterator<Item = ParseResult<Line>> + use<>> {
    let too_long = |line| format!("line {line} is longer than the limit of {LINE_LIMIT_MIB} MiB").into();
    Ok(jsonl::lines(
        BufReader::with_capacity(1 << 16, File::open(path)?),
        max_bytes.unwrap_or(LINE_LIMIT_MIB << 20),
        too_long,
    ))
}

/// Hands over the samples that were saved beside `records`. A run does without those that are missing or damaged.
pub fn read_samples(records: &Path, each: impl FnMut(TelemetrySample)) {
    let Ok(lines) = read_lines(&samples_path(records), Some(MAX_SAMPLE_BYTES)) else { return };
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
    for line in read_lines(&path, None).map_err(FileError::of(&path))? {
        let line = serde_json::from_slice::<ReplyLine<_>>(&line.map_err(FileError::of(&path))?.bytes);
        replies.extend(line.ok().map(|line| ((line.key, line.pass), line.reply)));
    }
    Ok(replies)
}
