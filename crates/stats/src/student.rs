//! Student's t distribution.

use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};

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
