//! Reading a stored result of any kind.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::from_str;
use tailmark_analysis::Outcome;
use tailmark_analysis::result::capacity::CapacityResult;
use tailmark_analysis::result::eval::{Drift, Eval};
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::sim_sweep::SimSweep;
use tailmark_analysis::result::sweep::Sweep;
use tailmark_analysis::result::tune::TuneResult;
use tailmark_analysis::result::{FORMAT, ResultKind, RunResult};
use tailmark_util::file::read_text;
use tailmark_util::text::printable;
use tailmark_util::{FileError, ParseError};

use super::is_being_written;

/// Why a text is not the result that was wanted. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ResultError {
    #[error("is not a result ({0}); give the NAME.json that tailmark wrote")]
    NotAResult(String),
    #[error("has format {0}, and this release reads {FORMAT}; update tailmark")]
    OtherFormat(String),
    #[error("is a kind of result that this release doesn't know; update tailmark")]
    UnknownKind,
    #[error("is {}, not {}", found.map_or("a plain measurement", ResultKind::noun), wanted.noun())]
    OtherKind { found: Option<ResultKind>, wanted: ResultKind },
    #[error("is a damaged result: {0}")]
    Damaged(#[from] serde_json::Error),
}

/// The content of a `NAME.json`, whichever command wrote it.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum AnyResult {
    /// Of `run`, `import` and `merge`.
    Run(Box<RunResult>),
    Experiment(Box<Experiment>),
    Sweep(Box<Sweep>),
    Capacity(Box<CapacityResult>),
    Eval(Box<Eval>),
    Drift(Box<Drift>),
    SimSweep(Box<SimSweep>),
    Tune(Box<TuneResult>),
}

/// Evaluates `$body` with the fields of a result's header, whose type differs between kinds.
macro_rules! with_header {
    ([$($borrow:tt)*] $result:expr, $header:ident => $body:expr) => {
        match $($borrow)* $result {
            AnyResult::Run(it) => { let $header = $($borrow)* it.header; $body }
            AnyResult::Experiment(it) => { let $header = $($borrow)* it.header; $body }
            AnyResult::Sweep(it) => { let $header = $($borrow)* it.series.header; $body }
            AnyResult::Capacity(it) => { let $header = $($borrow)* it.series.header; $body }
            AnyResult::Eval(it) => { let $header = $($borrow)* it.common.header; $body }
            AnyResult::Drift(it) => { let $header = $($borrow)* it.common.header; $body }
            AnyResult::SimSweep(it) => { let $header = $($borrow)* it.header; $body }
            AnyResult::Tune(it) => { let $header = $($borrow)* it.header; $body }
        }
    };
}

impl AnyResult {
    /// Reads the result at `path`.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::parse(&read_text(path)?).map_err(FileError::of(path))
    }

    /// The same, and notes whether it [`is_running`](Self::is_running). Not for a caller that holds its lock.
    pub fn inspect(path: &Path) -> Result<Self, FileError> {
        let is_running = is_being_written(path);
        Ok(Self::read(path)?.running_if(is_running))
    }

    /// Marks an unfinished result as running, if its file `is_being_written`.
    pub(crate) fn running_if(mut self, is_being_written: bool) -> Self {
        with_header!([&mut] self, header => header.is_running = is_being_written && header.is_unfinished());
        self
    }

    /// Whether a process was still writing it when it was read.
    pub fn is_running(&self) -> bool {
        with_header!([&] self, header => header.is_running)
    }

    /// When its measurement began.
    pub fn started_at(&self) -> jiff::Timestamp {
        with_header!([&] self, header => header.started_at)
    }

    /// What it came to.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Run(it) => it.outcome(),
            Self::Experiment(it) => it.outcome(),
            Self::Sweep(it) => it.outcome(),
            Self::Capacity(it) => it.outcome(),
            Self::Eval(it) => it.common.outcome(),
            Self::Drift(it) => it.common.outcome(),
            Self::SimSweep(it) => it.outcome(),
            Self::Tune(it) => it.outcome(),
        }
    }

    /// Reads a result from its JSON.
    pub fn parse(text: &str) -> Result<Self, ResultError> {
        Ok(match parse_kind(text)? {
            None => Self::Run(from_str(text)?),
            Some(ResultKind::Experiment) => Self::Experiment(from_str(text)?),
            Some(ResultKind::Sweep) => Self::Sweep(from_str(text)?),
            Some(ResultKind::Capacity) => Self::Capacity(from_str(text)?),
            Some(ResultKind::Eval) => Self::Eval(from_str(text)?),
            Some(ResultKind::Drift) => Self::Drift(from_str(text)?),
            Some(ResultKind::SimSweep) => Self::SimSweep(from_str(text)?),
            Some(ResultKind::Tune) => Self::Tune(from_str(text)?),
        })
    }

    /// `None` for a plain measurement.
    pub fn kind(&self) -> Option<ResultKind> {
        match self {
            Self::Run(_) => None,
            Self::Experiment(_) => Some(ResultKind::Experiment),
            Self::Sweep(_) => Some(ResultKind::Sweep),
            Self::Capacity(_) => Some(ResultKind::Capacity),
            Self::Eval(_) => Some(ResultKind::Eval),
            Self::Drift(_) => Some(ResultKind::Drift),
            Self::SimSweep(_) => Some(ResultKind::SimSweep),
            Self::Tune(_) => Some(ResultKind::Tune),
        }
    }

    /// What to say where a plain measurement was wanted and this was given.
    pub fn refusal_as_runs(&self) -> ParseError {
        let noun = self.kind().map_or("a plain measurement", ResultKind::noun);
        ParseError::from(match self {
            Self::Experiment(_) => format!("is {noun}; `tailmark experiment --resume` continues it"),
            Self::SimSweep(_) => format!(
                "is {noun}, which keeps no runs; `tailmark report` draws it, and the NAME.confirm.*.json beside it are \
                 ordinary results"
            ),
            Self::Tune(_) => format!("is {noun}, which has trials and no runs; `tailmark show` and `report` read it"),
            _ => format!("is {noun}, not a set of runs; `tailmark compare` takes two of its kind"),
        })
    }
}

pub fn read_measurement(path: &Path) -> Result<RunResult, FileError> {
    match AnyResult::read(path)? {
        AnyResult::Run(result) => Ok(*result),
        other => Err(FileError::new(path, other.refusal_as_runs())),
    }
}

/// `None` for a plain measurement, and for all that is no result. A pipe is left unread, since it can be read only once.
pub fn kind_of(path: &Path) -> Option<ResultKind> {
    parse_kind(&path.is_file().then(|| read_text(path))?.ok()?).ok()?
}

/// The result at `path`, which must be of the `wanted` kind.
pub fn read_result<T: DeserializeOwned>(path: &Path, wanted: ResultKind) -> Result<T, FileError> {
    let text = read_text(path)?;
    let parse = |found| {
        if found == Some(wanted) { Ok(from_str(&text)?) } else { Err(ResultError::OtherKind { found, wanted }) }
    };
    parse_kind(&text).and_then(parse).map_err(FileError::of(path))
}

pub(super) fn parse_kind(text: &str) -> Result<Option<ResultKind>, ResultError> {
    #[derive(Deserialize)]
    struct Label {
        format: Option<String>,
        kind: Option<serde_json::Value>,
    }
    let label: Label = from_str(text).map_err(|error| ResultError::NotAResult(error.to_string()))?;
    match label.format.as_deref() {
        Some(FORMAT) => label.kind.map(serde_json::from_value).transpose().or(Err(ResultError::UnknownKind)),
        Some(other) if other.starts_with("tailmark/") => Err(ResultError::OtherFormat(printable(other, 30))),
        _ => Err(ResultError::NotAResult(format!("it has no \"format\": \"{FORMAT}\""))),
    }
}
