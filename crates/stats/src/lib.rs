//! Statistics on slices of finite numbers. Nothing here knows what they measure.

mod changepoint;
mod contrast;
mod difference;
mod fisher;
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
mod student;
mod trend;
mod variances;
mod wilson;

pub use changepoint::{ChangePointModel, LevelShift, Regime, wander};
pub use contrast::ConservativeDifference;
pub use difference::Difference;
pub use fisher::fisher;
pub use histogram::{Histogram, Quantiles};
pub use holm::{holm, weighted_holm};
pub use least_squares::{Solution, least_squares};
pub use modes::find_modes;
pub use permutation_test::unsteady;
pub use quantile::{Sorted, samples_to_bound};
pub use sample::{Interval, MeanEstimate, least_size};
pub use sectioning::{SECTIONS, Sectioning};
pub use serial::{allowing_for_correlation, effective_size};
pub use student::{t_quantile, t_tail};
pub use trend::trend;
pub use variances::variance_ratio_tail;
pub use wilson::WilsonMean;
