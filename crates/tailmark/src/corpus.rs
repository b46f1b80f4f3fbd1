//! Describes a corpus, and samples one from a request log.

use std::io::Write;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark_workload::corpus::{
    ApproxTokenCounter, CorpusStats, Export, Exported, Privacy, Sink, Strata, TokenCounter,
};
use tailmark_workload::{Hub, Tokenizer};

use crate::error::Error;
use crate::output::require_no_measurement;
use crate::spec::parse::count;
use crate::spec::{CorpusSpec, Spec};

crate::spec! {
    /// A corpus, how it is read, and how its tokens are counted.
    pub struct CorpusSourceSpec {
        /// JSON, CSV, Parquet or text, also in gzip or zstd; a folder of such files; - for standard input; or hf://datasets/OWNER/NAME/PATH
        place: Option<String> = key(CommandLine, Harmless).positional().value("FILE").required_unless(&["file"]);
        /// The corpus, as a flag
        file: Option<String> = key(OneCall, Harmless).value("FILE").alias("corpus").conflicts(&["place"]);
        /// A folder with a tokenizer.json, or a name on the model hub [default: recorded counts, else an estimate]
        tokenizer: Option<String> = key(Own, Harmless).value("DIR|ID").path_if_exists();
        rows: CorpusSpec;
    }
}

crate::spec! {
    /// Which corpus to describe.
    pub struct CorpusStatsSpec {
        source: CorpusSourceSpec;
        /// The tokens in a block of the server's prefix cache; only whole blocks are reused
        block_size: NonZeroU32 as count::<1_000_000> = key(Own, Harmless).value("N").default("16");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

crate::spec! {
    /// Which rows of a request log to export, and how much of their text.
    pub struct CorpusExportSpec {
        source: CorpusSourceSpec;
        /// Take this many rows, or whole sessions, at random [default: all]
        sample: Option<NonZeroU32> as count::<1_000_000_000> = key(Own, Harmless).value("N");
        /// Make the sample match its source in prompt_tokens, output_tokens, route or model
        stratify_by: Option<Strata> = key(Own, Harmless).value("WHAT").requires(&["sample"]);
        /// The seed of the sample
        seed: u64 = key(Own, Harmless).value("N").default("0");
        /// Replace e-mail addresses, phone and card numbers, IP addresses and keys. Names are not detected
        redact: bool = key(Own, Harmless);
        /// Keep lengths, times, the structure of sessions and what the prompts share, and no text
        shape_only: bool = key(Own, Harmless);
        /// JSON Lines, compressed if the name ends in .gz or .zst [default: standard output]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("FILE");
        /// Print the summary as one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

impl CorpusSourceSpec {
    fn place(&self) -> &str {
        self.place.as_deref().or(self.file.as_deref()).unwrap_or_default()
    }

    /// The files that are read without being named as the corpus.
    fn other_inputs(&self) -> Vec<PathBuf> {
        let tokenizer = self.tokenizer.iter().map(PathBuf::from).flat_map(|path| [path.join("tokenizer.json"), path]);
        tokenizer.chain((self.place() == "-").then(|| "/dev/stdin".into())).collect()
    }

    fn counter(&self) -> Result<Box<dyn TokenCounter>, Error> {
        let Some(place) = &self.tokenizer else { return Ok(Box::new(ApproxTokenCounter)) };
        let tokenizer = Tokenizer::open(place, &Hub::from_env());
        Ok(Box::new(tokenizer.map_err(|error| Error::usage(format!("--tokenizer: {error}")))?))
    }
}

impl CorpusStatsSpec {
    /// Reads the corpus, and describes its lengths, shared prefixes and arrivals.
    pub fn run(&self) -> Result<CorpusStats, Error> {
        self.validate()?;
        let counter = self.source.counter()?;
        let corpus = self.source.rows.load(self.source.place())?.measure(&*counter, usize::MAX)?;
        Ok(corpus.describe(&*counter, self.block_size)?)
    }
}

impl CorpusExportSpec {
    /// The output, unless that is none or `-`.
    pub fn output_file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|output| *output != Path::new("-"))
    }

    /// Writes the rows to the output file, or without one to `stream`.
    pub fn run(&self, stream: impl Write + 'static) -> Result<Exported, Error> {
        self.validate()?;
        let privacy = match (self.shape_only, self.redact) {
            (true, _) => Privacy::ShapeOnly,
            (false, true) => Privacy::Redacted,
            (false, false) => Privacy::None,
        };
        let (place, output) = (self.source.place(), self.output_file());
        output.iter().try_for_each(|output| require_no_measurement(output, &self.source.other_inputs()))?;
        let sink = output.map_or_else(|| Ok(Sink::stream(stream)), |output| Sink::file(output, place.as_ref()))?;
        let (counter, options) = (self.source.counter()?, self.source.rows.reading(place)?);
        let export = Export { size: self.sample, strata: self.stratify_by, seed: self.seed, privacy };
        Ok(export.write(&options, &*counter, sink)?)
    }
}
