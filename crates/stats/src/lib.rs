//! Statistics on slices of finite numbers. Nothing here knows what they measure.

mod difference;
mod holm;
mod pool;
mod quantile;
mod sample;
mod student;

pub use difference::Difference;
pub use holm::holm;
pub use pool::{Pool, Ranked};
pub use quantile::{Sorted, samples_to_bound};
pub use sample::{Interval, Sample};
pub use student::{t_quantile, t_tail};
