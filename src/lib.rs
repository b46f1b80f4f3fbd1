//! The `tailmark` command: arguments in, calls out.

mod call;
mod cli;
mod commands;
mod config;
mod console;
mod exit;
mod flags;
pub mod fuzz_api;
mod help;
mod progress;
mod reply;
mod screen;
mod signals;
mod subcommand;

use std::ffi::OsString;
use std::process::ExitCode;

use tailmark::Status;
use tailmark::spec::Settings;

use crate::exit::CliError;

/// Does what the `words` of a command line say. Help and bad usage end the process.
pub fn execute(words: Vec<OsString>) -> ExitCode {
    tailmark_host::process::use_own_executable();
    signals::outlive_file_limit();
    let (cli, all) = (help::command(), cli::subcommands());
    let outcome = match &words[..] {
        [_, command] if command == call::COMMAND => call::serve(&cli, &all),
        _ => config::dispatch(&cli, &all, &words, &Settings::default()),
    };
    let failure = outcome.err().map(CliError::report);
    let lost = console::lost_output().map(|why| CliError::Ended(Status::NoMeasurement, why.into()).report());
    failure.or(lost).unwrap_or(ExitCode::SUCCESS)
}
