//! Which noise a verdict covers, and which gains count.

use tailmark_analysis::result::{ClaimResolution, ClaimVerdict, Comparison, OverallVerdict, RunResult, Verdict};
use tailmark_analysis::{
    CompareOptions, GatePower, MetricThreshold, RunSet, audit, compare, gate_power, has_runs_enough,
};
use tailmark_core::{Engine, GateOutcome, Plan, RequestRecord, RunEnd, SequentialStopping, WarningCode};

use crate::run_sets::*;
use crate::{analyse_with, counted_plan, replies};

const HOUR: i64 = 3600;

fn gated(key: &str, limit: f64) -> CompareOptions {
    CompareOptions { gate: vec![MetricThreshold::Change { key: key.into(), limit }], ..CompareOptions::default() }
}

fn between(baseline: &RunSet, current: &RunSet) -> Comparison {
    compare(baseline, current, &gated(P95, 0.1))
}

fn measured(values: &[f64], start: Option<&str>, second: i64) -> RunResult {
    let mut result = result(Plan::default(), Engine::Vllm, &[], runs(&[(P95, values)]));
    result.environment.server.boot = start.map(String::from);
    result.started_at = format!("2026-01-01T{:02}:{:02}:00Z", second / HOUR, second % HOUR / 60).parse().unwrap();
    result
}

fn run_set(results: &[RunResult]) -> RunSet {
    let mut run_set = RunSet::default();
    results.iter().for_each(|result| run_set.add(result, |_| None));
    run_set
}

#[test]
fn noise_between_starts_is_assumed_only_where_it_applies_and_is_unmeasured() {
    let one = |start, second| measured(&around(100.0), start, second);
    let simulated = RunResult { simulated: true, ..one(None, 0) };
    let (a, b) = (Some("a"), Some("b"));
    let cases = [
        ("no start is recorded", vec![one(None, 0)], one(None, 60), true),
        ("two starts", vec![one(a, 0)], one(b, 60), true),
        ("one start, back to back", vec![one(a, 0)], one(a, 60), false),
        ("one start, hours apart", vec![one(a, 0)], one(a, 5 * HOUR), true),
        ("several results of another start", vec![one(a, 0), one(a, 60)], one(b, 120), true),
        ("several starts", vec![one(a, 0), one(Some("c"), 60)], one(b, 120), false),
        ("simulated", vec![simulated.clone()], simulated, false),
    ];
    for (case, baseline, current, is_assumed) in cases {
        let comparison = between(&run_set(&baseline), &run_set(&[current]));
        let is_said = comparison.warnings.iter().any(|it| it.message.contains("3.0% is assumed"));
        assert_eq!((comparison.restart_noise, is_said), (is_assumed.then_some(0.03), is_assumed), "{case}");
        assert_eq!(comparison.metrics[P95].high > Some(0.08), is_assumed, "{case}");
    }
}

#[test]
fn sequential_testing_does_not_widen_the_assumed_noise() {
    let high = |stopping| {
        let mut current = measured(&[100.0; 5], None, 0);
        current.plan.peeking = stopping;
        between(&one_start(&[100.0; 5]), &run_set(&[current])).metrics[P95].high.unwrap()
    };
    let expected = (1.959_964 * 0.03 * 2.0_f64.sqrt()).exp_m1();
    for stopping in [None, Some(SequentialStopping { from_run: 3, until: Vec::new(), for_gate: true })] {
        assert!((high(stopping) - expected).abs() < 1e-6);
    }
}

#[test]
fn a_gate_that_the_assumed_noise_decides_says_so_and_stops() {
    let baseline = one_start(&around(100.0));
    let GatePower::TooThin(warning) = gate_power(&baseline, &one_start(&[]), &gated(P95, 0.05), 20) else { panic!() };
    assert!(["could never pass", "experiment", "--restart-noise"].iter().all(|it| warning.message.contains(it)));
    assert_eq!(gate_power(&baseline, &one_start(&[]), &gated(P95, 0.1), 20), GatePower::Sequential(20));

    let current = one_start(&around(106.0));
    let check = between(&baseline, &current).gate_checks.remove(0);
    assert!(
        check.outcome == GateOutcome::Inconclusive
            && check.repeats_needed.is_none()
            && check.reason.contains("--restart-noise")
    );
    assert!(has_runs_enough(&baseline, &current, &gated(P95, 0.1)));
    assert!(!has_runs_enough(&baseline, &one_start(&[98.0, 112.0, 104.0]), &gated(P95, 0.1)));
}

#[test]
fn a_claim_is_held_to_the_noise_between_starts_too() {
    let claim = crate::audit::claim(0.06, ClaimVerdict::Pass);
    let score = |noise| audit(vec![claim.clone()], &one_start(&around(100.0)), noise).unwrap().claims[0].score;
    assert_eq!([score(0.03), score(0.0)], [ClaimResolution::Inside, ClaimResolution::Marginal]);
}

#[test]
fn a_gauge_or_one_run_makes_no_setting_better() {
    let with_queue = |ttft, queue| table(&[(P95, &around(ttft)), ("queue_p95", &around(queue))]);
    let outcome = |baseline: &RunSet, current: &RunSet| compare(baseline, current, &CompareOptions::default()).outcome;
    assert_eq!(outcome(&with_queue(100.0, 9.0), &with_queue(100.0, 2.0)), OverallVerdict::Inconclusive);
    assert_eq!(outcome(&with_queue(100.0, 9.0), &with_queue(130.0, 2.0)), OverallVerdict::Worse);

    let baseline = one_start(&around(100.0));
    assert_eq!(outcome(&baseline, &one_start(&[50.0])), OverallVerdict::Inconclusive);
    assert_eq!(outcome(&baseline, &one_start(&[150.0])), OverallVerdict::Worse);
    // Quiet starts show how far one run may fall, so its change is real.
    let against_starts = between(&server_starts(&[100.0, 100.2, 99.8, 100.1, 99.9]), &one_start(&[97.0]));
    assert_eq!(
        (against_starts.metrics[P95].verdict, against_starts.outcome),
        (Verdict::Better, OverallVerdict::Inconclusive)
    );
}

#[test]
fn replies_of_other_lengths_are_other_work() {
    let (e2e, tpot) = ("e2e_p50_ms", "tpot_p50_ms");
    let delivering = |tokens: f64, each: f64| {
        let (delivered, asked) = ([100.0 * tokens; 5], [6400.0; 5]);
        table(&[
            (e2e, &around(tokens * each)),
            (tpot, &around(each)),
            ("output_tokens", &delivered),
            ("asked_output_tokens", &asked),
        ])
    };
    let (baseline, short) = (delivering(64.0, 10.0), delivering(16.0, 14.6));
    let comparison = compare(&baseline, &short, &gated(e2e, 0.1));
    assert_eq!([e2e, tpot].map(|key| comparison.metrics[key].verdict), [Verdict::Inconclusive, Verdict::Worse]);
    assert!(
        comparison.gate == Some(GateOutcome::Inconclusive)
            && warns(&comparison.warnings, WarningCode::DifferentWorkload)
    );
    assert_eq!(compare(&short, &baseline, &gated(e2e, 0.1)).metrics[e2e].verdict, Verdict::Inconclusive);

    let allowed = CompareOptions { allow_different_workloads: true, ..gated(e2e, 0.1) };
    assert_eq!(compare(&baseline, &short, &allowed).gate, Some(GateOutcome::Pass));
    assert_eq!(compare(&baseline, &delivering(63.0, 10.0), &gated(e2e, 0.1)).gate, Some(GateOutcome::Pass));
}

#[test]
fn a_cut_of_prompts_is_told_from_the_lengths_that_each_run_drew() {
    let plan = counted_plan();
    let measured = |lengths: [u32; 3], counted: fn(u32) -> u32| {
        let run = |tokens| {
            let sent = |it| RequestRecord { planned_prompt_tokens: tokens, prompt_tokens: Some(counted(tokens)), ..it };
            analyse_with(&plan, RunEnd::default(), replies(40).into_iter().map(sent))
        };
        run_set(&[result(plan.clone(), Engine::Simulator, &[], lengths.map(run).into())])
    };
    let gate = |baseline, candidate| compare(&baseline, &candidate, &gated("e2e_p50_ms", 0.1)).gate;
    let (varied, cut, high): (_, fn(_) -> _, fn(_) -> _) = ([500, 900, 1600], |it: u32| it.min(600), |it| it + it / 10);
    assert_eq!(gate(measured(varied, |it| it), measured(varied, cut)), Some(GateOutcome::Inconclusive));
    assert_eq!(gate(measured(varied, high), measured([200, 300, 400], high)), Some(GateOutcome::Pass));
}

#[test]
fn prompts_that_the_server_cut_are_other_work() {
    for api in ["chat", "embeddings", "rerank"] {
        let mut plan = counted_plan();
        plan.target.api = api.parse().unwrap();
        let counting = |tokens: u32| {
            let sent = |it| RequestRecord { planned_prompt_tokens: 4000, prompt_tokens: Some(tokens), ..it };
            let run = |count| analyse_with(&plan, RunEnd::default(), replies(count).into_iter().map(sent));
            run_set(&[result(plan.clone(), Engine::Simulator, &[], [40, 45, 50].map(run).into())])
        };
        let against = |tokens, options| compare(&counting(4000), &counting(tokens), options);
        let options = gated("e2e_p50_ms", 0.1);
        let cut = against(1024, &options);
        assert_eq!(cut.gate, Some(GateOutcome::Inconclusive), "{api}");
        assert!(cut.warnings.iter().any(|it| it.message.starts_with("the candidate's prompts were 74")), "{api}");
        assert_eq!(against(3900, &options).gate, Some(GateOutcome::Pass), "{api}");
        let allowed = CompareOptions { allow_different_workloads: true, ..options.clone() };
        assert_eq!(against(1024, &allowed).gate, Some(GateOutcome::Pass), "{api}");
    }
}

#[test]
fn runs_pair_by_their_traffic_and_unpaired_ones_move_no_mean() {
    let traffic = [100.0, 300.0, 150.0, 700.0, 90.0, 400.0];
    let varied = |values: &[f64], seed| {
        let plan = Plan { vary_seed: true, seed, output_tokens: "10..500".parse().unwrap(), ..Plan::default() };
        run_set(&[result(plan, Engine::Simulator, &[], runs(&[(P95, values)]))])
    };
    let slower = [121.0, 357.0, 180.0];
    let paired = between(&varied(&traffic, 0), &varied(&slower, 0));
    let change = &paired.metrics[P95];
    assert_eq!((paired.paired_traces, paired.gate), (Some(3), Some(GateOutcome::Fail)));
    assert!((change.baseline - 550.0 / 3.0).abs() < 1e-9 && (change.delta - 0.2).abs() < 0.001);

    let other_seed = between(&varied(&traffic, 0), &varied(&slower, 1));
    assert_eq!((other_seed.paired_traces, other_seed.gate), (None, Some(GateOutcome::Inconclusive)));
    let slow_later = [100.0, 300.0, 150.0, 7000.0, 9000.0, 8000.0, 6000.0, 7500.0, 8500.0];
    let unpaired = between(&varied(&traffic[..3], 0), &varied(&slow_later, 0));
    assert!(unpaired.gate == Some(GateOutcome::Inconclusive) && warns(&unpaired.warnings, WarningCode::Unpaired));
}
