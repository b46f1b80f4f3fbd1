//! Histories of made-up results, a day apart.

use jiff::{SignedDuration, Timestamp};
use tailmark_analysis::result::{RunResult, Verdict};
use tailmark_analysis::{DatedResult, History, HistorySeries, MetricHistory, RunSet, Status};
use tailmark_core::random::Rng;
use tailmark_core::{Environment, LengthDistribution};

use super::*;

const TTFT: &str = "ttft_p95_ms";
const THROUGHPUT: &str = "throughput_tok_s";

/// Three runs a day, which share 2% of noise and have 0.2% of their own. `truth` gives a metric's factor on a day.
fn days(seed: u64, count: usize, truth: impl Fn(usize, &str) -> f64) -> Vec<RunResult> {
    let mut draws = Rng::new(seed);
    let day = |day: usize| {
        let at = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * day as i64);
        let mut result = RunResult::new(Plan::default(), 0, Environment::default(), at);
        result.runs = vec![Run { valid: true, ..Run::default() }; 3];
        for (key, base) in [(TTFT, 100.0), (THROUGHPUT, 1000.0), ("ttft_max_ms", 300.0)] {
            let mean = base * truth(day, key) * draws.log_normal(0.02);
            result.runs.iter_mut().for_each(|run| run.metrics.set(key, mean * draws.log_normal(0.002)));
        }
        result.runs.iter_mut().for_each(|run| run.metrics.set("error_rate", truth(day, "error_rate") - 1.0));
        result
    };
    (0..count).map(day).collect()
}

/// From the latest to the first, so that the order given is not the order in time.
fn history(results: &[RunResult]) -> History {
    let dated = |(day, it): (usize, &RunResult)| DatedResult {
        at: it.started_at,
        arm: None,
        table_series: None,
        run_set: RunSet::of(&format!("{day}.json"), it),
    };
    History::of(results.iter().enumerate().rev().map(dated).collect(), 0.02)
}

fn timeline<'a>(history: &'a History, key: &str) -> &'a MetricHistory {
    history.series[0].metrics.iter().find(|timeline| timeline.key == key).unwrap()
}

fn warning(series: &HistorySeries, code: WarningCode) -> &str {
    series.warnings.iter().find(|warning| warning.code == code).map_or("", |warning| &warning.message)
}

#[test]
fn a_step_has_its_size_its_direction_and_what_changed_there() {
    let factor = |key: &str| match key {
        TTFT | THROUGHPUT => 1.3,
        "error_rate" => 1.05,
        _ => 1.0,
    };
    let mut results = days(1, 24, |day, key| if day >= 15 { factor(key) } else { 1.0 });
    for (day, result) in results.iter_mut().enumerate() {
        result.environment.server.version = Some(if day >= 15 { "0.2" } else { "0.1" }.into());
        result.environment.notes.insert("commit".into(), format!("c{day}"));
    }
    let history = history(&results);
    for (key, verdict) in [(TTFT, Verdict::Worse), (THROUGHPUT, Verdict::Better)] {
        let [step] = &timeline(&history, key).change_points[..] else { panic!("{key}") };
        assert_eq!((step.result, step.between.clone(), step.shift.verdict), (15, 14..=15, verdict));
        // 2% of noise over 15 and 9 results leaves about ±2.3 points. Over their runs it would seem to be ±1.3.
        let (delta, width) = (step.shift.delta, step.shift.high - step.shift.low);
        assert!((delta - 0.3).abs() < 0.035 && (0.032..0.07).contains(&width), "{step:?}");
        let changes: Vec<_> = step.changes.iter().map(|it| [&it.setting, &it.baseline, &it.current]).collect();
        assert_eq!(changes, [["note.commit", "c14", "c15"], ["version", "0.1", "0.2"]]);
    }
    let segments = &timeline(&history, TTFT).segments;
    assert_eq!([segments[0].results.clone(), segments[1].results.clone()], [0..=14, 15..=23]);
    assert!((segments[0].mean - 100.0).abs() < 2.0 && (segments[1].mean - 130.0).abs() < 3.0);
    let errors = timeline(&history, "error_rate");
    assert!(errors.is_absolute && (errors.change_points[0].shift.delta - 0.05).abs() < 1e-9);
    assert!(!timeline(&history, "ttft_max_ms").has_marks() && history.series[0].warnings.is_empty());
}

#[test]
fn a_trend_that_no_two_neighbours_show_has_its_rate() {
    let history = history(&days(2, 50, |day, key| if key == TTFT { 1.004_f64.powi(day as i32) } else { 1.0 }));
    let ttft = timeline(&history, TTFT);
    let ([creep], []) = (&ttft.trends[..], &ttft.change_points[..]) else { panic!("{ttft:?}") };
    assert_eq!((creep.results.clone(), creep.whole.verdict), (0..=49, Verdict::Worse));
    for (shift, days) in [(creep.per_result, 1), (creep.per_week.unwrap(), 7), (creep.whole, 49)] {
        assert!((shift.low..shift.high).contains(&(1.004_f64.powi(days) - 1.0)), "{days}: {shift:?}");
    }
    assert_eq!(ttft.net, Some(creep.whole));
}

#[test]
fn a_step_that_was_undone_leaves_nothing_worse() {
    let history = history(&days(5, 30, |day, key| if key == TTFT && (12..18).contains(&day) { 1.4 } else { 1.0 }));
    let ttft = timeline(&history, TTFT);
    let steps: Vec<_> = ttft.change_points.iter().map(|step| (step.result, step.shift.verdict)).collect();
    assert_eq!(steps, [(12, Verdict::Worse), (18, Verdict::Better)]);
    assert!(matches!(ttft.net.unwrap().verdict, Verdict::Same | Verdict::Inconclusive));
}

#[test]
fn a_history_fails_where_a_metric_ends_worse_and_says_nothing_after_an_invalid_result() {
    let mut results = days(1, 24, |day, key| if key == TTFT && day >= 15 { 1.3 } else { 1.0 });
    let statuses = [5, 14, 24].map(|count| history(&results[..count]).outcome(false).status);
    assert_eq!(statuses, [Status::Inconclusive, Status::Passed, Status::Failed]);
    let mut checks = history(&results).series[0].outcome(true).checks;
    checks.retain(|check| check.outcome != tailmark_core::GateOutcome::Pass);
    assert_eq!(Vec::from_iter(checks.iter().map(|check| check.kind.to_string())), ["no worse: TTFT p95"]);
    results[23].runs.iter_mut().for_each(|run| run.valid = false);
    assert_eq!(history(&results).outcome(false).status, Status::NoMeasurement);
}

#[test]
fn tight_runs_make_no_marks_of_the_noise_between_results() {
    let is_marked =
        |seed: &u64| history(&days(*seed, 12, |_, _| 1.0)).series[0].metrics.iter().any(MetricHistory::has_marks);
    // 5% of 200, and what noise may add once in a hundred times.
    assert!((0..200).filter(is_marked).count() <= 17);
}

#[test]
fn another_workload_or_a_simulation_has_a_series_of_its_own() {
    let mut results = days(3, 25, |day, key| if day >= 12 && key == TTFT { 3.0 } else { 1.0 });
    results[12..].iter_mut().for_each(|result| result.plan.prompt_tokens = LengthDistribution::exactly(900));
    results[0].simulated = true;
    results[20].runs.iter_mut().for_each(|run| run.valid = false);
    let history = history(&results);
    assert_eq!(history.series.iter().map(|series| series.results.len()).collect::<Vec<_>>(), [12, 11, 1]);
    assert_eq!(history.series[1].differences, ["prompt tokens: 256, against 900"]);
    assert!(!history.series.iter().flat_map(|series| &series.metrics).any(MetricHistory::has_marks));
    assert!(
        history.warnings[0].message.contains("20.json") && history.warnings[1].code == WarningCode::DifferentWorkload
    );
    assert!(!history.series[2].is_tested && warning(&history.series[2], WarningCode::NotTested).contains("1 result"));
}

#[test]
fn any_metrics_give_a_finite_history() {
    let odd = [0.0, -3.0, 1e-320, 1e-40, 1.0, 1.0, 9e99, -9e99, 1.7e308, -1.7e308];
    for seed in 0..150 {
        let mut draws = Rng::new(seed);
        let mut results = days(seed, 1 + draws.below(16) as usize, |_, _| 1.0);
        let (levels, border) = ([0; 2].map(|_| odd[draws.below(10) as usize]), draws.below(16) as usize);
        for (day, result) in results.iter_mut().enumerate() {
            let value =
                if draws.below(8) == 0 { odd[draws.below(10) as usize] } else { levels[usize::from(day > border)] };
            result.runs.iter_mut().for_each(|run| run.metrics.set(TTFT, value));
        }
        for timeline in history(&results).series.iter().flat_map(|series| &series.metrics) {
            let shifts = timeline.change_points.iter().map(|it| it.shift).chain(timeline.net);
            let mut values =
                shifts.flat_map(|it| [it.delta, it.low, it.high]).chain(timeline.points.iter().map(|it| it.fitted));
            assert!(values.all(f64::is_finite), "{timeline:?}");
        }
    }
}

#[test]
fn a_bad_last_day_two_servers_and_the_results_own_warnings_are_reported() {
    let mut results = days(4, 20, |day, key| if day == 19 && key == TTFT { 2.0 } else { 1.0 });
    results.iter_mut().step_by(2).for_each(|result| result.plan.target.model = "other".into());
    for day in [3, 7] {
        results[day].runs[0].warnings.push(tailmark_core::Warning::new(WarningCode::ClientLag, "it lagged"));
    }
    let history = history(&results);
    let (series, ttft) = (&history.series[0], timeline(&history, TTFT));
    assert!(!ttft.has_marks() && ttft.points[19].outlier.is_some_and(|by| (by - 1.0).abs() < 0.15));
    assert!(warning(series, WarningCode::OneSitting).contains("is an outlier in TTFT p95;"));
    assert!(warning(series, WarningCode::MixedSettings).starts_with("model goes back and forth"));
    assert_eq!(warning(series, WarningCode::ClientLag), "7.json: in run 1, it lagged (also in 1 earlier result)");
}

/// How often a limit of 10% on TTFT passes, is inconclusive and fails. `TAILMARK_TEST_TRIALS` replaces `trials`.
fn gate_shares(name: &str, trials: u64, count: usize, factor: impl Fn(usize) -> f64) -> [f64; 3] {
    let status = |seed| {
        let mut history = history(&days(seed, count, |day, key| if key == TTFT { factor(day) } else { 1.0 }));
        history.apply_gate(&["ttft_p95:10%".parse().unwrap()], false).unwrap();
        history.outcome(false).status
    };
    let trials = std::env::var("TAILMARK_TEST_TRIALS").map_or(trials, |trials| trials.parse().unwrap());
    let statuses: Vec<_> = (0..trials).map(status).collect();
    let share = |wanted| statuses.iter().filter(|it| **it == wanted).count() as f64 / trials as f64;
    let shares = [Status::Passed, Status::Inconclusive, Status::Failed].map(share);
    println!("{name}: {shares:?}");
    shares
}

fn step(from: usize, size: f64) -> impl Fn(usize) -> f64 {
    move |day| if day >= from { size } else { 1.0 }
}

#[test]
fn a_gate_passes_a_steady_or_repaired_server_and_fails_a_step_a_trend_or_a_bad_latest_result() {
    let passing = [
        gate_shares("steady", 20, 12, |_| 1.0),
        gate_shares("a gain", 10, 16, step(8, 0.7)),
        gate_shares("a bad day", 10, 16, |day| if day == 7 { 2.0 } else { 1.0 }),
        gate_shares("repaired", 10, 20, |day| if (7..13).contains(&day) { 1.4 } else { 1.0 }),
    ];
    assert!(passing.iter().all(|[pass, _, fail]| *pass >= 0.9 && *fail < 0.01), "{passing:?}");
    let failing = [
        gate_shares("a step of 20%", 20, 16, step(10, 1.2)),
        gate_shares("a trend of 21%", 20, 20, |day| 1.01_f64.powi(day as i32)),
        gate_shares("30% in the latest result", 20, 12, step(11, 1.3)),
    ];
    assert!(failing.iter().all(|[pass, _, fail]| *pass < 0.01 && *fail >= 0.95), "{failing:?}");
    assert_eq!(gate_shares("two results", 10, 2, |_| 1.0), [0.0, 1.0, 0.0]);
}

#[test]
fn a_gate_does_not_pass_on_failed_requests_or_shorter_replies() {
    let status = |latest: &[(&str, f64)], allows_different_work| {
        let mut results = days(0, 12, |_, _| 1.0);
        let usual = [("requests", 100.0), ("errors", 0.0), ("asked_output_tokens", 800.0), ("output_tokens", 800.0)];
        for (day, result) in results.iter_mut().enumerate() {
            for (key, value) in usual.iter().chain(latest.iter().filter(|_| day == 11)) {
                result.runs.iter_mut().for_each(|run| run.metrics.set(*key, *value));
            }
        }
        let mut history = history(&results);
        history.apply_gate(&["ttft_p95:10%".parse().unwrap()], allows_different_work).unwrap();
        history.outcome(false).status
    };
    assert_eq!(status(&[], false), Status::Passed);
    assert_eq!(status(&[("errors", 96.0), ("error_rate", 0.96)], false), Status::Inconclusive);
    assert_eq!(status(&[("output_tokens", 300.0)], false), Status::Inconclusive);
    assert_eq!(status(&[("output_tokens", 300.0)], true), Status::Passed);
}

#[test]
fn a_gate_seldom_passes_a_change_of_just_its_limit() {
    let shares = [
        gate_shares("a step of 10%", 100, 16, step(8, 1.1)),
        gate_shares("a trend of 10%", 100, 16, |day| 1.1_f64.powf(day as f64 / 15.0)),
    ];
    // 5%, and what chance may add once in a hundred times.
    assert!(shares.iter().all(|[pass, ..]| *pass <= 0.11), "{shares:?}");
    // One result is weak evidence: its estimate is under the limit half of the time.
    assert!(gate_shares("10% in the latest result", 40, 12, step(11, 1.1))[0] < 0.7);
}
