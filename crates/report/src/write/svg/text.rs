//! The width of chart text, estimated without a font.

use unicode_width::UnicodeWidthChar;

use crate::write::inert;

/// At 12 px, in the widest font that a reader is likely to have.
pub fn width_of(text: &str) -> f64 {
    let of_letter = |c: char| match c {
        ' ' | '.' | ',' | ':' | ';' | '/' | '-' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' => 4.4,
        '%' | '+' | '−' | '=' | '@' | '…' | 'm' | 'w' | 'M' | 'W' => 11.4,
        'A'..='Z' => 8.8,
        _ => 7.7 * c.width().unwrap_or(1) as f64,
    };
    text.chars().map(of_letter).sum()
}

/// Shortened in the middle, as names that are too long often differ only at an end.
pub fn fitted(text: &str, room: f64) -> String {
    let letters: Vec<_> = inert(text).chars().collect();
    let keeping = |count: usize| -> String {
        letters[..count / 3].iter().chain(&['…']).chain(&letters[letters.len() - (count - count / 3)..]).collect()
    };
    if letters.len() <= 5 || width_of(text) <= room {
        return letters.into_iter().collect();
    }
    // No letter is narrower than 4 px.
    let max = ((room / 4.0) as usize).min(letters.len() - 1);
    (5..=max).rev().map(keeping).find(|it| width_of(it) <= room).unwrap_or_else(|| keeping(4))
}

/// On one line, or else on two.
pub fn wrapped(text: &str, room: f64) -> Vec<String> {
    let spaces = text.match_indices(' ').map(|(at, _)| at);
    match spaces.take_while(|at| width_of(&text[..*at]) <= room).last() {
        Some(at) if width_of(text) > room => vec![inert(&text[..at]), fitted(&text[at + 1..], room)],
        _ => vec![fitted(text, room)],
    }
}
