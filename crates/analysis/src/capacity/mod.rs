//! The judgements of a capacity search: of each window, of what to try next, and of what was found.

mod confirm;
mod course;
mod errors;
mod estimate;
mod finding;
mod referee;
mod ruling;

pub use self::course::{Move, Trial, next_move};
pub use self::finding::{conclude, fleet};
pub use self::referee::Referee;
pub use self::ruling::Window;
pub use crate::compare::capacities::{Gated, compare, error_of};
