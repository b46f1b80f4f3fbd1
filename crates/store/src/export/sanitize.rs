//! Text that neither a spreadsheet nor a terminal acts on.

use std::io;
use std::io::Write;

use serde_json::ser::Formatter;
use tailmark_util::redact;
use tailmark_util::table::narrow;
use tailmark_util::text::{acts, printable};

/// One line, with `'` before what would begin a formula: at its start, and wherever another separator would cut it.
pub(super) fn cell(text: &str) -> String {
    let (mut cell, mut may_begin) = (String::new(), true);
    for c in printable(text, usize::MAX).chars() {
        if may_begin && matches!(narrow(c), '=' | '+' | '-' | '@') {
            cell.push('\'');
        }
        may_begin = matches!(c, ';' | '|' | ',') || (may_begin && (c.is_whitespace() || c == '"'));
        cell.push(c);
    }
    cell
}

pub(super) fn json<W: Write>(out: W) -> serde_json::Serializer<W, Escaping> {
    serde_json::Serializer::with_formatter(out, Escaping)
}

/// JSON escapes the first 32 control characters only, and terminals heed some later ones.
pub(super) struct Escaping;

impl Formatter for Escaping {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        let fragment = redact::outgoing(fragment);
        fragment.split_inclusive(acts).try_for_each(|piece| match piece.chars().next_back().filter(|c| acts(*c)) {
            Some(last) => write!(out, "{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], u32::from(last)),
            None => out.write_all(piece.as_bytes()),
        })
    }
}
