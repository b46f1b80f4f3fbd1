//! The decisions of `tune`: which setting to start next, which windows to send it, and what was found.
//!
//! Each is a pure function of the trials so far, so a search resumes from its stored result, and runs the same against
//! real servers, the simulator and a benchmark. A driver calls [`next_trial`], then [`next_window`] and a
//! [`WindowWatch`] until there is no window left, then [`end_trial`]; and in the end, [`conclude`].

mod budget;
mod conclude;
mod crossing;
mod evidence;
mod gain;
mod long_run;
mod search;
mod surrogate;
mod trial;
mod window;

pub use self::budget::{deadline, forecast};
pub use self::conclude::conclude;
pub use self::crossing::Crossing;
pub use self::long_run::StepWatch;
pub use self::search::{leader, next_trial, reopen};
pub use self::trial::{PlannedWindow, end_trial, next_window};
pub use self::window::WindowWatch;
