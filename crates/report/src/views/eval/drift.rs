//! How much a server's replies differ, and where.

use tailmark_analysis::result::eval::{
    Divergence, Drift, DriftComparison, DriftPass, DriftSetup, LogprobGap, ResponsePart,
};

use crate::charts::rows::factor;
use crate::format::{clause, counted, grouped, or_dash, percent, printable, when};
use crate::model::{Document, MAX_ROWS, Span, Table, bad, caution, dim, good, strong};
use crate::views::common::more;

pub(super) const MAX_DIFFS: usize = 6;

/// A line that says how often each prompt is sent.
pub fn prompts(setup: &DriftSetup, prompts: usize, passes: &[DriftPass]) -> Document {
    let times = |under_load| match passes.iter().filter(|it| it.under_load == under_load && it.boot == 0).count() {
        0 if under_load => None,
        1 => Some("once".into()),
        2 => Some("twice".into()),
        times => Some(format!("{times} times")),
    };
    let load =
        if setup.concurrency == 1 { " under load".into() } else { format!(" with {} at once", setup.concurrency) };
    let starts = passes.last().filter(|pass| pass.boot > 0).map(|pass| u64::from(pass.boot) + 1);
    let (loaded, starts) = (clause(" and ", times(true), &load), clause(", on each of ", starts, " server starts"));
    let (prompts, tokens) = (counted(prompts, "prompt"), counted(setup.output_tokens, "token"));
    let set = printable(&setup.prompt_set, 80);
    text!("{prompts} ({set}), each {} alone{loaded}{starts}, up to {tokens} out\n", times(false))
}

pub(in crate::views) fn contrasts(contrasts: &[DriftComparison]) -> Table {
    let has_reasoning = contrasts.iter().any(|it| it.reasoning_differs > 0);
    let rows = contrasts.iter().map(|it| {
        let parts = has_reasoning.then(|| [it.reasoning_differs, it.answer_differs].map(grouped));
        let note = it.beyond_repeats.filter(|_| it.differing > 0).map(|is_beyond| match is_beyond {
            true => caution("more than repeats explain"),
            false => dim("not shown to be more than repeats"),
        });
        cells![factor(it.between), format!("{} of {}", it.differing, it.prompts), parts, percent(it.pair_share), note]
    });
    let parts = has_reasoning.then_some(["in reasoning", "in the answer"]);
    let heading = cells!["replies compared", "prompts that differ", parts, "pairs that differ"];
    Table::new([0, heading.len()]).heading(heading).rows(rows)
}

/// The prompts that have at least two replies.
pub(super) fn compared_prompts(drift: &Drift) -> usize {
    drift.items.iter().filter(|item| item.replies.iter().flatten().nth(1).is_some()).count()
}

pub(super) fn divergences(drift: &Drift) -> Vec<&Divergence> {
    drift.items.iter().filter_map(|item| item.divergence.as_ref()).collect()
}

/// With its line breaks and its spaces at either end visible.
fn excerpt(text: &str) -> String {
    let quoted = format!("\"{}\"", text.replace('\n', "⏎").replace('\t', "⇥"));
    if text.is_empty() { "(it ends)".into() } else { printable(&quoted, 80) }
}

/// Where two replies diverge, and how near a tie that was.
fn place(it: &Divergence) -> String {
    let gap = |it: Option<LogprobGap>| or_dash(it.map(|it| format!("{}{:.3}", when(it.at_least, "over "), it.nats)));
    let part = if it.part == ResponsePart::Reasoning { "reasoning" } else { "answer" };
    let (at, token) = (counted(it.at_char, "character"), clause(" (", it.at_token.map(|at| counted(at, "token")), ")"));
    let leads = it.is_near_tie().map(|is_near| {
        format!("; each led by {} and {} nats{}", gap(it.gaps[0]), gap(it.gaps[1]), when(is_near, ", a near tie"))
    });
    format!("{}: the {part} diverges after {at}{token}{}", factor(it.between), leads.unwrap_or_default())
}

/// How many of the divergences began at a near tie. `None` without log-probabilities.
pub(super) fn near_ties(all: &[&Divergence]) -> Option<String> {
    let ties = || all.iter().filter_map(|it| it.is_near_tie());
    let (near, known) = (ties().filter(|is_near| *is_near).count(), ties().count());
    (known > 0).then(|| format!("{near} of {known} diverged at a near tie, where either token was over 90% as likely"))
}

fn ties(all: &[&Divergence]) -> Span {
    dim(near_ties(all).unwrap_or("without log-probabilities, near ties can't be recognised".into()) + "\n")
}

/// For the terminal, which is too narrow for [`diff_table`].
pub(super) fn diff_lines(all: &[&Divergence], max: usize) -> Document {
    let diffs = all.iter().take(max).map(|it| {
        let shared = (!it.shared.is_empty()).then(|| dim(format!("  {}\n", excerpt(&it.shared))));
        let diff =
            stack![shared, bad(format!("- {}\n", excerpt(&it.first))), good(format!("+ {}", excerpt(&it.second)))];
        text!("{}, {}\n{}", strong(printable(&it.id, 40)), place(it), diff.indented().indented())
    });
    Document::from(diffs).under("\n").above(stack![more(all.len(), max), ties(all)])
}

pub(super) fn diff_table(all: &[&Divergence]) -> Document {
    let rows = all.iter().take(MAX_ROWS).map(|it| {
        let shared = dim(if it.shared.is_empty() { "(nothing)".into() } else { excerpt(&it.shared) });
        let ends = [bad(format!("− {}", excerpt(&it.first))), good(format!("+ {}", excerpt(&it.second)))];
        cells![printable(&it.id, 40), place(it), shared, ends]
    });
    let table = Table::new(0..5).heading(["prompt", "where they diverge", "both say", "then one", "and the other"]);
    Document::from(table.rows(rows)).above(stack![more(all.len(), MAX_ROWS), ties(all)])
}
