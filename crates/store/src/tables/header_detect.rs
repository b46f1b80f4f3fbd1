//! The layout of a table of runs: its header and rows among titles, units, notes and totals, and what its columns are.

use tailmark_analysis::result::table_load::{CONCURRENCY, OFFERED_RATE};
use tailmark_core::metric::Unit;
use tailmark_core::{Warning, WarningCode, metric};
use tailmark_util::ParseResult;
use tailmark_util::table::{
    Line, Sheet, is_like_percentile, is_missing, is_number, is_summary_label, is_unit, is_units_row, name_of,
};
use tailmark_util::text::{is_among, printable};

/// Columns that number the runs.
const RUN_NUMBERS: &str = "run run_id run_no run_nr run_num run_number run_index no nr n id index i trial repeat rep \
                           iteration iter seed unnamed_0 round";
/// Columns that name what was measured, often by a number.
pub(crate) const VERSIONS: [&str; 7] = ["version", "release", "build", "commit", "sha", "revision", "pr"];
/// The first of these that a table has says when a run began.
pub(crate) const DATES: [&str; 6] = ["started_at", "timestamp", "datetime", "date", "night", "day"];
/// Runs that agree in the first of these that a table has share a server start.
pub(crate) const SERVER_STARTS: [&str; 5] = ["boot", "boot_id", "sitting", "day", "date"];
pub(crate) const SETTINGS: [&str; 7] = ["arm", "config", "configuration", "setting", "variant", "group", "model"];
/// The first of these that a table has says whether a run is evidence.
pub(crate) const VALIDITY: [&str; 2] = ["counted", "valid"];
/// Names each row's result, in an export of several.
pub const FILE_COLUMN: &str = "file";
const MAX_NAMED: usize = 10;

/// Each setting of the load, with the headings that always mean it, and those that may also name a measurement.
const LOAD_COLUMNS: [(&str, &str, &str); 6] = [
    (
        CONCURRENCY,
        "concurrency max_concurrency conc users num_users concurrent_users clients num_clients concurrent_requests \
         num_concurrent_requests concurrent concurrency_level parallel parallel_requests parallelism vus \
         virtual_users",
        "batch_size connections",
    ),
    (
        OFFERED_RATE,
        "offered_rate target_rate target_qps target_rps offered_qps offered_load arrival_rate",
        "request_rate rate qps rps",
    ),
    ("input_len", "", "input_len input_length prompt_len prompt_length random_input_len isl"),
    ("output_len", "", "output_len output_length random_output_len osl max_tokens"),
    ("prompt_tokens", "", "prompt_tokens input_tokens"),
    ("output_tokens", "", "output_tokens completion_tokens"),
];

pub(crate) struct Layout<'a> {
    pub header: &'a Line,
    pub names: Vec<String>,
    pub rows: Vec<&'a Line>,
    pub warnings: Vec<Warning>,
}

impl<'a> Layout<'a> {
    pub fn of(sheet: &'a Sheet) -> ParseResult<Self> {
        let at = find_header(&sheet.lines)
            .ok_or("has no header row with rows of numbers under it; give a row for each run")?;
        let header = &sheet.lines[at];
        let mut names: Vec<String> = header.cells.iter().map(|heading| name_of(heading)).collect();
        let is_repeated = |line: &Line| line.cells == header.cells;
        let mut body = sheet.lines[at + 1..].iter().filter(|line| !is_repeated(line)).peekable();
        while let Some(line) = body.next_if(|line| is_units(line) || is_note(line, names.len())) {
            let units = names.iter_mut().zip(&line.cells).filter(|(name, unit)| is_unit(unit) && !is_label(name));
            units.filter(|_| is_units(line)).for_each(|(name, unit)| *name = with_unit(name, unit));
        }
        let body: Vec<_> = body.filter(|line| !is_note(line, names.len())).collect();
        let (mut totals, mut rows): (Vec<&Line>, Vec<&Line>) =
            body.iter().partition(|line| is_summary(line, &body, &names));
        rows.iter().try_for_each(|line| line.fit(header))?;
        // Where every run has a number, a last row without one is a formula's.
        let numbered = rows.iter().take_while(|line| !line.cell(0).is_empty()).count();
        if is_run_number(&names[0]) && numbered > 1 && rows[numbered..].iter().all(|line| line.cell(0).is_empty()) {
            totals.extend(rows.split_off(numbered));
        }
        let names_rows =
            |at: usize, name: &str| (at == 0 && name != FILE_COLUMN) || (!name.is_empty() && is_run_number(name));
        let mut naming = names.iter().enumerate().filter(|(at, name)| names_rows(*at, name));
        naming.try_for_each(|(column, name)| require_alike_labels(&rows, column, name))?;
        let left_out = |line: &&Line| {
            Warning::new(
                WarningCode::TableRead,
                line.error("looks like a summary of other rows, and is left out").to_string(),
            )
        };
        Ok(Self { header, names, rows, warnings: totals.iter().take(MAX_NAMED).map(left_out).collect() })
    }
}

fn is_summary(line: &Line, body: &[&Line], names: &[String]) -> bool {
    let first = line.cell(0);
    let is_numbered = is_run_number(&names[0]) && is_number(first);
    let labels = line.cells.iter().enumerate().filter(|(_, cell)| is_summary_label(cell));
    let mut labels = labels.filter(|(column, _)| *column == 0 || !is_numbered || is_row_name(&names[*column]));
    let is_id = |cell| is_like_percentile(cell) && !is_summary_label(cell);
    // pandas names its quartiles 25%, 50% and 75%.
    (is_numbered && first.ends_with('%'))
        || labels.any(|(column, label)| {
            let mut others = body.iter().filter(|other| other.number != line.number).map(|other| other.cell(column));
            // A word that other rows have too, such as `max` for an effort, is a setting; but groups each have a mean.
            match line.cells[..column].iter().any(|cell| is_number(cell)) {
                _ if is_like_percentile(label) && others.clone().any(is_id) => false,
                true if !is_row_name(&names[column]) => {
                    others.all(|cell| cell.is_empty() || is_number(cell) || (cell != label && is_summary_label(cell)))
                }
                // Summaries follow their runs, so a label that opens the table and recurs names a setting.
                _ if body[0].cell(column) == label && others.clone().any(|cell| cell == label) => false,
                _ => others.any(|cell| cell != label),
            }
        })
}

/// A row that is labelled unlike the numbered runs may be a summary in an unknown language, so it is an error.
fn require_alike_labels(rows: &[&Line], column: usize, heading: &str) -> ParseResult<()> {
    let stem = |line: &Line| line.cell(column).split_once(|c: char| c.is_ascii_digit()).map(|it| it.0.to_string());
    let stems: Vec<_> = rows.iter().filter_map(|line| stem(line)).collect();
    let common_stem =
        stems.first().filter(|first| stems.iter().filter(|stem| stem == first).count() > 1.max(rows.len() / 2));
    let is_hash = |cell: &str| {
        cell.len() == rows[0].cell(column).len() && cell.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
    };
    let Some(common_stem) = common_stem.filter(|_| !rows.iter().all(|line| is_hash(line.cell(column)))) else {
        return Ok(());
    };
    let names_runs = is_run_number(heading)
        || SERVER_STARTS.iter().chain(&DATES).any(|name| *name == heading)
        || (!common_stem.is_empty() && rows[0].cell(column) != rows[1].cell(column) && !is_label(heading));
    let is_odd = |line: &&&Line| match stem(line) {
        None => !is_missing(line.cell(column)),
        Some(own) => {
            heading.starts_with("run") && common_stem.is_empty() && !["", "run"].contains(&name_of(&own).as_str())
        }
    };
    let Some(line) = rows.iter().find(is_odd).filter(|_| names_runs) else { return Ok(()) };
    let (label, advice) = (printable(line.cell(column), 40), "remove the row, or number it");
    Err(line.error(format!("'{label}' is not numbered like the other rows, so it may be a summary; {advice}")))
}

/// Whether this column names the rows, so that a word such as `max` in it is no setting.
fn is_row_name(name: &str) -> bool {
    (!name.is_empty() && is_run_number(name)) || ["label", "name", "stat", "statistic"].contains(&name)
}

fn is_run_number(name: &str) -> bool {
    name.is_empty() || is_among(RUN_NUMBERS, name)
}

/// Whether this column names a run, and measures nothing.
pub(crate) fn is_label(name: &str) -> bool {
    is_run_number(name)
        || [&SERVER_STARTS[..], &SETTINGS, &VALIDITY, &VERSIONS, &DATES].iter().any(|it| it.contains(&name))
}

fn is_units(line: &Line) -> bool {
    is_units_row(line.cells.iter().map(String::as_str))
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

pub(crate) fn with_unit(name: &str, unit: &str) -> String {
    let suffix = format!("_{}", name_of(unit));
    let is_count = metric::meaning(name).is_some_and(|it| it.unit == Unit::Count);
    if suffix == "_" || name.ends_with(&suffix) || is_count { name.into() } else { format!("{name}{suffix}") }
}

/// The setting that this column holds. `is_repeated`: each of its values stands in several rows, as a setting's do.
pub(crate) fn setting_of(name: &str, is_repeated: impl Fn() -> bool) -> Option<&'static str> {
    let has = |names| is_among(names, name);
    let found = LOAD_COLUMNS.iter().find(|(_, always, maybe)| has(always) || (has(maybe) && is_repeated()));
    found.map(|(setting, ..)| *setting)
}
