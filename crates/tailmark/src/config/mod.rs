//! `tailmark.toml`: shared keys, and a table for each command.
//!
//! A command's table wins over the shared keys, and its flags over both.

mod file;
mod merge;
mod trust;

pub use file::{CommandKeys, ConfigFile, FILE_NAME};
pub use merge::Merged;
