//! Stored results, studies, tables and other tools' files, as sides.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tailmark_analysis::result::experiment::{ArmResult, Experiment};
use tailmark_analysis::result::sweep::{Point, Sweep};
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_analysis::{RunEntry, RunSet};
use tailmark_util::file::FileError;
use tailmark_util::text::printable;

use crate::assemble::{Imported, assemble, left_out_as_copy};
use crate::files::{cell_path, kind_of, read_result, records_path};
use crate::sources::{Content, read_all};
use crate::tables::RunTable;

/// Results, tables with a row for each run, other tools' results, and folders of any, as one side.
pub fn load_side(paths: &[PathBuf]) -> Result<RunSet, FileError> {
    let names: Vec<_> = paths.iter().map(|path| printable(&path.to_string_lossy(), 200)).collect();
    let name = if names.len() > 2 { format!("{} and {} more", names[0], names.len() - 1) } else { names.join(" and ") };
    let mut side = RunSet { name, ..RunSet::default() };
    let mut contents = read_all(paths)?;
    contents.sort_by_key(|(_, content)| content.measurement().map(|result| result.started_at));
    for (at, (file, content)) in contents.iter().enumerate() {
        let shown = printable(&file.to_string_lossy(), 200);
        let is_twin = |(_, other): &(_, Content)| match (content, other, content.measurement().zip(other.measurement()))
        {
            (.., Some((own, other))) => own.started_at == other.started_at && own.runs == other.runs,
            (Content::Table(own), Content::Table(other), _) => own.runs == other.runs,
            _ => false,
        };
        match content {
            Content::Foreign(_) => {}
            _ if contents[..at].iter().any(is_twin) => side.warnings.push(left_out_as_copy(&shown)),
            Content::Result(result, first) => side.add(result, |index| Some(records_path(file, first + index))),
            Content::Arm(study, at) => {
                let cell = &study.arms[*at];
                side.add_cell(study, cell, |index| Some(records_path(&cell_path(file, cell), index)));
            }
            Content::Table(table) => add_table(&mut side, table, &shown),
        }
    }
    let foreign =
        contents.into_iter().flat_map(|(_, it)| if let Content::Foreign(runs) = it { runs } else { Vec::new() });
    let (imported, copies) = assemble(foreign.collect(), Vec::new(), &side.trials);
    side.warnings.extend(copies);
    imported.into_iter().for_each(|imported| add_imported(&mut side, imported));
    // Runs of one sitting stay one, though each was named by itself.
    let of_imports = side.trials.iter_mut().filter(|trial| trial.run.origin.is_some() && trial.records.is_some());
    for trial in of_imports {
        trial.sitting = trial.records.iter().filter_map(|it| it.parent()).map(|it| it.to_string_lossy()).collect();
    }
    Ok(side)
}

/// The runs at one point of the sweep that is stored at `path`.
pub fn side_of_point(name: String, path: &Path, sweep: &Sweep, point: &Point) -> RunSet {
    let (mut side, first) = (RunSet { name, ..RunSet::default() }, (point.first_run as usize).saturating_sub(1));
    side.add(&sweep.measurement_at(point), |index| Some(records_path(path, first + index)));
    side
}

/// As one sitting, since no file says which boot it met.
pub(super) fn add_imported(side: &mut RunSet, imported: Imported) {
    let numbers = side.trials.len() + 1..;
    side.add(&imported.measurement, |_| None);
    side.held_records.extend(numbers.zip(imported.records).map(|(number, records)| (number, Arc::new(records))));
}

fn add_table(side: &mut RunSet, table: &RunTable, name: &str) {
    side.warnings.extend(table.warnings.iter().cloned());
    side.table_settings.extend(table.setting.clone());
    // An export without starts holds the runs of one result.
    let is_one_start = table.setting.is_some();
    side.trials.extend(table.runs.iter().enumerate().map(|(at, row)| RunEntry {
        run: Run { valid: row.valid, metrics: row.metrics.clone(), stated: row.load.clone(), ..Run::default() },
        sitting: match row.sitting.as_str() {
            "" if is_one_start => name.into(),
            "" => format!("{name}, row {at}"),
            start => start.into(),
        },
        trace: row.trace,
        ..RunEntry::default()
    }));
}

/// `path` is the result's, where its records are wanted.
pub fn side_of(result: &Experiment, cell: &ArmResult, path: Option<&Path>) -> RunSet {
    let mut side = RunSet { name: printable(&cell.label(), 200), ..RunSet::default() };
    side.add_cell(result, cell, |index| Some(records_path(&cell_path(path?, cell), index)));
    side
}

/// A study's arms, those of one load and stage together, with the metrics that it registered.
pub struct Arms {
    pub groups: Vec<Vec<RunSet>>,
    pub main: Vec<String>,
}

/// `None` unless `path` is a study, with no one arm picked.
pub fn load_arms(path: &Path) -> Result<Option<Arms>, FileError> {
    if kind_of(path) != Some(ResultKind::Experiment) {
        return Ok(None);
    }
    let study: Experiment = read_result(path, ResultKind::Experiment)?;
    let groups = study.arms.chunk_by(|a, b| a.setting == b.setting);
    let groups = groups.map(|cells| {
        let has_part =
            |cell: &&ArmResult| cell.skipped.is_none() || !cell.result.runs.is_empty() || cell.name == cells[0].name;
        cells.iter().filter(has_part).map(|cell| side_of(&study, cell, Some(path))).collect()
    });
    let registration = study.amendments.last().map_or(&study.registration, |last| &last.registration);
    Ok(Some(Arms { groups: groups.collect(), main: registration.metrics.clone() }))
}
