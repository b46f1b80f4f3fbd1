//! A table with a header and a row for each run.

use std::collections::BTreeMap;

use tailmark_analysis::result::{Metrics, table_load};
use tailmark_core::{Warning, WarningCode, metric};
use tailmark_util::table::{DecimalSeparator, Line, RawNumber, Sheet, is_missing, is_number, name_of, parse_flag};
use tailmark_util::text::printable;
use tailmark_util::{ParseResult, bail};

use super::header_detect::{
    DATES, FILE_COLUMN, Layout, SERVER_STARTS, SETTINGS, VALIDITY, VERSIONS, is_label, setting_of, with_unit,
};

/// Before the seed in an export's `trace` column.
pub const TRACE_PREFIX: &str = "seed-";

#[derive(Debug, Default, PartialEq)]
pub struct TableRun {
    pub metrics: Metrics,
    pub valid: bool,
    /// Empty where the table names none.
    pub server_start: String,
    /// The concurrency, rate and lengths, as far as the table states them.
    pub load: Metrics,
    /// The seed of its traffic, in an export of runs that each drew their own.
    pub trace: Option<u64>,
}

/// What a row says of its run in words, which a history needs.
#[derive(Debug, Default)]
pub struct RowLabels {
    pub line: u64,
    /// As it is written. Empty where the table has none.
    pub date: String,
    /// The arm, the model and the like, by their headings.
    pub settings: BTreeMap<String, String>,
    /// Its other text, such as a commit.
    pub notes: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct RunTable {
    pub runs: Vec<TableRun>,
    /// For each run.
    pub labels: Vec<RowLabels>,
    /// The workload, where the table is an export, which names it.
    pub setting: Option<String>,
    pub is_simulated: bool,
    pub warnings: Vec<Warning>,
}

pub fn parse_runs(text: &str) -> ParseResult<RunTable> {
    let sheet = Sheet::parse(text)?;
    let Layout { header, names, rows, mut warnings } = Layout::of(&sheet)?;
    let cells = |column: usize| rows.iter().map(move |line| line.cell(column));
    let find = |wanted: &[&str]| wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
    let (server_start, validity) = (find(&SERVER_STARTS), find(&VALIDITY));
    let is_mixed = |column: &usize| cells(*column).any(|cell| Some(cell) != cells(*column).next());
    if let Some(name) = find(&SETTINGS).filter(is_mixed).map(|column| &names[column]) {
        let message =
            format!("the rows differ in '{name}', but count as repeats of one setting; give each setting its own file");
        warnings.push(Warning::new(WarningCode::MixedSettings, message));
    }
    let simulated = find(&["simulated"]);
    let is_simulated =
        simulated.is_some_and(|column| cells(column).any(|cell| !cell.is_empty() && is_yes(cell) == Ok(true)));
    if is_simulated {
        warnings.push(Warning::new(WarningCode::Simulated, "some or all of its rows are simulated, not measured"));
    }
    let setting =
        simulated.and(find(&["setting"])).and_then(|column| cells(column).next()).map(|it| printable(it, 300));
    // A merged cell is saved in its first row only.
    let filled_down = |column: usize| {
        cells(column).scan("", |last, cell| {
            *last = if cell.is_empty() { *last } else { cell };
            Some(*last)
        })
    };
    let load_setting = |column: usize| {
        let is_repeated = || {
            let mut counts = BTreeMap::<_, usize>::new();
            filled_down(column).for_each(|cell| *counts.entry(cell).or_default() += 1);
            // An export's counts of tokens are totals.
            simulated.is_none() && counts.values().all(|count| *count > 1)
        };
        let is_value = |cell| is_missing(cell) || is_number(cell);
        setting_of(&names[column], is_repeated).filter(|_| cells(column).all(is_value))
    };
    let of_load: BTreeMap<_, _> = (0..names.len()).filter_map(|at| Some((at, load_setting(at)?))).collect();
    let is_measured = |column: &usize| {
        let name = names[*column].as_str();
        let counts_rows =
            |from| rows.len() > 2 && cells(*column).zip(from..).all(|(cell, row)| cell.parse() == Ok(row));
        let (numbers, words) =
            cells(*column).filter(|cell| !is_missing(cell)).partition::<Vec<_>, _>(|cell| is_number(cell));
        let is_known = metric::direction(name).is_some();
        let is_numeric = if is_known { !numbers.is_empty() } else { numbers.len() > words.len() };
        let is_setting = is_label(name) || (of_load.contains_key(column) && metric::meaning(name).is_none());
        !is_setting && is_numeric && (is_known || *column > 0 || !(counts_rows(0usize) || counts_rows(1)))
    };
    let measured: Vec<usize> = (0..names.len()).filter(is_measured).collect();
    let notation = DecimalSeparator::of(measured.iter().flat_map(|column| cells(*column)), sheet.delimiter);

    let run = |line: &&Line| {
        let valid = validity.map_or(Ok(true), |at| is_yes(line.cell(at)).map_err(|why| line.error(why)))?;
        let trace =
            find(&["trace"]).and_then(|at| u64::from_str_radix(line.cell(at).strip_prefix(TRACE_PREFIX)?, 16).ok());
        Ok(TableRun { valid, trace, ..TableRun::default() })
    };
    let mut runs = rows.iter().map(run).collect::<ParseResult<Vec<_>>>()?;
    for (run, cell) in runs.iter_mut().zip(server_start.into_iter().flat_map(filled_down)) {
        run.server_start = printable(cell, 100);
    }
    // In an export of several results, each numbers its own server starts.
    for (run, file) in runs.iter_mut().zip(simulated.and(find(&[FILE_COLUMN])).into_iter().flat_map(cells)) {
        run.server_start = format!("{} {}", printable(file, 400), run.server_start);
    }
    for (column, setting) in &of_load {
        // An export leaves the cell empty where a run had no such setting.
        let stated =
            filled_down(*column).zip(&rows).map(|(cell, line)| (simulated.map_or(cell, |_| line.cell(*column)), line));
        for (run, (cell, line)) in runs.iter_mut().zip(stated) {
            let value = RawNumber::read(cell).map(|written| notation.value(&written, false)).transpose();
            let endless = cell.to_lowercase().starts_with("inf").then_some(table_load::UNLIMITED);
            run.load.set(*setting, value.map_err(|why| line.error(why))?.or(endless));
        }
    }
    let mut labels: Vec<_> = rows.iter().map(|line| RowLabels { line: line.number, ..RowLabels::default() }).collect();
    let date = find(&DATES);
    for (column, name) in names.iter().enumerate().filter(|(at, _)| !measured.contains(at) && !of_load.contains_key(at))
    {
        let is_note = !is_label(name) || VERSIONS.contains(&name.as_str());
        for (row, cell) in labels.iter_mut().zip(filled_down(column)).filter(|(_, cell)| !cell.is_empty()) {
            let (heading, text) = (printable(name, 60), printable(cell, 200));
            match () {
                () if Some(column) == date => row.date = text,
                () if SETTINGS.contains(&name.as_str()) => drop(row.settings.insert(heading, text)),
                () if is_note && !is_missing(cell) => drop(row.notes.insert(heading, text)),
                () => {}
            }
        }
    }
    let mut keys = Vec::new();
    for column in measured {
        let (key, values) = read_column(&rows, column, &names[column], notation)?;
        if keys.contains(&key) {
            return Err(header.error(format!("two columns are both '{key}'; rename or remove one")));
        }
        let missing = values.iter().filter(|value| value.is_none()).count();
        if missing > 0 {
            let message =
                format!("{key} has no finite value in {missing} of {} rows, so only the others are used", rows.len());
            warnings.push(Warning::new(WarningCode::TableRead, message).about([&key]));
        }
        runs.iter_mut().zip(values).for_each(|(run, value)| run.metrics.set(&key, value));
        keys.push(key);
    }
    if keys.is_empty() {
        return Err(header.error("no column under this header holds measurements"));
    }
    Ok(RunTable { runs, labels, setting, is_simulated, warnings })
}

fn is_yes(cell: &str) -> ParseResult<bool> {
    let word = name_of(cell);
    match word.as_str() {
        "" | "valid" | "ok" => Ok(true),
        "invalid" => Ok(false),
        _ => parse_flag(&word)
            .ok_or_else(|| format!("'{}' under valid is neither true nor false", printable(cell, 40)).into()),
    }
}

/// The metric's key, and each row's value.
fn read_column(
    rows: &[&Line],
    column: usize,
    name: &str,
    notation: DecimalSeparator,
) -> ParseResult<(String, Vec<Option<f64>>)> {
    let beside_hundreds = rows.iter().any(|line| matches!(line.cell(column).parse(), Ok(100..1000)));
    let mut unit: Option<String> = None;
    let mut read = |line: &Line| {
        let cell = line.cell(column);
        let shown = || format!("'{}' under {name}", printable(cell, 40));
        let written = RawNumber::read(cell)
            .ok_or_else(|| format!("{} is not a number; correct it or leave it empty", shown()))?;
        if *unit.get_or_insert_with(|| written.unit.clone()) != written.unit {
            bail!("{} has a different unit from the rows above; give the column one unit", shown());
        }
        Ok(notation.value(&written, beside_hundreds)? / if written.unit == "%" { 100.0 } else { 1.0 })
    };
    let value = |line: &&Line| (!is_missing(line.cell(column))).then(|| read(line).map_err(|why| line.error(why)));
    let values = rows.iter().map(value).map(Option::transpose).collect::<Result<_, _>>()?;
    Ok((with_unit(name, unit.as_deref().filter(|unit| *unit != "%").unwrap_or("")), values))
}
