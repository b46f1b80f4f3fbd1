//! An eval's score.

use tailmark_analysis::result::eval::{
    Accuracy, Eval, EvalCommon, EvalPower, EvalSetup, ExtractionRule, GradeCounts, HarnessScores, TaskKind, points,
};
use tailmark_util::text::{counted, grouped, percent, printable};

use crate::document::{Document, passage};
use crate::format_number::NONE;
use crate::paint::{BAD, BOLD, CAUTION, DIM, paint};
use crate::table::Table;

const MAX_GROUPS: usize = 30;

pub fn task_line(setup: &EvalSetup, items: usize) -> String {
    let data = printable(&setup.data, 80);
    let name = if setup.task == TaskKind::Custom { data } else { format!("{} ({data})", setup.task) };
    let items = match setup.items_available.filter(|all| *all > items) {
        Some(all) => format!("the first {} of {} items", grouped(items as u64), grouped(all as u64)),
        None => counted(items as u64, "item"),
    };
    format!(
        "{name}: {items}, {}, {}, {} scoring, up to {} out",
        counted(setup.shots.into(), "shot"),
        counted(setup.seeds.len() as u64, "seed"),
        if setup.items_name_scoring { "the rows' own".into() } else { setup.scoring.to_string() },
        counted(setup.output_tokens.into(), "token")
    )
}

pub fn reach(reach: &EvalPower) -> String {
    let items = counted(reach.items as u64, "item");
    let luck = if reach.is_from_baseline { "as often as between the baseline's seeds" } else { "one time in ten" };
    let drop = match reach.least_drop {
        Some(drop) => format!("{items} can resolve a drop of about {}", points(drop)),
        None => format!("{items} can resolve no drop at all"),
    };
    let pass = match (reach.limit.map(points), reach.items_to_pass) {
        (Some(limit), Some(needed)) if needed > reach.items as u64 => format!(
            " An unchanged model needs about {} to pass a limit of {limit}, so {}.",
            counted(needed, "item"),
            paint(CAUTION, "expect no pass")
        ),
        (Some(limit), None) => format!(" No number of items can pass a limit of {limit}, short of a gain."),
        _ => String::new(),
    };
    format!("{drop}, if answers flip by luck {luck}.{pass}\n")
}

fn shown(share: Option<f64>) -> String {
    share.map_or(NONE.into(), percent)
}

fn interval(accuracy: Accuracy) -> String {
    accuracy.low.zip(accuracy.high).map_or(NONE.into(), |(low, high)| format!("{} to {}", percent(low), percent(high)))
}

/// What stands before a result's main figure.
pub(crate) fn flags(inquiry: &EvalCommon) -> String {
    let flags = [
        (inquiry.simulated, CAUTION, "SIMULATED "),
        (!inquiry.valid, BAD, "INVALID "),
        (inquiry.partial, CAUTION, "PARTIAL "),
    ];
    flags.into_iter().filter(|(applies, ..)| *applies).map(|(_, style, word)| paint(style, word)).collect()
}

pub(crate) fn background(inquiry: &EvalCommon) -> String {
    let line = |it: &tailmark_analysis::result::eval::BackgroundLoad| {
        let (requests, errors) = (counted(it.requests, "request"), counted(it.errors, "error"));
        format!("Background load: {}; {requests} ended, with {errors}\n", printable(&it.load, 200))
    };
    inquiry.background.as_ref().map(line).unwrap_or_default()
}

pub(crate) fn score_in_brief(accuracy: Accuracy) -> String {
    format!("{} (95% interval {})", shown(accuracy.score), interval(accuracy))
}

pub fn eval(eval: &Eval) -> String {
    format!(
        "{}\n{}{}\n{}{} {}\n",
        task_line(&eval.setup, eval.items.len()),
        background(&eval.inquiry),
        scores(eval),
        flags(&eval.inquiry),
        paint(BOLD, "Score"),
        score_in_brief(eval.accuracy)
    )
}

/// By seed, and by group.
pub(crate) fn scores(eval: &Eval) -> Document {
    let has_harness = eval.harness.strict.is_some();
    let mut table = Table::new(&[0]);
    let of_harness = ["strict", "flexible"].into_iter().filter(|_| has_harness);
    let counts = ["right", "wrong", "cut off", "unparsable", "failed"];
    table.styled_row(BOLD, ["seed", "score", "95% interval"].into_iter().chain(of_harness).chain(counts));
    let mut row = |name: String, accuracy: Accuracy, harness: HarnessScores, tally: GradeCounts| {
        let of_harness = [harness.strict, harness.flexible].map(shown).into_iter().filter(|_| has_harness);
        let counts = [tally.correct, tally.wrong, tally.cut_off, tally.unparsable, tally.failed].map(grouped);
        table.row([name, shown(accuracy.score), interval(accuracy)].into_iter().chain(of_harness).chain(counts));
    };
    eval.seeds.iter().for_each(|it| row(it.seed.to_string(), it.accuracy, it.harness, it.tally));
    if eval.seeds.len() > 1 {
        row("all".into(), eval.accuracy, eval.harness, eval.tally);
    }
    let rule = |(rule, count): (&ExtractionRule, &u64)| {
        let place = match rule {
            ExtractionRule::Hashes => "after ####",
            ExtractionRule::Boxed => "in a box",
            ExtractionRule::Stated => "stated as the answer",
            ExtractionRule::LastSentence => "in the last sentence with a number",
            ExtractionRule::WholeReply => "in the whole reply",
        };
        format!("{} {place}", grouped(*count))
    };
    let notes = [
        (!eval.rules.is_empty())
            .then(|| format!("answers found: {}", eval.rules.iter().map(rule).collect::<Vec<_>>().join(", "))),
        has_harness.then(|| "strict and flexible are by lm-evaluation-harness's rules".into()),
        eval.mean_prompt_tokens
            .map(|tokens| format!("prompts had {} tokens on average", grouped(tokens.round() as u64))),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| paint(DIM, note) + "\n").collect();
    passage![table, notes, groups(eval)]
}

fn groups(eval: &Eval) -> Document {
    let mut table = Table::new(&[0]);
    table.styled_row(BOLD, ["group", "items", "score", "95% interval"]);
    for it in eval.groups.iter().take(MAX_GROUPS) {
        table.row([
            printable(&it.group, 40),
            grouped(it.items as u64),
            shown(it.accuracy.score),
            interval(it.accuracy),
        ]);
    }
    let more = crate::terminal::eval_comparison::more(eval.groups.len(), MAX_GROUPS);
    if eval.groups.len() > 1 { passage!["\n", table, more] } else { passage![] }
}
