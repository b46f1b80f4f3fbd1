//! `tailmark corpus`

pub mod export;
pub mod stats;

use std::path::PathBuf;

use tailmark::spec::CorpusSpec;
use tailmark_workload::corpus::{ApproxTokenCounter, TokenCounter};
use tailmark_workload::{Hub, Tokenizer};

use crate::exit::CliError;

tailmark::spec! {
    /// The flags that both commands have.
    pub struct Source {
        /// JSON, CSV, Parquet or text, also in gzip or zstd; - for standard input; or hf://datasets/OWNER/NAME/PATH
        place: Option<String> = key(CommandLine, Harmless).positional().value("FILE").required_unless(&["file"]);
        /// The same, as a flag
        file: Option<String> = key(OneCall, Harmless).value("FILE").alias("corpus").conflicts(&["place"]);
        /// A folder with a tokenizer.json, or a name on the model hub [default: recorded counts, else an estimate]
        tokenizer: Option<String> = key(Own, Harmless).value("DIR|ID").path_if_exists();
        flags: CorpusSpec;
    }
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
