//! A run's records and samples as JSON Lines, appended as they come.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use tailmark_core::{RequestRecord, TelemetrySample};
use tailmark_util::file::FileError;

/// Above a reading of the most GPUs that a source may list.
const LONGEST_SAMPLE: u64 = 4 << 20;

/// The file of a run's samples, beside that of its `records`.
pub fn samples_path(records: &Path) -> PathBuf {
    records.with_extension("samples.jsonl")
}

/// Hands over the samples that were saved beside `records`. A run does without those that are missing or damaged.
pub fn read_samples(records: &Path, mut each: impl FnMut(TelemetrySample)) {
    let Ok(mut reader) = File::open(samples_path(records)).map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut reader).take(LONGEST_SAMPLE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        serde_json::from_slice(text).into_iter().for_each(&mut each);
        line.clear();
    }
}

pub struct RecordLog {
    records: Lines,
    samples: SampleFile,
}

enum SampleFile {
    NotBegun,
    Open(Lines),
    /// It could not be written, which must not end the run.
    GivenUp,
}

impl RecordLog {
    pub fn create(path: PathBuf) -> Result<Self, FileError> {
        let records = Lines::create(path)?;
        // Any that is there belongs to records that are gone.
        let _ = std::fs::remove_file(samples_path(&records.path));
        Ok(Self { records, samples: SampleFile::NotBegun })
    }

    pub fn append(&mut self, record: &RequestRecord) {
        self.records.append(record);
    }

    pub fn append_sample(&mut self, sample: &TelemetrySample) {
        if let SampleFile::NotBegun = self.samples {
            self.samples =
                Lines::create(samples_path(&self.records.path)).map_or(SampleFile::GivenUp, SampleFile::Open);
        }
        if let SampleFile::Open(lines) = &mut self.samples {
            lines.append(sample);
        }
    }

    /// Hands what was appended to the kernel, where it outlives this process. A full disk leaves whole lines only.
    pub fn flush(&mut self) -> Result<(), FileError> {
        let outcome = self.records.flush();
        if let SampleFile::Open(lines) = &mut self.samples
            && lines.flush().is_err()
        {
            self.samples = SampleFile::GivenUp;
        }
        outcome
    }

    pub fn finish(mut self) -> Result<(), FileError> {
        self.flush()?;
        self.records.file.sync_all().map_err(FileError::writing(&self.records.path))
    }
}

struct Lines {
    path: PathBuf,
    file: File,
    pending: Vec<u8>,
    written: u64,
}

impl Lines {
    fn create(path: PathBuf) -> Result<Self, FileError> {
        let file = File::options().append(true).create_new(true).open(&path).map_err(FileError::writing(&path))?;
        Ok(Self { path, file, pending: Vec::new(), written: 0 })
    }

    fn append(&mut self, line: &impl serde::Serialize) {
        serde_json::to_writer(&mut self.pending, line).expect("a line is plain data, and memory takes any write");
        self.pending.push(b'\n');
    }

    fn flush(&mut self) -> Result<(), FileError> {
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
}
