use tailmark::eval::PromptSet;
use tailmark_analysis::drift::{join_server_starts, measure};
use tailmark_analysis::eval::{Answers, EvalCompareOptions};
use tailmark_analysis::result::eval::{Drift, DriftFactor, DriftPass, LogprobGap, ResponsePart};
use tailmark_core::GateOutcome;
use tailmark_core::eval::{Replies, Token};
use tailmark_core::random::Rng;

use super::*;

/// `reply` is given the prompt's place and the pass's.
fn checked(alone: usize, loaded: usize, mut reply: impl FnMut(usize, usize) -> EvalResponse) -> (Drift, Replies) {
    let (prompts, mut replies) = (PromptSet::built_in(usize::MAX), Replies::new());
    let passes = (0..alone + loaded).map(|at| DriftPass { under_load: at >= alone, boot: 0 }).collect();
    for (at, key) in prompts.keys().enumerate() {
        replies.extend((0..alone + loaded).map(|pass| ((key.into(), pass as u64), reply(at, pass))));
    }
    let mut drift = prompts.begin(common(ResultKind::Drift), prompts.setup(8, 8), passes);
    measure(&mut drift, &replies);
    (drift, replies)
}

fn contrasts(drift: &Drift) -> Vec<(DriftFactor, usize, Option<bool>)> {
    drift.contrasts.iter().map(|it| (it.between, it.differing, it.beyond_repeats)).collect()
}

fn gate(checks: [(Drift, Replies); 2], limit: &str) -> GateOutcome {
    let [baseline, current] = checks.each_ref().map(|(drift, replies)| Answers::Drift(drift, replies));
    current
        .against(&baseline, ["a", "b"], EvalCompareOptions { limits: &[limit.parse().unwrap()], margin: 0.02 })
        .gate
        .unwrap()
}

#[test]
fn the_built_in_prompts_are_frozen() {
    let prompts = PromptSet::built_in(usize::MAX);
    assert_eq!((prompts.keys().len(), &prompts.setup(1, 1).sha256[..16]), (50, "965e703dac597b75"));
}

#[test]
fn load_and_restarts_are_told_from_repeats() {
    use DriftFactor::*;
    let (drift, _) =
        checked(2, 2, |at, pass| said(if (at < 10 && pass >= 2) || (at, pass) == (20, 1) { "b" } else { "a" }));
    assert_eq!(contrasts(&drift), [(Repeat, 1, None), (Load, 11, Some(true)), (RepeatUnderLoad, 0, Some(false))]);
    assert_eq!(drift.differing, Some(11));
    let start = |number: usize| checked(2, 0, |at, _| said(&if at < 9 { number } else { 0 }.to_string()));
    assert_eq!(
        contrasts(&join_server_starts([start(0), start(1)]).unwrap().0),
        [(Repeat, 0, None), (Restart, 9, Some(true))]
    );
}

#[test]
fn a_failed_request_is_an_error_and_no_difference() {
    let (drift, _) = checked(2, 0, |at, pass| if (at, pass) == (3, 1) { failed() } else { said("a") });
    assert_eq!((drift.differing, drift.common.errors, drift.contrasts[0].prompts), (Some(0), 1, 49));
    assert_eq!(checked(1, 0, |_, _| said("a")).0.differing, None);
}

#[test]
fn a_divergence_has_its_part_its_place_and_its_gaps() {
    let (drift, _) = checked(2, 0, |_, pass| said(&format!("<think>é {pass}</think>same")));
    let found = drift.items[0].divergence.clone().unwrap();
    assert_eq!((found.part, found.at_char, found.is_near_tie()), (ResponsePart::Reasoning, 2, None));
    assert_eq!([drift.contrasts[0].reasoning_differs, drift.contrasts[0].answer_differs], [50, 0]);

    let token =
        |text: &str, logprob, rival: &str| Token { text: text.into(), logprob, top: vec![(rival.into(), -1.0)] };
    let forks = [token(" cat", -0.9375, " cow"), token(" cow", -0.5, " dog")];
    let reply = |fork: &Token| EvalResponse {
        tokens: vec![token("A", 0.0, "B"), fork.clone()],
        ..said(&format!("A{}", fork.text))
    };
    let found = checked(2, 0, |_, pass| reply(&forks[pass])).0.items[0].divergence.clone().unwrap();
    assert_eq!((found.at_char, found.at_token, &*found.first, &*found.second), (3, Some(1), "at", "ow"));
    assert_eq!(
        found.gaps,
        [Some(LogprobGap { nats: 0.0625, at_least: false }), Some(LogprobGap { nats: 0.5, at_least: true })]
    );
}

#[test]
fn another_setting_is_judged_against_the_baselines_own_drift() {
    let mut draws = Rng::new(5);
    let mut failures = |changed: usize, trials: u32| {
        let mut check = |changed| {
            checked(3, 0, |at, _| {
                said(
                    &if at < changed {
                        9
                    } else if at % 5 < 2 {
                        draws.below(2)
                    } else {
                        0
                    }
                    .to_string(),
                )
            })
        };
        let share = (0..trials).filter(|_| gate([check(0), check(changed)], "drift:0") == GateOutcome::Fail).count()
            as f64
            / f64::from(trials);
        println!("{changed} of 50 prompts changed: drift:0 fails {share}");
        share
    };
    assert!(failures(0, 500) <= 0.05 && failures(15, 200) >= 0.9);
    let check = |repeats, text| checked(repeats, 0, |_, _| said(text));
    assert_eq!(gate([check(2, "a"), check(2, "a")], "drift:0"), GateOutcome::Pass);
    assert_eq!(gate([check(1, "a"), check(2, "b")], "drift:10"), GateOutcome::Inconclusive);
}

#[test]
fn replies_without_text_buy_no_pass() {
    let check = |blank: usize| checked(2, 0, |at, _| said(if at < blank { "" } else { "a" }));
    let gates =
        [(2, 2), (45, 45), (50, 50), (0, 50)].map(|(before, now)| gate([check(before), check(now)], "drift:10"));
    assert_eq!(gates, [GateOutcome::Pass, GateOutcome::Inconclusive, GateOutcome::Inconclusive, GateOutcome::Fail]);
}
