use tailmark_analysis::result::{Bounds, Comparison, OverallVerdict, Verdict};
use tailmark_analysis::{CompareOptions, RunSet, compare, rank};
use tailmark_core::{Arrivals, Engine, LoadModel, StopReason};

use super::run_sets::*;
use super::*;

fn between(baseline: &RunSet, current: &RunSet) -> Comparison {
    compare(baseline, current, &CompareOptions::default())
}

fn verdict(baseline: &[f64], current: &[f64]) -> Verdict {
    between(&p95(baseline), &p95(current)).metrics[P95].verdict
}

#[test]
fn a_change_is_welchs_on_logarithms_as_scipy_has_it() {
    let change =
        &between(&p95(&[700.0, 712.0, 689.0, 705.0, 698.0]), &p95(&[801.0, 760.0, 822.0, 779.0, 795.0])).metrics[P95];
    for (got, expected) in [(Some(change.delta), 0.128953732), (change.low, 0.08893932), (change.high, 0.17043852)] {
        assert!((got.unwrap() - expected).abs() < 1e-6, "{change:?}");
    }
    assert_eq!((change.baseline, change.verdict), (700.8, Verdict::Worse));
}

#[test]
fn each_verdict_has_its_case() {
    assert_eq!(verdict(&around(100.0), &around(90.0)), Verdict::Better);
    assert_eq!(verdict(&around(100.0), &around(100.0)), Verdict::Same);
    assert_eq!(verdict(&[100.0, 100.01, 99.99], &[101.0, 101.01, 100.99]), Verdict::Same, "the margin wins");
    assert_eq!(verdict(&[100.0, 110.0, 90.0], &[105.0, 115.0, 95.0]), Verdict::Inconclusive);
    assert_eq!(verdict(&[100.0], &[1000.0]), Verdict::Inconclusive, "one run against one");
    assert_eq!(verdict(&[5.0; 3], &[5.0; 3]), Verdict::Same);
}

#[test]
fn a_run_set_that_broke_off_is_never_called_better() {
    let ended = |values: &[f64], stop| {
        let mut run_set = p95(values);
        run_set.entries.last_mut().unwrap().run.stopped = Some(stop);
        run_set
    };
    let (sound, cut) = (p95(&around(100.0)), ended(&[50.0], StopReason::Interrupted));
    for found in
        [between(&sound, &cut), between(&cut, &sound), between(&sound, &ended(&around(50.0), StopReason::MaxErrorRate))]
    {
        assert!(
            found.outcome == OverallVerdict::Inconclusive && warns(&found.warnings, WarningCode::NotTested),
            "{found:?}"
        );
    }
    assert_eq!(between(&sound, &ended(&around(200.0), StopReason::MaxErrorRate)).outcome, OverallVerdict::Worse);
    assert_eq!(
        between(&sound, &ended(&around(50.0), StopReason::Interrupted)).outcome,
        OverallVerdict::Better,
        "by its whole runs"
    );
}

#[test]
fn one_run_borrows_the_noise_only_of_a_run_set_with_one_mode() {
    let borrowed = between(&p95(&around(100.0)), &p95(&[120.0]));
    assert!(borrowed.outcome == OverallVerdict::Worse && warns(&borrowed.warnings, WarningCode::OneRun));
    assert_eq!(between(&p95(&TWO_MODES), &p95(&[0.5])).metrics[P95].low, None);
}

#[test]
fn runs_that_fall_in_a_baselines_own_mode_are_weighed_as_draws_of_it() {
    assert_eq!(verdict(&TWO_MODES, &[0.700, 0.701]), Verdict::Inconclusive);
    assert_eq!(verdict(&TWO_MODES, &[0.700, 0.701, 0.703, 0.699, 0.702, 0.7]), Verdict::Better);
    assert_eq!(verdict(&TWO_MODES, &TWO_MODES.map(|value| value * 1.3)), Verdict::Worse);
}

#[test]
fn server_starts_are_the_unit_where_a_run_set_spans_several() {
    let (days, today) = (server_starts(&[97.0, 100.0, 103.0]), server_starts(&[105.0]));
    assert_eq!(between(&days, &today).metrics[P95].verdict, Verdict::Inconclusive);
    let single = between(&server_starts(&[100.0]), &today);
    assert!(single.outcome == OverallVerdict::Inconclusive && warns(&single.warnings, WarningCode::OneSitting));
}

#[test]
fn a_gain_and_a_loss_are_a_trade_off() {
    let run_set = |ttft, throughput| table(&[(P95, &around(ttft)), ("throughput_tok_s", &around(throughput))]);
    assert_eq!(between(&run_set(100.0, 50.0), &run_set(80.0, 40.0)).outcome, OverallVerdict::TradeOff);
    assert_eq!(between(&run_set(100.0, 50.0), &run_set(80.0, 60.0)).outcome, OverallVerdict::Better);
}

#[test]
fn a_gain_in_latency_with_more_errors_is_worse() {
    let run_set = |ttft, errors| table(&[(P95, &around(ttft)), ("errors", &[0.0, errors, 0.0, 0.0, 0.0])]);
    let comparison = between(&run_set(100.0, 0.0), &run_set(80.0, 5.0));
    assert!(comparison.metrics[P95].verdict == Verdict::Worse && warns(&comparison.warnings, WarningCode::MoreErrors));
    assert_eq!((comparison.metrics["errors"].absolute, comparison.metrics["errors"].delta), (true, 1.0));
}

#[test]
fn the_words_of_an_unknown_name_say_which_way_is_better() {
    let cases = [
        ("mb_s", true),
        ("tokens_sec", true),
        ("requests_s", true),
        ("ms_tok", false),
        ("time_to_first_token_s", false),
        ("s_per_request", false),
        ("tokens_per_second", true),
        ("output_tok_s", true),
        ("ns_op", false),
        ("ms_per_tok", false),
        ("ttft_p95_s", false),
    ];
    for (key, more_is_better) in cases {
        let outcome = between(&table(&[(key, &around(100.0))]), &table(&[(key, &around(120.0))])).outcome;
        assert_eq!(outcome == OverallVerdict::Better, more_is_better, "{key}");
    }
}

fn open_loop(seed: u64, ttft_p95: f64) -> RunSet {
    let shape = LoadModel::Open { rate: "5".parse().unwrap(), arrivals: Arrivals::Poisson, cap: None };
    let mut runs =
        runs(&[(P95, &around(ttft_p95)), ("ttft_p50_ms", &around(100.0)), ("throughput_tok_s", &around(320.0))]);
    runs.iter_mut()
        .for_each(|run| run.trace = [(P95.into(), Bounds { low: 0.8 * ttft_p95, high: 1.25 * ttft_p95 })].into());
    RunSet::of("side", &result(Plan { shape, seed, ..Plan::default() }, Engine::Unknown, &[], runs))
}

#[test]
fn the_noise_of_two_different_traces_is_no_change() {
    assert_eq!(between(&open_loop(0, 400.0), &open_loop(0, 460.0)).outcome, OverallVerdict::Worse);
    let comparison = between(&open_loop(0, 400.0), &open_loop(1, 460.0));
    assert!(
        comparison.outcome == OverallVerdict::Inconclusive && warns(&comparison.warnings, WarningCode::DifferentTrace)
    );
    assert_eq!(between(&open_loop(0, 400.0), &open_loop(1, 900.0)).outcome, OverallVerdict::Worse);
}

#[test]
fn a_load_under_which_nothing_queued_is_called_gentle() {
    let is_gentle =
        |ttft_p95| warns(&between(&open_loop(0, ttft_p95), &open_loop(0, ttft_p95)).warnings, WarningCode::GentleLoad);
    assert_eq!([is_gentle(130.0), is_gentle(400.0)], [true, false]);
    let by_queue = |ttft_p95, queue| {
        let mut run_set = open_loop(0, ttft_p95);
        run_set.entries.iter_mut().for_each(|trial| trial.run.metrics.set("queue_p95", queue));
        warns(&between(&run_set, &run_set).warnings, WarningCode::GentleLoad)
    };
    assert_eq!([by_queue(130.0, 12.0), by_queue(400.0, 0.0)], [false, true]);
}

#[test]
fn run_sets_rank_by_goodput() {
    let run_sets = [("slow", 80.0), ("best", 100.0), ("close", 99.8)];
    let run_sets =
        run_sets.map(|(name, goodput)| RunSet { name: name.into(), ..table(&[("goodput_tok_s", &around(goodput))]) });
    let ranking = rank(&run_sets.each_ref(), &CompareOptions::default());
    assert_eq!(
        ranking.iter().map(|it| (it.name.as_str(), it.behind)).collect::<Vec<_>>(),
        [("best", false), ("close", false), ("slow", true)]
    );
}

#[test]
fn a_change_must_clear_what_the_windows_edges_may_have_moved() {
    let run_set = |rate: f64| {
        let mut run_set = table(&[("requests_per_s", &[rate; 3])]);
        run_set.entries.iter_mut().for_each(|trial| trial.run.edge_errors = [("requests_per_s".into(), 0.1)].into());
        run_set
    };
    assert_eq!(
        [56.0, 96.0].map(|rate| between(&run_set(48.0), &run_set(rate)).outcome),
        [OverallVerdict::Inconclusive, OverallVerdict::Better]
    );
}

#[test]
fn a_load_that_waited_behind_its_cap_is_not_called_gentle() {
    for cap in [1, 4] {
        let mut run_set = open_loop(0, 130.0);
        let (rate, arrivals) = ("10".parse().unwrap(), Arrivals::Poisson);
        run_set.setups[0].plan.shape = LoadModel::Open { rate, arrivals, cap: std::num::NonZeroU32::new(cap) };
        for (key, value) in [("queue_p95", 0.0), ("requests_per_s", 1.3), ("requests", 300.0)] {
            run_set.entries.iter_mut().for_each(|trial| trial.run.metrics.set(key, value));
        }
        assert!(!warns(&between(&run_set, &run_set).warnings, WarningCode::GentleLoad), "{cap}");
    }
}
