//! A folder of stored results, or a table with dates, as a history.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use tailmark_analysis::result::{ImportedRun, ResultKind, RunResult};
use tailmark_analysis::{DatedResult, History, RunSet};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::FileError;
use tailmark_util::file::read_long_text;
use tailmark_util::text::printable;

use super::imported::{assemble, result_of};
use super::sources::{DASHBOARD_COPY, of_aiperf};
use crate::files::folder::{MAX_DEPTH, ends_in, entries};
use crate::files::{is_being_written, kind_of};
use crate::import::join_aiperf;
use crate::tables::dated::dated_results;
use crate::tables::parse_runs;
use crate::{AnyResult, parse_foreign};

const MAX_FILES: usize = 10_000;

#[derive(Default)]
struct Collection {
    results: Vec<DatedResult>,
    files: usize,
    /// Each result's time and metrics.
    seen: BTreeSet<String>,
    /// The names of what is left out.
    copies: Vec<String>,
    undated: Vec<String>,
    of_other_kinds: Vec<String>,
    shards: Vec<String>,
    running: Vec<String>,
    /// Of reading the tables.
    warnings: Vec<Warning>,
}

/// Each result is dated by its own start, whatever its file is called. `margin` is as in [`History::of`].
pub fn load_history(path: &Path, margin: f64) -> Result<History, FileError> {
    let mut found = Collection::default();
    if path.is_dir() {
        found.search(path, path, MAX_DEPTH)?;
    } else if path.is_file() && ends_in(path, &[".csv", ".tsv", ".txt"]) {
        found.read_table(path, &printable(&path.file_name().unwrap_or_default().to_string_lossy(), 200))?;
    }
    let mut history = History::of(found.results, margin);
    let left_out = [
        (found.copies, "as a duplicate"),
        (found.undated, "without a date"),
        (found.of_other_kinds, "because a history takes only runs and experiments"),
        (found.running, "as still running"),
        (found.shards, "as a shard that needs `tailmark merge`"),
    ];
    history.warnings.extend(left_out.iter().filter_map(|(names, why)| History::left_out(names, why)));
    history.warnings.extend(found.warnings);
    Ok(history)
}

impl Collection {
    fn search(&mut self, root: &Path, folder: &Path, depth: usize) -> Result<(), FileError> {
        let paths = entries(folder)?;
        let (paths, mut foreign) = (of_aiperf(&paths).unwrap_or(paths), Vec::new());
        let is_export = |table: &PathBuf| table.with_extension("json").exists();
        for path in &paths {
            let name = printable(&path.strip_prefix(root).unwrap_or(path).to_string_lossy(), 200);
            match () {
                () if ends_in(path, &[".raw", DASHBOARD_COPY]) => {}
                () if path.is_dir() && depth > 0 => self.search(root, path, depth - 1)?,
                () if !path.is_file() => {}
                () if ends_in(path, &[".csv", ".tsv"]) && !is_export(path) => self.read_table(path, &name)?,
                () if ends_in(path, &[".json", ".jsonl"]) => foreign.extend(self.read(path, &name)?),
                () => {}
            }
            if self.files > MAX_FILES {
                return Err(FileError::new(root, format!("holds more results than the limit of {MAX_FILES} files")));
            }
        }
        join_aiperf(&mut foreign);
        for imported in foreign.into_iter().filter_map(|run| assemble(vec![run], None, &[]).0) {
            self.add_each_run(&imported.measurement, None);
        }
        Ok(())
    }

    fn read_table(&mut self, path: &Path, name: &str) -> Result<(), FileError> {
        self.files += 1;
        let text = read_long_text(path)?;
        let table = match parse_runs(&text) {
            Ok(table) => table,
            // It may be something else, such as a trace.
            Err(why) => {
                self.warnings.push(Warning::new(WarningCode::RunsLeftOut, format!("{name} is left out: {why}")));
                return Ok(());
            }
        };
        let results = dated_results(&table, name).map_err(FileError::of(path))?;
        if results.is_empty() {
            self.undated.push(name.into());
            return Ok(());
        }
        results.into_iter().for_each(|result| self.add_unless_copy(result));
        let of_reading = table.warnings.into_iter().filter(|warning| warning.code == WarningCode::TableRead);
        self.warnings.extend(of_reading.map(|it| Warning { message: format!("{name}: {}", it.message), ..it }));
        Ok(())
    }

    /// Another tool's runs are returned and not added, since AIPerf spreads one run over two files.
    fn read(&mut self, path: &Path, name: &str) -> Result<Vec<ImportedRun>, FileError> {
        let refusal = |why: &dyn Display| FileError::new(path, format!("{why} (or move it out of the folder)"));
        let (is_running, text) = (is_being_written(path), read_long_text(path)?);
        self.files += 1;
        if let Some(runs) = parse_foreign(&text, name) {
            return runs.map_err(|why| refusal(&why));
        }
        match AnyResult::parse(&text).map(|result| result.running_if(is_running)) {
            Ok(result) if result.is_running() => self.running.push(name.into()),
            // An import of runs that are no repeats has no summary.
            Ok(AnyResult::Run(result)) if result.plan.imported.is_some() && result.summary.is_empty() => {
                self.add_each_run(&result, Some(name));
            }
            Ok(AnyResult::Run(result)) if result.plan.shard.is_some() => self.shards.push(name.into()),
            Ok(AnyResult::Run(result)) => self.add(name, None, &result),
            Ok(AnyResult::Experiment(experiment)) => {
                for arm in &experiment.arms {
                    let mut result = arm.result.clone();
                    result.started_at = experiment.started_at;
                    self.add(name, Some(printable(&arm.label(), 200)), &result);
                }
            }
            // Any other file of lines, such as a corpus, is no result.
            _ if ends_in(path, &[".jsonl"]) => {}
            Err(why) if kind_of(path).is_none_or(|kind| kind == ResultKind::Experiment) => return Err(refusal(&why)),
            _ => self.of_other_kinds.push(name.into()),
        }
        Ok(Vec::new())
    }

    /// `file` is the import that holds them, where they are not read from their own.
    fn add_each_run(&mut self, imported: &RunResult, file: Option<&str>) {
        for (number, run) in (1..).zip(&imported.runs) {
            let Some(origin) = &run.origin else { continue };
            let name = file.map_or_else(|| origin.name(), |file| format!("{file}:{number}"));
            self.add(&name, None, &result_of(origin, vec![run.clone()], &imported.environment, <_>::default()));
        }
    }

    fn add(&mut self, name: &str, arm: Option<String>, result: &RunResult) {
        if result.plan.imported.as_ref().is_some_and(|origin| origin.started_at.is_none()) {
            return self.undated.push(name.into());
        }
        let set = RunSet::of(name, result);
        self.add_unless_copy(DatedResult { at: result.started_at, arm, table_series: None, run_set: set });
    }

    fn add_unless_copy(&mut self, result: DatedResult) {
        let metrics = result.run_set.entries.first().map(|entry| &entry.run.metrics);
        let label = result.table_series.as_ref().or(result.arm.as_ref());
        match self.seen.insert(format!("{} {label:?} {metrics:?}", result.at)) {
            true => self.results.push(result),
            false => self.copies.push(result.run_set.name),
        }
    }
}
