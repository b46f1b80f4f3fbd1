//! Other tools' runs, as a result.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tailmark_analysis::result::{ImportedRun, ReproducibilityVerdict, Run, RunResult};
use tailmark_analysis::{RunEntry, RunSet, analyse_imported, conclude, is_one_setting};
use tailmark_core::{Environment, ImportSource, RequestRecord, Warning, WarningCode};
use tailmark_util::FileError;
use tailmark_util::text::{counted, printable};

use super::sources::{Content, read_all};
use crate::files::{RECORDS_PER_WRITE, Store};
use crate::import::join_aiperf;

pub struct Imported {
    /// Each run has its `origin`. Runs that are no repeats of one setting have no summary.
    pub measurement: RunResult,
    /// For each run; empty where its file had only a summary.
    pub records: Vec<Vec<RequestRecord>>,
}

/// The results of other tools in these files and folders. `FILE:N` is one run of a file of several.
pub fn import(paths: &[PathBuf]) -> Result<Imported, FileError> {
    let (mut runs, mut first_file) = (Vec::new(), None);
    let is_in_folder = |file: &PathBuf| !paths.contains(file) && paths.iter().any(|path| path.is_dir());
    for (file, content) in read_all(paths)? {
        match content {
            Content::Foreign(more) => runs.extend(more),
            // An earlier import may lie in the folder that it came from.
            Content::Result(result, _) if result.plan.imported.is_some() && is_in_folder(&file) => continue,
            Content::Table(_) => {
                return Err(FileError::new(&file, "is a table, which every command reads without an import"));
            }
            _ => return Err(FileError::new(&file, "is tailmark's own result, which needs no import")),
        }
        first_file.get_or_insert(file);
    }
    let first = paths.first().map_or(Path::new(""), PathBuf::as_path);
    let (imported, _) = assemble(runs, first_file.as_deref(), &[]);
    imported.ok_or_else(|| FileError::new(first, "holds no result of another tool"))
}

/// Leaves out copies of each other and of the `known` runs, and warns of those. Undated runs get the date of `file`.
pub(crate) fn assemble(
    mut foreign: Vec<ImportedRun>,
    file: Option<&Path>,
    known: &[RunEntry],
) -> (Option<Imported>, Vec<Warning>) {
    join_aiperf(&mut foreign);
    if foreign.iter().all(|run| run.origin.started_at.is_some()) {
        foreign.sort_by_key(|run| run.origin.started_at);
    }
    let first = foreign.first().map(|run| run.origin.clone());
    let (mut runs, mut records, mut warnings) = (Vec::<Run>::new(), Vec::new(), Vec::new());
    for one in foreign {
        let run = analyse_imported(&one);
        let is_copy =
            |other: &Run| other.origin.is_some() && other.stated == run.stated && other.metrics == run.metrics;
        if runs.iter().chain(known.iter().map(|entry| &entry.run)).any(is_copy) {
            warnings.push(left_out_as_copy(&one.origin.name()));
        } else {
            runs.push(run);
            records.push(one.records);
        }
    }
    let Some(first) = first.filter(|_| !runs.is_empty()) else { return (None, warnings) };
    let saved_at = || file?.metadata().and_then(|found| found.modified()).ok()?.try_into().ok();
    let environment = Environment { tailmark: env!("CARGO_PKG_VERSION").into(), ..Environment::default() };
    let mut measurement = result_of(&first, runs, &environment, saved_at().unwrap_or_default());
    measurement.plan.repeat = NonZeroU32::new(records.len() as u32).unwrap_or(NonZeroU32::MIN);
    measurement.warnings = warnings.clone();
    conclude(&mut measurement);
    if !measurement.runs.iter().flat_map(|run| &run.origin).all(|origin| is_one_setting(&first, origin)) {
        withhold_summary(&mut measurement);
    }
    (Some(Imported { measurement, records }), warnings)
}

/// A finished result of imported runs, without their summary. `date` stands in for a start that `first` lacks.
pub(super) fn result_of(first: &ImportSource, runs: Vec<Run>, environment: &Environment, date: Timestamp) -> RunResult {
    let mut result = RunResult::new(first.plan(), 0, environment.clone(), first.started_at.unwrap_or(date));
    result.simulated = runs.iter().flat_map(|run| &run.origin).any(|origin| origin.simulated);
    (result.partial, result.runs) = (false, runs);
    result
}

/// Splits imported runs into the repeats of each setting. `set` is that of `measurement`.
pub fn by_setting(set: RunSet, measurement: RunResult) -> Vec<(RunSet, RunResult)> {
    let mut groups: Vec<(&ImportSource, Vec<usize>)> = Vec::new();
    for (index, origin) in measurement.runs.iter().enumerate().filter_map(|(at, run)| Some((at, run.origin.as_ref()?)))
    {
        match groups.iter_mut().find(|(first, _)| is_one_setting(first, origin)) {
            Some((_, indices)) => indices.push(index),
            None => groups.push((origin, vec![index])),
        }
    }
    if groups.len() < 2 {
        return vec![(set, measurement)];
    }
    let part = |(first, indices): (&ImportSource, Vec<usize>)| {
        let runs = indices.iter().map(|index| measurement.runs[*index].clone()).collect();
        let mut part = result_of(first, runs, &measurement.environment, measurement.started_at);
        conclude(&mut part);
        let more = if indices.len() > 1 { format!(" and {} more", indices.len() - 1) } else { String::new() };
        let mut own = RunSet { name: printable(&first.name(), 200) + &more, ..RunSet::default() };
        own.add(&part, |at| set.entries[indices[at]].records.clone());
        let held = |index: usize| set.held_records.get(&(index + 1)).cloned();
        own.held_records.extend((1..).zip(indices).filter_map(|(number, index)| Some((number, held(index)?))));
        (own, part)
    };
    groups.into_iter().map(part).collect()
}

pub(crate) fn left_out_as_copy(name: &str) -> Warning {
    let message = format!("{name} repeats an earlier file, so it is left out");
    Warning::new(WarningCode::RunsLeftOut, message)
}

fn withhold_summary(measurement: &mut RunResult) {
    let runs = counted(measurement.runs.len() as u64, "run");
    let reason =
        format!("the {runs} differ in their tool, model or workload, so they are not repeats and have no mean");
    let message = format!("{reason}; name single ones as FILE:N");
    measurement.warnings.push(Warning::new(WarningCode::MixedSettings, message));
    measurement.summary.clear();
    (measurement.reproducibility.verdict, measurement.reproducibility.reasons) =
        (ReproducibilityVerdict::Warn, vec![reason]);
}

impl Imported {
    pub fn write_records(&self, store: &Store) -> Result<(), FileError> {
        for (index, records) in self.records.iter().enumerate().filter(|(_, records)| !records.is_empty()) {
            let mut log = store.begin_run(index)?;
            for some in records.chunks(RECORDS_PER_WRITE as usize) {
                some.iter().for_each(|record| log.append(record));
                log.flush()?;
            }
            log.finish()?;
        }
        Ok(())
    }
}
