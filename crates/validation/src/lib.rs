//! Measures how often tailmark's verdicts are wrong, on made-up runs whose truth is known.
//!
//! Each [`Scenario`] calls the same functions as the commands do, beside the naive rule that it replaces. All is seeded.

pub mod capacity;
pub mod h200;
mod scenario;
mod scenarios;
mod starts;
mod traffic;
pub mod tune;
mod world;

pub use scenario::{Scenario, Target};
pub use scenarios::scenarios;
pub use world::Shape;
