//! The readers of flags and settings, apart from what the commands then do. The fuzzers call these.

use clap::Command;
use tailmark::{ExperimentSpec, Runner};
use tailmark_report as view;

pub fn command_line() -> Command {
    crate::help::command()
}

/// A `tailmark.toml`.
pub fn settings(text: &str) -> Result<(), tailmark_util::ParseError> {
    crate::config::parse_file(text, "".as_ref(), &crate::cli::subcommands()).map(drop)
}

/// An experiment's file, to its schedule.
pub fn experiment(text: &str) -> Result<String, tailmark::Error> {
    let dry_run = Runner::new(ExperimentSpec::from_toml(text)?).dry_run()?;
    Ok(view::experiment::dry_run(&dry_run.plan, view::Document::default()).terminal())
}
