//! `tailmark export`

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark::spec::parse::count;
use tailmark_store::{Export, ExportError, RequestFilter, TableFormat};
use tailmark_util::file::{FileError, Replacement, SHARED};
use tailmark_util::text::printable;

use super::saving::require_no_measurement;
use crate::console;
use crate::exit::{CliError, Exit, Outcome};

tailmark::spec! {
    pub struct Args {
        /// A result of any kind, STUDY.json:ARM, or another tool's result
        file: PathBuf = key(CommandLine, Harmless).positional().value("FILE");
        /// A row for each measured request, in place of each run; in vLLM's layout, the lists of --save-detailed
        requests: bool = key(Own, Harmless);
        /// With the requests of the warm-up and the drain
        all_phases: bool = key(Own, Harmless).requires(&["requests"]);
        /// Only this run, counted from 1 through the whole file
        run: Option<NonZeroU32> as count::<1_000_000_000> = key(Own, Harmless).value("N");
        /// The format [default: by the ending of --output, else csv]
        format: Option<Format> = key(Own, Harmless).value("FORMAT");
        /// Where it goes [default: standard output]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("FILE");
    }
}

tailmark::choices! {
    pub enum Format {
        Csv = "csv",
        Jsonl = "jsonl",
        Parquet = "parquet",
        Vllm = "vllm",
    }
}

impl Args {
    fn format(&self) -> Result<Format, CliError> {
        let ending = self.output.as_ref().and_then(|path| Some(path.extension()?.to_string_lossy().to_lowercase()));
        match (self.format, ending.as_deref()) {
            (Some(format), _) => Ok(format),
            (_, None | Some("csv")) => Ok(Format::Csv),
            (_, Some("jsonl" | "ndjson")) => Ok(Format::Jsonl),
            (_, Some("parquet" | "pq")) => Ok(Format::Parquet),
            (_, Some(other)) => {
                Err(CliError::usage(format!("'.{other}' names no format; give --format csv, jsonl, parquet or vllm")))
            }
        }
    }

    /// Says what it wrote.
    fn write(&self, export: &Export, format: Format, out: impl Write + Send) -> Result<String, ExportError> {
        let requests =
            self.requests.then_some(if self.all_phases { RequestFilter::All } else { RequestFilter::Measured });
        let out = BufWriter::with_capacity(1 << 16, out);
        match format {
            Format::Csv => export.table(TableFormat::Csv, requests, out),
            Format::Jsonl => export.table(TableFormat::JsonLines, requests, out),
            Format::Parquet => export.table(TableFormat::Parquet, requests, out),
            Format::Vllm => export.vllm(self.requests, out),
        }
    }
}

pub fn run(args: &Args) -> Outcome {
    let format = args.format()?;
    if format == Format::Vllm && args.all_phases {
        return Err(CliError::usage("vLLM's layout has no phases; leave --all-phases out"));
    }
    if format == Format::Parquet && args.output.is_none() && io::stdout().is_terminal() {
        return Err(CliError::usage("Parquet is not text; give --output FILE.parquet"));
    }
    let mut export = Export::open(&args.file)?;
    if let Some(number) = args.run {
        export = export.only_run(number.get() as usize)?;
    }
    let written = match &args.output {
        Some(path) => {
            require_no_measurement(path, std::slice::from_ref(&export.path))?;
            replace(path, |file| args.write(&export, format, file))
        }
        None => args.write(&export, format, io::stdout()),
    };
    let place = args.output.as_deref().unwrap_or(Path::new("standard output"));
    match written {
        Ok(what) => console::note(&format!("Wrote {what} to {}\n", printable(&place.to_string_lossy(), 400))),
        Err(ExportError::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        Err(ExportError::Output(error)) => return Err(FileError::writing(place)(error).into()),
        Err(ExportError::Input(error)) => return Err(error.into()),
    }
    Ok(Exit::Fine)
}

fn replace(path: &Path, write: impl FnOnce(&File) -> Result<String, ExportError>) -> Result<String, ExportError> {
    let (file, replacement) = Replacement::begin(path, SHARED)?;
    let written = write(&file)?;
    replacement.commit()?;
    Ok(written)
}
