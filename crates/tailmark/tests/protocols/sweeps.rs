use tailmark::Grid;
use tailmark_analysis::result::sweep::{Knee, Sweep};
use tailmark_analysis::result::{LoadAxis, OverallVerdict, ResultKind};
use tailmark_analysis::{CompareOptions, MetricThreshold, RunSet};
use tailmark_core::{Arrivals, CacheMode, GateOutcome, LoadModel, Sessions, WarningCode};

use super::rigs::{Bench, EIGHT_SLOTS, plan_with};
use super::*;

const DOUBLING: [f64; 9] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0];

fn sweep(bench: &mut Bench, axis: LoadAxis, levels: &[f64]) -> Sweep {
    let grid = Grid {
        levels: levels.iter().map(|it| axis.at(*it)).collect(),
        sizes: Vec::new(),
        may_end_from: Some(0.0),
        extents: Vec::new(),
    };
    let mut sweep = Sweep::new(bench.series(ResultKind::Sweep), axis);
    bench.drive(Limits::default(), |rig| rig.sweep(&mut sweep, &grid));
    sweep
}

#[test]
fn doubling_stops_one_point_past_the_knee_of_a_server_with_eight_slots() {
    let found = sweep(&mut Bench::new(plan_with("ttft_p95:500ms"), EIGHT_SLOTS), LoadAxis::Concurrency, &DOUBLING);
    assert_eq!((found.saturation.knee, found.saturation.within_slo), (Some(Knee { low: 8.0, high: 16.0 }), Some(8.0)));
    assert_eq!((found.points.len(), found.series.partial), (6, false));
    assert!((185.0..200.0).contains(&found.saturation.plateau_tok_s.unwrap()), "{:?}", found.saturation);
    assert_eq!(found.points[5].summary["queue_p95"].mean, 24.0);
}

#[test]
fn a_rate_past_the_server_has_a_backlog_and_meets_no_slo() {
    let found = sweep(&mut Bench::new(plan_with("tpot_p90:1s"), EIGHT_SLOTS), LoadAxis::Rate, &DOUBLING);
    assert_eq!((found.saturation.knee, found.points.len()), (Some(Knee { low: 4.0, high: 8.0 }), 4));
    assert_eq!((found.points[2].slo_met, found.points[3].slo_met), (Some(true), Some(false)));
}

#[test]
fn a_server_that_is_filling_with_long_replies_has_no_backlog() {
    for lengths in ["1000", "exponential:600"] {
        let plan = Plan { output_tokens: lengths.parse().unwrap(), repeat: n(1), ..Plan::default() };
        let found = sweep(&mut Bench::new(plan, "step_ms=40"), LoadAxis::Rate, &[2.0, 4.0]);
        assert_eq!(found.saturation.knee, None, "{lengths}");
        assert!(found.points[0].runs[0].window.unwrap().from > secs(40), "{lengths}");
    }
}

#[test]
fn no_point_finds_the_one_before_in_the_cache() {
    for (cache, repeats_hit) in [(CacheMode::Cold, false), (CacheMode::Warm, true), (CacheMode::Reset, false)] {
        let plan = Plan { cache, warmup: RunLength::Requests(0), length: RunLength::Requests(8), ..plan_with("") };
        for point in sweep(&mut Bench::new(plan, EIGHT_SLOTS), LoadAxis::Concurrency, &[1.0, 2.0]).points {
            let hits = |run: usize| point.runs[run].metrics.count("cached_tokens") > 0;
            assert_eq!((hits(0), hits(1)), (false, repeats_hit), "{cache:?}");
        }
    }
}

#[test]
fn each_run_waits_for_the_server_to_drain_but_not_for_ever() {
    for (lingers, waits, warns) in [(7, 7, false), (10_000, 120, true)] {
        let mut bench = Bench::new(Plan { repeat: n(1), ..short_plan() }, EIGHT_SLOTS);
        bench.lingers = secs(lingers);
        let found = sweep(&mut bench, LoadAxis::Concurrency, &[1.0, 2.0]);
        assert_eq!(bench.spans[1].0 - bench.spans[0].1, secs(waits));
        assert_eq!(found.series.warnings.iter().any(|warning| warning.code == WarningCode::NotDrained), warns);
    }
}

#[test]
fn two_sweeps_differ_only_where_the_change_binds() {
    let of = |settings: &str| sweep(&mut Bench::new(plan_with(""), settings), LoadAxis::Concurrency, &[2.0, 4.0, 8.0]);
    let base = of(EIGHT_SLOTS);
    let test = MetricThreshold::new(
        &"throughput:-10%".parse().unwrap(),
        &RunSet::of("", &base.measurement_at(&base.points[0])),
    );
    let rules = CompareOptions { gate: vec![test.unwrap()], ..CompareOptions::default() };
    let against = |settings| tailmark_analysis::sweep::compare(("a", &base), ("b", &of(settings)), &rules).unwrap();
    let (same, fewer) = (against("max_num_seqs=8,step_ms=40,jitter_seed=1"), against("max_num_seqs=4,step_ms=40"));
    assert_eq!((same.whole.gate, fewer.whole.gate), (Some(GateOutcome::Pass), Some(GateOutcome::Fail)));
    let is_worse = |outcome| matches!(outcome, OverallVerdict::Worse | OverallVerdict::TradeOff);
    assert_eq!(fewer.points.iter().map(|it| is_worse(it.comparison.outcome)).collect::<Vec<_>>(), [false, false, true]);
    assert!(fewer.whole.gate_checks[0].reason.starts_with("at 8 users"));
}

#[test]
fn a_sweep_that_saturated_sooner_does_not_pass_on_the_points_that_are_left() {
    let of = |settings: &str| sweep(&mut Bench::new(plan_with(""), settings), LoadAxis::Rate, &[1.0, 8.0, 16.0, 32.0]);
    let base = of("max_num_seqs=32,step_ms=40");
    let test = MetricThreshold::new(
        &"throughput:-50%".parse().unwrap(),
        &RunSet::of("", &base.measurement_at(&base.points[0])),
    );
    let rules = CompareOptions { gate: vec![test.unwrap()], ..CompareOptions::default() };
    let comparison = tailmark_analysis::sweep::compare(("a", &base), ("b", &of(EIGHT_SLOTS)), &rules).unwrap();
    assert_eq!((comparison.points.len(), comparison.whole.gate), (2, Some(GateOutcome::Inconclusive)));
}

#[test]
fn overload_shows_behind_a_cap_in_sessions_and_where_all_requests_fail() {
    let once = Plan { repeat: n(1), ..plan_with("") };
    let capped = LoadModel::Open { rate: "1".parse().unwrap(), arrivals: Arrivals::Poisson, cap: Some(n(8)) };
    let sessions = Some(Sessions { turns: "4".parse().unwrap(), turn_tokens: "8".parse().unwrap() });
    for (plan, rates) in [
        (Plan { shape: capped, ..once.clone() }, [3.0, 12.0]),
        (Plan { sessions, think: "30s".parse().ok(), ..once.clone() }, [0.5, 4.0]),
        (Plan { timeout: secs(2), ..once }, [2.0, 40.0]),
    ] {
        let found = sweep(&mut Bench::new(plan, EIGHT_SLOTS), LoadAxis::Rate, &rates);
        assert_eq!(found.saturation.knee, Some(Knee { low: rates[0], high: rates[1] }));
    }
}
