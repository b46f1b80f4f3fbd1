//! Standard output for results, standard error for the rest. A reader that has gone away is no error.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tailmark::output::Saved;
use tailmark_core::Warning;
use tailmark_report::{self as view, Document, Style, text};
use tailmark_util::file::advice_for_room;
use tailmark_util::redact;
use tailmark_util::text::acts;

use crate::{reply, screen};

/// Text is wrapped at the terminal's width, within these bounds.
const WIDTHS: (usize, usize) = (40, 100);

static LOST_OUTPUT: OnceLock<String> = OnceLock::new();
static IS_VERBOSE: AtomicBool = AtomicBool::new(false);

/// The variable does what the flag does, for scripts that call tailmark many times.
pub fn set_verbose(has_flag: bool) {
    let has_variable = std::env::var_os("TAILMARK_VERBOSE").is_some_and(|value| !value.is_empty() && value != "0");
    IS_VERBOSE.store(has_flag || has_variable, Relaxed);
}

pub fn is_verbose() -> bool {
    IS_VERBOSE.load(Relaxed)
}

/// How many of the `emitted` early warnings the final output leaves out. Without `--verbose` it ranks them all.
pub fn already_shown(emitted: usize) -> usize {
    if is_verbose() { emitted } else { 0 }
}

fn rendered(document: Document) -> String {
    let width = terminal_size::terminal_size().map_or(WIDTHS.1, |(width, _)| width.0.into());
    let text = if is_verbose() { document.terminal() } else { document.brief(width.clamp(WIDTHS.0, WIDTHS.1)) };
    redact::outgoing(&text).to_string()
}

pub fn out(text: impl Into<Document>) {
    write_out(anstream::stdout(), &rendered(text.into()));
}

fn write_out(mut stdout: impl Write, text: &str) {
    if let Err(error) = screen::without_block(|| stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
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
    reply::with(|reply| reply.data = redact::json(document).ok());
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
    if is_verbose() {
        note("\n");
    }
    answer(as_json, document, text, &[]);
    note(text!("\n{}", warnings));
}

/// Give all warnings in one call, since they are ranked together.
pub fn note(text: impl Into<Document>) {
    // For a calling program, what follows the answer is part of it, and not progress.
    if reply::with(|reply| reply.data.is_some()) == Some(true) {
        return out(text);
    }
    let text = rendered(text.into());
    let _ = screen::without_block(|| anstream::stderr().write_all(text.as_bytes()));
}

/// Says where a result was saved, and then `more`.
pub fn saved(saved: &Saved, more: &str) {
    reply::with(|reply| reply.saved = Some(saved.path.clone()));
    note(format!("{saved}{more}\n"));
}

pub fn error(message: &str) {
    note(text!("{}: {}\n", Style::Bad.of("error"), tailmark_util::text::printable(message, 2000)));
}
