//! What evals and drift checks share: their progress, their forecast, and one against another.

use tailmark_analysis::result::eval::{Answer, EvalCommon, EvalComparison, Grade, signed_points};
use tailmark_core::metric::ACCURACY;
use tailmark_core::{DryRunEstimate, Nanos};
use tailmark_util::text::{counted, grouped, percent, printable};

use crate::document::{Document, passage};
use crate::format_number::{NONE, number};
use crate::paint::{BOLD, DIM, paint};
use crate::table::{Cell, Table};
use crate::terminal::comparison::{changes, gate, verdict};

const MAX_FLIPS: usize = 12;

/// A line for what a list of `all` leaves out.
pub(crate) fn more(all: usize, shown: usize) -> String {
    if all > shown { paint(DIM, format!("and {} more, which --json lists", all - shown)) + "\n" } else { String::new() }
}

pub fn respondent(inquiry: &EvalCommon) -> String {
    crate::terminal::plan::server(&inquiry.target, &inquiry.environment.server, inquiry.simulated) + "\n"
}

pub fn asking_line(done: u64, planned: u64, failed: u64, left: Option<Nanos>) -> String {
    let left = left.map(|left| format!(", about {left} left")).unwrap_or_default();
    format!("{} of {} answered, {}{left}", grouped(done - failed), grouped(planned), counted(failed, "error"))
}

pub fn asking_forecast(forecast: &DryRunEstimate) -> String {
    let mut table = Table::new(&[0, 1]);
    let count = |count: Option<u64>| count.map_or(NONE.into(), grouped);
    table.row(["requests".into(), count(forecast.requests)]);
    table.row(["prompt tokens".into(), format!("up to about {}", count(forecast.prompt_tokens))]);
    table.row(["output tokens".into(), format!("up to {}", count(forecast.output_tokens))]);
    table.row(["time", "depends on the server's speed; --max-time bounds it"]);
    let cost = forecast.cost.map(|cost| format!("up to about ${}", number(cost)));
    table.row(["cost".into(), cost.unwrap_or("give --input-price and --output-price".into())]);
    forecast.upper_bound(false).into_iter().for_each(|bound| table.row(super::plan::upper_bound(bound)));
    format!("{table}\nNothing was sent.\n")
}

pub(crate) fn change_table(it: &EvalComparison) -> Table {
    let mut table = Table::new(&[0, 5]);
    for (key, change) in &it.metrics {
        let names = if key == ACCURACY {
            ["accuracy", "baseline", "current"]
        } else {
            ["pairs that differ", "baseline's own", "between them"]
        };
        table.styled_row(BOLD, ["metric", names[1], names[2], "delta", "95% interval", "verdict"]);
        let interval =
            change.low.zip(change.high).map(|(low, high)| format!("{:+.1} to {:+.1}", 100.0 * low, 100.0 * high));
        let cells = [
            names[0].into(),
            percent(change.baseline),
            percent(change.current),
            signed_points(change.delta),
            interval.unwrap_or(NONE.into()),
        ];
        table.row(cells.map(Cell::from).into_iter().chain([verdict(change.verdict)]));
    }
    table
}

fn questions(it: &EvalComparison) -> String {
    counted(it.paired as u64, if it.differing.is_some() { "prompt" } else { "item" })
}

pub(crate) fn comparison_heading(it: &EvalComparison) -> String {
    let [current, baseline] = [&it.current, &it.baseline].map(|name| paint(BOLD, printable(name, 200)));
    format!("{current} against {baseline}, paired on {}\n{}", questions(it), changes(&it.changes, it.settings_visible))
}

pub(crate) fn new_replies(it: &EvalComparison) -> Option<String> {
    Some(format!("{} of {} got a reply that the baseline never gave\n", it.differing?, questions(it)))
}

pub fn answer_comparison(it: &EvalComparison) -> String {
    let details = match new_replies(it) {
        Some(line) => passage![line, crate::terminal::drift::divergences(&it.divergences.iter().collect::<Vec<_>>())],
        None if it.paired == 0 => passage![],
        None => flips(it, MAX_FLIPS),
    };
    let sections = [comparison_heading(it).into(), change_table(it).into(), details, gate(it.gate, &it.gate_checks)];
    Document::spaced(sections).to_string()
}

/// Whole replies often begin alike, so they are shown from the word at which they part.
fn said(answers: [&Answer; 2]) -> [String; 2] {
    let [first, second] = answers.map(|answer| answer.found.as_deref().unwrap_or(""));
    let shared = first.split_inclusive(' ').zip(second.split_inclusive(' '));
    let shared: usize = shared.take_while(|(a, b)| a == b && a.ends_with(' ')).map(|(word, _)| word.len()).sum();
    answers.map(|answer| match (&answer.found, answer.grade) {
        (Some(found), _) => format!("{}{}", if shared > 0 { "…" } else { "" }, printable(&found[shared..], 24)),
        (None, Grade::CutOff) => "(cut off)".into(),
        (None, _) => "(no answer)".into(),
    })
}

pub(crate) fn flips(comparison: &EvalComparison, most: usize) -> Document {
    let mut table = Table::new(&[0, 1, 4, 5]);
    table.styled_row(BOLD, ["item", "expected", "right before", "now", "it said", "it says"]);
    for flip in comparison.flips.iter().take(most) {
        let [before, now] = [flip.baseline, flip.current].map(|share| format!("{:.0}%", 100.0 * share));
        let names = [&flip.id, &flip.expected].map(|text| printable(text, 24));
        table.row(names.into_iter().chain([before, now]).chain(said([&flip.baseline_answer, &flip.current_answer])));
    }
    let (all, worse) = (comparison.flips.len(), comparison.flips.iter().filter(|it| it.current < it.baseline).count());
    match all {
        0 => "No item flipped\n".into(),
        _ => {
            let (items, better) = (counted(all as u64, "item"), all - worse);
            passage![
                format!("{items} flipped: {worse} for the worse and {better} for the better\n"),
                table,
                more(all, most)
            ]
        }
    }
}
