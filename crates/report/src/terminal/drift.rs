//! How much a server's replies differ, and where.

use tailmark_analysis::result::eval::{
    Divergence, Drift, DriftComparison, DriftFactor, DriftPass, DriftSetup, LogprobGap, ResponsePart,
};
use tailmark_util::text::{counted, grouped, percent, printable};

use crate::document::{Document, passage};
use crate::format_number::NONE;
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::eval::{background, flags};
use crate::terminal::eval_comparison::more;

const MAX_DIVERGENCES: usize = 6;

fn often(times: u64) -> String {
    match times {
        1 => "once".into(),
        2 => "twice".into(),
        _ => format!("{times} times"),
    }
}

pub fn prompts_line(setup: &DriftSetup, prompts: usize, passes: &[DriftPass]) -> String {
    let times =
        |under_load| passes.iter().filter(|pass| pass.under_load == under_load && pass.boot == 0).count() as u64;
    let loaded = match (times(true), setup.concurrency) {
        (0, _) => String::new(),
        (times, 1) => format!(" and {} under load", often(times)),
        (times, width) => format!(" and {} with {width} at once", often(times)),
    };
    let boots = passes
        .last()
        .filter(|pass| pass.boot > 0)
        .map(|pass| format!(", on each of {} boots", u64::from(pass.boot) + 1));
    format!(
        "{} ({}), each {} alone{loaded}{}, up to {} out",
        counted(prompts as u64, "prompt"),
        printable(&setup.prompt_set, 80),
        often(times(false)),
        boots.unwrap_or_default(),
        counted(setup.output_tokens.into(), "token")
    )
}

pub(crate) fn variation(between: DriftFactor) -> &'static str {
    match between {
        DriftFactor::Repeat => "the same server twice",
        DriftFactor::Load => "alone against under load",
        DriftFactor::RepeatUnderLoad => "twice under load",
        DriftFactor::Restart => "across restarts",
        DriftFactor::Setting => "against the baseline",
    }
}

pub(crate) fn contrasts(contrasts: &[DriftComparison]) -> Document {
    let has_reasoning = contrasts.iter().any(|it| it.reasoning_differs > 0);
    let mut table = Table::new(&[0, if has_reasoning { 5 } else { 3 }]);
    let parts = ["in reasoning", "in the answer"].into_iter().filter(|_| has_reasoning);
    table.styled_row(
        BOLD,
        ["replies compared", "prompts that differ"].into_iter().chain(parts).chain(["pairs that differ"]),
    );
    for it in contrasts {
        let parts = [it.reasoning_differs, it.answer_differs].map(|count| grouped(count as u64));
        let cells = [variation(it.between).into(), format!("{} of {}", it.differing, it.prompts)];
        let cells =
            cells.into_iter().chain(parts.into_iter().filter(|_| has_reasoning)).chain([percent(it.pair_share)]);
        let note = it.beyond_repeats.filter(|_| it.differing > 0).map(|is_beyond| match is_beyond {
            true => Cell::styled(CAUTION, "more than repeats explain"),
            false => Cell::styled(DIM, "not shown to be more than repeats"),
        });
        table.row(cells.map(Cell::from).chain(note));
    }
    if contrasts.is_empty() { passage![] } else { table.into() }
}

pub(crate) fn outcome(drift: &Drift) -> String {
    let compared = drift.items.iter().filter(|item| item.replies.iter().flatten().nth(1).is_some()).count() as u64;
    match drift.differing {
        None => "No prompt has two replies, so this can only be set against another result".into(),
        Some(0) => {
            format!("{}: {} got the same reply every time", paint(GOOD, "No drift"), counted(compared, "prompt"))
        }
        Some(count) => {
            format!("{} got different replies", paint(BOLD, format!("{count} of {}", counted(compared, "prompt"))))
        }
    }
}

pub fn drift(drift: &Drift) -> String {
    let outcome = outcome(drift);
    format!(
        "{}\n{}{}{}\n{}{outcome}\n",
        prompts_line(&drift.setup, drift.prompts, &drift.passes),
        background(&drift.inquiry),
        contrasts(&drift.contrasts),
        divergences(&drift.items.iter().filter_map(|item| item.divergence.as_ref()).collect::<Vec<_>>()),
        flags(&drift.inquiry)
    )
}

/// With its line breaks and its spaces at either end visible.
pub(crate) fn excerpt(text: &str) -> String {
    printable(&format!("\"{}\"", text.replace('\n', "⏎").replace('\t', "⇥")), 80)
}

/// Where two replies part, and how near a tie that was.
pub(crate) fn parting(it: &Divergence) -> String {
    let gap = |gap: Option<LogprobGap>| {
        gap.map_or(NONE.into(), |it| format!("{}{:.3}", if it.at_least { "over " } else { "" }, it.nats))
    };
    let part = if it.part == ResponsePart::Reasoning { "reasoning" } else { "answer" };
    let token = it.at_token.map(|at| format!(" ({})", counted(at as u64, "token"))).unwrap_or_default();
    let leads = it.is_near_tie().map(|is_near| {
        let tie = if is_near { ", a near tie" } else { "" };
        format!("; each led by {} and {} nats{tie}", gap(it.gaps[0]), gap(it.gaps[1]))
    });
    format!("the {part} parts after {}{token}{}", counted(it.at_char as u64, "character"), leads.unwrap_or_default())
}

pub(crate) fn going_on(text: &str) -> String {
    if text.is_empty() { "(it ends)".into() } else { excerpt(text) }
}

pub(crate) fn ties(all: &[&Divergence]) -> String {
    let ties: Vec<_> = all.iter().filter_map(|it| it.is_near_tie()).collect();
    let near = ties.iter().filter(|is_near| **is_near).count();
    match ties.len() {
        0 => "no log-probabilities show how near a tie these were".into(),
        known => {
            format!("{near} of {known} parted at a near tie, with the other token over 90% as likely in both replies")
        }
    }
}

pub(crate) fn divergences(all: &[&Divergence]) -> String {
    let side = |sign, style, text: &str| format!("    {}\n", paint(style, format!("{sign} {}", going_on(text))));
    let one = |it: &&Divergence| {
        format!(
            "{}, {}: {}\n{}{}{}",
            paint(BOLD, printable(&it.id, 40)),
            variation(it.between),
            parting(it),
            if it.shared.is_empty() { String::new() } else { side(' ', DIM, &it.shared) },
            side('-', BAD, &it.first),
            side('+', GOOD, &it.second)
        )
    };
    let shown: String = all.iter().take(MAX_DIVERGENCES).map(one).collect();
    if all.is_empty() {
        shown
    } else {
        format!("\n{shown}{}{}\n", more(all.len(), MAX_DIVERGENCES), paint(DIM, ties(all)))
    }
}
