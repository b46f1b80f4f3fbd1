//! Every target, on a few hundred seeded trials.

use tailmark_validation::{Shape, Target, scenarios};

const TRIALS: u64 = 400;

fn assert_targets(shape: Shape) {
    for scenario in scenarios() {
        let (bound, sign) = match scenario.targets[shape as usize] {
            Some(Target::AtMost(bound)) => (bound, 1.0),
            Some(Target::AtLeast(bound)) => (bound, -1.0),
            _ => continue,
        };
        // A rule that is exactly on its target misses it by this much in one sample of a hundred.
        let trials = scenario.trials(TRIALS);
        let noise = 2.33 * (bound * (1.0 - bound) / trials as f64).sqrt();
        let [rate, _] = scenario.rates(shape, trials);
        assert!(sign * (rate - bound) <= noise, "{}: {rate} against {bound}", scenario.event);
    }
}

#[test]
fn targets_hold_on_normal_runs() {
    assert_targets(Shape::Normal);
}

#[test]
fn targets_hold_on_log_normal_runs() {
    assert_targets(Shape::LogNormal);
}

#[test]
fn targets_hold_on_runs_with_two_modes() {
    assert_targets(Shape::TwoModes);
}

#[test]
fn the_naive_rules_miss_the_same_targets() {
    let naive = |words: &str| {
        let scenario = scenarios().into_iter().find(|scenario| scenario.event.contains(words)).unwrap();
        scenario.rates(Shape::Normal, scenario.trials(TRIALS))[1]
    };
    assert!(naive("5 runs against 5") > 0.3 && naive("between boots") > 0.9 && naive("server fails a 10% gate") > 0.08);
    assert!(naive("2000 requests") < 0.3);
    assert!(naive("after a restart") > 0.3 && naive("correlated at 0.5") > 0.15 && naive("at 11.5 req/s") > 0.5);
}
