//! What surrounds a run: the client's machine, and the limits that it sets.

mod descriptors;
mod machine;

pub use descriptors::{TooFewDescriptors, reserve_descriptors};
pub use machine::client_machine;
