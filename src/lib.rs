//! The `tailmark` command: arguments in, calls out.

mod commands;
mod config;
mod console;
mod exit;
mod flags;
pub mod fuzz_api;
mod help;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tailmark::spec::RunSpec;

use crate::commands::{
    audit, capacity, compare, corpus, demo, doctor, drift, env, eval, experiment, noise, recover, run, sim, supervise,
    sweep,
};
use crate::flags::Flags;

/// Benchmarks LLM servers, and says how much of each number is real.
#[derive(Parser)]
#[command(name = "tailmark", version, max_term_width = 110, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    config: config::ConfigFlags,
}

#[derive(Subcommand)]
enum Command {
    /// See what tailmark does, on a simulated server: no GPU, network or model
    Demo(demo::Args),
    /// Measure how fast a server is on a load
    #[command(after_help = exit::HELP)]
    Run(Box<Flags<RunSpec>>),
    /// Say how much of each figure is luck, whether there are modes, and how many repeats are needed
    Noise(Box<Flags<noise::Args>>),
    /// Say whether a change mattered, and whether it may ship
    #[command(after_help = exit::HELP)]
    Compare(Box<Flags<compare::Args>>),
    /// Say which claims lie inside the noise
    Audit(Box<Flags<audit::Args>>),
    /// Find the knee: the load past which throughput stops growing
    #[command(after_help = exit::HELP)]
    Sweep(Box<Flags<sweep::Args>>),
    /// Find the load that holds an SLO for good, and what it costs
    #[command(after_help = capacity::EXIT_HELP)]
    Capacity(Box<Flags<capacity::Args>>),
    /// Describe your own traffic, or sample it into a corpus
    #[command(subcommand)]
    Corpus(Box<corpus::Command>),
    /// Run a study of several servers unattended: restarts, arms in turn, checked boots, predictions on record
    #[command(after_help = exit::HELP)]
    Experiment(Box<experiment::Call>),
    /// Say whether a server gives the same replies: twice, under load, or as another setting did
    #[command(after_help = exit::HELP)]
    Drift(Box<Flags<drift::Args>>),
    /// Say how many answers a server gets right, and whether a change lost any
    #[command(after_help = exit::HELP)]
    Eval(Box<Flags<eval::Args>>),
    /// Bring in the results of vllm bench serve, SGLang, GuideLLM or AIPerf
    Import(Box<Flags<commands::import::Args>>),
    /// Write a result's runs or requests as CSV, JSON Lines, Parquet or vLLM's JSON
    Export(Box<Flags<commands::export::Args>>),
    /// Draw results as one self-contained page, as Markdown or as JUnit XML
    Report(Box<Flags<commands::report::Args>>),
    /// Join the results of `run --shard` from many machines into one
    #[command(after_help = exit::HELP)]
    Merge(Box<Flags<commands::merge::Args>>),
    /// Complete a result whose process was killed, from its raw records
    Recover(Box<Flags<recover::Args>>),
    /// Say what exactly is being measured
    #[command(subcommand)]
    Env(env::Command),
    /// Say whether this client can measure a load, and whether the server lets itself be measured
    #[command(after_help = doctor::HELP)]
    Doctor(Box<Flags<doctor::Args>>),
    /// Print the script that completes commands and flags in a shell
    Completions(commands::completions::Args),
    /// Print the JSON Schema of a result, a raw record or a study's file
    Schema(commands::schema::Args),
    #[command(name = supervise::NAME, hide = true)]
    Keep,
    #[command(name = tailmark::SHARD_COMMAND, hide = true)]
    Shard,
    /// Use the simulator
    #[command(subcommand)]
    Sim(sim::Command),
}

/// Does what the `words` of a command line say. Help and bad usage end the process.
pub fn execute(words: Vec<OsString>) -> ExitCode {
    tailmark_host::process::use_own_executable();
    signals::outlive_file_limit();
    let exit = dispatch(&words).unwrap_or_else(exit::CliError::report);
    let lost = console::lost_output().map(|why| exit::CliError::no_measurement(why).report());
    lost.filter(|_| exit == exit::Exit::Fine).unwrap_or(exit).into()
}

fn dispatch(words: &[OsString]) -> exit::Outcome {
    match config::parse::<Cli>(help::command(), words)?.command {
        Command::Demo(args) => demo::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Noise(args) => noise::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Sweep(args) => sweep::run(&args),
        Command::Capacity(args) => capacity::run(&args),
        Command::Corpus(command) => corpus::run(&command),
        Command::Experiment(args) => experiment::run(&args),
        Command::Drift(args) => drift::run(&args),
        Command::Eval(args) => eval::run(&args),
        Command::Import(args) => commands::import::run(&args),
        Command::Export(args) => commands::export::run(&args),
        Command::Report(args) => commands::report::run(&args),
        Command::Merge(args) => commands::merge::run(&args),
        Command::Recover(args) => recover::run(&args),
        Command::Env(command) => env::run(&command),
        Command::Doctor(args) => doctor::run(&args),
        Command::Completions(args) => commands::completions::run(&args),
        Command::Schema(args) => commands::schema::run(&args),
        Command::Keep => supervise::run(),
        Command::Shard => commands::shard::run(),
        Command::Sim(command) => sim::run(&command),
    }
}
