//! An eval's score, and what evals and drift checks share: their heading, progress and dry run.

mod answer;
mod comparison;
pub mod drift;
mod page;

pub use answer::{answer, comparison_answer, drift_answer};
pub use comparison::comparison;
use tailmark_analysis::result::eval::{
    Accuracy, Drift, Eval, EvalCommon, EvalPower, EvalSetup, ExtractionRule, GradeCounts, HarnessScores, TaskKind,
    points,
};
use tailmark_core::{DryRunEstimate, Nanos};

use super::common::more;
use super::plan;
use crate::format::{clause, counted, grouped, list, number, or_dash, percent, printable, range};
use crate::model::{Answer, Document, Table, caution, dim};

const MAX_GROUPS: usize = 30;
const MAX_MAIN_GROUPS: usize = 10;

/// A line that names the server.
pub fn server(it: &EvalCommon) -> Document {
    plan::server(&it.target, &it.environment.server, it.simulated) + "\n"
}

/// A line that names the task.
pub fn task(setup: &EvalSetup, items: usize) -> Document {
    let data = printable(&setup.data, 80);
    let name = if setup.task == TaskKind::Custom { data } else { format!("{} ({data})", setup.task) };
    let items = match setup.items_available.filter(|all| *all > items) {
        Some(all) => format!("the first {} of {} items", grouped(items), grouped(all)),
        None => counted(items, "item"),
    };
    let (shots, seeds) = (counted(setup.shots, "shot"), counted(setup.seeds.len(), "seed"));
    let scoring = if setup.items_name_scoring { "the rows' own".into() } else { setup.scoring.to_string() };
    text!("{name}: {items}, {shots}, {seeds}, {scoring} scoring, up to {} out\n", counted(setup.output_tokens, "token"))
}

/// A line on the smallest drop that the eval can resolve.
pub fn power(power: &EvalPower) -> Document {
    let drop = power.least_drop.map_or("no drop at all".into(), |drop| format!("a drop of about {}", points(drop)));
    let often = if power.is_from_baseline { "as often as between the baseline's seeds" } else { "one time in ten" };
    let pass = match (power.limit.map(points), power.items_to_pass) {
        (Some(limit), Some(needed)) if needed > power.items as u64 => {
            let (needed, advice) = (counted(needed, "item"), caution("expect no pass"));
            text!(" An unchanged model needs about {needed} to pass a limit of {limit}, so {}.", advice)
        }
        (Some(limit), None) => text!(" No number of items can pass a limit of {limit} unless accuracy improves."),
        _ => Document::default(),
    };
    text!("{} can resolve {drop}, if answers flip by chance {often}.{}\n", counted(power.items, "item"), pass)
}

/// A status line, without a line break.
pub fn progress(done: u64, planned: u64, failed: u64, left: Option<Nanos>) -> Document {
    let (errors, left) = (counted(failed, "error"), clause(", about ", left, " left"));
    text!("{} of {} answered, {errors}{left}", grouped(done - failed), grouped(planned))
}

/// The answer to `--dry-run`. `heading` says what would be asked.
pub fn dry_run(heading: &dyn Fn() -> Document, estimate: &DryRunEstimate) -> Document {
    let count = |count: Option<u64>| or_dash(count.map(grouped));
    let cost = estimate.cost.map(|cost| format!("up to about ${}", number(cost)));
    let rows = [
        ("requests", count(estimate.requests)),
        ("prompt tokens", format!("up to about {}", count(estimate.prompt_tokens))),
        ("output tokens", format!("up to {}", count(estimate.output_tokens))),
        ("time", "depends on the server's speed; --max-time bounds it".into()),
        ("cost", cost.unwrap_or("give --input-price and --output-price".into())),
    ];
    let body = || stack![heading(), plan::totals_table(&rows, estimate.upper_bound(false))];
    stack![plan::dry_run_answer("up to", estimate), body().abridging([body()])]
}

fn background(common: &EvalCommon) -> Option<String> {
    let it = common.background.as_ref()?;
    let (requests, errors) = (counted(it.requests, "request"), counted(it.errors, "error"));
    Some(format!("Background load: {}; {requests} ended, with {errors}\n", printable(&it.load, 200)))
}

/// The answer, and the scores by group or by seed.
pub fn result(eval: &Eval) -> Document {
    let heading = || task(&eval.setup, eval.items.len()) + background(&eval.common);
    let table = if eval.groups.len() > 1 { groups(eval, MAX_MAIN_GROUPS) } else { seeds(eval, false).into() };
    with_comparison(answer(eval), &eval.common, heading() + table, heading() + scores(eval))
}

/// The answer, and how often replies differ.
pub fn drift_result(it: &Drift) -> Document {
    let table =
        || drift::prompts(&it.setup, it.prompts, &it.passes) + background(&it.common) + drift::contrasts(&it.contrasts);
    with_comparison(
        drift_answer(it),
        &it.common,
        table(),
        table() + drift::diff_lines(&drift::divergences(it), drift::MAX_DIFFS),
    )
}

/// A comparison's table takes the place of the result's own.
fn with_comparison(answer: Answer, common: &EvalCommon, brief: Document, full: Document) -> Document {
    let compared = common.comparison.as_ref();
    let brief = compared.map_or_else(|| server(common) + brief, comparison::brief);
    stack![answer, brief.abridging(parts![server(common) + full, compared.map(comparison::details)])]
}

/// Those of the result from the `first` on, and of its comparison.
pub fn warnings(common: &EvalCommon, first: usize) -> Document {
    super::warnings(common.warnings.iter().skip(first).chain(common.comparison.iter().flat_map(|it| &it.warnings)))
}

fn score_cells(accuracy: Accuracy) -> [String; 2] {
    [accuracy.score.map(percent), range(accuracy.low, accuracy.high, percent)].map(or_dash)
}

fn seeds(eval: &Eval, has_harness: bool) -> Table {
    let row = |name: String, accuracy, harness: HarnessScores, it: GradeCounts| {
        let harness = has_harness.then(|| [harness.strict, harness.flexible].map(|it| or_dash(it.map(percent))));
        let grades = [it.correct, it.wrong, it.cut_off, it.unparsable, it.failed].map(grouped);
        cells![name, score_cells(accuracy), harness, grades]
    };
    let grades = ["right", "wrong", "cut off", "unparsable", "failed"];
    Table::new([0])
        .heading(cells!["seed", "score", "95% CI", has_harness.then_some(["strict", "flexible"]), grades])
        .rows(eval.seeds.iter().map(|it| row(it.seed.to_string(), it.accuracy, it.harness, it.counts)))
        .rows((eval.seeds.len() > 1).then(|| row("all".into(), eval.accuracy, eval.harness, eval.counts)))
}

fn groups(eval: &Eval, max: usize) -> Document {
    let rows = eval.groups.iter().take(max);
    let rows = rows.map(|it| cells![printable(&it.group, 40), grouped(it.items), score_cells(it.accuracy)]);
    stack![Table::new([0]).heading(["group", "items", "score", "95% CI"]).rows(rows), more(eval.groups.len(), max)]
}

fn scores(eval: &Eval) -> Document {
    let has_harness = eval.harness.strict.is_some();
    let rules = eval.rules.iter().map(|(rule, count)| {
        let place = match rule {
            ExtractionRule::Hashes => "after ####",
            ExtractionRule::Boxed => "in a box",
            ExtractionRule::Stated => "stated as the answer",
            ExtractionRule::LastSentence => "in the last sentence with a number",
            ExtractionRule::WholeReply => "in the whole reply",
        };
        Some(format!("{} {place}", grouped(*count)))
    });
    let prompt_tokens = eval.mean_prompt_tokens.map(|tokens| grouped(tokens.round() as u64));
    stack![
        seeds(eval, has_harness),
        dim(clause("answers found: ", list(rules), "\n")),
        has_harness.then(|| dim("strict and flexible are by lm-evaluation-harness's rules\n")),
        dim(clause("prompts had ", prompt_tokens, " tokens on average\n")),
        (eval.groups.len() > 1).then(|| stack!["\n", groups(eval, MAX_GROUPS)])
    ]
}
