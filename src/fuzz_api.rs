//! The readers of flags and settings, apart from what the commands then do. The fuzzers call these.

use clap::Command;

pub use crate::config::document::ConfigError;

pub fn command_line() -> Command {
    crate::help::command()
}

/// A `tailmark.toml`.
pub fn settings(text: &str) -> Result<(), tailmark_util::ParseError> {
    crate::config::parse_file(text, "".as_ref(), &crate::cli::subcommands()).map(drop)
}

/// A study's file, to its schedule.
pub fn study(text: &str) -> Result<String, ConfigError> {
    crate::commands::experiment::vet(text)
}
