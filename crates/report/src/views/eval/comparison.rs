//! One eval or drift check against another.

use tailmark_analysis::result::eval::{Answer, EvalComparison, Grade, signed_points};
use tailmark_core::metric::ACCURACY;

use super::answer::{comparison_answer, new_replies, questions};
use super::drift::{MAX_DIFFS, diff_lines};
use crate::format::{counted, or_dash, percent, printable, range, when};
use crate::model::{Document, Table, strong};
use crate::views::common::more;
use crate::views::comparison::{changes, gate, verdict};

const MAX_FLIPS: usize = 12;
const MAX_MAIN_FLIPS: usize = 6;
const MAX_MAIN_DIFFS: usize = 2;

/// The answer, and the first replies behind it.
pub fn comparison(it: &EvalComparison) -> Document {
    stack![comparison_answer(it), brief(it).abridging([details(it)])]
}

pub(super) fn brief(it: &EvalComparison) -> Document {
    names(it) + replies(it, MAX_MAIN_FLIPS, MAX_MAIN_DIFFS)
}

pub(super) fn details(it: &EvalComparison) -> Document {
    let replies = replies(it, MAX_FLIPS, MAX_DIFFS);
    Document::spaced(parts![heading(it), table(it), replies, gate(it.gate, &it.gate_checks)])
}

fn replies(it: &EvalComparison, max_flips: usize, max_diffs: usize) -> Document {
    match new_replies(it) {
        Some(line) => stack![line, "\n", diff_lines(&Vec::from_iter(&it.divergences), max_diffs)],
        None => flips(it, max_flips).into(),
    }
}

pub(super) fn heading(it: &EvalComparison) -> Document {
    names(it) + changes(&it.changes, it.settings_visible)
}

fn names(it: &EvalComparison) -> Document {
    let [current, baseline] = [&it.current, &it.baseline].map(|name| strong(printable(name, 200)));
    text!("{} against {}, paired on {}\n", current, baseline, questions(it))
}

/// The metric's label, and the headings of its two values.
pub(super) fn labels(key: &str) -> [&'static str; 3] {
    match key {
        ACCURACY => ["accuracy", "baseline", "candidate"],
        _ => ["pairs that differ", "baseline's own", "between them"],
    }
}

pub(super) fn table(it: &EvalComparison) -> Table {
    it.metrics.iter().fold(Table::new([0, 5]), |table, (key, change)| {
        let [label, before, after] = labels(key);
        let interval = or_dash(range(change.low, change.high, |end| format!("{:+.1}", 100.0 * end)));
        let values = [change.baseline, change.current].map(percent);
        let row = cells![label, values, signed_points(change.delta), interval, verdict(change.verdict)];
        table.heading(["metric", before, after, "change", "95% CI", "verdict"]).rows([row])
    })
}

/// Whole replies often begin alike, so they are shown from the first word that differs.
fn excerpts(answers: [&Answer; 2]) -> [String; 2] {
    let [first, second] = answers.map(|answer| answer.found.as_deref().unwrap_or(""));
    let shared = first.split_inclusive(' ').zip(second.split_inclusive(' '));
    let shared: usize = shared.take_while(|(a, b)| a == b && a.ends_with(' ')).map(|(word, _)| word.len()).sum();
    answers.map(|answer| match (&answer.found, answer.grade) {
        (Some(found), _) => format!("{}{}", when(shared > 0, "…"), printable(&found[shared..], 24)),
        (None, Grade::CutOff) => "(cut off)".into(),
        (None, _) => "(no answer)".into(),
    })
}

pub(super) fn flips(it @ EvalComparison { flips, .. }: &EvalComparison, max: usize) -> Option<Document> {
    let rows = flips.iter().take(max).map(|flip| {
        let shares = [flip.baseline, flip.current].map(|share| format!("{:.0}%", 100.0 * share));
        let names = [&flip.id, &flip.expected].map(|text| printable(text, 24));
        [names, shares, excerpts([&flip.baseline_answer, &flip.current_answer])]
    });
    let table = Table::new([0, 1, 4, 5]).heading(["item", "expected", "right before", "now", "it said", "it says"]);
    Some(stack![flip_counts(it)?, "\n", table.rows(rows), more(flips.len(), max)])
}

/// `None` where no item was paired.
fn flip_counts(EvalComparison { flips, paired, .. }: &EvalComparison) -> Option<String> {
    let (all, worse) = (flips.len(), flips.iter().filter(|it| it.current < it.baseline).count());
    (*paired > 0).then(|| match all {
        0 => "No item flipped".into(),
        _ => format!("{} flipped: {worse} for the worse and {} for the better", counted(all, "item"), all - worse),
    })
}
