//! A folder of stored results, or a table with dates, as a history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tailmark_analysis::result::{ImportedRun, ResultKind, RunResult};
use tailmark_analysis::{DatedResult, History, RunSet};
use tailmark_core::{Warning, WarningCode};
use tailmark_util::file::{FileError, read_long_text};
use tailmark_util::text::printable;

use crate::assemble::assemble;
use crate::files::{AnyResult, kind_of, parse_result};
use crate::sources::{entries, name_of, of_aiperf};
use crate::tables::parse_runs;
use crate::{dated_table, join_aiperf, parse_foreign};

/// Of folders in the folder, as downloaded artifacts have.
const MAX_DEPTH: usize = 3;
const MAX_FILES: usize = 10_000;

#[derive(Default)]
struct Collection {
    results: Vec<DatedResult>,
    files: usize,
    /// Each result's time and figures.
    seen: BTreeSet<String>,
    /// The names of what is left out.
    copies: Vec<String>,
    undated: Vec<String>,
    of_other_kinds: Vec<String>,
    shards: Vec<String>,
    /// Of reading the tables.
    warnings: Vec<Warning>,
}

/// Each result is dated by its own start, whatever its file is called. `margin` is as in [`History::of`].
pub fn load_history(path: &Path, margin: f64) -> Result<History, FileError> {
    let mut found = Collection::default();
    match path.is_dir() {
        true => found.search(path, path, MAX_DEPTH)?,
        false if is_table(path) => {
            found.read_table(path, &printable(&path.file_name().unwrap_or_default().to_string_lossy(), 200))?
        }
        false => {}
    }
    let mut history = History::of(found.results, margin);
    let left_out = [
        (found.copies, "as a copy of another"),
        (found.undated, "without a date"),
        (found.of_other_kinds, "as no set of runs and no study"),
        (found.shards, "as only a shard, for `tailmark merge`"),
    ];
    history.warnings.extend(left_out.iter().filter_map(|(names, why)| History::left_out(names, why)));
    history.warnings.extend(found.warnings);
    Ok(history)
}

fn is_table(path: &Path) -> bool {
    path.is_file() && [".csv", ".tsv", ".txt"].iter().any(|ending| name_of(path).ends_with(ending))
}

impl Collection {
    fn search(&mut self, root: &Path, folder: &Path, depth: usize) -> Result<(), FileError> {
        let paths = entries(folder)?;
        let (paths, mut foreign) = (of_aiperf(&paths).unwrap_or(paths), Vec::new());
        let is_export = |table: &PathBuf| table.with_extension("json").exists();
        for path in &paths {
            let name = printable(&path.strip_prefix(root).unwrap_or(path).to_string_lossy(), 200);
            let ends_in = |endings: &[&str]| endings.iter().any(|ending| name_of(path).ends_with(ending));
            match () {
                // vLLM may write the same run again, for a dashboard.
                () if ends_in(&[".raw", ".pytorch.json"]) => {}
                () if path.is_dir() && depth > 0 => self.search(root, path, depth - 1)?,
                () if !path.is_file() => {}
                () if ends_in(&[".csv", ".tsv"]) && !is_export(path) => self.read_table(path, &name)?,
                () if ends_in(&[".json", ".jsonl"]) => foreign.extend(self.read(path, &name)?),
                () => {}
            }
            if self.files > MAX_FILES {
                return Err(FileError::new(root, format!("holds more results than the limit of {MAX_FILES} files")));
            }
        }
        join_aiperf(&mut foreign);
        for imported in foreign.into_iter().filter_map(|run| assemble(vec![run], Vec::new(), &[]).0) {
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
        let results = dated_table::results(&table, name).map_err(|why| FileError::new(path, why))?;
        if results.is_empty() {
            self.undated.push(name.into());
            return Ok(());
        }
        for result in results {
            let figures = result.side.trials.first().map(|trial| &trial.run.metrics);
            match self.seen.insert(format!("{} {:?} {figures:?}", result.at, result.table_series)) {
                true => self.results.push(result),
                false => self.copies.push(result.side.name),
            }
        }
        let of_reading = table.warnings.into_iter().filter(|warning| warning.code == WarningCode::TableRead);
        self.warnings.extend(of_reading.map(|it| Warning { message: format!("{name}: {}", it.message), ..it }));
        Ok(())
    }

    /// Gives the runs of another tool's file, since another file may belong to them.
    fn read(&mut self, path: &Path, name: &str) -> Result<Vec<ImportedRun>, FileError> {
        let refusal = |why: String| FileError::new(path, format!("{why} (or move it out of the folder)"));
        let text = read_long_text(path)?;
        self.files += 1;
        if let Some(runs) = parse_foreign(&text, name) {
            return runs.map_err(refusal);
        }
        match parse_result(&text) {
            // An import of runs that are no repeats has no summary.
            Ok(AnyResult::Measurement(result)) if result.plan.imported.is_some() && result.summary.is_empty() => {
                self.add_each_run(&result, Some(name));
            }
            Ok(AnyResult::Measurement(result)) if result.plan.shard.is_some() => self.shards.push(name.into()),
            Ok(AnyResult::Measurement(result)) => self.add(name, None, &result),
            Ok(AnyResult::Experiment(study)) => {
                for cell in &study.arms {
                    let result = RunResult { started_at: study.started_at, ..cell.result.clone() };
                    self.add(name, Some(printable(&cell.label(), 200)), &result);
                }
            }
            // Any other file of lines, such as a corpus, is no result.
            Err(_) if name_of(path).ends_with(".jsonl") => {}
            Err(_) if kind_of(path).is_some_and(|kind| kind != ResultKind::Experiment) => {
                self.of_other_kinds.push(name.into())
            }
            Err(why) => return Err(refusal(why)),
        }
        Ok(Vec::new())
    }

    /// `file` is the import that holds them, where they are not read from their own.
    fn add_each_run(&mut self, imported: &RunResult, file: Option<&str>) {
        for (number, run) in (1..).zip(&imported.runs) {
            let Some(origin) = &run.origin else { continue };
            let name = file.map_or_else(|| origin.name(), |file| format!("{file}:{number}"));
            let started_at = origin.started_at.unwrap_or_default();
            let alone = RunResult::new(origin.plan(), 0, imported.environment.clone(), started_at);
            self.add(&name, None, &RunResult { runs: vec![run.clone()], simulated: origin.simulated, ..alone });
        }
    }

    fn add(&mut self, name: &str, arm: Option<String>, result: &RunResult) {
        let figures = result.runs.first().map(|run| &run.metrics);
        if result.plan.imported.as_ref().is_some_and(|origin| origin.started_at.is_none()) {
            self.undated.push(name.into());
        } else if !self.seen.insert(format!("{} {arm:?} {figures:?}", result.started_at)) {
            self.copies.push(name.into());
        } else {
            self.results.push(DatedResult {
                at: result.started_at,
                arm,
                table_series: None,
                side: RunSet::of(name, result),
            });
        }
    }
}
