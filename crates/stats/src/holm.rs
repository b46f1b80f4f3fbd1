//! Holm's correction for testing several things at once.

/// Adjusted p-values, in the order given. Rejecting those under α errs anywhere with a chance of at most α.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    weighted_holm(&p_values.iter().map(|p| (*p, 1.0)).collect::<Vec<_>>())
}

/// The same for `(p, weight)`: each test has a part of α in proportion to its weight.
pub fn weighted_holm(tests: &[(f64, f64)]) -> Vec<f64> {
    let scaled = |index: usize| tests[index].0 / tests[index].1;
    let mut order: Vec<usize> = (0..tests.len()).collect();
    order.sort_by(|a, b| scaled(*a).total_cmp(&scaled(*b)));
    let mut adjusted = vec![1.0; tests.len()];
    let (mut floor, mut weight_left) = (0.0_f64, tests.iter().map(|(_, weight)| weight).sum::<f64>());
    for index in order {
        floor = floor.max((scaled(index) * weight_left).min(1.0));
        adjusted[index] = floor;
        weight_left -= tests[index].1;
    }
    adjusted
}
