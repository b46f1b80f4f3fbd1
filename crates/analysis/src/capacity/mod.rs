//! The judgements of a capacity search: of each window, of what to try next, and of what was found.

mod confirm;
mod course;
mod errors;
mod estimate;
mod finding;
mod referee;
mod ruling;

pub use self::course::{NextStep, PlannedStep, next_move};
pub use self::finding::{conclude, fleet};
pub use self::referee::EarlyStop;
pub use self::ruling::StepData;
pub use crate::compare::capacities::{CapacityThreshold, compare, error_of};
