//! The log beside the result of a stage's command: what that command would have printed.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anstream::adapter::strip_str;
use tailmark_report::{self as view, Document, ViewOptions, text};
use tailmark_store::AnyResult;
use tailmark_util::redact;

use super::secrets::Secrets;
use crate::event::Event;
use crate::stored::{noise_of, view_of};

const PROGRESS_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct StageLog {
    result: PathBuf,
    secrets: Secrets,
    /// Begins each line of progress.
    label: String,
    written_at: Instant,
}

impl StageLog {
    pub fn beside(result: &Path, secrets: &Secrets) -> Self {
        Self { result: result.into(), secrets: secrets.clone(), label: String::new(), written_at: Instant::now() }
    }

    /// Adds a line for each run or step, and one of progress now and then.
    pub fn follow(&mut self, event: Event) {
        let is_due = || self.written_at.elapsed() >= PROGRESS_PERIOD;
        let line = match event {
            Event::LoadStarted(name) => return self.label = format!("{name}: "),
            Event::RunEnded { index, runs, run } => view::run::ended(index, runs, run),
            Event::StepEnded(step) => view::capacity::step(step),
            Event::Progress { progress, .. } if is_due() => view::run::progress(progress),
            Event::Answered { done, planned, failed, left } if is_due() => {
                view::eval::progress(done, planned, failed, left)
            }
            _ => return,
        };
        self.written_at = Instant::now();
        self.append(text!("{}{}\n", &self.label, line));
    }

    /// Adds the tables and warnings of whatever was saved, and then the exit code with its reason.
    pub fn close(&self, ended: Option<&(u8, String)>, all_metrics: bool) {
        if let Ok(result) = AnyResult::read(&self.result) {
            self.append(text!("\n{}\n", printed(&result, &self.result, all_metrics)));
        }
        self.append(ended.map_or("It did not finish.\n".into(), |(code, why)| {
            format!("Exit code {code}: {}\n", if why.is_empty() { "passed" } else { why })
        }));
    }

    fn append(&self, text: impl Into<Document>) {
        let text = self.secrets.hide(&strip_str(&text.into().terminal()).to_string());
        let log =
            std::fs::File::options().create(true).append(true).mode(0o600).open(self.result.with_extension("log"));
        // The verdict stands without its log.
        let _ = log.and_then(|mut log| log.write_all(redact::outgoing(&text).as_bytes()));
    }
}

/// The result, its comparison with a baseline, and the warnings of both.
fn printed(result: &AnyResult, path: &Path, all_metrics: bool) -> Document {
    let (view, noise) = (view_of(result), noise_of(result, path));
    Document::spaced([view.text(ViewOptions { all_metrics, noise: noise.as_ref() }), view.warnings(0)])
}
