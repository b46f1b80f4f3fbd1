//! Requests whose responses matter for what they say.

mod reasoning;
mod reply;

pub use self::reasoning::split_reasoning;
pub use self::reply::{EvalRequest, EvalResponse, Replies, Token};
