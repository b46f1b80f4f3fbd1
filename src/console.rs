//! Standard output for results, standard error for the rest. A reader that has gone away is no error.

use std::io::{IsTerminal, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tailmark::EventSink;
use tailmark_analysis::result::Run;
use tailmark_core::{Phase, Progress, Warning};
use tailmark_report::{self as view, Document, Style, text};
use tailmark_util::file::advice_for_room;
use tailmark_util::redact;
use tailmark_util::text::acts;

use crate::signals::Signals;

const REDRAW_PERIOD: Duration = Duration::from_millis(200);
const LOG_PERIOD: Duration = Duration::from_secs(10);
const CLEAR_LINE: &str = "\r\x1b[K";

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

pub fn note(text: impl Into<Document>) {
    let _ = anstream::stderr().write_all(redact::outgoing(&text.into().terminal()).as_bytes());
}

pub fn error(message: &str) {
    note(text!("{}: {}\n", Style::Bad.of("error"), tailmark_util::text::printable(message, 2000)));
}

/// A line that is redrawn on a terminal, and a plain line now and then in a log.
pub struct ProgressBar<'a> {
    signals: &'a Signals,
    is_live: bool,
    /// Virtual time passes too quickly to be worth a line at each change of phase.
    logs_phases: bool,
    runs: u32,
    /// Begins each line.
    pub label: String,
    shown: (Instant, Option<(u32, Phase)>),
}

impl<'a> ProgressBar<'a> {
    pub fn new(signals: &'a Signals, runs: u32, is_real_time: bool) -> Self {
        let is_live = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { signals, is_live, logs_phases: is_real_time, runs, label: String::new(), shown: (Instant::now(), None) }
    }

    pub fn clear(&self) {
        if self.is_live {
            self.draw("");
        }
    }

    /// Shows `line`, unless one was shown a moment ago.
    pub fn status(&mut self, line: impl FnOnce() -> String) {
        if self.shown.0.elapsed() >= if self.is_live { REDRAW_PERIOD } else { LOG_PERIOD } {
            self.shown.0 = Instant::now();
            if self.is_live { self.draw(&line()) } else { note(&format!("{}\n", line())) }
        }
    }

    fn draw(&self, line: &str) {
        // A line that wrapped could not be drawn over.
        let width = terminal_size::terminal_size_of(std::io::stderr()).map_or(80, |(width, _)| width.0.into());
        let line: String = line.chars().take(usize::saturating_sub(width, 1)).collect();
        let _ = std::io::stderr().write_all(format!("{CLEAR_LINE}{line}").as_bytes());
    }
}

impl EventSink for ProgressBar<'_> {
    fn is_interrupted(&self) -> bool {
        self.signals.were_received()
    }

    fn progress(&mut self, progress: &Progress) {
        let stage = Some((progress.run, progress.phase));
        let is_new_stage = self.logs_phases && stage != self.shown.1 && progress.phase != Phase::Drain;
        if !is_new_stage && self.shown.0.elapsed() < if self.is_live { REDRAW_PERIOD } else { LOG_PERIOD } {
            return;
        }
        self.shown = (Instant::now(), stage);
        let line =
            self.label.clone() + &view::run::progress(progress, self.is_live && self.label.is_empty()).terminal();
        if self.is_live { self.draw(&line) } else { note(&format!("{line}\n")) }
    }

    fn run_ended(&mut self, index: u32, run: &Run) {
        self.clear();
        note(text!("{}{}\n", &self.label, view::run::ended(index, self.runs, run)));
    }
}
