//! A table whose rows have dates, as the results of a history.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tailmark_analysis::result::{Run, RunResult, table_load};
use tailmark_analysis::{DatedResult, RunSet};
use tailmark_core::{Environment, Plan};
use tailmark_util::{ParseError, ParseResult};

use super::RunTable;

/// Rows that follow each other this closely, with the same notes, are runs of one result.
const MAX_GAP: SignedDuration = SignedDuration::from_hours(1);
/// With so many, a table is meant as a history, and a date that can't be read is an error.
const DATES_OF_A_HISTORY: usize = 6;

/// The rows of each load and setting make a series. Empty if the table has no dates.
pub(crate) fn dated_results(table: &RunTable, name: &str) -> ParseResult<Vec<DatedResult>> {
    let cells: Vec<_> = table.labels.iter().map(|labels| labels.date.as_str()).collect();
    let times = match tailmark_util::time::parse_dates(&cells) {
        Ok(times) => times,
        Err((at, why)) if is_meant_as_history(&cells) => return Err(ParseError::at(table.labels[at].line, why)),
        Err(_) => return Ok(Vec::new()),
    };
    let mut rows: Vec<_> = times.into_iter().zip(table.runs.iter().zip(&table.labels)).collect();
    rows.sort_by_key(|(time, _)| *time);
    // For each series, its results, each with its first line and the time of its last run.
    let mut all = BTreeMap::<String, Vec<(u64, Timestamp, RunResult)>>::new();
    for (time, (run, labels)) in rows {
        let at = Timestamp::UNIX_EPOCH + time;
        let settings = labels.settings.iter().map(|(heading, text)| format!("{heading} {text}"));
        let results =
            all.entry(Vec::from_iter(settings.chain(table_load::in_words(&run.load))).join(", ")).or_default();
        let run = Run { valid: run.valid, metrics: run.metrics.clone(), ..Run::default() };
        let goes_on = |(_, last, result): &&mut (_, _, RunResult)| {
            at.duration_since(*last) <= MAX_GAP && result.environment.notes == labels.notes
        };
        if let Some((_, last, result)) = results.last_mut().filter(goes_on) {
            *last = at;
            result.runs.push(run);
        } else {
            let environment = Environment { notes: labels.notes.clone(), ..Environment::default() };
            let result = RunResult { runs: vec![run], ..RunResult::new(Plan::default(), 0, environment, at) };
            results.push((labels.line, at, result));
        }
    }
    let dated = |series: &String, (line, _, result): &(u64, _, RunResult)| {
        let mut set = RunSet::of(&format!("{name}, line {line}"), result);
        set.setups.iter_mut().for_each(|setup| setup.simulated = table.is_simulated);
        DatedResult { at: result.started_at, arm: None, table_series: Some(series.clone()), run_set: set }
    };
    Ok(all.iter().flat_map(|(series, results)| results.iter().map(|result| dated(series, result))).collect())
}

/// A column named `day` may also hold numbers or the names of days.
fn is_meant_as_history(cells: &[&str]) -> bool {
    let is_date_like = |cell: &&&str| cell.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).count() > 2;
    cells.iter().filter(is_date_like).filter(|cell| cell.contains(['-', '/', '.'])).collect::<BTreeSet<_>>().len()
        >= DATES_OF_A_HISTORY
}
