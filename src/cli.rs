//! Every command, in the order of the help.

use clap::{Args, Command};
use tailmark::SHARD_COMMAND;
use tailmark::distributed::serve_as_shard;
use tailmark::experiment::SUPERVISOR_COMMAND;
use tailmark_host::process::supervise;

use crate::commands::{corpus, demo, describe, eval, experiment, inspect, measure, results, sim, stored};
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
        /// Measure how fast a server is on a load
        "run" => Subcommand::new(measure::run).closing(exit::HELP);
        /// Say how much of each metric is noise, whether there are modes, and how many repeats are needed
        "noise" => Subcommand::new(results::noise);
        /// Say whether a change mattered, and whether it may ship
        "compare" => Subcommand::new(results::compare).closing(exit::HELP);
        /// Say which claims lie inside the noise
        "audit" => Subcommand::new(results::audit);
        /// Find the knee: the load past which throughput stops growing
        "sweep" => Subcommand::new(measure::sweep).closing(exit::HELP);
        /// Find the load that holds an SLO for good, and what it costs
        "capacity" => Subcommand::new(measure::capacity).closing(measure::CAPACITY_HELP);
        /// Describe your own traffic, or sample it into a corpus
        "corpus" => Subcommand::parent();
        /// Describe a corpus, a trace or a request log: lengths, shared prefixes, rate and bursts
        "corpus.stats" => Subcommand::new(corpus::stats);
        /// Sample a request log into a corpus, with its text kept, redacted or left out
        "corpus.export" => Subcommand::new(corpus::export);
        /// Run an experiment on several servers unattended: restarts, arms in turn, checked server starts, predictions on record
        "experiment" => Subcommand::with_text(experiment::run).closing(exit::HELP)
            .with(|command| command.args_conflicts_with_subcommands(true).subcommand_negates_reqs(true));
        /// Write a commented experiment to start from
        "experiment.init" => Subcommand::new(experiment::init);
        /// Say whether a server gives the same replies: twice, under load, or as another setting did
        "drift" => Subcommand::new(eval::drift).closing(exit::HELP);
        /// Say how many answers a server gets right, and whether a change lost any
        "eval" => Subcommand::new(eval::eval).closing(exit::HELP);
        /// List the results in a folder, with what each came to and whether it is still running
        "list" => Subcommand::new(stored::list);
        /// Print a stored result again, as its command did
        "show" => Subcommand::new(stored::show);
        /// Bring in the results of vllm bench serve, SGLang, GuideLLM or AIPerf
        "import" => Subcommand::new(results::import);
        /// Write a result's runs or requests as CSV, JSON Lines, Parquet or vLLM's JSON
        "export" => Subcommand::new(results::export);
        /// Draw results as one self-contained page, as Markdown or as JUnit XML
        "report" => Subcommand::new(results::report);
        /// Join the results of `run --shard` from many machines into one
        "merge" => Subcommand::new(results::merge).closing(exit::HELP);
        /// Complete a result whose process was killed, from its raw records
        "recover" => Subcommand::new(results::recover);
        /// Say what exactly is being measured
        "env" => Subcommand::parent();
        /// Record the server, its machine and this one, without secrets; nothing is generated
        "env.capture" => Subcommand::new(inspect::capture);
        /// Say whether this client can measure a load, and whether the server lets itself be measured
        "doctor" => Subcommand::new(inspect::doctor).closing(inspect::DOCTOR_HELP);
        /// Print the script that completes commands and flags in a shell
        "completions" => Subcommand::with_args(describe::completions);
        /// Print the JSON Schema of a result, a raw record or an experiment's file
        "schema" => Subcommand::with_args(|args, _| describe::schema(args));
        /// Use the simulator
        "sim" => Subcommand::parent();
        /// Serve the simulator as a streaming OpenAI-style API, with vLLM's metric names
        "sim.serve" => Subcommand::new(sim::serve);
        /// Make a profile from a real server or its results, and say how well it fits
        "sim.fit" => Subcommand::new(sim::fit);
        /// Predict what a setting would measure, as an ordinary result that is marked as simulated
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
