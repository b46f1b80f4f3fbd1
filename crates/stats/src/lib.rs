//! Statistics on slices of finite numbers. Nothing here knows what they measure.

mod bounded;
mod contrast;
mod course;
mod difference;
mod fisher;
mod holm;
mod least_squares;
mod modes;
mod pool;
mod quantile;
mod sample;
mod sections;
mod serial;
mod shuffle;
mod stretches;
mod student;
mod trend;
mod variances;

pub use bounded::WilsonMean;
pub use contrast::ConservativeDifference;
pub use course::{ChangePointModel, LevelShift, Regime, wander};
pub use difference::Difference;
pub use fisher::fisher;
pub use holm::{holm, weighted_holm};
pub use least_squares::{Solution, least_squares};
pub use modes::find_modes;
pub use pool::{Histogram, Quantiles};
pub use quantile::{Sorted, samples_to_bound};
pub use sample::{Interval, MeanEstimate, least_size};
pub use sections::{SECTIONS, Sectioning};
pub use serial::{allowing_for_correlation, effective_size};
pub use shuffle::unsteady;
pub use student::{t_quantile, t_tail};
pub use trend::trend;
pub use variances::variance_ratio_tail;
