//! `tailmark merge`

use std::path::PathBuf;

use tailmark_store::ShardSet;
use tailmark_store::files::{OutputKind, Store, raw_folder};
use tailmark_util::file::is_same_file;

use super::run::{Style, add_noise, fault_of_runs, show};
use super::saving::{reserve, save};
use crate::console;
use crate::exit::{CliError, Exit, Outcome, judged};

tailmark::spec! {
    pub struct Args {
        /// The result of each shard, with its NAME.raw/ beside it, or a folder of them
        shards: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

pub fn run(args: &Args) -> Outcome {
    let shards = ShardSet::open(&args.shards).map_err(CliError::usage)?;
    let output = reserve(args.output.as_deref(), OutputKind::Measurement)?;
    if shards.paths().any(|path| is_same_file(path, output.path())) {
        return Err(CliError::usage("--output would replace a shard; give another name"));
    }
    let mut store = Store::begin(output)?;
    let mut measurement = shards.merge(&store).inspect_err(|_| {
        // It was made just now, and holds only copies.
        let _ = std::fs::remove_dir_all(raw_folder(store.path()));
    })?;
    let (_, noise) = add_noise(&mut measurement, &store);
    let failure = fault_of_runs(&measurement);
    let saved = save(&mut store, &measurement, failure.is_none());
    show(&measurement, &noise, 0, Style { as_json: args.json, all_metrics: false });
    console::note(&saved?);
    failure.map_or_else(|| judged(None, measurement.slo_outcome(), Exit::Inconclusive), Err)
}
