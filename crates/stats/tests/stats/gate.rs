use tailmark_stats::{GateDecision, Interval, Worsening, size_to_decide};

#[test]
fn a_gate_fails_only_on_a_significant_estimate_past_the_limit_and_passes_only_on_a_bound_inside_it() {
    let decide = |estimate, bound, is_significant| Worsening { estimate, bound, is_significant }.against(0.1);
    assert_eq!(decide(0.2, Some(0.3), true), GateDecision::Fail);
    assert_eq!(decide(0.05, Some(0.1), true), GateDecision::Pass(0.1));
    assert_eq!(decide(0.2, Some(0.5), false), GateDecision::MayBeNoise(0.5));
    assert_eq!(decide(0.1, Some(0.12), true), GateDecision::MayExceed(0.12));
    assert_eq!(decide(0.0, None, false), GateDecision::Untestable);
}

#[test]
fn the_size_that_decides_is_the_textbook_one() {
    // With a deviation of 1, n = ((1.645 + 0.84) / distance)², to 0 for a failure and to the limit for a pass.
    let size = |estimate: f64| {
        size_to_decide(estimate, 0.5, 1000, |n, shift| Interval::around(estimate + shift / n.sqrt(), 1.645 / n.sqrt()))
    };
    assert_eq!([0.0, 0.4, 0.49, 1.0].map(size), [Some(25), Some(618), None, Some(7)]);
}
