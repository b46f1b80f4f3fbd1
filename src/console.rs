//! Standard output for results, standard error for the rest. A reader that has gone away is no error.

use std::io::Write;
use std::sync::OnceLock;

use tailmark_core::Warning;
use tailmark_report::{self as view, Document, Style, text};
use tailmark_util::file::advice_for_room;
use tailmark_util::redact;
use tailmark_util::text::acts;

static LOST_OUTPUT: OnceLock<String> = OnceLock::new();

pub fn out(text: impl Into<Document>) {
    write_out(anstream::stdout(), &redact::outgoing(&text.into().terminal()));
}

fn write_out(mut stdout: impl Write, text: &str) {
    if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
        && let Some(advice) = advice_for_room(&error)
    {
        let _ = LOST_OUTPUT.set(format!("standard output can't be written: {error}; {advice}"));
    }
}

/// Why the file that takes standard output lacks some of it.
pub fn lost_output() -> Option<&'static str> {
    LOST_OUTPUT.get().map(String::as_str)
}

pub fn json(document: &impl serde::Serialize) {
    let text = redact::json(document).expect("results are plain data");
    // JSON escapes only the first 32 control characters. The others can stand nowhere but in a string.
    let mut inert = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\n' && acts(c) { inert += &format!("\\u{:04x}", u32::from(c)) } else { inert.push(c) }
    }
    write_out(std::io::stdout(), &(inert + "\n"));
}

/// A command's whole answer, as JSON or as text, and then its warnings.
pub fn answer(as_json: bool, document: &impl serde::Serialize, text: impl FnOnce() -> Document, warnings: &[Warning]) {
    if as_json {
        json(document)
    } else {
        out(text())
    }
    if !warnings.is_empty() {
        note(text!("\n{}", view::warnings(warnings)));
    }
}

/// A measurement's result, set apart from its progress and from its `warnings`.
pub fn result(as_json: bool, document: &impl serde::Serialize, text: impl FnOnce() -> Document, warnings: Document) {
    note("\n");
    answer(as_json, document, text, &[]);
    note(text!("\n{}", warnings));
}

pub fn note(text: impl Into<Document>) {
    let _ = anstream::stderr().write_all(redact::outgoing(&text.into().terminal()).as_bytes());
}

pub fn error(message: &str) {
    note(text!("{}: {}\n", Style::Bad.of("error"), tailmark_util::text::printable(message, 2000)));
}
