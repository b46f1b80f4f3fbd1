//! `tailmark corpus`

mod export;
mod stats;

use std::path::PathBuf;

use tailmark_workload::corpus::{ApproxTokenCounter, TokenCounter};
use tailmark_workload::{Hub, Tokenizer};

use crate::exit::{CliError, Outcome};
use crate::flags::CorpusFlags;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Describe a corpus, a trace or a request log: lengths, shared prefixes, rate and bursts
    Stats(stats::Args),
    /// Sample a request log into a corpus, with its text kept, redacted or left out
    Export(export::Args),
}

/// The flags that both commands have.
#[derive(clap::Args)]
struct Source {
    /// JSON, CSV, Parquet or text, also in gzip or zstd; - for standard input; or hf://datasets/OWNER/NAME/PATH
    #[arg(value_name = "FILE", required_unless_present = "file")]
    place: Option<String>,
    /// The same, as a flag
    #[arg(long, value_name = "FILE", alias = "corpus", conflicts_with = "place")]
    file: Option<String>,
    /// A folder with a tokenizer.json, or a name on the model hub [default: recorded counts, else an estimate]
    #[arg(long, value_name = "DIR|ID")]
    tokenizer: Option<String>,
    #[command(flatten)]
    flags: CorpusFlags,
}

impl Source {
    fn place(&self) -> &str {
        self.place.as_deref().or(self.file.as_deref()).unwrap_or_default()
    }

    /// The files that are read without being named as the corpus.
    fn other_inputs(&self) -> Vec<PathBuf> {
        let tokenizer = self.tokenizer.iter().map(PathBuf::from).flat_map(|path| [path.join("tokenizer.json"), path]);
        tokenizer.chain((self.place() == "-").then(|| "/dev/stdin".into())).collect()
    }

    fn counter(&self) -> Result<Box<dyn TokenCounter>, CliError> {
        let Some(place) = &self.tokenizer else { return Ok(Box::new(ApproxTokenCounter)) };
        let tokenizer = Tokenizer::open(place, &Hub::from_env());
        Ok(Box::new(tokenizer.map_err(|error| CliError::usage(format!("--tokenizer: {error}")))?))
    }
}

pub fn run(command: &Command) -> Outcome {
    match command {
        Command::Stats(args) => stats::run(args),
        Command::Export(args) => export::run(args),
    }
}
