//! `tailmark schema`

use tailmark_analysis::result::ResultKind;
use tailmark_store::schema;

use crate::console;
use crate::exit::Outcome;

#[derive(clap::Args)]
pub struct Args {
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
    /// The TOML file that `experiment` reads
    Experiment,
    /// One request: a line of NAME.raw/run-001.jsonl
    Record,
    /// One reading of telemetry: a line of NAME.raw/run-001.samples.jsonl
    Sample,
}

pub fn run(args: &Args) -> Outcome {
    console::json(&match args.name {
        Name::Result => schema::any_result(),
        Name::Run => schema::result(None),
        Name::Study => schema::result(Some(ResultKind::Experiment)),
        Name::Sweep => schema::result(Some(ResultKind::Sweep)),
        Name::Capacity => schema::result(Some(ResultKind::Capacity)),
        Name::Eval => schema::result(Some(ResultKind::Eval)),
        Name::Drift => schema::result(Some(ResultKind::Drift)),
        Name::SimSweep => schema::result(Some(ResultKind::SimSweep)),
        Name::Experiment => tailmark::experiment::schema().into(),
        Name::Record => schema::record(),
        Name::Sample => schema::sample(),
    });
    Ok(())
}
