//! `completions` and `schema`, which describe tailmark to other programs.

use clap::Command;
use clap_complete::Shell;
use tailmark_analysis::result::ResultKind;
use tailmark_store::schema;

use crate::console;
use crate::exit::Outcome;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(args: &CompletionsArgs, whole: &Command) -> Outcome {
    // clap_complete would offer hidden commands too.
    let mut offered = Command::new(whole.get_name().to_string())
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut offered, whole.get_name(), &mut script);
    console::out(&*String::from_utf8_lossy(&script));
    Ok(())
}

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// The kind of file
    #[arg(value_enum, ignore_case = true, default_value = "result")]
    name: Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// NAME.json, of any of the next seven kinds
    Result,
    /// What `run` writes
    Run,
    /// What `experiment` writes
    Study,
    /// What `sweep` writes
    Sweep,
    /// What `capacity` writes
    Capacity,
    /// What `eval` writes
    Eval,
    /// What `drift` writes
    Drift,
    /// What `sim sweep` writes
    SimSweep,
    /// What `tune` writes
    Tune,
    /// The TOML file that `experiment` reads
    Experiment,
    /// One request: a line of NAME.raw/run-001.jsonl
    Record,
    /// One reading of telemetry: a line of NAME.raw/run-001.samples.jsonl
    Sample,
}

pub fn schema(args: &SchemaArgs) -> Outcome {
    console::json(&match args.name {
        Name::Result => schema::any_result(),
        Name::Run => schema::result(None),
        Name::Study => schema::result(Some(ResultKind::Experiment)),
        Name::Sweep => schema::result(Some(ResultKind::Sweep)),
        Name::Capacity => schema::result(Some(ResultKind::Capacity)),
        Name::Eval => schema::result(Some(ResultKind::Eval)),
        Name::Drift => schema::result(Some(ResultKind::Drift)),
        Name::SimSweep => schema::result(Some(ResultKind::SimSweep)),
        Name::Tune => schema::result(Some(ResultKind::Tune)),
        Name::Experiment => tailmark::experiment::schema().into(),
        Name::Record => schema::record(),
        Name::Sample => schema::sample(),
    });
    Ok(())
}
