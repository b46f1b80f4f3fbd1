//! JSON Lines, read a line at a time and appended so that a crash loses at most the last.

use std::fs::File;
use std::io::{BufRead, Read, Write};
use std::path::PathBuf;

use crate::{FileError, ParseError, ParseResult};

/// A line or a value that is not blank, trimmed.
pub struct Line {
    /// From 1.
    pub number: u64,
    pub bytes: Vec<u8>,
    /// False for a last line without a line break, which a crash may have torn.
    pub is_whole: bool,
}

/// `too_long` makes the error for a line of more than `max_bytes`, from its number. Reading can go on after that.
pub fn lines(
    text: impl BufRead,
    max_bytes: usize,
    too_long: fn(u64) -> ParseError,
) -> impl Iterator<Item = ParseResult<Line>> {
    // From a power of two, the buffer doubles up to the limit and not past it.
    let (mut text, mut number, mut line) = (Some(text), 0, Vec::with_capacity(1 << 18));
    std::iter::from_fn(move || {
        loop {
            number += 1;
            line.clear();
            match text.as_mut()?.take(max_bytes as u64).read_until(b'\n', &mut line) {
                Err(error) => return text.take().map(|_| Err(error.into())),
                Ok(0) => return None,
                Ok(count) if count == max_bytes && !line.ends_with(b"\n") => return Some(Err(too_long(number))),
                Ok(_) => {}
            }
            // Files that were joined keep their byte-order marks, and DOS ends a file with 0x1a.
            let content = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if !content.is_empty() && content != b"\x1a" {
                return Some(Ok(Line { number, bytes: content.to_vec(), is_whole: line.ends_with(b"\n") }));
            }
        }
    })
}

pub struct Appender {
    path: PathBuf,
    file: File,
    pending: Vec<u8>,
    written: u64,
}

impl Appender {
    /// Fails if the file exists.
    pub fn create(path: PathBuf) -> Result<Self, FileError> {
        let file = File::options().append(true).create_new(true).open(&path).map_err(FileError::writing(&path))?;
        Ok(Self { path, file, pending: Vec::new(), written: 0 })
    }

    /// Goes on after any lines that are there. It starts a new line, since the last may be torn.
    pub fn resume(path: PathBuf) -> Result<Self, FileError> {
        let file = File::options().append(true).create(true).open(&path).map_err(FileError::writing(&path))?;
        let written = file.metadata().map_err(FileError::writing(&path))?.len();
        Ok(Self { path, file, pending: Vec::from_iter((written > 0).then_some(b'\n')), written })
    }

    pub fn append(&mut self, line: &impl serde::Serialize) {
        serde_json::to_writer(&mut self.pending, line).expect("a line is plain data, and memory takes any write");
        self.pending.push(b'\n');
    }

    /// Hands what was appended to the kernel, where it outlives this process. A full disk leaves whole lines only.
    pub fn flush(&mut self) -> Result<(), FileError> {
        let outcome = self.file.write_all(&self.pending);
        let mut kept = self.pending.len();
        if outcome.is_err() {
            let landed = self.file.metadata().map_or(0, |found| found.len().saturating_sub(self.written));
            kept = memchr::memrchr(b'\n', &self.pending[..kept.min(landed as usize)]).map_or(0, |end| end + 1);
            // Readers skip a torn last line too, so a failure here loses nothing.
            let _ = self.file.set_len(self.written + kept as u64);
        }
        self.written += kept as u64;
        self.pending.drain(..kept);
        outcome.map_err(FileError::writing(&self.path))
    }

    /// Waits until what was flushed is on the disk.
    pub fn sync(&self) -> Result<(), FileError> {
        self.file.sync_all().map_err(FileError::writing(&self.path))
    }
}
