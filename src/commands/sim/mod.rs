//! `tailmark sim`

mod fit;
mod serve;
mod sweep;

use super::run;
use crate::exit::Outcome;
use crate::flags::Flags;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the simulator as a streaming OpenAI-style API, with vLLM's metric names
    Serve(Flags<serve::Args>),
    /// Make a profile from a real server or its results, and say how well it fits
    Fit(Box<Flags<fit::Args>>),
    /// Predict what a setting would measure, as an ordinary result that is marked as simulated
    Predict(Box<Flags<run::PredictArgs>>),
    /// Simulate a grid of settings, and write the study that would confirm the best
    #[command(after_help = crate::exit::HELP)]
    Sweep(Box<Flags<sweep::Args>>),
}

pub fn run(command: &Command) -> Outcome {
    match command {
        Command::Serve(args) => serve::run(args),
        Command::Fit(args) => fit::run(args),
        Command::Predict(args) => run::run(&args.run),
        Command::Sweep(args) => sweep::run(args),
    }
}
