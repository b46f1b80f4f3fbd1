//! Text cut into records: its lines, or the values of a JSON document that is never whole in memory.

use std::io::{BufRead, Read};

use super::source::unreadable;

pub(super) const MAX_ROW_BYTES: usize = 64 << 20;

/// A record's bytes, and the line on which it begins.
pub(super) type Piece = (u64, Vec<u8>);

pub(super) fn too_long(line: u64) -> String {
    format!("line {line}: a row is past the limit of {} MiB", MAX_ROW_BYTES >> 20)
}

/// Between values of JSON. The fence is what a paste from Markdown brings along.
pub(super) fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || line.starts_with(b"//") || line.starts_with(b"```")
}

/// Those that are not blank.
pub(super) fn lines(mut text: impl BufRead) -> impl Iterator<Item = Result<Piece, String>> {
    let (mut number, mut line) = (0, Vec::new());
    std::iter::from_fn(move || {
        loop {
            number += 1;
            line.clear();
            match text.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut line) {
                Err(error) => return Some(Err(unreadable(error))),
                Ok(0) => return None,
                Ok(count) if count > MAX_ROW_BYTES => return Some(Err(too_long(number))),
                Ok(_) => {}
            }
            // Files that were joined keep their byte-order marks, and DOS ends a file with 0x1a.
            let content = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if !content.is_empty() && content != b"\x1a" {
                return Some(Ok((number, content.to_vec())));
            }
        }
    })
}

/// The elements of arrays at the top of a document, and the objects there.
pub(super) struct Values<R> {
    text: R,
    line: u64,
    is_in_array: bool,
}

impl<R: BufRead> Values<R> {
    pub fn new(text: R) -> Self {
        Self { text, line: 1, is_in_array: false }
    }

    /// Whether another value begins.
    fn skip_between(&mut self) -> Result<bool, String> {
        loop {
            match self.text.fill_buf().map_err(unreadable)?.first() {
                None if self.is_in_array => return Err(self.cut_short(self.line)),
                None => return Ok(false),
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b',' | 0x1a) => {}
                Some(b'#' | b'/' | b'`') => {
                    self.text.skip_until(b'\n').map_err(unreadable)?;
                    self.line += 1;
                    continue;
                }
                Some(b'[') if !self.is_in_array => self.is_in_array = true,
                Some(b']') if self.is_in_array => self.is_in_array = false,
                Some(_) => return Ok(true),
            }
            self.text.consume(1);
        }
    }

    fn cut_short(&self, line: u64) -> String {
        format!("line {line}: the file ends before this JSON does; it was cut short, or lacks a bracket or a quote")
    }

    fn value(&mut self) -> Result<Piece, String> {
        let (first_line, mut value) = (self.line, Vec::new());
        let (mut depth, mut is_in_string, mut is_escaped) = (0i64, false, false);
        loop {
            let chunk = self.text.fill_buf().map_err(unreadable)?;
            if chunk.is_empty() {
                return if depth > 0 || is_in_string {
                    Err(self.cut_short(first_line))
                } else {
                    Ok((first_line, value))
                };
            }
            let end = chunk.iter().position(|byte| {
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' if is_in_string => is_escaped = true,
                    b'"' => is_in_string = !is_in_string,
                    _ if is_in_string => return false,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => depth -= 1,
                    b',' | b'\n' => {}
                    _ => return false,
                }
                depth <= 0 && !is_in_string
            });
            let taken = end.map_or(chunk.len(), |end| end + 1);
            value.extend_from_slice(&chunk[..taken]);
            self.line += memchr::memchr_iter(b'\n', &chunk[..taken]).count() as u64;
            self.text.consume(taken);
            if value.len() > MAX_ROW_BYTES {
                return Err(too_long(first_line));
            }
            if end.is_some() {
                return Ok((first_line, value));
            }
        }
    }
}

impl<R: BufRead> Iterator for Values<R> {
    type Item = Result<Piece, String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.skip_between().and_then(|has_more| has_more.then(|| self.value()).transpose()).transpose()
    }
}
