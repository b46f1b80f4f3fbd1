//! `tailmark export`

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tailmark_exchange::{TableFormat, parse_foreign};
use tailmark_lab::{Export, ExportError, Requests};
use tailmark_record::store::{FileError, raw_folder, read_long_text};
use tailmark_record::text::printable;

use super::saving::is_same_file;
use crate::console;
use crate::exit::{Exit, Fault, Outcome};
use crate::flags::count;

#[derive(clap::Args)]
pub struct Args {
    /// A result of any kind, STUDY.json:ARM, or another tool's result
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// A row for each measured request, in place of each run; in vLLM's layout, the lists of --save-detailed
    #[arg(long)]
    requests: bool,
    /// With the requests of the warm-up and the drain
    #[arg(long, requires = "requests")]
    all_phases: bool,
    /// Only this run, counted from 1 through the whole file
    #[arg(long, value_name = "N", value_parser = count::<1_000_000_000>)]
    run: Option<NonZeroU32>,
    /// The format [default: by the ending of --output, else csv]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    format: Option<Format>,
    /// Where it goes [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    Parquet,
    Vllm,
}

impl Args {
    fn format(&self) -> Result<Format, Fault> {
        let ending = self.output.as_ref().and_then(|path| Some(path.extension()?.to_string_lossy().to_lowercase()));
        match (self.format, ending.as_deref()) {
            (Some(format), _) => Ok(format),
            (_, None | Some("csv")) => Ok(Format::Csv),
            (_, Some("jsonl" | "ndjson")) => Ok(Format::Jsonl),
            (_, Some("parquet" | "pq")) => Ok(Format::Parquet),
            (_, Some(other)) => {
                Err(Fault::usage(format!("'.{other}' names no format; give --format csv, jsonl, parquet or vllm")))
            }
        }
    }

    /// Says what it wrote.
    fn write(&self, export: &Export, format: Format, out: impl Write + Send) -> Result<String, ExportError> {
        let requests = self.requests.then_some(if self.all_phases { Requests::All } else { Requests::Measured });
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
        return Err(Fault::usage("vLLM's layout has no phases; leave --all-phases out"));
    }
    if format == Format::Parquet && args.output.is_none() && io::stdout().is_terminal() {
        return Err(Fault::usage("Parquet is not text; give --output FILE.parquet"));
    }
    let mut export = Export::open(&args.file)?;
    if let Some(number) = args.run {
        export = export.only_run(number.get() as usize)?;
    }
    let written = match &args.output {
        Some(path) => {
            require_free(path, &export.path)?;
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

/// An export must take the place of nothing that was measured.
fn require_free(output: &Path, source: &Path) -> Result<(), FileError> {
    let real = |path: &Path| path.canonicalize().ok();
    let is_raw = |folder: &Path| {
        folder.extension().is_some_and(|it| it == "raw") && folder.with_extension("json").is_file()
            || Some(folder) == real(&raw_folder(source)).as_deref()
    };
    let is_record = real(output).is_some_and(|file| file.ancestors().skip(1).any(is_raw));
    match is_same_file(output, source) || is_record || (output.is_file() && holds_result(output)) {
        true => Err(FileError::new(output, "holds a measurement; give --output another name")),
        false => Ok(()),
    }
}

/// Of any tool. An earlier export in vLLM's layout is none.
fn holds_result(path: &Path) -> bool {
    #[derive(serde::Deserialize)]
    struct Head {
        format: Option<String>,
        tailmark_version: Option<String>,
    }
    let Ok(text) = read_long_text(path) else { return false };
    match serde_json::Deserializer::from_str(&text).into_iter().next() {
        Some(Ok(Head { format: Some(format), .. })) if format.starts_with("tailmark/") => true,
        Some(Ok(Head { tailmark_version: Some(_), .. })) => false,
        _ => parse_foreign(&text, "").is_some(),
    }
}

/// Replaces a plain file whole or not at all.
fn replace(path: &Path, write: impl FnOnce(&File) -> Result<String, ExportError>) -> Result<String, ExportError> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return write(&File::create(path)?);
    }
    let path = path.canonicalize().unwrap_or(path.into());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let file =
        tempfile::Builder::new().prefix(".tailmark-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    let written = write(file.as_file())?;
    file.persist(&path).map_err(|failed| failed.error)?;
    Ok(written)
}
