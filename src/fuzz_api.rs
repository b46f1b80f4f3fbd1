//! The readers of flags and settings, apart from what the commands then do. The fuzzers call these.

use clap::Command;

pub use crate::config::document::ConfigError;

pub fn command_line() -> Command {
    crate::help::command()
}

/// A `tailmark.toml`.
pub fn settings(text: &str, command_line: &Command) -> Result<(), ConfigError> {
    crate::config::vet(text, command_line)
}

/// A study's file, to its schedule.
pub fn study(text: &str) -> Result<String, ConfigError> {
    crate::commands::experiment::vet(text)
}
