//! The log beside the result of a stage's command: what that command would have printed.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anstream::adapter::strip_str;
use tailmark_analysis::result::eval::EvalCommon;
use tailmark_report::{self as view, Document, text};
use tailmark_store::AnyResult;
use tailmark_util::redact;

use super::secrets::Secrets;
use crate::event::Event;
use crate::run::add_noise;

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
            Event::Progress { progress, .. } if is_due() => view::run::progress(progress, false),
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
            self.append(text!("\n{}\n", view_of(result, &self.result, all_metrics)));
        }
        self.append(ended.map_or("It did not run to its end.\n".into(), |(code, why)| {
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
fn view_of(result: AnyResult, path: &Path, all_metrics: bool) -> Document {
    let of_answers = |own: Document, common: &EvalCommon| {
        let comparison = common.comparison.as_ref();
        let warnings: Vec<_> =
            common.warnings.iter().chain(comparison.iter().flat_map(|it| &it.warnings)).cloned().collect();
        [own, comparison.map(view::eval::comparison).into(), view::warnings(&warnings)]
    };
    Document::spaced(match result {
        AnyResult::Run(run) => {
            let (_, noise) = add_noise(&mut run.clone(), Some(path));
            [view::run::measurement(&run, &noise, all_metrics), <_>::default(), view::run::all_warnings(&run, 0)]
        }
        AnyResult::Sweep(sweep) => {
            let comparison =
                sweep.comparison.as_ref().map(|it| view::sweep::comparison(it, &sweep.series.plan, all_metrics));
            [view::sweep::result(&sweep), comparison.into(), view::sweep::warnings(&sweep, 0)]
        }
        AnyResult::Capacity(search) => {
            [view::capacity::result(&search), <_>::default(), view::capacity::warnings(&search, 0)]
        }
        AnyResult::Eval(eval) => of_answers(view::eval::result(&eval), &eval.common),
        AnyResult::Drift(drift) => of_answers(view::drift::result(&drift), &drift.common),
        AnyResult::Experiment(_) | AnyResult::SimSweep(_) => <_>::default(),
    })
}
