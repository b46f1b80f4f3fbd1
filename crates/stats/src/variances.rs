//! Two variances against each other.

use statrs::distribution::{ContinuousCDF, FisherSnedecor};

/// The chance that two estimates of one variance, with these degrees of freedom, have a ratio above this.
pub fn variance_ratio_tail(ratio: f64, above: f64, below: f64) -> f64 {
    FisherSnedecor::new(above, below).ok().filter(|_| ratio.is_finite()).map_or(f64::NAN, |f| f.sf(ratio))
}
