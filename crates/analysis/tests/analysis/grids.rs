//! Made-up grids of settings, whose truth is known.

use tailmark_analysis::result::RunResult;
use tailmark_analysis::result::sim_sweep::ParamValue::{Dial, Switch};
use tailmark_analysis::result::sim_sweep::{DefaultStatus, GridParam, GridPoint, SimSweep, Status};
use tailmark_analysis::sim_sweep::{conclude, record_runs};
use tailmark_core::random::Rng;
use tailmark_core::{Environment, metric};

use super::*;

const LATENCY: &str = "ttft_p95_ms";

fn measured(runs: Vec<Vec<(&str, f64)>>) -> RunResult {
    let plan = Plan { repeat: (runs.len().max(1) as u32).try_into().unwrap(), ..Plan::default() };
    let run = |values: Vec<(&str, f64)>| {
        let mut run = Run { valid: true, ..Run::default() };
        values.into_iter().for_each(|(key, value)| run.metrics.set(key, value));
        run
    };
    let runs = runs.into_iter().map(run).collect();
    RunResult { runs, ..RunResult::new(plan, 0, Environment::default(), jiff::Timestamp::UNIX_EPOCH) }
}

/// A switch and two numbers of 4 and 2 values, all from 0. `truth` gives a run's throughput and the logarithm of its latency.
fn grid(runs: usize, mut truth: impl FnMut([f64; 3], usize) -> Option<(f64, f64)>) -> SimSweep {
    let knob = |key: &str, values| GridParam { key: key.into(), values };
    let knobs = vec![
        knob("a", (0..4).map(Dial).collect()),
        knob("switch", vec![Switch(false), Switch(true)]),
        knob("b", (0..2).map(Dial).collect()),
    ];
    let mut sweep = SimSweep::new(measured(Vec::new()), knobs, LATENCY.into());
    for (switch, a, b) in (0..16).map(|at| (at / 8, at / 2 % 4, at % 2)) {
        let set = [("switch".into(), Switch(switch == 1)), ("a".into(), Dial(a)), ("b".into(), Dial(b))].into();
        let mut setting = GridPoint { set, status: Status::Refused, ..GridPoint::default() };
        let values = |run| {
            let (rate, log) = truth([switch, a, b].map(f64::from), run)?;
            Some(vec![(metric::THROUGHPUT, rate), (LATENCY, log.exp())])
        };
        if let Some(runs) = (0..runs).map(values).collect() {
            record_runs(&mut setting, measured(runs), [&sweep.cost, LATENCY]);
        }
        sweep.settings.push(setting);
    }
    conclude(&mut sweep);
    sweep
}

/// Of the switch, the two numbers and noise.
fn shares(sweep: &SimSweep) -> [f64; 4] {
    let effect = &sweep.findings.effects[1];
    assert_eq!(effect.shares[0].key, "switch");
    let of = |key| effect.shares.iter().find(|it| it.key == key).unwrap().share;
    [of("switch"), of("a"), of("b"), effect.luck.unwrap_or(0.0)]
}

#[track_caller]
fn assert_near(found: [f64; 4], variances: [f64; 4], tolerance: f64) {
    let truth = variances.map(|variance| variance / variances.iter().sum::<f64>());
    assert!(found.iter().zip(truth).all(|(a, b)| (a - b).abs() < tolerance), "{found:?} is not {truth:?}");
}

#[test]
fn shares_are_the_variances_of_additive_effects() {
    let sweep = grid(1, |[switch, a, b], _| Some((100.0, switch + a + 3.0 * b)));
    assert_near(shares(&sweep), [0.25, 1.25, 2.25, 0.0], 1e-9);
    assert!(sweep.findings.effects[0].shares.is_empty() && !sweep.findings.no_setting_matters);
    assert_eq!(sweep.findings.effects[1].luck, None);
}

#[test]
fn a_switch_takes_only_its_mean_effect_and_two_dials_halve_what_they_do_together() {
    assert_near(shares(&grid(1, |[switch, _, b], _| Some((100.0, switch * b)))), [1.0, 0.0, 2.0, 0.0], 1e-9);
    assert_near(shares(&grid(1, |[_, a, b], _| Some((100.0, (a + b) % 2.0)))), [0.0, 1.0, 1.0, 0.0], 1e-9);
}

#[test]
fn holes_in_the_grid_lend_an_idle_switch_nothing() {
    let sweep = grid(1, |[switch, a, _], _| (switch == 0.0 || a == 3.0).then_some((100.0, a)));
    assert_near(shares(&sweep), [0.0, 1.0, 0.0, 0.0], 1e-9);
}

#[test]
fn noise_is_set_apart_whether_or_not_settings_share_it() {
    for is_shared in [false, true] {
        let (mut draws, mut mean) = (Rng::new(1), [0.0; 4]);
        for _ in 0..100 {
            let shared: Vec<_> = (0..12).map(|_| draws.normal()).collect();
            let mut noise = |run: usize| if is_shared { shared[run] } else { draws.normal() };
            let sweep = grid(12, |[switch, a, _], run| Some((100.0, 2.0 * switch + a + noise(run))));
            mean.iter_mut().zip(shares(&sweep)).for_each(|(mean, share)| *mean += share / 100.0);
        }
        assert_near(mean, [1.0, 1.25, 0.0, 1.0], 0.025);
    }
}

#[test]
fn the_best_of_equal_settings_is_seldom_called_better_and_a_true_gain_is() {
    let mut draws = Rng::new(2);
    let mut behind = |gain: f64| {
        let mut noise = 0.0;
        let mut is_behind = || {
            let sweep = grid(3, |[switch, ..], _| Some((100.0, 0.05 * draws.normal() - gain * switch)));
            noise += shares(&sweep)[3] / 200.0;
            sweep.findings.default.unwrap().standing == DefaultStatus::Behind
        };
        ((0..200).filter(|_| is_behind()).count(), noise)
    };
    let ((false_alarms, noise), (finds, _)) = (behind(0.0), behind(1.0));
    assert!(false_alarms <= 10 && finds >= 180 && noise > 0.88, "{false_alarms}, {finds}, {noise}");
}

#[test]
fn the_front_has_only_trades_worth_making_and_the_shortlist_no_duplicates() {
    // The switch only slows, `b` does nothing, and the last step of `a` saves under the margin.
    let sweep = grid(2, |[switch, a, _], _| Some(([100.0, 150.0, 200.0, 201.0][a as usize], a + 0.5 * switch)));
    let found = &sweep.findings;
    assert_eq!((&found.front[..], found.best, &found.shortlist[..]), (&[0, 2, 4][..], Some(4), &[4, 12, 6][..]));
    let lag = found.default.as_ref().unwrap();
    assert!(lag.standing == DefaultStatus::Behind && (lag.gaps[0].delta + 0.5).abs() < 1e-9, "{lag:?}");
    assert_eq!(sweep.settings[0].mean(&sweep.cost), Some(10_000.0));
    assert!(!found.arrival_bound);
}

#[test]
fn settings_matter_where_only_the_default_or_the_slo_sets_them_apart() {
    let mut draws = Rng::new(3);
    let lucky = grid(20, |_, _| Some((100.0, 0.2 * draws.normal())));
    assert!(lucky.findings.no_setting_matters && lucky.findings.effects[1].spread > 0.02);
    let changes: [fn(&mut GridPoint); 3] = [
        |default| default.set.extend([("a".into(), Dial(9))]),
        |default| default.status = Status::MissesSlo,
        |default| default.status = Status::NotRun,
    ];
    for change in changes {
        let mut sweep = lucky.clone();
        change(&mut sweep.settings[0]);
        conclude(&mut sweep);
        assert!(!sweep.findings.no_setting_matters);
    }
}

#[test]
fn a_gain_in_every_run_matters_however_large_the_noise_that_all_share() {
    let with_gain = |gain: f64| {
        let truth = |place, run: usize| Some((100.0, 0.1 * run as f64 - if place == [1.0; 3] { gain } else { 0.0 }));
        grid(3, truth).findings.no_setting_matters
    };
    assert_eq!([with_gain(0.09), with_gain(0.01)], [false, true]);
}

#[test]
fn each_sign_of_modes_is_named() {
    let reasons = |key, values: &[f64]| {
        let run =
            |value: &f64| vec![(metric::REQUESTS, 1000.0), (metric::THROUGHPUT, 9.0), (LATENCY, 9.0), (key, *value)];
        let mut setting = GridPoint::default();
        record_runs(&mut setting, measured(values.iter().map(run).collect()), [metric::THROUGHPUT, LATENCY]);
        setting.modes_likely.concat()
    };
    let cases: [(_, &[f64], _); 8] = [
        (LATENCY, &[100.0, 100.1, 100.2, 150.0, 150.1, 150.2], "2 modes"),
        (LATENCY, &[90.0, 100.0, 110.0], "CV of 10"),
        (LATENCY, &[99.0, 100.0, 101.0], ""),
        (metric::PREEMPTIONS, &[0.0, 40.0, 0.0], "only 1 of 3"),
        (metric::PREEMPTIONS, &[2.0, 3.0, 1.0], "only just overflows"),
        (metric::PREEMPTIONS, &[300.0, 310.0, 305.0], ""),
        (metric::KV_USAGE_MAX, &[0.93, 0.95, 0.94], "short of preempting"),
        (metric::KV_USAGE_MAX, &[0.5, 0.5, 0.5], ""),
    ];
    for (key, values, words) in cases {
        let found = reasons(key, values);
        assert!(found.contains(words) && found.is_empty() == words.is_empty(), "{values:?}: {found}");
    }
}
