//! The runs or requests of any number of results, as one table or in vLLM's layout.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark_core::Warning;
use tailmark_store::{Export, ExportError, RequestFilter, TableFormat};
use tailmark_util::file::{FileError, SHARED, replace};

use crate::error::Error;
use crate::output::require_no_measurement;
use crate::spec::Spec;
use crate::spec::parse::count;

crate::spec! {
    /// What to export, and as what.
    pub struct ExportSpec {
        /// Results, EXPERIMENT.json:ARM, other tools' results, or folders of tailmark's results. With several, or a folder, a `file` column names each row's source
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// Write a row for each measured request instead of each run; in vLLM's format, the lists of --save-detailed
        requests: bool = key(Own, Harmless);
        /// Include the requests of the warm-up and the drain
        all_phases: bool = key(Own, Harmless).requires(&["requests"]);
        /// Export only this run of each file, counted from 1
        run: Option<NonZeroU32> as count::<1_000_000_000> = key(Own, Harmless).value("N");
        /// The format [default: from the extension of --output, else csv]
        format: Option<ExportFormat> = key(Own, Harmless).value("FORMAT");
        /// The file to write [default: standard output]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("FILE");
    }
}

crate::choices! {
    /// What an export is written as.
    pub enum ExportFormat {
        /// CSV.
        Csv = "csv",
        /// JSON Lines.
        Jsonl = "jsonl",
        /// Parquet.
        Parquet = "parquet",
        /// The JSON of `vllm bench serve`.
        Vllm = "vllm",
    }
}

/// What an export wrote.
#[derive(Clone, Debug)]
pub struct Exported {
    /// In words, as in "6 runs of 2 files". `None` if the reader went away.
    pub rows: Option<String>,
    /// The results of a folder that were left out.
    pub warnings: Vec<Warning>,
}

impl ExportSpec {
    /// The one that is given, or else that of the output's ending.
    pub fn chosen_format(&self) -> Result<ExportFormat, Error> {
        let ending = self.output.as_ref().and_then(|path| Some(path.extension()?.to_string_lossy().to_lowercase()));
        match (self.format, ending.as_deref()) {
            (Some(format), _) => Ok(format),
            (_, None | Some("csv")) => Ok(ExportFormat::Csv),
            (_, Some("jsonl" | "ndjson")) => Ok(ExportFormat::Jsonl),
            (_, Some("parquet" | "pq")) => Ok(ExportFormat::Parquet),
            (_, Some(other)) => Err(Error::usage(format!(
                "'.{other}' is not a known format; give --format csv, jsonl, parquet or vllm"
            ))),
        }
    }

    /// Writes to `output`, or without one to `stream`.
    pub fn run(&self, stream: impl Write + Send) -> Result<Exported, Error> {
        self.validate()?;
        let format = self.chosen_format()?;
        if format == ExportFormat::Vllm && self.all_phases {
            return Err(Error::usage("vLLM's format has no phases; remove --all-phases"));
        }
        let mut export = Export::open(&self.files)?;
        if let Some(number) = self.run {
            export = export.only_run(number.get() as usize)?;
        }
        let written = match &self.output {
            Some(path) => {
                require_no_measurement(path, &export.paths())?;
                replace(path, SHARED, |file| self.write(&export, format, file))
            }
            None => self.write(&export, format, stream),
        };
        let exported = |rows| Ok(Exported { rows, warnings: export.warnings });
        match written {
            Ok(rows) => exported(Some(rows)),
            Err(ExportError::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => exported(None),
            Err(ExportError::Output(error)) => Err(FileError::writing(self.destination())(error).into()),
            Err(ExportError::Input(error)) => Err(error.into()),
        }
    }

    /// What messages call its output.
    pub fn destination(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("standard output"))
    }

    fn write(&self, export: &Export, format: ExportFormat, mut out: impl Write + Send) -> Result<String, ExportError> {
        let requests =
            self.requests.then_some(if self.all_phases { RequestFilter::All } else { RequestFilter::Measured });
        match format {
            ExportFormat::Csv => export.table(TableFormat::Csv, requests, &mut out),
            ExportFormat::Jsonl => export.table(TableFormat::JsonLines, requests, &mut out),
            ExportFormat::Parquet => export.table(TableFormat::Parquet, requests, &mut out),
            ExportFormat::Vllm => export.vllm(self.requests, &mut out),
        }
    }
}
