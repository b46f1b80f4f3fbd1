//! `tailmark noise`

use std::path::PathBuf;

use crate::console;
use crate::exit::{Exit, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Runs of one setting: results, CSV tables with a row for each run, or folders of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Go on even where the results' workloads differ
    #[arg(long)]
    allow_different_workloads: bool,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let side = super::load_valid(&args.files, args.allow_different_workloads)?;
    let noise = tailmark_lab::noise_with_records(&side);
    console::answer(args.json, &noise, || tailmark_report::noise(&side.name, &noise), &noise.warnings);
    Ok(Exit::Fine)
}
