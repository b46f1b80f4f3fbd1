//! Measures how often tailmark's verdicts are wrong, on made-up runs whose truth is known.
//!
//! Each [`Study`] calls the same functions as the commands do, beside the naive rule that it replaces. All is seeded.

pub mod capacity;
pub mod h200;
mod starts;
mod studies;
mod traffic;
mod world;

pub use studies::{Study, Target, studies};
pub use world::Shape;
