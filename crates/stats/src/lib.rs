//! Statistics on slices of finite numbers. Nothing here knows what they measure.

mod changepoint;
mod difference;
mod distributions;
mod gate;
mod gaussian_process;
mod histogram;
mod holm;
mod least_squares;
mod modes;
mod permutation_test;
mod quantile;
mod sample;
mod sectioning;
mod segmentation;
mod serial;
mod wilson;

pub use changepoint::{ChangePointModel, LevelShift, Regime, are_autocorrelated};
pub use difference::{ConservativeDifference, Difference, trend};
pub use distributions::{fisher, t_quantile, t_tail, variance_ratio_tail};
pub use gate::{GateDecision, POWER, Worsening, size_to_decide};
pub use gaussian_process::{GaussianProcess, expected_improvement};
pub use histogram::{Histogram, Quantiles};
pub use holm::{holm, weighted_holm};
pub use least_squares::{Solution, least_squares, nonnegative_fit, solve};
pub use modes::find_modes;
pub use permutation_test::unsteady;
pub use quantile::{Sorted, median, samples_to_bound};
pub use sample::{Interval, MeanEstimate, least_size, mean};
pub use sectioning::{SECTIONS, Sectioning};
pub use serial::{allowing_for_correlation, effective_size};
pub use wilson::WilsonMean;
