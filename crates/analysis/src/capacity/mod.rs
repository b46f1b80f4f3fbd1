//! The judgements of a capacity search: of each window, of what to try next, and of what was found.

mod burstiness;
mod bursts;
mod confirm;
mod crossing;
mod early_stop;
mod errors;
mod estimate;
mod implied;
mod limit_values;
mod pooled;
mod posterior;
mod refine;
mod result;
mod search;
mod step_verdict;
mod surrogate;
mod traffic;

pub use self::burstiness::Burstiness;
pub use self::bursts::{Bursts, is_whole_replay};
pub use self::early_stop::EarlyStop;
pub use self::estimate::estimate;
pub use self::posterior::Estimate;
pub use self::result::{conclude, fleet};
pub use self::search::{NextStep, PlannedStep, next_step};
pub use self::step_verdict::StepData;
pub use crate::compare::capacities::compare;
