//! The judgements of a capacity search: of each window, of what to try next, and of what was found.

mod confirm;
mod early_stop;
mod errors;
mod estimate;
mod result;
mod search;
mod step_verdict;

pub use self::early_stop::EarlyStop;
pub use self::result::{conclude, fleet};
pub use self::search::{NextStep, PlannedStep, next_step};
pub use self::step_verdict::StepData;
pub use crate::compare::capacities::{compare, error_of};
