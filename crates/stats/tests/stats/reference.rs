use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tailmark_stats::*;

#[track_caller]
pub fn assert_close(got: f64, expected: f64) {
    assert!((got - expected).abs() <= 1e-7 * expected.abs(), "{got} is not {expected}");
}

const BEFORE: [f64; 5] = [10.1, 9.8, 10.4, 10.0, 9.7];

#[test]
fn students_t_matches_scipy() {
    let quantiles = [
        (0.975, 1.0, 12.706204736),
        (0.975, 2.0, 4.302652730),
        (0.975, 13.0, 2.160368656),
        (0.95, 4.5, 2.065575889),
        (0.99, 3.0, 4.540702859),
        (0.9995, 1.2, 226.537567246),
        (0.975, 1e6, 1.959966357),
    ];
    quantiles.into_iter().for_each(|(level, freedom, value)| assert_close(t_quantile(level, freedom), value));
    let tails =
        [(0.5, 1.0, 0.352416382), (2.0, 7.3, 0.041970520), (-1.0, 4.0, 0.813049517), (6.0, 200.0, 4.557560174e-9)];
    tails.into_iter().for_each(|(t, freedom, chance)| assert_close(t_tail(t, freedom), chance));
}

#[test]
fn the_interval_of_a_mean_matches_scipy() {
    let interval = MeanEstimate::of(&BEFORE).unwrap().interval(0.95).unwrap();
    assert_close(interval.low, 9.659956310);
    assert_close(interval.high, 10.340043690);
    assert_eq!(MeanEstimate::of(&[3.0]).unwrap().interval(0.95), None);
    assert_eq!(MeanEstimate::of(&[0.1; 7]).unwrap().variance, Some(0.0));
}

#[test]
fn welch_matches_scipy() {
    let difference =
        Difference::welch(MeanEstimate::of(&BEFORE).unwrap(), MeanEstimate::of(&[11.2, 10.4, 12.0]).unwrap()).unwrap();
    assert_close(difference.freedom, 2.285488143);
    assert_close(difference.p_two_sided(), 0.113101881);
    assert_close(difference.interval(0.95).high, 3.028469804);
}

#[test]
fn percentiles_match_numpy() {
    let sorted = Sorted::new(vec![64.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0]).unwrap();
    for (level, value) in [(0.0, 1.0), (0.5, 8.0), (0.9, 44.8), (0.95, 54.4), (0.999, 63.808), (1.0, 64.0)] {
        assert_close(sorted.quantile(level), value);
    }
    assert_eq!([0.95, 0.99].map(samples_to_bound), [59, 299]);
}

#[test]
fn holm_steps_down_and_keeps_order() {
    assert_eq!(holm(&[0.25, 0.0625, 0.125, 0.75]), [0.5, 0.25, 0.375, 0.75]);
}

#[test]
fn a_pool_too_large_to_keep_is_right_to_its_stated_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let values: Vec<f64> =
        (0..2_500_000).map(|index| if index % 10 == 0 { 0.0 } else { 1.0 / rng.random::<f64>() }).collect();
    let (ranked, exact) = (values.iter().copied().collect::<Histogram>().rank().unwrap(), Sorted::new(values).unwrap());
    for level in [0.05, 0.5, 0.99, 0.99999] {
        assert!((ranked.quantile(level, 0) - exact.quantile(level)).abs() <= 7e-5 * exact.quantile(level), "{level}");
    }
    assert_eq!(ranked.max, exact.max());
}

#[test]
fn infinite_values_take_the_top_ranks() {
    let ranked = (1..=99).map(f64::from).collect::<Histogram>().rank().unwrap();
    assert_eq!([ranked.quantile(0.98, 2), ranked.quantile(0.99, 2)], [99.0, f64::INFINITY]);
}

#[test]
fn student_fisher_and_the_trend_match_scipy() {
    let (before, after) = (MeanEstimate::of(&BEFORE).unwrap(), MeanEstimate::of(&[11.2, 10.4, 12.0]).unwrap());
    assert_close(Difference::pooled(before, after).unwrap().p_two_sided(), 0.018551878116);
    assert_close(ConservativeDifference::of(before, after).p_two_sided(), 0.113101881);
    assert_close(fisher((12, 14), (1, 5)), 0.017285861713);
    let line = trend(&BEFORE).unwrap();
    assert_close(line.estimate, -0.24);
    assert_close(line.p_two_sided(), 0.567924160);
}

#[test]
fn weights_share_out_the_level() {
    assert_eq!(weighted_holm(&[(0.03125, 3.0), (0.015625, 1.0)]), [0.03125 / 3.0 * 4.0; 2]);
}
