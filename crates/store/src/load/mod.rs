//! Stored results, experiments, tables and other tools' files, as run sets.

pub(crate) mod history;
pub(crate) mod imported;
pub(crate) mod records;
pub(crate) mod sources;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tailmark_analysis::result::experiment::{ArmResult, Experiment};
use tailmark_analysis::result::sweep::{Point, Sweep};
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_analysis::{RunEntry, RunSet};
use tailmark_util::FileError;
use tailmark_util::text::printable;

use self::imported::{Imported, assemble, left_out_as_copy};
use self::sources::{Content, read_all};
use crate::files::{arm_path, kind_of, read_result, records_path};
use crate::tables::RunTable;

/// Results, tables with a row for each run, other tools' results, and folders of any, as one run set.
pub fn load_run_set(paths: &[PathBuf]) -> Result<RunSet, FileError> {
    let names: Vec<_> = paths.iter().map(|path| printable(&path.to_string_lossy(), 200)).collect();
    let name = if names.len() > 2 { format!("{} and {} more", names[0], names.len() - 1) } else { names.join(" and ") };
    let mut set = RunSet { name, ..RunSet::default() };
    let mut contents = read_all(paths)?;
    contents.sort_by_key(|(_, content)| content.measurement().map(|result| result.started_at));
    for (at, (file, content)) in contents.iter().enumerate() {
        let shown = printable(&file.to_string_lossy(), 200);
        let is_copy = |(_, other): &(_, Content)| content.is_copy_of(other);
        match content {
            Content::Foreign(_) => {}
            _ if contents[..at].iter().any(is_copy) => set.warnings.push(left_out_as_copy(&shown)),
            Content::Result(result, first) => set.add(result, |index| Some(records_path(file, first + index))),
            Content::Arm(experiment, at) => add_arm(&mut set, experiment, &experiment.arms[*at], Some(file)),
            Content::Table(table) => add_table(&mut set, table, &shown),
        }
    }
    let foreign =
        contents.into_iter().flat_map(|(_, it)| if let Content::Foreign(runs) = it { runs } else { Vec::new() });
    let (imported, copies) = assemble(foreign.collect(), None, &set.entries);
    set.warnings.extend(copies);
    imported.into_iter().for_each(|imported| add_imported(&mut set, imported));
    // The runs of one import share a server start, even if each was named by itself.
    let of_imports = set.entries.iter_mut().filter(|entry| entry.run.origin.is_some() && entry.records.is_some());
    for entry in of_imports {
        entry.start = entry.records.iter().filter_map(|it| it.parent()).map(|it| it.to_string_lossy()).collect();
    }
    Ok(set)
}

/// The runs at one point of the sweep that is stored at `path`.
pub fn run_set_of_point(name: String, path: &Path, sweep: &Sweep, point: &Point) -> RunSet {
    let (mut set, first) = (RunSet { name, ..RunSet::default() }, (point.first_run as usize).saturating_sub(1));
    set.add(&sweep.measurement_at(point), |index| Some(records_path(path, first + index)));
    set
}

/// As one server start, since no file says which it met.
pub(crate) fn add_imported(set: &mut RunSet, imported: Imported) {
    let numbers = set.entries.len() + 1..;
    set.add(&imported.measurement, |_| None);
    set.held_records.extend(numbers.zip(imported.records).map(|(number, records)| (number, Arc::new(records))));
}

fn add_table(set: &mut RunSet, table: &RunTable, name: &str) {
    set.warnings.extend(table.warnings.iter().cloned());
    set.table_settings.extend(table.setting.clone());
    // An export without starts holds the runs of one result.
    let is_one_start = table.setting.is_some();
    set.entries.extend(table.runs.iter().enumerate().map(|(at, row)| RunEntry {
        run: Run { valid: row.valid, metrics: row.metrics.clone(), stated: row.load.clone(), ..Run::default() },
        start: match row.server_start.as_str() {
            "" if is_one_start => name.into(),
            "" => format!("{name}, row {at}"),
            start => start.into(),
        },
        trace: row.trace,
        ..RunEntry::default()
    }));
}

/// `path` is the result's, where its records are wanted.
pub fn run_set_of_arm(result: &Experiment, arm: &ArmResult, path: Option<&Path>) -> RunSet {
    let mut set = RunSet { name: printable(&arm.label(), 200), ..RunSet::default() };
    add_arm(&mut set, result, arm, path);
    set
}

fn add_arm(set: &mut RunSet, result: &Experiment, arm: &ArmResult, path: Option<&Path>) {
    set.add_arm(result, arm, |index| Some(records_path(&arm_path(path?, arm), index)));
}

/// An experiment's arms, those of one load and stage together, with the metrics that it registered.
pub struct Arms {
    pub groups: Vec<Vec<RunSet>>,
    pub main: Vec<String>,
}

/// `None` unless `path` is an experiment, with no one arm picked.
pub fn load_arms(path: &Path) -> Result<Option<Arms>, FileError> {
    if kind_of(path) != Some(ResultKind::Experiment) {
        return Ok(None);
    }
    let experiment: Experiment = read_result(path, ResultKind::Experiment)?;
    let groups = experiment.arms.chunk_by(|a, b| a.setting == b.setting);
    let groups = groups.map(|arms| {
        let has_part =
            |arm: &&ArmResult| arm.skipped.is_none() || !arm.result.runs.is_empty() || arm.name == arms[0].name;
        arms.iter().filter(has_part).map(|arm| run_set_of_arm(&experiment, arm, Some(path))).collect()
    });
    let registration = experiment.amendments.last().map_or(&experiment.registration, |last| &last.registration);
    Ok(Some(Arms { groups: groups.collect(), main: registration.metrics.clone() }))
}
