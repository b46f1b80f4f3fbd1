//! The `tailmark` command: arguments in, calls out.

mod cli;
mod commands;
mod config;
mod console;
mod exit;
mod flags;
pub mod fuzz_api;
mod help;
mod progress;
mod screen;
mod signals;
mod subcommand;

use std::ffi::OsString;
use std::process::ExitCode;

use tailmark::Status;

use crate::exit::CliError;

/// Does what the `words` of a command line say. Help and bad usage end the process.
pub fn execute(words: Vec<OsString>) -> ExitCode {
    tailmark_host::process::use_own_executable();
    signals::outlive_file_limit();
    let failure = config::dispatch(&help::command(), &cli::subcommands(), &words).err().map(CliError::report);
    let lost = console::lost_output().map(|why| CliError::Ended(Status::NoMeasurement, why.into()).report());
    failure.or(lost).unwrap_or(ExitCode::SUCCESS)
}
