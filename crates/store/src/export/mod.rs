//! Stored results of any kind, as the rows of one table.

mod columns;
mod file;
mod parquet;
mod sanitize;
mod table_writer;
mod tables;
mod vllm;

use std::collections::HashSet;
use std::io;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tailmark_core::{ImportDetail, Warning, WarningCode, metric};
use tailmark_util::FileError;
use tailmark_util::file::shown;
use tailmark_util::text::counted;

use self::file::{Entry, ExportFile, Subject};
pub use self::table_writer::TableFormat;
use crate::files::read_folder;

const BUFFER_BYTES: usize = 1 << 16;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Input(#[from] FileError),
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Which of a run's requests are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestFilter {
    Measured,
    /// With those of the warm-up and the drain.
    All,
}

pub struct Export {
    /// At least one, and all with the same kind of rows.
    files: Vec<ExportFile>,
    /// Each result of a folder that was left out, and why.
    pub warnings: Vec<Warning>,
    /// The number of the only run that is wanted.
    only: Option<usize>,
}

impl Export {
    /// Each path is a result, `EXPERIMENT.json:ARM`, another tool's result, or a folder of tailmark's results.
    pub fn open(paths: &[PathBuf]) -> Result<Self, FileError> {
        let (mut files, mut left_out) = (Vec::new(), Vec::new());
        for path in paths {
            files.extend(if path.is_dir() { of_folder(path, &mut left_out)? } else { vec![ExportFile::open(path)?] });
        }
        // A file that is named, and is in a folder too, would count twice.
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.label.as_deref().map(|it| it.trim_start_matches("./").to_string())));
        let first = files.first().ok_or_else(|| FileError::new(Path::new("export"), "needs a result"))?;
        if let Some(other) = files.iter().find(|file| file.subject.rows() != first.subject.rows()) {
            let (own, first, its) = (other.subject.rows(), shown(&first.path), first.subject.rows());
            return Err(FileError::new(
                &other.path,
                format!("has {own}, and {first} has {its}; export them separately"),
            ));
        }
        if matches!(paths, [only] if !only.is_dir()) {
            files[0].label = None;
        }
        let warning = |why: &FileError| Warning::new(WarningCode::RunsLeftOut, format!("left out {why}"));
        Ok(Self { files, warnings: left_out.iter().map(warning).collect(), only: None })
    }

    /// The files that were read.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    /// With only this run of each file.
    pub fn only_run(self, number: usize) -> Result<Self, FileError> {
        for file in &self.files {
            let runs = file.entries()?.len();
            if number > runs {
                let runs = counted(runs as u64, "run");
                return Err(FileError::new(&file.path, format!("has {runs}, so no run {number}")));
            }
        }
        Ok(Self { only: Some(number), ..self })
    }

    fn entries(&self) -> Result<Vec<Entry<'_>>, FileError> {
        let all = self.files.iter().map(ExportFile::entries).collect::<Result<Vec<_>, _>>()?;
        Ok(all.into_iter().flatten().filter(|entry| self.only.is_none_or(|only| only == entry.number)).collect())
    }

    /// A row for each run, or for each of its `requests`; for each answer of an eval or a drift check. Says how many.
    pub fn table(
        &self,
        format: TableFormat,
        requests: Option<RequestFilter>,
        out: &mut (dyn Write + Send),
    ) -> Result<String, ExportError> {
        let out = BufWriter::with_capacity(BUFFER_BYTES, out);
        let (rows, noun) = match (&self.files[0].subject, requests) {
            (Subject::Eval(_), None) => (tables::evals(&self.files, format, out)?, "answer"),
            (Subject::Drift(_), None) => (tables::drifts(&self.files, format, out)?, "answer"),
            (Subject::Tune(_), None) => (tables::trials(&self.files, format, out)?, "trial"),
            (Subject::Runs(_), None) => (tables::runs(&self.entries()?, format, out)?, "run"),
            (_, Some(which)) => (tables::requests(&self.entries()?, which, format, out)?, "request"),
        };
        Ok(counted(rows, noun) + &self.of_files())
    }

    fn of_files(&self) -> String {
        self.files[0]
            .label
            .as_ref()
            .map(|_| format!(" of {}", counted(self.files.len() as u64, "file")))
            .unwrap_or_default()
    }

    /// A line for each run that counts, as vLLM's `--append-result` gives. Says how many.
    pub fn vllm(&self, with_requests: bool, out: &mut dyn Write) -> Result<String, ExportError> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        let (entries, left_out): (Vec<_>, Vec<_>) = self.entries()?.into_iter().partition(|entry| entry.counts());
        if entries.is_empty() {
            let problem = "has no valid run to export, and vLLM's format can't mark a run as invalid";
            return Err(FileError::new(&self.files[0].path, problem).into());
        }
        for entry in &entries {
            let (run, number) = (entry.run(), entry.number);
            let refuse = |problem: String| Err(FileError::new(&entry.file.path, problem).into());
            let lacks_gaps = run.origin.as_ref().is_some_and(|origin| origin.detail == ImportDetail::Ends);
            if with_requests && (lacks_gaps || run.metrics.get(metric::OUTPUT_TOKENS).is_none()) {
                return refuse(format!(
                    "run {number} lacks the gaps or token counts that vLLM's format needs; remove --requests"
                ));
            }
            if run.window.is_none() && run.origin.is_none() {
                return refuse(format!("run {number} was killed, so it has no duration; export it as a table"));
            }
            vllm::write(&mut out, *entry, with_requests)?;
        }
        out.flush()?;
        let lines = if entries.len() > 1 { ", a line for each" } else { "" };
        let others = (!left_out.is_empty()).then(|| format!(" (without {} invalid or cut short)", left_out.len()));
        Ok(format!("{}{}{}{lines}", counted(entries.len() as u64, "run"), self.of_files(), others.unwrap_or_default()))
    }
}

/// The results with timed runs, or else those of the first one's kind. The others join `left_out`.
fn of_folder(folder: &Path, left_out: &mut Vec<FileError>) -> Result<Vec<ExportFile>, FileError> {
    let open = |path: &Path, result| {
        let file = ExportFile::of_result(path, result)?;
        if let Subject::Runs(_) = file.subject {
            file.entries()?;
        }
        Ok(file)
    };
    let (mut files, mut unusable) = (Vec::new(), Vec::new());
    for file in read_folder(folder, open)? {
        match file {
            Ok(file) => files.push(file),
            Err(why) => unusable.push(why),
        }
    }
    let chosen = files.iter().find(|file| matches!(file.subject, Subject::Runs(_))).or(files.first());
    let Some(rows) = chosen.map(|file| file.subject.rows()) else {
        let none = || FileError::new(folder, "holds no result of tailmark; name other tools' files one by one");
        return Err(unusable.into_iter().next().unwrap_or_else(none));
    };
    let (kept, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.subject.rows() == rows);
    let of_other_kind =
        |file: &ExportFile| FileError::new(&file.path, format!("has {}, not {rows}", file.subject.rows()));
    left_out.extend(unusable.into_iter().chain(others.iter().map(of_other_kind)));
    Ok(kept)
}
