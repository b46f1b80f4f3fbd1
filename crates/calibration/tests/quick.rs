//! Every target, on a few hundred seeded trials.

use tailmark_calibration::{Shape, Target, studies};

const TRIALS: u64 = 400;

fn assert_targets(shape: Shape) {
    for study in studies() {
        let (bound, sign) = match study.targets[shape as usize] {
            Some(Target::AtMost(bound)) => (bound, 1.0),
            Some(Target::AtLeast(bound)) => (bound, -1.0),
            _ => continue,
        };
        // A rule that is exactly on its target misses it by this much in one sample of a hundred.
        let luck = 2.33 * (bound * (1.0 - bound) / TRIALS as f64).sqrt();
        let [rate, _] = study.rates(shape, TRIALS);
        assert!(sign * (rate - bound) <= luck, "{}: {rate} against {bound}", study.event);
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
        studies().iter().find(|study| study.event.contains(words)).unwrap().rates(Shape::Normal, TRIALS)[1]
    };
    assert!(naive("5 runs against 5") > 0.3 && naive("between boots") > 0.9 && naive("server fails a 10% gate") > 0.08);
    assert!(naive("2000 requests") < 0.3);
}
