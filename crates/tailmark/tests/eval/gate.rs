//! Models whose true accuracy is known. `--nocapture` prints the rates that the docs give.

use tailmark_analysis::eval::{Answers, EvalCompareOptions, power, score};
use tailmark_analysis::result::eval::{Eval, EvalComparison};
use tailmark_core::GateOutcome;
use tailmark_core::eval::Replies;
use tailmark_core::random::Rng;

use super::*;

const TRIALS: u32 = 1000;

fn blank(items: usize, seeds: u64) -> Eval {
    let rows: String = (0..items).map(|n| format!("q{n},y\n")).collect();
    let mut task = task_of(format!("question,answer\n{rows}"), None, 0).unwrap();
    task.setup.seeds = (0..seeds).collect();
    task.begin(common(ResultKind::Eval))
}

fn answered(blank: &Eval, mut reply: impl FnMut(usize) -> EvalResponse) -> Eval {
    let (mut eval, mut replies) = (blank.clone(), Replies::new());
    for (at, item) in blank.items.iter().enumerate() {
        replies.extend(blank.setup.seeds.iter().map(|seed| ((item.key.clone(), *seed), reply(at))));
    }
    score(&mut eval, &replies).unwrap();
    eval
}

fn marked(is_right: bool) -> EvalResponse {
    said(if is_right { "y" } else { "n" })
}

fn compared(baseline: Eval, current: Eval, limits: &str) -> EvalComparison {
    let limits: Vec<_> = limits.split(',').map(|limit| limit.parse().unwrap()).collect();
    Answers::Eval(&current).against(
        &Answers::Eval(&baseline),
        ["a", "b"],
        EvalCompareOptions { limits: &limits, margin: 0.02 },
    )
}

/// The share `unsure` of items is a toss of a coin, and the others are always right or always wrong.
fn chances(items: usize, accuracy: f64, unsure: f64, draws: &mut Rng) -> Vec<f64> {
    let chance = |draw: f64| if draw < unsure { 0.5 } else { f64::from(u8::from(draw < accuracy + unsure / 2.0)) };
    (0..items).map(|_| chance(draws.uniform())).collect()
}

/// The shares of passes and failures of `accuracy:-LIMIT`, and of intervals that hold the true change.
fn rates(items: usize, seeds: u64, unsure: f64, drop: f64, limit: u32, trials: u32) -> [f64; 3] {
    let (blank, mut draws, mut counts) = (blank(items, seeds), Rng::new(7), [0u32; 3]);
    for _ in 0..trials {
        let before = chances(items, 0.7, unsure, &mut draws);
        let after: Vec<_> =
            before.iter().map(|chance| if draws.uniform() < drop / 0.7 { 0.0 } else { *chance }).collect();
        let [before, after] =
            [before, after].map(|chances| answered(&blank, |at| marked(draws.uniform() < chances[at])));
        let comparison = compared(before, after, &format!("accuracy:-{limit}"));
        let change = &comparison.metrics["accuracy"];
        let holds = (change.low.unwrap()..=change.high.unwrap()).contains(&-drop);
        let hits = [comparison.gate == Some(GateOutcome::Pass), comparison.gate == Some(GateOutcome::Fail), holds];
        counts.iter_mut().zip(hits).for_each(|(count, hit)| *count += u32::from(hit));
    }
    let rates = counts.map(|count| f64::from(count) / f64::from(trials));
    println!("{items} items, {seeds} seeds, unsure {unsure}, drop {drop}, limit {limit}: pass, fail, cover {rates:?}");
    rates
}

#[test]
fn an_unchanged_model_rarely_fails() {
    for (items, seeds, unsure) in [(50, 1, 0.2), (200, 1, 0.2), (200, 3, 0.2), (200, 1, 0.6)] {
        let [_, fails, covers] = rates(items, seeds, unsure, 0.0, 1, TRIALS);
        assert!(fails <= 0.05 && covers >= 0.94);
    }
}

#[test]
fn a_drop_at_the_limit_rarely_passes() {
    for (seeds, unsure, limit) in [(1, 0.0, 2), (1, 0.2, 5), (3, 0.2, 5)] {
        let [passes, _, covers] = rates(200, seeds, unsure, f64::from(limit) / 100.0, limit, TRIALS);
        assert!(passes <= 0.05 && covers >= 0.94);
    }
}

#[test]
fn what_is_promised_beforehand_comes_true() {
    let promise = power(None, 200, 1, &["accuracy:-3".parse().unwrap()]);
    println!("{promise:?}");
    let [_, fails, _] = rates(200, 1, 0.2, promise.least_drop.unwrap(), 1, TRIALS);
    let [passes, ..] = rates(promise.items_to_pass.unwrap() as usize, 1, 0.2, 0.0, 3, TRIALS / 2);
    assert!([fails, passes].iter().all(|share| (0.74..0.9).contains(share)));
}

#[test]
fn the_interval_of_a_score_covers_and_is_not_narrowed_by_asking_again() {
    for (items, seeds, accuracy, unsure) in
        [(200, 1, 0.7, 0.2), (200, 3, 0.7, 0.2), (50, 3, 0.95, 0.06), (20, 1, 0.5, 0.2)]
    {
        let (blank, mut draws) = (blank(items, seeds), Rng::new(3));
        let covers = |_: &u32| {
            let chances = chances(items, accuracy, unsure, &mut draws);
            let found = answered(&blank, |at| marked(draws.uniform() < chances[at])).accuracy;
            (found.low.unwrap()..=found.high.unwrap()).contains(&accuracy)
        };
        let share = (0..TRIALS).filter(covers).count() as f64 / f64::from(TRIALS);
        println!("{items} items, {seeds} seeds, accuracy {accuracy}: covered {share}");
        assert!(share >= 0.935);
    }
    let [once, often] = [1, 10].map(|seeds| answered(&blank(100, seeds), |at| marked(at < 60)).accuracy);
    // Wilson's interval for 60 of 100.
    assert!(once == often && (once.low.unwrap() - 0.5020).abs() < 1e-4 && (once.high.unwrap() - 0.6906).abs() < 1e-4);
}

#[test]
fn flips_are_listed_and_the_items_needed_do_decide() {
    let results = |items| [100, 50].map(|period| answered(&blank(items, 1), |at| marked(at % period != 0)));
    let [before, after] = results(200);
    let few = compared(before, after, "accuracy:-0.5");
    assert_eq!(
        (few.gate, few.flips.iter().map(|it| &*it.id).collect()),
        (Some(GateOutcome::Inconclusive), vec!["51", "151"])
    );
    let [before, after] = results(few.items_needed.unwrap() as usize);
    assert_eq!(compared(before, after, "accuracy:-0.5").gate, Some(GateOutcome::Fail));
}

#[test]
fn failed_requests_are_not_wrong_answers_and_cannot_buy_a_pass() {
    let with_failures = |count| answered(&blank(400, 1), |at| if at < count { failed() } else { marked(true) });
    let few = with_failures(16);
    assert_eq!((few.accuracy.score, few.counts.failed, few.common.valid), (Some(1.0), 16, true));
    assert!(!with_failures(21).common.valid);
    let gate = |count, limits| compared(with_failures(0), with_failures(count), limits).gate.unwrap();
    let gates =
        [gate(0, "accuracy:-1"), gate(16, "accuracy:-1"), gate(21, "accuracy:-50"), gate(1, "accuracy:-50,errors:0")];
    assert_eq!(gates, [GateOutcome::Pass, GateOutcome::Inconclusive, GateOutcome::Inconclusive, GateOutcome::Fail]);
}

#[test]
fn a_score_that_rests_on_guessed_answers_says_so() {
    let mut task = task_of("question,answer\nHow many?,64\n", None, 0).unwrap();
    task.setup.seeds = vec![0];
    let blank = task.begin(common(ResultKind::Eval));
    let warns = |reply: &str| {
        let eval = answered(&blank, |_| said(reply));
        eval.common.warnings.iter().any(|warning| warning.code == tailmark_core::WarningCode::Unmarked)
    };
    let replies = ["$64 buys 16 glasses.", "16 glasses cost $64.", "64 / 4 = 16", "$64 buys 16.\n#### 16", "2 buy 16."];
    assert_eq!(replies.map(warns), [true, false, false, false, false]);
}

#[test]
fn a_baseline_with_nothing_to_lose_gives_no_pass() {
    let [before, after] = [0, 0].map(|_| answered(&blank(400, 1), |_| marked(false)));
    let comparison = compared(before, after, "accuracy:-1");
    assert_eq!((comparison.gate, comparison.items_needed), (Some(GateOutcome::Inconclusive), None));
}

#[test]
fn no_gate_passes_with_a_partial_result() {
    let whole = answered(&blank(400, 1), |_| marked(true));
    let mut short = whole.clone();
    short.common.partial = true;
    let gates = [[&whole, &whole], [&short, &whole], [&whole, &short]]
        .map(|[before, after]| compared(before.clone(), after.clone(), "accuracy:-5").gate.unwrap());
    assert_eq!(gates, [GateOutcome::Pass, GateOutcome::Inconclusive, GateOutcome::Inconclusive]);
}

#[test]
fn an_item_that_was_scored_otherwise_is_not_paired() {
    let before = answered(&blank(10, 1), |_| marked(true));
    let mut after = before.clone();
    (after.items[0].scoring, after.items[1].scoring) = (Some(Scoring::Contains), Some(Scoring::Exact));
    assert_eq!(compared(before, after, "accuracy:-5").paired, 9);
}
