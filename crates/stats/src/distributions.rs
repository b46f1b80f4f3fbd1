//! Student's t, the F distribution, and Fisher's exact test.

use statrs::distribution::{Continuous, ContinuousCDF, FisherSnedecor, Normal, StudentsT};
use statrs::function::factorial::ln_binomial;

/// Past this it is the normal distribution to six places, and the incomplete beta function loses digits.
const MAX_FREEDOM: f64 = 1e7;

/// The chance of a value above `t`.
pub fn t_tail(t: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom.min(MAX_FREEDOM)) {
        Ok(student) if !t.is_nan() => student.sf(t),
        _ => f64::NAN,
    }
}

/// The value that a share `level` lies below, for `level` of a half or more.
pub fn t_quantile(level: f64, freedom: f64) -> f64 {
    let Ok(student) = StudentsT::new(0.0, 1.0, freedom.min(MAX_FREEDOM)) else { return f64::NAN };
    // The library's inverse stalls at many degrees of freedom. The tail is convex and the normal quantile lies below
    // this one, so Newton's steps from there never overshoot.
    let mut t = Normal::standard().inverse_cdf(level);
    for _ in 0..200 {
        let step = (student.sf(t) - (1.0 - level)) / student.pdf(t);
        t += step;
        if step <= 1e-10 * t {
            break;
        }
    }
    t
}

/// The chance that two estimates of one variance, with these degrees of freedom, have a ratio above this.
pub fn variance_ratio_tail(ratio: f64, above: f64, below: f64) -> f64 {
    FisherSnedecor::new(above, below).ok().filter(|_| ratio.is_finite()).map_or(f64::NAN, |f| f.sf(ratio))
}

/// Fisher's exact two-sided p-value, for `(hits, size)` in each sample.
pub fn fisher(before: (u64, u64), after: (u64, u64)) -> f64 {
    let (hits, size) = (before.0 + after.0, before.1 + after.1);
    let chance = |own| (ln_binomial(before.1, own) + ln_binomial(after.1, hits - own) - ln_binomial(size, hits)).exp();
    let seen = chance(before.0) * (1.0 + 1e-7);
    (hits.saturating_sub(after.1)..=hits.min(before.1)).map(chance).filter(|one| *one <= seen).sum::<f64>().min(1.0)
}
