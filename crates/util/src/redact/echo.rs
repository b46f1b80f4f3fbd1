//! Text that a server repeats. It may escape it in many ways, so only letters and digits are compared.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

use super::HIDDEN;

/// The bytes of letters that are matched at a time.
const PIECE: usize = size_of::<u64>();
/// A shorter match, in bytes of the message, may be a word that it has in common with the prompt.
const MIN_ECHO: usize = 12;
const FILTER_BITS: u32 = 13;

/// Those of JSON, Python, Rust, Go, URLs and HTML, escaped once or more.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let bytes = r"(?:(?:\\+x|%)[[:xdigit:]]{2})+|(?:\\+[23][0-7]{2})+";
    let characters = r"(?:\\+u[[:xdigit:]]{4})+|\\+U[[:xdigit:]]{8}|\\+u\{[[:xdigit:]]+\}|&#x[[:xdigit:]]+;|&#[0-9]+;";
    Regex::new(&format!(r"{bytes}|{characters}|\\+[bfnrt]|&(?:quot|amp|apos|lt|gt);")).expect("the pattern is sound")
});

/// Empty for a space or punctuation that has an escape of its own.
fn unescape(escape: &str) -> String {
    let groups = |radix| escape.split(move |c: char| !c.is_digit(radix));
    let numbers = |radix| groups(radix).filter_map(move |digits| u32::from_str_radix(digits, radix).ok());
    let characters = |radix| numbers(radix).filter_map(char::from_u32).collect();
    // Python writes é as \xe9 in a string, and as \xc3\xa9 in bytes.
    let bytes = |radix| String::from_utf8(numbers(radix).map(|it| it as u8).collect()).unwrap_or(characters(radix));
    match escape.trim_start_matches('\\').as_bytes() {
        [b'x' | b'%', ..] => bytes(16),
        [b'2' | b'3', ..] => bytes(8),
        [b'U', ..] | [b'u', b'{', ..] | [b'&', b'#', b'x', ..] => characters(16),
        [b'&', b'#', ..] => characters(10),
        [b'u', ..] => String::from_utf16_lossy(&numbers(16).map(|it| it as u16).collect::<Vec<_>>()),
        _ => String::new(),
    }
}

/// Gives each byte of the unescaped text, other than ASCII spaces and punctuation, with where it stands.
fn for_each_letter(text: &str, mut each: impl FnMut(u8, Range<usize>)) {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let mut done = 0;
    for escape in ESCAPE.find_iter(text).map(|found| found.range()).chain(std::iter::once(text.len()..text.len())) {
        let plain = (done..).zip(text[done..escape.start].bytes());
        plain.filter(|(_, byte)| is_letter(byte)).for_each(|(at, byte)| each(byte, at..at + 1));
        unescape(&text[escape.clone()]).bytes().filter(is_letter).for_each(|byte| each(byte, escape.clone()));
        done = escape.end;
    }
}

fn letters(text: &str) -> (Vec<u8>, Vec<Range<usize>>) {
    let mut letters = Vec::new();
    for_each_letter(text, |byte, place| letters.push((byte, place)));
    letters.into_iter().unzip()
}

/// With `mark` for each stretch of `shortest` bytes or more that `places` cover.
fn replaced(text: &str, places: impl Iterator<Item = Range<usize>>, shortest: usize, mark: &str) -> String {
    let mut is_covered = vec![false; text.len()];
    places.for_each(|place| is_covered[place].fill(true));
    let characters: Vec<_> = text.char_indices().map(|(at, c)| (is_covered[at], c)).collect();
    let shown = |stretch: &[(bool, char)]| {
        let own: String = stretch.iter().map(|(_, c)| c).collect();
        if stretch[0].0 && own.len() >= shortest { mark.into() } else { own }
    };
    characters.chunk_by(|a, b| a.0 == b.0).map(shown).collect()
}

pub(super) fn without_escaped(text: String, secrets: &[String]) -> String {
    if secrets.is_empty() || !text.contains(['\\', '%', '&']) {
        return text;
    }
    let ((all, places), mut found) = (letters(&text), Vec::new());
    for secret in secrets.iter().map(|secret| letters(secret).0).filter(|secret| secret.len() >= PIECE) {
        found.extend(memmem::find_iter(&all, &secret).map(|at| places[at].start..places[at + secret.len() - 1].end));
    }
    replaced(&text, found.into_iter(), 0, HIDDEN)
}

/// A server's message without what it repeats of `prompt`, which may be in JSON. The time is linear in both.
pub fn without_prompt(message: &str, prompt: &str) -> String {
    let (all, places) = letters(message);
    let pieces: Vec<_> = all.windows(PIECE).map(|piece| piece.iter().copied().fold(0, shifted)).collect();
    let slot = |piece: u64| (piece.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - FILTER_BITS)) as usize;
    let mut may_match = [false; 1 << FILTER_BITS];
    pieces.iter().for_each(|piece| may_match[slot(*piece)] = true);
    let mut is_echo: std::collections::BTreeMap<_, _> = pieces.iter().map(|piece| (*piece, false)).collect();
    let mut piece = 0;
    for_each_letter(prompt, |byte, _| {
        piece = shifted(piece, byte);
        if may_match[slot(piece)] {
            is_echo.entry(piece).and_modify(|is_echo| *is_echo = true);
        }
    });
    let echoes = (0..pieces.len()).filter(|at| is_echo[&pieces[*at]]);
    replaced(message, echoes.map(|at| places[at].start..places[at + PIECE - 1].end), MIN_ECHO, "[prompt]")
}

fn shifted(piece: u64, byte: u8) -> u64 {
    piece << u8::BITS | u64::from(byte)
}
