use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tailmark_stats::find_modes;

fn sizes(values: &[f64]) -> Vec<usize> {
    find_modes(values).iter().map(Vec::len).collect()
}

#[test]
fn tight_groups_far_apart_are_modes() {
    assert_eq!(
        sizes(&[0.700, 0.702, 0.828, 0.83, 0.831, 0.835, 0.835, 0.835, 0.838, 0.84, 0.841, 0.841, 0.842, 0.842]),
        [2, 12]
    );
    assert_eq!(sizes(&[10.0, 10.1, 10.2, 20.0, 20.1, 20.15, 20.2, 30.0, 30.1, 30.2]), [3, 4, 3]);
    assert_eq!(sizes(&[10.0, 10.1, 10.2, 10.05, 20.0, 20.1, 20.15, 20.2, 95.0]), [4, 4], "and one stray");
}

#[test]
fn rounding_ties_an_outlying_run_skew_and_a_tiny_gap_are_not() {
    let cases: [&[f64]; 8] = [
        &[0.70, 0.70, 0.70, 0.70, 0.70, 0.70, 0.71, 0.71, 0.71, 0.71, 0.71, 0.71, 0.71, 0.71],
        &[5.0, 5.0, 5.0, 5.0, 6.0, 6.0, 6.0, 6.0, 6.0, 7.0, 7.0, 7.0, 9.0, 9.0],
        &[0.3, 0.1 + 0.2, 0.3, 0.4, 0.4, 0.4],
        &[3.0; 14],
        &[0.7, 0.828, 0.83, 0.831, 0.835, 0.836, 0.838, 0.84, 0.841, 0.842],
        &[1.0, 1.1, 1.2, 1.35, 1.5, 1.7, 2.0, 2.4, 2.9, 3.6, 4.6, 6.0, 8.5, 13.0],
        &[100.0, 100.01, 100.02, 100.03, 101.0, 101.01, 101.02, 101.03],
        &[1.0, 1.001, 9.0],
    ];
    cases.into_iter().for_each(|values| assert_eq!(sizes(values), [0; 0], "{values:?}"));
    assert!(find_modes(&[]).is_empty());
}

#[test]
fn one_mode_is_seldom_taken_for_several_at_any_size_or_rounding() {
    let shapes: [fn(f64) -> f64; 4] = [|u| u, |u| -u.ln(), |u| (u * 6.0).round(), |u| (-u.ln() * 4.0).round()];
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for (shape, size) in shapes.into_iter().flat_map(|shape| [4, 5, 7, 9, 14, 25, 50].map(|size| (shape, size))) {
        let fooled = (0..3000)
            .filter(|_| !find_modes(&(0..size).map(|_| 1.0 + shape(rng.random())).collect::<Vec<_>>()).is_empty())
            .count();
        assert!(fooled <= 15, "{fooled} of 3000 at {size}");
    }
}
