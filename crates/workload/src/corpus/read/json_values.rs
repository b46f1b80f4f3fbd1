//! The values of a JSON document that is never whole in memory.

use std::io::BufRead;

use tailmark_util::table::{MAX_ROW_BYTES, row_too_long};
use tailmark_util::{ParseError, ParseResult};

/// A value's bytes, and the line on which it begins.
type Piece = (u64, Vec<u8>);

fn cut_short(line: u64) -> ParseError {
    ParseError::at(line, "the file ends before this JSON does; it was cut short, or lacks a bracket or a quote")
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
    fn skip_between(&mut self) -> ParseResult<bool> {
        loop {
            match self.text.fill_buf()?.first() {
                None if self.is_in_array => return Err(cut_short(self.line)),
                None => return Ok(false),
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b',' | 0x1a) => {}
                Some(b'#' | b'/' | b'`') => {
                    self.text.skip_until(b'\n')?;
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

    fn value(&mut self) -> ParseResult<Piece> {
        let (first_line, mut value) = (self.line, Vec::new());
        let (mut depth, mut is_in_string, mut is_escaped) = (0i64, false, false);
        loop {
            let chunk = self.text.fill_buf()?;
            if chunk.is_empty() {
                return if depth > 0 || is_in_string { Err(cut_short(first_line)) } else { Ok((first_line, value)) };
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
                return Err(row_too_long(first_line));
            }
            if end.is_some() {
                return Ok((first_line, value));
            }
        }
    }
}

impl<R: BufRead> Iterator for Values<R> {
    type Item = ParseResult<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        self.skip_between().and_then(|has_more| has_more.then(|| self.value()).transpose()).transpose()
    }
}
