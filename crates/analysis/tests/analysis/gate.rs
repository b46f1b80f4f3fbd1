use tailmark_analysis::{CompareOptions, GatePower, MetricThreshold, RunSet, compare, gate_power};
use tailmark_core::{Engine, GateCheck, GateOutcome, StopReason, Warning};

use super::run_sets::*;
use super::*;

/// With a CV of 6%.
const NOISY: [f64; 3] = [94.0, 100.0, 106.0];

fn tests(limits: &str, baseline: &RunSet) -> Result<Vec<MetricThreshold>, String> {
    limits
        .split(',')
        .map(|limit| MetricThreshold::new(&limit.parse()?, baseline))
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())
}

fn gate(limits: &str, baseline: &RunSet, current: &RunSet) -> (GateOutcome, Vec<GateCheck>) {
    let comparison = compare(
        baseline,
        current,
        &CompareOptions { gate: tests(limits, baseline).unwrap(), ..CompareOptions::default() },
    );
    (comparison.gate.unwrap(), comparison.gate_checks)
}

#[test]
fn a_gate_fails_past_its_limit_and_passes_inside_it() {
    for (key, limit, passing, failing) in
        [(P95, "TTFT_p95:10%", 108.0, 112.0), ("throughput_tok_s", "throughput:-10%", 92.0, 88.0)]
    {
        let outcome = |mean| gate(limit, &table(&[(key, &around(100.0))]), &table(&[(key, &around(mean))])).0;
        assert_eq!(
            [passing, failing, 200.0 - failing].map(outcome),
            [GateOutcome::Pass, GateOutcome::Fail, GateOutcome::Pass],
            "{limit}"
        );
    }
}

#[test]
fn an_undecided_gate_says_how_many_runs_would_decide_it() {
    let (outcome, checks) = gate("ttft_p95:10%", &p95(&NOISY), &p95(&NOISY));
    assert_eq!((outcome, checks[0].repeats_needed), (GateOutcome::Inconclusive, Some(6)));
    assert_eq!(gate("ttft_p95:10%", &p95(&NOISY.repeat(2)), &p95(&NOISY.repeat(2))).0, GateOutcome::Pass);
    for current in [50.0, 100.0, 500.0] {
        assert_eq!(
            gate("ttft_p95:10%", &p95(&[100.0]), &p95(&[current])).0,
            GateOutcome::Inconclusive,
            "one run against one"
        );
    }
}

#[test]
fn errors_fail_a_gate_even_in_an_invalid_run() {
    let mut current = table(&[("errors", &[0.0, 0.0, 0.0, 0.0, 2.0])]);
    current.entries[4].run.valid = false;
    assert_eq!(
        ["errors:1", "errors:2"].map(|limit| gate(limit, &p95(&NOISY), &current).0),
        [GateOutcome::Fail, GateOutcome::Pass]
    );
}

#[test]
fn lost_runs_keep_a_gate_from_passing_and_a_crash_fails_it() {
    let (sound, mut lossy) = (p95(&around(100.0)), p95(&around(100.0)));
    lossy.entries[..2].iter_mut().for_each(|entry| entry.run.valid = false);
    assert_eq!(
        [gate("ttft_p95:10%", &sound, &lossy).0, gate("ttft_p95:10%", &lossy, &sound).0],
        [GateOutcome::Inconclusive; 2]
    );
    lossy.entries[0].run.warnings.push(Warning::new(WarningCode::ServerLost, ""));
    assert_eq!(gate("ttft_p95:10%", &sound, &lossy).0, GateOutcome::Fail);
}

#[test]
fn a_limit_that_could_not_work_is_an_error() {
    let run_set = table(&[(P95, &NOISY), ("throughput_tok_s", &NOISY), ("tpot_p50_s", &NOISY), ("widgets", &NOISY)]);
    let bad = [
        "ttft_p59x:10%",
        "e2e_p95:10%",
        "ttft_p95:10",
        "ttft_p95:-10%",
        "throughput:+10%",
        "throughput:100%",
        "errors:1%",
        "ttft_p95:nan%",
        "tpot_p50:-10%",
        "widgets:10%",
        "",
    ];
    bad.into_iter().for_each(|limit| assert!(tests(limit, &run_set).is_err(), "{limit}"));
    assert_eq!(tests("throughput:10%", &run_set), tests("throughput_tok_s:-10%", &run_set));
}

#[test]
fn a_baseline_says_beforehand_what_it_can_decide() {
    let of = |run_set: RunSet| {
        let rules = CompareOptions {
            gate: tests("ttft_p95:10%", &run_set).unwrap(),
            restart_noise: 0.0,
            ..CompareOptions::default()
        };
        gate_power(&run_set, &RunSet::default(), &rules, 20)
    };
    assert_eq!(of(one_start(&around(100.0))), GatePower::Sequential(20));
    assert_eq!(of(one_start(&[96.0, 100.0, 104.0])), GatePower::Once(6));
    assert_eq!(of(server_starts(&[99.0, 100.0, 101.0])), GatePower::AsPlanned);
    for thin in [p95(&[100.0]), one_start(&[85.0, 100.0, 115.0]), server_starts(&[90.0, 100.0, 110.0])] {
        assert!(matches!(of(thin), GatePower::TooThin(_)));
    }
}

#[test]
fn as_many_errors_as_the_baseline_pass_only_where_the_gate_allows_them() {
    let failing = table(&[(P95, &around(700.0)), ("error_rate", &[0.9; 5])]);
    let outcomes = ["ttft_p95:10%", "ttft_p95:10%,error_rate:95%"].map(|limits| gate(limits, &failing, &failing).0);
    assert_eq!(outcomes, [GateOutcome::Inconclusive, GateOutcome::Pass]);
}

#[test]
fn metrics_that_only_look_good_pass_no_gate() {
    let sound = table(&[(P95, &around(700.0)), ("error_rate", &[0.0; 5])]);
    let mut cut = p95(&[100.0]);
    cut.entries[0].run.stopped = Some(StopReason::MaxTime);
    let failing = table(&[(P95, &around(700.0)), ("error_rate", &[0.9; 5])]);
    let mostly_missing = p95(&[700.0, 701.0, f64::NAN, f64::INFINITY, f64::NAN]);
    for (case, current) in
        [cut, mostly_missing, failing.clone(), p95(&[0.0; 5]), p95(&[-1.0; 5]), p95(&around(0.7))].iter().enumerate()
    {
        assert_eq!(gate("ttft_p95:10%", &sound, current).0, GateOutcome::Inconclusive, "case {case}");
    }
    assert_eq!(gate("ttft_p95:10%,error_rate:95%", &sound, &failing).0, GateOutcome::Pass, "where the user allows it");
}

#[test]
fn a_shorter_run_of_an_overloaded_server_passes_no_gate() {
    let run_set = |requests, ttft| {
        let mut runs = runs(&[(P95, &around(ttft))]);
        runs[0].warnings.push(Warning::new(WarningCode::QueueGrowing, ""));
        RunSet::of(
            "side",
            &result(Plan { length: RunLength::Requests(requests), ..Plan::default() }, Engine::Unknown, &[], runs),
        )
    };
    assert_eq!(
        [900, 150].map(|requests| gate("ttft_p95:10%", &run_set(900, 9000.0), &run_set(requests, 3000.0)).0),
        [GateOutcome::Pass, GateOutcome::Inconclusive]
    );
}
