//! A table with a header and a row for each run.

use tailmark_record::metric::Unit;
use tailmark_record::text::printable;
use tailmark_record::{Metrics, Warning, WarningCode, metric};

use crate::numbers::{Notation, Written, is_missing};
use crate::sheet::{Line, Sheet, name_of};

/// Columns that name a run, and measure nothing.
const LABELS: [&str; 23] = [
    "",
    "run",
    "run_id",
    "run_no",
    "run_nr",
    "run_num",
    "run_number",
    "run_index",
    "no",
    "nr",
    "n",
    "id",
    "index",
    "i",
    "trial",
    "repeat",
    "rep",
    "iteration",
    "iter",
    "seed",
    "timestamp",
    "started_at",
    "unnamed_0",
];
/// Runs that agree in the first of these that a table has share their luck.
const SITTINGS: [&str; 5] = ["boot", "boot_id", "sitting", "day", "date"];
const SETTINGS: [&str; 7] = ["arm", "config", "configuration", "setting", "variant", "group", "model"];
const UNITS: [&str; 13] =
    ["ms", "s", "sec", "us", "ns", "pct", "tok_s", "tokens_s", "req_s", "1_s", "count", "w", "mb_s"];
const TOTALS: [&str; 15] = [
    "mean",
    "average",
    "avg",
    "median",
    "total",
    "totals",
    "grand_total",
    "sum",
    "stdev",
    "std",
    "stddev",
    "sd",
    "cv",
    "min",
    "max",
];

#[derive(Debug, PartialEq)]
pub struct TableRun {
    pub metrics: Metrics,
    pub valid: bool,
    /// Empty where the table names none.
    pub sitting: String,
}

#[derive(Debug)]
pub struct RunTable {
    pub runs: Vec<TableRun>,
    pub warnings: Vec<Warning>,
}

pub fn parse_runs(text: &str) -> Result<RunTable, String> {
    let sheet = Sheet::parse(text)?;
    let at =
        find_header(&sheet.lines).ok_or("has no header row with rows of numbers under it; give a row for each run")?;
    let (header, mut warnings) = (&sheet.lines[at], Vec::new());
    let mut names: Vec<String> = header.cells.iter().map(|heading| name_of(heading)).collect();
    let mut rows = Vec::new();
    for line in sheet.lines[at + 1..].iter().filter(|line| line.cells != header.cells) {
        let first = line.filled().next().unwrap_or("");
        if is_units(line) && rows.is_empty() {
            let named = names.iter_mut().zip(&line.cells).filter(|(name, unit)| is_unit(unit) && !is_label(name));
            named.for_each(|(name, unit)| *name = with_unit(name, unit));
        } else if TOTALS.contains(&name_of(first).as_str()) {
            let message = line.error(format!("'{}' sums up other rows, so it is no run", printable(first, 40)));
            warnings.push(Warning::new(WarningCode::TableRead, message));
        } else if !is_note(line, names.len()) {
            line.fit(header)?;
            rows.push(line);
        }
    }
    let cells = |column: usize| rows.iter().map(move |line| line.cell(column));
    let find = |wanted: &[&str]| wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
    let (sitting, validity) = (find(&SITTINGS), find(&["valid"]));
    if let Some(column) =
        find(&SETTINGS).filter(|column| cells(*column).any(|cell| Some(cell) != cells(*column).next()))
    {
        let message = format!(
            "the rows differ in '{}', and are taken as repeats of one setting; give each its own file",
            names[column]
        );
        warnings.push(Warning::new(WarningCode::MixedSettings, message));
    }
    let is_measured = |column: &usize| {
        let name = names[*column].as_str();
        let counts_rows =
            |from| rows.len() > 2 && cells(*column).zip(from..).all(|(cell, row)| cell.parse() == Ok(row));
        let (numbers, words) =
            cells(*column).filter(|cell| !is_missing(cell)).partition::<Vec<_>, _>(|cell| is_number(cell));
        let is_known = metric::direction(name).is_some();
        let is_numeric = if is_known { !numbers.is_empty() } else { numbers.len() > words.len() };
        !is_label(name) && is_numeric && (is_known || *column > 0 || !(counts_rows(0usize) || counts_rows(1)))
    };
    let measured: Vec<usize> = (0..names.len()).filter(is_measured).collect();
    let notation = Notation::of(measured.iter().flat_map(|column| cells(*column)), sheet.delimiter);

    let begin = |line: &&Line| TableRun {
        metrics: Metrics::default(),
        valid: validity
            .is_none_or(|at| !["false", "no", "n", "0", "invalid"].contains(&name_of(line.cell(at)).as_str())),
        sitting: sitting.map(|at| printable(line.cell(at), 100)).unwrap_or_default(),
    };
    let mut runs: Vec<_> = rows.iter().map(begin).collect();
    let mut keys = Vec::new();
    for column in measured {
        let (key, values) = read_column(&rows, column, &names[column], notation)?;
        if keys.contains(&key) {
            return Err(header.error(format!("two columns are both '{key}'; rename or remove one")));
        }
        let missing = values.iter().filter(|value| value.is_none()).count();
        if missing > 0 {
            let message =
                format!("{key} has no finite value in {missing} of {} rows, so it rests on the others", rows.len());
            warnings.push(Warning::new(WarningCode::TableRead, message).about([&key]));
        }
        runs.iter_mut().zip(values).for_each(|(run, value)| run.metrics.set(&key, value));
        keys.push(key);
    }
    if keys.is_empty() {
        return Err(header.error("no column under this header holds measurements"));
    }
    Ok(RunTable { runs, warnings })
}

fn is_label(name: &str) -> bool {
    LABELS.iter().chain(&SITTINGS).chain(&SETTINGS).any(|label| *label == name) || name == "valid"
}

fn is_number(cell: &str) -> bool {
    Written::read(cell).is_some()
}

fn is_unit(cell: &str) -> bool {
    UNITS.contains(&name_of(cell).as_str())
}

/// Some of its cells may be units that are not known here, which are short too.
fn is_units(line: &Line) -> bool {
    let may_be_unit = |cell: &str| is_unit(cell) || (cell.chars().count() <= 5 && !is_number(cell));
    line.filled().any(is_unit) && line.filled().all(may_be_unit)
}

/// A comment, or a remark under the table.
fn is_note(line: &Line, columns: usize) -> bool {
    let first = line.cell(0);
    let is_comment = first.starts_with('#') && !is_missing(first) && !is_number(&first[1..]);
    let is_prose = line.filled().count() == 1 && !line.filled().any(is_number) && (columns > 1 || first.contains(' '));
    is_comment || (is_prose && !is_missing(first))
}

/// The widest line of words that has numbers under it. Titles are narrower, or come earlier.
fn find_header(lines: &[Line]) -> Option<usize> {
    let has_numbers = |line: &Line| line.filled().any(is_number);
    let is_heading = |line: &Line| !has_numbers(line) && !is_units(line) && !line.filled().all(is_missing);
    let last_data = lines.iter().rposition(has_numbers)?;
    let headings = || (0..last_data).filter(|at| is_heading(&lines[*at]));
    let width = headings().map(|at| lines[at].filled().count()).max()?;
    let first = headings().find(|at| lines[*at].filled().count() == width)?;
    let above_data = (first..).take_while(|at| !has_numbers(&lines[*at]));
    above_data.filter(|at| is_heading(&lines[*at]) && lines[*at].filled().count() == width).last()
}

fn with_unit(name: &str, unit: &str) -> String {
    let suffix = format!("_{}", name_of(unit));
    if suffix == "_" || name.ends_with(&suffix) || metric::meaning(name).is_some_and(|it| it.unit == Unit::Count) {
        name.into()
    } else {
        format!("{name}{suffix}")
    }
}

/// The metric's key, and each row's value.
fn read_column(
    rows: &[&Line],
    column: usize,
    name: &str,
    notation: Notation,
) -> Result<(String, Vec<Option<f64>>), String> {
    let beside_hundreds = rows.iter().any(|line| matches!(line.cell(column).parse(), Ok(100..1000)));
    let mut unit: Option<String> = None;
    let mut read = |line: &Line| {
        let cell = line.cell(column);
        let shown = || format!("'{}' under {name}", printable(cell, 40));
        let written =
            Written::read(cell).ok_or_else(|| format!("{} is not a number; correct it or leave it empty", shown()))?;
        if *unit.get_or_insert_with(|| written.unit.clone()) != written.unit {
            return Err(format!("{} has another unit than the rows above; give the column one unit", shown()));
        }
        Ok(notation.value(&written, beside_hundreds)? / if written.unit == "%" { 100.0 } else { 1.0 })
    };
    let values = rows
        .iter()
        .map(|line| (!is_missing(line.cell(column))).then(|| read(line).map_err(|why| line.error(why))).transpose());
    let values = values.collect::<Result<_, _>>()?;
    Ok((with_unit(name, unit.as_deref().filter(|unit| *unit != "%").unwrap_or("")), values))
}
