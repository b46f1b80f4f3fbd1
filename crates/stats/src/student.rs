//! Student's t distribution.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Past this it is the normal distribution to six places, and the incomplete beta function loses digits.
const MOST_FREEDOM: f64 = 1e7;

/// The chance of a value above `t`.
pub fn t_tail(t: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom.min(MOST_FREEDOM)) {
        Ok(student) if !t.is_nan() => student.sf(t),
        _ => f64::NAN,
    }
}

/// The value that a share `level` lies below, for `level` of a half or more.
pub fn t_quantile(level: f64, freedom: f64) -> f64 {
    // Bisection holds for every degree of freedom, where the inverse beta function stalls at large ones.
    let (mut low, mut high) = (0.0, 4.0_f64);
    while t_tail(high, freedom) > 1.0 - level && high < 1e300 {
        (low, high) = (high, high * 4.0);
    }
    for _ in 0..44 {
        let middle = high.midpoint(low);
        if t_tail(middle, freedom) > 1.0 - level { low = middle } else { high = middle }
    }
    high
}
