//! Joins the results of a measurement's shards.

use std::path::PathBuf;

use tailmark_analysis::result::RunResult;
use tailmark_store::ShardSet;
use tailmark_store::files::{OutputKind, Store, raw_folder};
use tailmark_util::file::is_same_file;

use crate::error::Error;
use crate::output::reserve;
use crate::run::add_noise;
use crate::runner::Finished;
use crate::spec::Spec;

crate::spec! {
    /// Which shards to join.
    pub struct MergeSpec {
        /// The result of each shard, with its NAME.raw/ beside it, or a folder of them
        shards: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

impl MergeSpec {
    /// Saves them as one result, under a new dated name if there is no `output`.
    pub fn run(&self) -> Result<Finished<RunResult>, Error> {
        self.validate()?;
        let shards = ShardSet::open(&self.shards).map_err(Error::usage)?;
        let output = reserve(self.output.as_deref(), OutputKind::Measurement)?;
        if shards.paths().any(|path| is_same_file(path, output.path())) {
            return Err(Error::usage("--output would replace a shard; give another name"));
        }
        let store = Store::begin(output)?;
        let mut result = shards.merge(&store).inspect_err(|_| {
            // It was made just now, and holds only copies.
            let _ = std::fs::remove_dir_all(raw_folder(store.path()));
        })?;
        let (_, noise) = add_noise(&mut result, Some(store.path()));
        let outcome = result.outcome();
        let may_replace = outcome.fault().is_none();
        Ok(Finished { noise: Some(noise), ..Finished::save(result, outcome, Some(store), may_replace) })
    }
}
