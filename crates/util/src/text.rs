//! Text that came from a user or a server: decoded, and made safe to show. Also numbers as messages show them.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Whether a terminal would act on it, or it reorders the text around it.
pub fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of at most `limit` characters, with no secret, and nothing that a terminal would act on.
pub fn printable(text: &str, limit: usize) -> String {
    // First, since a secret that was cut or escaped would not be recognised.
    let text = crate::redact::outgoing(text);
    let mut chars = text.trim().chars().map(|c| match c {
        '\n' | '\r' | '\t' => ' ',
        c if acts(c) => '\u{fffd}',
        c => c,
    });
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// Whether `word` is one of these, which white space parts.
pub fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `value` to this many significant digits, so that it prints short.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits.saturating_sub(1)).parse().unwrap_or(value)
}

/// `1 run`, `3 runs`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A fraction as a percentage that never rounds a real share down to 0.
pub fn percent(share: f64) -> String {
    match share.abs() * 100.0 {
        0.0 => "0%".into(),
        size if size < 0.005 => "<0.01%".into(),
        size if size < 1.0 => format!("{:.2}%", share * 100.0),
        _ => format!("{:.1}%", share * 100.0),
    }
}

/// A change as a percentage with its sign, or as a factor from ten times on.
pub fn signed_percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        size if size >= 1e8 => "over ×1,000,000".into(),
        size if size >= 9900.0 => format!("×{}", grouped((1.0 + share).round() as u64)),
        size if size >= 900.0 => format!("×{:.1}", 1.0 + share),
        size if size.abs() < 0.1 => format!("{size:+.2}%"),
        size => format!("{size:+.1}%"),
    }
}

/// UTF-16 without a byte-order mark, which shows by the zeros beside its first letters.
fn unmarked_encoding(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [1..=255, 0, _, 0, ..] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, 0, _, ..] => Some(encoding_rs::UTF_16BE),
        _ => None,
    }
}

/// A text file as UTF-8, without its byte-order mark. Other bytes pass through, for [`decode_piece`].
pub fn decoding<R: BufRead>(mut bytes: R) -> io::Result<impl Read + use<R>> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(unmarked_encoding(bytes.fill_buf()?)).bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok(decoder.build(bytes))
}

/// A line or a cell: UTF-8, else Windows-1252.
pub fn decode_piece(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(bytes).0, Cow::Borrowed)
}

/// A whole text file, in the same encodings.
pub fn decode(bytes: &[u8]) -> String {
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    marked.or(unmarked_encoding(bytes)).map_or_else(|| decode_piece(bytes), |it| it.decode(bytes).0).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_line_breaks_are_disarmed() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}", 20), "a\u{fffd}[2J b\u{fffd}");
        assert_eq!(printable("äöüß", 3), "äöü…");
    }

    #[test]
    fn files_decode_whatever_saved_them() {
        let utf16: Vec<u8> = "aé;".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [&b"\xef\xbb\xbfa\xc3\xa9;"[..], b"a\xe9;", &utf16, &[&[0xff, 0xfe], &utf16[..]].concat()] {
            assert_eq!(decode(bytes), "aé;");
        }
    }

    #[test]
    fn numbers_read_well() {
        assert_eq!([grouped(999), grouped(1_234_567)], ["999", "1,234,567"]);
        assert_eq!([percent(0.0), percent(1e-6), percent(0.65)], ["0%", "<0.01%", "65.0%"]);
    }
}
