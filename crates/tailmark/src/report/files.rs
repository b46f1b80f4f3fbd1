//! A report of stored results, and the files that it goes to.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tailmark_analysis::{History, HistorySeries};
use tailmark_store::files::kind_of;
use tailmark_store::{AnyResult, import, load_history, load_run_set};
use tailmark_util::file::shown;
use tailmark_util::text::printable;

use super::builder::{MAX_RESULTS, ReportBuilder};
use super::{Report, ReportFormat, grouped_by};
use crate::error::{Error, refuse_if};
use crate::open::{NamedResult, open};
use crate::output::require_no_measurement;
use crate::spec::{Key, Spec, VerdictSpec};

const DEFAULT_OUTPUT: &str = "report.html";

crate::spec! {
    /// Which stored results to report, and where to.
    pub struct ReportSpec with adjusted {
        /// Results of any kind, tables of runs, other tools' results, or EXPERIMENT.json:ARM. Each is compared with the first of its kind. One folder, or one table with dates, is shown as a history
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// Where to write it: .html, .md or .xml (JUnit); may be repeated [default: report.html]
        output: Vec<PathBuf> = key(CommandLine, Harmless).short('o').value("FILE");
        /// The format, whatever the file's extension. Without --output, it goes to standard output
        format: Option<ReportFormat> = key(Own, Harmless).value("html|markdown|junit");
        /// The title of the page or the Markdown [default: from the results]
        title: Option<String> = key(Own, Harmless).value("TEXT");
        /// The run whose timeline and waterfall are drawn [default: the one with the slowest tail]
        run: Option<NonZeroUsize> = key(Own, Harmless).value("N");
        verdict: VerdictSpec;
    }
}

fn adjusted(key: Key) -> Key {
    let help = "How an inconclusive gate counts in JUnit and in the exit code \
                [default: skipped, and 3]";
    if key.flag == "on-inconclusive" { key.requires(&[]).help(help) } else { key }
}

impl ReportSpec {
    /// Where the report is to go, and as what. `None` stands for standard output.
    pub fn outputs(&self) -> Result<Vec<(Option<PathBuf>, ReportFormat)>, Error> {
        let to_file = |path: &PathBuf| Ok((Some(path.clone()), self.format_of(path)?));
        match (&self.output[..], self.format) {
            ([], Some(format)) => Ok(vec![(None, format)]),
            ([], None) => Ok(vec![to_file(&DEFAULT_OUTPUT.into())?]),
            (paths, _) => paths.iter().map(to_file).collect(),
        }
    }

    fn format_of(&self, output: &Path) -> Result<ReportFormat, Error> {
        let refusal = |why: &str| Error::usage(format!("--output: {} {why}", shown(output)));
        let by_ending = match output.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "html" | "htm" => Some(ReportFormat::Html),
            "md" | "markdown" => Some(ReportFormat::Markdown),
            "xml" => Some(ReportFormat::Junit),
            "json" | "jsonl" | "csv" | "tsv" => {
                let why = "may hold a measurement, which a report must not replace; end its name in .html, .md or .xml";
                return Err(refusal(why));
            }
            _ => None,
        };
        let format =
            self.format.or(by_ending).ok_or_else(|| refusal("ends in none of .html, .md and .xml; give --format"))?;
        require_no_measurement(output, &self.files)?;
        Ok(format)
    }

    /// Reads the results and makes the report, with what its [`outputs`](Self::outputs) need. Writes nothing.
    pub fn run(&self) -> Result<Report, Error> {
        self.validate()?;
        let (count, advice) = (self.files.len(), "give runs of one setting as a folder");
        refuse_if!(count > MAX_RESULTS, "{count} files are over the limit of {MAX_RESULTS}; {advice}");
        let mut builder = ReportBuilder::new(&self.verdict);
        builder.page.title =
            self.title.as_deref().map(|title| printable(title.trim(), 200)).filter(|it| !it.is_empty());
        builder.draws_requests = self.outputs()?.iter().any(|(_, format)| *format == ReportFormat::Html);
        builder.drawn_run = self.run.map(usize::from);
        if let [path] = &self.files[..]
            && let Some(history) = self.history(path)?
        {
            return builder.finish_with_history(history);
        }
        for (kind, paths) in grouped_by(self.files.iter().cloned(), |path| kind_of(path)) {
            let pooled = if kind.is_none() && !builder.has_gate() { pool(&paths)? } else { None };
            builder.is_pooled = pooled.is_some();
            builder.add(pooled.map_or_else(|| paths.iter().map(open).collect(), |it| Ok(vec![it]))?)?;
        }
        Ok(builder.finish())
    }

    /// Of a folder or a table, if it holds any dated result.
    fn history(&self, path: &Path) -> Result<Option<History>, Error> {
        let history = load_history(path, self.verdict.margin)?;
        // A few rows, or a few files of another tool, are more likely repeats of one measurement.
        let is_own = |series: &HistorySeries| {
            series.table_series.is_none() && series.results.iter().any(|it| it.setup.plan.imported.is_none())
        };
        let fails_gate = !self.verdict.fail_on_regression.is_empty() && !history.invalid_at_end.is_empty();
        Ok((fails_gate || history.series.iter().any(|series| series.is_tested || is_own(series))).then_some(history))
    }
}

/// Other tools write a file for each run, so several such files are read as one result.
fn pool(paths: &[PathBuf]) -> Result<Option<NamedResult>, Error> {
    let are_files = paths.len() > 1 && paths.iter().all(|path| !path.is_dir());
    let Some(Ok(imported)) = are_files.then(|| import(paths)) else { return Ok(None) };
    let mut pooled = NamedResult::of_runs(load_run_set(paths)?, &paths[0]);
    pooled.result = Some(AnyResult::Run(imported.measurement.into()));
    Ok(Some(pooled))
}
