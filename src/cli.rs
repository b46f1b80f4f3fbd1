//! Every command, in the order of the help.

use clap::{Args, Command};

use crate::commands::{
    audit, capacity, compare, completions, corpus, demo, doctor, env, eval, experiment, export, import, merge, noise,
    recover, report, run, schema, shard, sim, supervise, sweep,
};
use crate::config::ConfigFlags;
use crate::exit;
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

pub fn subcommands() -> Vec<Subcommand> {
    vec![
        Subcommand::with_args(
            "demo",
            "See what tailmark does, on a simulated server: no GPU, network or model",
            |args, _| demo::run(args),
        ),
        Subcommand::new("run", "Measure how fast a server is on a load", run::run).closing(exit::HELP),
        Subcommand::new(
            "noise",
            "Say how much of each metric is noise, whether there are modes, and how many repeats are needed",
            noise::run,
        ),
        Subcommand::new("compare", "Say whether a change mattered, and whether it may ship", compare::run)
            .closing(exit::HELP),
        Subcommand::new("audit", "Say which claims lie inside the noise", audit::run),
        Subcommand::new("sweep", "Find the knee: the load past which throughput stops growing", sweep::run)
            .closing(exit::HELP),
        Subcommand::new("capacity", "Find the load that holds an SLO for good, and what it costs", capacity::run)
            .closing(capacity::EXIT_HELP),
        Subcommand::parent("corpus", "Describe your own traffic, or sample it into a corpus"),
        Subcommand::new(
            "corpus.stats",
            "Describe a corpus, a trace or a request log: lengths, shared prefixes, rate and bursts",
            corpus::stats,
        ),
        Subcommand::new(
            "corpus.export",
            "Sample a request log into a corpus, with its text kept, redacted or left out",
            corpus::export,
        ),
        Subcommand::with_flags(
            "experiment",
            "Run an experiment on several servers unattended: restarts, arms in turn, checked server starts, predictions on record",
            experiment::run,
        )
        .closing(exit::HELP)
        .with(|command| command.args_conflicts_with_subcommands(true).subcommand_negates_reqs(true)),
        Subcommand::new("experiment.init", "Write a commented experiment to start from", experiment::init),
        Subcommand::new(
            "drift",
            "Say whether a server gives the same replies: twice, under load, or as another setting did",
            eval::drift,
        )
        .closing(exit::HELP),
        Subcommand::new("eval", "Say how many answers a server gets right, and whether a change lost any", eval::eval)
            .closing(exit::HELP),
        Subcommand::new("import", "Bring in the results of vllm bench serve, SGLang, GuideLLM or AIPerf", import::run),
        Subcommand::new(
            "export",
            "Write a result's runs or requests as CSV, JSON Lines, Parquet or vLLM's JSON",
            export::run,
        ),
        Subcommand::new("report", "Draw results as one self-contained page, as Markdown or as JUnit XML", report::run),
        Subcommand::new("merge", "Join the results of `run --shard` from many machines into one", merge::run)
            .closing(exit::HELP),
        Subcommand::new("recover", "Complete a result whose process was killed, from its raw records", recover::run),
        Subcommand::parent("env", "Say what exactly is being measured"),
        Subcommand::new(
            "env.capture",
            "Record the server, its machine and this one, without secrets; nothing is generated",
            env::run,
        ),
        Subcommand::new(
            "doctor",
            "Say whether this client can measure a load, and whether the server lets itself be measured",
            doctor::run,
        )
        .closing(doctor::HELP),
        Subcommand::with_args(
            "completions",
            "Print the script that completes commands and flags in a shell",
            completions::run,
        ),
        Subcommand::with_args(
            "schema",
            "Print the JSON Schema of a result, a raw record or an experiment's file",
            |args, _| schema::run(args),
        ),
        Subcommand::plain(tailmark::experiment::SUPERVISOR_COMMAND, "", |_| supervise::run()).with(|command| command.hide(true)),
        Subcommand::plain(tailmark::SHARD_COMMAND, "", |_| shard::run()).with(|command| command.hide(true)),
        Subcommand::parent("sim", "Use the simulator"),
        Subcommand::new(
            "sim.serve",
            "Serve the simulator as a streaming OpenAI-style API, with vLLM's metric names",
            sim::serve::run,
        ),
        Subcommand::new(
            "sim.fit",
            "Make a profile from a real server or its results, and say how well it fits",
            sim::fit::run,
        ),
        Subcommand::new(
            "sim.predict",
            "Predict what a setting would measure, as an ordinary result that is marked as simulated",
            |args: &run::PredictArgs| run::run(&args.run),
        ),
        Subcommand::with_flags(
            "sim.sweep",
            "Simulate a grid of settings, and write the experiment that would confirm the best",
            sim::sweep::run,
        )
        .closing(exit::HELP),
    ]
}
