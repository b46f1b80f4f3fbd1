use tailmark_analysis::result::sweep::{Knee, Point, Saturation, SweepKey, TokenLengths};
use tailmark_analysis::result::{LoadAxis, Summary};
use tailmark_analysis::sweep::saturation;
use tailmark_core::random::Rng;

use super::*;

fn point(axis: LoadAxis, level: f64, throughput: f64, ttft_ms: f64) -> Point {
    let summary = |mean| Summary { n: 3, mean, stdev: None, cv: Some(0.03), low: None, high: None };
    Point {
        place: SweepKey { level: axis.at(level), sizes: TokenLengths::of(&Plan::default()) },
        first_run: 1,
        extent: None,
        runs: Vec::new(),
        summary: [("throughput_tok_s".into(), summary(throughput)), ("ttft_p95_ms".into(), summary(ttft_ms))].into(),
        backlog: false,
        slo_met: None,
        slo_inconclusive: false,
    }
}

/// Doubling from `first`.
fn doubled(first: f64, throughputs: &[f64], ttfts: &[f64]) -> Saturation {
    let levels = (0..).map(|doublings| first * 2f64.powi(doublings));
    let values = throughputs.iter().zip(ttfts.iter().cycle());
    let points: Vec<_> =
        levels.zip(values).map(|(level, (rate, ttft))| point(LoadAxis::Concurrency, level, *rate, *ttft)).collect();
    saturation(&points, &Plan::default())
}

fn knee(low: f64, high: f64) -> Option<Knee> {
    Some(Knee { low, high })
}

#[test]
fn a_curve_has_its_knee_its_plateau_and_its_fall() {
    let throughputs = [48.0, 94.0, 186.0, 342.0, 398.0, 412.0, 408.0, 331.0];
    let ttfts = [182.0, 194.0, 221.0, 288.0, 502.0, 2841.0, 8912.0, 24102.0];
    let found = doubled(1.0, &throughputs, &ttfts);
    assert_eq!((found.knee, found.plateau_tok_s, found.falls_back_at), (knee(16.0, 32.0), Some(406.0), Some(128.0)));
    assert_eq!(doubled(1.0, &throughputs[..7], &ttfts).falls_back_at, None);
    assert_eq!(doubled(1.0, &throughputs[..5], &ttfts), Saturation::default());
}

#[test]
fn one_high_point_is_no_plateau() {
    let at = |(level, throughput)| point(LoadAxis::Concurrency, level, throughput, 100.0);
    let mut points = [(1.0, 100.0), (2.0, 100.0), (4.0, 120.0), (8.0, 100.0)].map(at);
    points[2].summary.get_mut("throughput_tok_s").unwrap().cv = Some(0.3);
    let plateau = saturation(&points, &Plan::default()).plateau_tok_s.unwrap();
    assert!((100.0..=110.0).contains(&plateau), "{plateau}");
}

#[test]
fn a_dip_or_a_slow_climb_is_no_knee() {
    assert_eq!(doubled(1.0, &[50.0, 100.0, 98.0, 300.0, 500.0], &[100.0]).knee, None);
    assert_eq!(doubled(1.0, &[50.0, 65.0, 85.0, 110.0, 140.0], &[100.0]).knee, None);
    assert_eq!(doubled(8.0, &[50.0], &[100.0]).knee, None);
}

#[test]
fn a_knee_between_two_points_shows_in_the_first_token() {
    let found = doubled(2.0, &[100.0, 200.0, 400.0, 590.0, 600.0], &[50.0, 52.0, 60.0, 1400.0, 3000.0]);
    assert_eq!((found.knee, found.plateau_tok_s), (knee(8.0, 16.0), Some(595.0)));
}

#[test]
fn a_sweep_that_began_saturated_does_not_claim_its_first_point() {
    assert_eq!(doubled(64.0, &[400.0, 401.0, 399.0], &[100.0]).knee, knee(1.0, 128.0));
}

#[test]
fn noise_makes_no_knee_of_a_straight_line_with_close_points() {
    let false_knees = (0..500).filter(|seed| {
        let mut draws = Rng::new(*seed);
        let noisy =
            |users: u32| point(LoadAxis::Concurrency, users.into(), f64::from(users) * draws.log_normal(0.017), 100.0);
        saturation(&(20..=30).map(noisy).collect::<Vec<_>>(), &Plan::default()).knee.is_some()
    });
    assert!(false_knees.count() <= 10);
}

#[test]
fn an_open_loop_has_its_knee_where_the_backlog_begins_for_good() {
    let overloaded =
        |rate, backlog| Point { backlog, ..point(LoadAxis::Rate, rate, 64.0 * f64::min(rate, 12.0), 100.0) };
    let points = [overloaded(1.0, true), overloaded(5.0, false), overloaded(10.0, false), overloaded(20.0, true)];
    let found = saturation(&points, &Plan::default());
    assert_eq!((found.knee, found.plateau_tok_s), (knee(10.0, 20.0), Some(768.0)));
    assert_eq!(saturation(&points[..3], &Plan::default()).knee, None);
}

#[test]
fn noisy_points_widen_the_knee() {
    let mut points: Vec<_> = [(1.0, 13.8), (2.0, 19.1), (4.0, 24.2), (8.0, 23.8)]
        .map(|(users, rate)| point(LoadAxis::Concurrency, users, rate, 500.0))
        .into();
    assert_eq!(saturation(&points, &Plan::default()).knee, knee(4.0, 8.0));
    points[2].summary.get_mut("throughput_tok_s").unwrap().cv = Some(0.3);
    points[3].summary.get_mut("throughput_tok_s").unwrap().cv = Some(0.1);
    assert_eq!(saturation(&points, &Plan::default()).knee, knee(2.0, 8.0));
}

#[test]
fn a_coarse_list_keeps_the_knee_inside_its_range() {
    let eight_slots = |users: f64| point(LoadAxis::Concurrency, users, 50.0 * users.min(8.0), 100.0);
    assert_eq!(saturation(&[1.0, 4.0, 16.0, 64.0].map(eight_slots), &Plan::default()).knee, knee(4.0, 64.0));
    assert_eq!(saturation(&[1.0, 64.0, 128.0].map(eight_slots), &Plan::default()).knee, knee(1.0, 128.0));
}
