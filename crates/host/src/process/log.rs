//! A command's log: its end for showing, and the whole without secrets.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anstream::adapter::strip_str;
use tailmark_util::file::{PRIVATE, Replacement};
use tailmark_util::redact;
use tailmark_util::text::printable;

const TAIL_BYTES: u64 = 256 << 10;
const LINE_CHARS: usize = 300;
/// A longer line is cleaned in pieces.
const LINE_BYTES: u64 = 16 << 20;

/// Up to `max` of the last lines that hold any text, fit for a terminal. A log that can't be read has none.
pub fn log_tail(path: &Path, max: usize, secrets: &[String]) -> Vec<String> {
    let read = || -> io::Result<_> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut bytes).map(|_| (start, bytes))
    };
    let (start, bytes) = read().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    // A line that was cut might begin with half a secret.
    let text = if start > 0 { text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest) } else { &text };
    // A progress bar draws over itself.
    let drawn = text.lines().rev().filter_map(|line| line.rsplit('\r').find(|part| !part.trim().is_empty()));
    let clean = drawn.map(|line| printable(&redact::hide(&strip_str(line).to_string(), secrets), LINE_CHARS));
    let mut lines: Vec<_> = clean.filter(|line| !line.is_empty()).take(max).collect();
    lines.reverse();
    lines
}

/// Engines print their arguments, keys and all. Only a line that holds a secret changes.
pub fn scrub(path: &Path, secrets: &[String]) -> io::Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let (mut reader, (file, replacement)) = (BufReader::new(File::open(path)?), Replacement::begin(path, PRIVATE)?);
    let (mut writer, mut line, mut has_changed) = (BufWriter::new(file), Vec::new(), false);
    while reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        let text = String::from_utf8_lossy(&line);
        let hidden = Some(redact::hide(&text, secrets)).filter(|hidden| *hidden != text);
        has_changed |= hidden.is_some();
        writer.write_all(hidden.as_ref().map_or(&line[..], String::as_bytes))?;
        line.clear();
    }
    if has_changed { writer.flush().and_then(|()| replacement.commit()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_is_short_plain_and_without_secrets() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        log.write_all(&b"early\n".repeat(100_000)).unwrap();
        log.write_all(b"\x1b[31mkey s3cr3t\x1b[0m\r\n\n 10%\r 99%\r\nbad \xff").unwrap();
        assert_eq!(log_tail(log.path(), 4, &["s3cr3t".into()]), ["early", "key [secret]", "99%", "bad \u{fffd}"]);
        assert!(log_tail(Path::new("/absent"), 4, &[]).is_empty());
    }
}
