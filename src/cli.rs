//! Every command, in the order of the help.

use clap::{Args, Command};
use tailmark::SHARD_COMMAND;
use tailmark::distributed::serve_as_shard;
use tailmark::experiment::SUPERVISOR_COMMAND;
use tailmark_host::process::supervise;

use crate::commands::{corpus, demo, describe, eval, experiment, inspect, measure, results, sim, stored, tune};
use crate::config::ConfigFlags;
use crate::exit::{self, CliError};
use crate::subcommand::{Subcommand, tree};

/// The command line's definition.
pub fn command() -> Command {
    let root = ConfigFlags::augment_args(Command::new("tailmark"))
        .about("Benchmarks LLM servers, and says how much of each number is real")
        .version(env!("CARGO_PKG_VERSION"))
        .max_term_width(110)
        .after_help(exit::HELP)
        .subcommand_required(true)
        .arg_required_else_help(true);
    tree(root, "", &subcommands())
}

/// A command's doc comment is its help, as in a spec.
macro_rules! subcommands {
    ($(#[doc = $about:literal] $name:literal => $command:expr;)*) => {
        vec![$($command.named($name, $about.trim())),*]
    };
}

pub fn subcommands() -> Vec<Subcommand> {
    let mut all = subcommands! {
        /// See what tailmark does, on a simulated server: no GPU, network or model
        "demo" => Subcommand::plain(demo::run);
        /// Measure a server's latency and throughput under a load
        "run" => Subcommand::new(measure::run).closing(exit::HELP);
        /// Measure each metric's run-to-run noise, and how many repeats it needs
        "noise" => Subcommand::new(results::noise);
        /// Compare results with a baseline, and gate on regressions
        "compare" => Subcommand::new(results::compare).closing(exit::HELP);
        /// Check which claimed changes lie inside the noise
        "audit" => Subcommand::new(results::audit);
        /// Sweep the load to find the knee, where throughput stops growing
        "sweep" => Subcommand::new(measure::sweep).closing(exit::HELP);
        /// Find the highest sustained load that meets an SLO, and its cost
        "capacity" => Subcommand::new(measure::capacity).closing(measure::CAPACITY_HELP);
        /// Find the server flags that serve the most per GPU within an SLO, in the time that you have
        "tune" => Subcommand::new(tune::run).closing(tune::HELP);
        /// Describe your own traffic, or sample it into a corpus
        "corpus" => Subcommand::parent();
        /// Describe a corpus, a trace or a request log: lengths, shared prefixes, rate and bursts
        "corpus.stats" => Subcommand::new(corpus::stats);
        /// Sample a request log into a corpus, with its text kept, redacted or left out
        "corpus.export" => Subcommand::new(corpus::export);
        /// Compare server configurations unattended, with interleaved runs and restarts
        "experiment" => Subcommand::with_text(experiment::run).closing(exit::HELP)
            .with(|command| command.args_conflicts_with_subcommands(true).subcommand_negates_reqs(true));
        /// Write a commented experiment file to start from
        "experiment.init" => Subcommand::new(experiment::init);
        /// Check whether replies stay the same: on repeat, under load, or against a baseline
        "drift" => Subcommand::new(eval::drift).closing(exit::HELP);
        /// Measure a server's accuracy, and whether a change lowered it
        "eval" => Subcommand::new(eval::eval).closing(exit::HELP);
        /// List the results in a folder, with their outcomes
        "list" => Subcommand::new(stored::list);
        /// Print a stored result again, as its command did
        "show" => Subcommand::new(stored::show);
        /// Import results from vllm bench serve, SGLang, GuideLLM or AIPerf
        "import" => Subcommand::new(results::import);
        /// Export runs or requests as CSV, JSON Lines, Parquet or vLLM's JSON
        "export" => Subcommand::new(results::export);
        /// Write a report as one self-contained HTML page, Markdown or JUnit XML
        "report" => Subcommand::new(results::report);
        /// Merge the results of `run --shard` into one
        "merge" => Subcommand::new(results::merge).closing(exit::HELP);
        /// Rebuild a killed run's result from its raw records
        "recover" => Subcommand::new(results::recover);
        /// Record the environment of a measurement
        "env" => Subcommand::parent();
        /// Record the server, its machine and this one, without secrets and without sending load
        "env.capture" => Subcommand::new(inspect::capture);
        /// Check that this client and a server are ready for a measurement
        "doctor" => Subcommand::new(inspect::doctor).closing(inspect::DOCTOR_HELP);
        /// Print a shell completion script
        "completions" => Subcommand::with_args(describe::completions);
        /// Print the JSON Schema of a result, a raw record or an experiment's file
        "schema" => Subcommand::with_args(|args, _| describe::schema(args));
        /// Serve, fit or query the simulator
        "sim" => Subcommand::parent();
        /// Serve the simulator as a streaming OpenAI-style API, with vLLM's metric names
        "sim.serve" => Subcommand::new(sim::serve);
        /// Fit the simulator to a real server or its results, and report the error
        "sim.fit" => Subcommand::new(sim::fit);
        /// Predict a setting's metrics with the simulator
        "sim.predict" => Subcommand::new(|args: &sim::PredictArgs| measure::run(&args.run));
        /// Simulate a grid of settings, and write the experiment that would confirm the best
        "sim.sweep" => Subcommand::with_text(sim::sweep).closing(exit::HELP);
    };
    // What tailmark runs around each command that it starts, and what a `--launcher` starts on each machine.
    let internal = [
        Subcommand::plain(|_| supervise().map_err(CliError::usage)).named(SUPERVISOR_COMMAND, ""),
        Subcommand::plain(|_| Ok(serve_as_shard()?)).named(SHARD_COMMAND, ""),
    ];
    all.extend(internal.map(|it| it.with(|command| command.hide(true))));
    all
}
