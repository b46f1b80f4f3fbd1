//! Stored results, tables and raw records, brought to analysis.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, thread};

use tailmark_analysis::{
    Row, Rules, RunContext, RunRows, Side, Tally, Trial, explain_modes, request_kinds, shares_trace,
};
use tailmark_exchange::RunTable;
use tailmark_record::metric::{self, LatencyMetric};
use tailmark_record::store::{FileError, parse_measurement, read_records_on, read_text, records_path};
use tailmark_record::text::printable;
use tailmark_record::{Comparison, Measurement, Noise, Phase, Plan, Run, RunEnd, Slo, Warning, WarningCode};

/// Each has parsers of its own, so more would only add memory.
const MOST_READERS: usize = 4;

enum Content {
    Result(Box<Measurement>),
    Table(RunTable),
}

/// Results, tables with a row for each run, and folders of either, as one side.
pub fn load_side(paths: &[PathBuf]) -> Result<Side, FileError> {
    let names: Vec<_> = paths.iter().map(|path| printable(&path.to_string_lossy(), 200)).collect();
    let name = if names.len() > 2 { format!("{} and {} more", names[0], names.len() - 1) } else { names.join(" and ") };
    let mut side = Side { name, ..Side::default() };
    let mut files = Vec::new();
    for path in paths {
        files.extend(if path.is_dir() { files_in(path)? } else { vec![path.clone()] });
    }
    let mut contents = files.iter().map(|file| Ok((file, read(file)?))).collect::<Result<Vec<_>, FileError>>()?;
    contents
        .sort_by_key(|(_, content)| if let Content::Result(result) = content { Some(result.started_at) } else { None });
    for (at, (file, content)) in contents.iter().enumerate() {
        let shown = printable(&file.to_string_lossy(), 200);
        let is_twin = |(_, other): &(_, Content)| match (content, other) {
            (Content::Result(own), Content::Result(other)) => {
                own.started_at == other.started_at && own.runs == other.runs
            }
            (Content::Table(own), Content::Table(other)) => own.runs == other.runs,
            _ => false,
        };
        match content {
            _ if contents[..at].iter().any(is_twin) => {
                let message =
                    format!("{shown} repeats an earlier file, and a copy is no new evidence, so it is left out");
                side.warnings.push(Warning::new(WarningCode::RunsLeftOut, message));
            }
            Content::Result(result) => side.add(result, |index| Some(records_path(file, index))),
            Content::Table(table) => add_table(&mut side, table, &shown),
        }
    }
    Ok(side)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let entries = fs::read_dir(folder).map_err(|error| FileError::new(folder, format!("can't be read: {error}")))?;
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // Editors and archivers leave hidden files beside the real ones.
        path.is_file()
            && !name.starts_with(['.', '~'])
            && [".json", ".csv", ".tsv"].iter().any(|ending| name.ends_with(ending))
    };
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_wanted).collect();
    files.sort();
    if files.is_empty() {
        return Err(FileError::new(folder, "holds no .json or .csv file; give a result, a table, or a folder of them"));
    }
    Ok(files)
}

fn read(path: &Path) -> Result<Content, FileError> {
    let text = read_text(path)?;
    let is_json =
        text.trim_start().starts_with('{') || path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
    let content = match is_json {
        true => parse_measurement(&text).map(|result| Content::Result(result.into())),
        false => tailmark_exchange::parse_runs(&text).map(Content::Table),
    };
    content.map_err(|problem| FileError::new(path, problem))
}

fn add_table(side: &mut Side, table: &RunTable, name: &str) {
    side.warnings.extend(table.warnings.iter().cloned());
    side.trials.extend(table.runs.iter().map(|row| Trial {
        run: Run { valid: row.valid, metrics: row.metrics.clone(), ..Run::default() },
        sitting: if row.sitting.is_empty() { name.into() } else { row.sitting.clone() },
        setup: None,
        records: None,
    }));
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

fn cores_for_each(side: &Side) -> usize {
    cores() / side.counted().take(MOST_READERS).count().max(1)
}

/// `work` on each counted run that has a file of records, several at once, by the run's number.
fn for_each_file<T: Send>(
    side: &Side,
    work: impl Fn(&Trial, &Path) -> Result<T, FileError> + Sync,
) -> Result<Vec<(usize, T)>, FileError> {
    let with_file = |(number, trial): (usize, &'_ Trial)| match trial.records.clone() {
        Some(path) => Ok((number, path)),
        None => Err(FileError::new(Path::new(&side.name), "is a table, which has no records of single requests")),
    };
    let queue = Mutex::new(side.counted().map(with_file).collect::<Result<Vec<_>, _>>()?);
    let serve = || {
        let next = || queue.lock().ok()?.pop();
        std::iter::from_fn(next)
            .map(|(number, path)| Ok((number, work(&side.trials[number - 1], &path)?)))
            .collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let count = cores().min(MOST_READERS);
        let readers: Vec<_> = (0..count).map(|_| scope.spawn(serve)).collect();
        readers
            .into_iter()
            .flat_map(|reader| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// Records that are not this run's would explain another run.
fn require_own(trial: &Trial, path: &Path, requests: usize) -> Result<(), FileError> {
    let expected = trial.run.metrics.count(metric::REQUESTS);
    let problem =
        || FileError::new(path, format!("holds {requests} measured requests, where its result has {expected}"));
    if requests as u64 == expected { Ok(()) } else { Err(problem()) }
}

fn load_rows(side: &Side) -> Result<Cow<'_, RunRows>, FileError> {
    if !side.rows.is_empty() {
        return Ok(Cow::Borrowed(&side.rows));
    }
    let rows = for_each_file(side, |trial, path| {
        let mut rows = Vec::new();
        read_records_on(cores_for_each(side), path, |record| {
            rows.extend((record.phase == Phase::Measured).then(|| Row::of(&record)))
        })?;
        rows.sort_unstable_by_key(|row| row.id);
        rows.shrink_to_fit();
        require_own(trial, path, rows.len()).map(|()| rows)
    });
    Ok(Cow::Owned(rows?.into_iter().collect()))
}

/// With forensics, where there are modes and the records to explain them.
pub fn noise_with_records(side: &Side) -> Noise {
    let mut noise = tailmark_analysis::noise(side);
    if noise.metrics.values().all(|metric| metric.modes.len() == 1) || side.setups.is_empty() {
        return noise;
    }
    let rows = match shares_trace(side, side, false) {
        true => load_rows(side).map_err(|error| error.to_string()),
        false => Err("the runs sent different traffic".into()),
    };
    match rows {
        Ok(rows) => explain_modes(&mut noise, &rows),
        Err(why) => noise
            .warnings
            .push(Warning::new(WarningCode::NoRecords, format!("the modes can't be traced to requests: {why}"))),
    }
    noise
}

/// With the kinds of request that moved, where both sides sent one trace and kept its records.
pub fn compare_with_records(baseline: &Side, current: &Side, rules: &Rules) -> Comparison {
    let mut comparison = tailmark_analysis::compare(baseline, current, rules);
    // A committed baseline seldom has its records beside it, which is no fault.
    if shares_trace(baseline, current, false)
        && let Ok((before, after)) = load_rows(baseline).and_then(|before| Ok((before, load_rows(current)?)))
    {
        comparison.request_kinds = request_kinds((baseline, &before), (current, &after));
    }
    comparison
}

/// Works out from the records what the results lack: goodput under another `slo`, and `percentiles`.
pub fn reanalyse(side: &mut Side, slo: Option<&Slo>, percentiles: &[LatencyMetric]) -> Result<(), FileError> {
    let slo = slo.filter(|slo| side.setups.iter().any(|setup| setup.plan.slo != **slo));
    let is_missing =
        |metric: &LatencyMetric| !metric::Stat::USUAL.contains(&metric.stat) && side.resolve(&metric.key()).is_none();
    let extra: Vec<_> = percentiles.iter().copied().filter(is_missing).collect();
    if side.setups.is_empty() || (slo.is_none() && extra.is_empty()) {
        return Ok(());
    }
    let runs = for_each_file(side, |trial, path| {
        let setup = &side.setups[trial.setup.unwrap_or(0)];
        let plan = Plan { slo: slo.unwrap_or(&setup.plan.slo).clone(), ..setup.plan.clone() };
        let mut tally =
            Tally::new(RunContext { plan: &plan, template_tokens: setup.environment.template_tokens, extra: &extra });
        read_records_on(cores_for_each(side), path, |record| tally.add(record))?;
        let Run { window, stopped: stop, client, salt, .. } = trial.run;
        let (run, rows) = tally.finish_with_rows(&RunEnd { window, stop, client, ..RunEnd::default() }, salt);
        require_own(trial, path, rows.len()).map(|()| (run, rows))
    })?;
    for (number, (run, rows)) in runs {
        side.rows.insert(number, rows);
        side.trials[number - 1].run = Run { valid: true, ..run };
    }
    side.setups.iter_mut().for_each(|setup| setup.plan.slo = slo.unwrap_or(&setup.plan.slo).clone());
    Ok(())
}
