//! `tailmark report`

mod kinds;
mod output;
pub mod runs;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use tailmark::spec::{Key, VerdictSpec};
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::{History, HistorySeries};
use tailmark_core::GateOutcome;
use tailmark_report::Report;
use tailmark_store::files::kind_of;

use self::output::Format;
pub use self::output::write;
use crate::console;
use crate::exit::{CliError, Exit, Outcome, VerdictExit};

const MAX_FILES: usize = 100;

tailmark::spec! {
    pub struct Args with adjusted {
        /// Results of any kind, tables of runs, other tools' results, or STUDY.json:ARM. Each is set against the first of its kind. One folder, or one table with dates, by itself is a history
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// Where to write it: .html, .md or .xml (JUnit); may be repeated [default: report.html]
        output: Vec<PathBuf> = key(CommandLine, Harmless).short('o').value("FILE");
        /// The format, whatever the file's ending. Without --output, it goes to standard output
        format: Option<Format> = key(Own, Harmless).value("html|markdown|junit");
        /// The run whose timeline and waterfall are drawn [default: that with the slowest tail]
        run: Option<NonZeroUsize> = key(Own, Harmless).value("N");
        verdict: VerdictSpec;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
"on-inconclusive" => key.requires(&[]).help("What a gate that can't decide is in JUnit, and for the exit code of --fail-on-regression [default: skipped, and 3]"),
        _ => key,
    }
}

/// A page being filled.
struct ReportBuilder<'a> {
    args: &'a Args,
    page: Report,
    /// Only HTML draws single requests, and reading them takes the time.
    wants_requests: bool,
    /// The worst that `--fail-on-regression` found.
    gate: Option<GateOutcome>,
    has_too_many_errors: bool,
}

impl ReportBuilder<'_> {
    fn has_gate(&self) -> bool {
        !self.args.verdict.fail_on_regression.is_empty()
    }

    /// Results that can't be compared are still shown, unless a gate was asked for.
    fn compared<T>(&mut self, comparison: Result<T, CliError>) -> Result<Option<T>, CliError> {
        match comparison {
            Ok(comparison) => Ok(Some(comparison)),
            Err(fault) if self.has_gate() => Err(fault),
            Err(fault) => {
                self.page.add_refusal(&fault.message);
                Ok(None)
            }
        }
    }

    /// A gate on the command line takes the place of the one that a result was measured under.
    fn supersede<T>(&self, stored: &mut Option<T>) {
        stored.take_if(|_| self.has_gate());
    }

    fn heed(&mut self, gate: Option<GateOutcome>) {
        self.gate = self.gate.max(gate);
    }

    /// Of one folder or table by itself, if it holds any dated result.
    fn history(&self) -> Result<Option<History>, CliError> {
        let [path] = &self.args.files[..] else { return Ok(None) };
        if self.has_gate() {
            return Ok(None);
        }
        let history = tailmark_store::load_history(path, self.args.verdict.margin)?;
        // A few rows, or a few files of another tool, are more likely repeats of one measurement.
        let is_own = |track: &HistorySeries| {
            track.table_series.is_none() && track.results.iter().any(|it| it.setup.plan.imported.is_none())
        };
        let is_history = |track: &HistorySeries| track.is_tested || is_own(track);
        Ok(history.tracks.iter().any(is_history).then_some(history))
    }

    fn add(&mut self, kind: Option<ResultKind>, paths: &[PathBuf]) -> Result<(), CliError> {
        if self.has_gate() && (paths.len() < 2 || kind == Some(ResultKind::Experiment)) {
            return Err(CliError::usage(format!(
                "--fail-on-regression needs a baseline and a result of the same kind, such as two arms as STUDY.json:ARM; \
                 without it, {} shows the gate that it was measured under",
                super::compare::name_of(&paths[0])
            )));
        }
        match kind {
            None => self.add_runs(paths),
            Some(ResultKind::Experiment) => paths.iter().try_for_each(|path| self.add_study(path)),
            Some(ResultKind::SimSweep) => self.add_sim_sweeps(paths),
            Some(ResultKind::Sweep) => self.add_sweeps(paths),
            Some(ResultKind::Capacity) => self.add_searches(paths),
            Some(kind @ (ResultKind::Eval | ResultKind::Drift)) => self.add_answers(kind, paths),
        }
    }
}

pub fn run(args: &Args) -> Outcome {
    if args.files.len() > MAX_FILES {
        let count = args.files.len();
        return Err(CliError::usage(format!(
            "{count} files are over the limit of {MAX_FILES}; give runs of one setting as a folder"
        )));
    }
    let outputs = output::plan(&args.output, args.format, &args.files)?;
    let wants_requests = outputs.iter().any(|(_, format)| *format == Format::Html);
    let mut desk = ReportBuilder {
        args,
        page: Report::new(args.verdict.all_metrics),
        wants_requests,
        gate: None,
        has_too_many_errors: false,
    };
    let mut kinds: Vec<(Option<ResultKind>, Vec<PathBuf>)> = Vec::new();
    for (path, kind) in args.files.iter().map(|path| (path.clone(), kind_of(path))) {
        match kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, paths)) => paths.push(path),
            None => kinds.push((kind, vec![path])),
        }
    }
    match desk.history()? {
        Some(history) => desk.page.add_history(&history),
        None => kinds.iter().try_for_each(|(kind, paths)| desk.add(*kind, paths))?,
    }
    let undecided = match args.verdict.when_undecided() {
        Exit::Fine => GateOutcome::Pass,
        Exit::Failed => GateOutcome::Fail,
        _ => GateOutcome::Inconclusive,
    };
    for (path, format) in outputs {
        let text = match format {
            Format::Html => desk.page.html(),
            Format::Markdown => desk.page.markdown(),
            Format::Junit => desk.page.junit(undecided),
        };
        match path {
            Some(path) => console::note(&output::write(&path, &text)?),
            None => console::out(&text),
        }
    }
    if desk.has_gate() && desk.has_too_many_errors {
        return Err(CliError::no_measurement("too many requests of the gated result failed").under(desk.gate));
    }
    args.verdict.outcome(desk.gate, None)
}
