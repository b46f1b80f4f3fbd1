//! Reading the small files that users name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::FileError;
use crate::experiment::Experiment;
use crate::text::{decode, printable};
use crate::{FORMAT, RunResult};

const LIMIT_MIB: u64 = 64;
const JSON_LIMIT_MIB: u64 = 1024;
const HEAD_BYTES: u64 = 256;
const NO_RUNS: &str = "is a simulated sweep of settings, which keeps no runs; `tailmark report` draws it, and the \
                       NAME.confirm.*.json beside it are ordinary results";

/// A whole text file, in whatever encoding it was saved.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    read_within(path, |_| LIMIT_MIB)
}

/// The same for what may be another tool's result, which holds its requests too.
pub fn read_long_text(path: &Path) -> Result<String, FileError> {
    let is_json = |head: &[u8]| decode(head).trim_start().starts_with(['{', '[']);
    read_within(path, |head| if is_json(head) { JSON_LIMIT_MIB } else { LIMIT_MIB })
}

/// `limit_mib` is given the file's first bytes.
fn read_within(path: &Path, limit_mib: impl Fn(&[u8]) -> u64) -> Result<String, FileError> {
    let unreadable = |error| FileError::new(path, format!("can't be read: {error}"));
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    (&file).take(HEAD_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    let limit_mib = limit_mib(&bytes);
    let is_too_long = |length: u64| length > limit_mib << 20;
    let is_known_too_long = file.metadata().is_ok_and(|found| is_too_long(found.len()));
    if !is_known_too_long {
        file.take(limit_mib << 20).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if is_known_too_long || is_too_long(bytes.len() as u64) {
        return Err(FileError::new(path, format!("is larger than the limit of {limit_mib} MiB")));
    }
    Ok(decode(&bytes))
}

pub fn read_measurement(path: &Path) -> Result<RunResult, FileError> {
    parse_measurement(&read_text(path)?).map_err(|problem| FileError::new(path, problem))
}

/// Tells a result that is no plain measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultKind {
    Experiment,
    Sweep,
    Capacity,
    Eval,
    Drift,
    SimSweep,
}

impl ResultKind {
    /// With its article.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Experiment => "a study",
            Self::Sweep => "a sweep",
            Self::Capacity => "a capacity search",
            Self::Eval => "an eval",
            Self::Drift => "a drift check",
            Self::SimSweep => "a simulated sweep of settings",
        }
    }
}

/// `None` for a plain measurement, and for all that is no result. A pipe is left unread, since it can be read only once.
pub fn kind_of(path: &Path) -> Option<ResultKind> {
    label(&path.is_file().then(|| read_text(path))?.ok()?).ok()?
}

/// The result at `path`, which must be of this kind.
pub fn read_result<T: DeserializeOwned>(path: &Path, kind: ResultKind) -> Result<T, FileError> {
    let text = read_text(path)?;
    let result = label(&text).and_then(|found| match found {
        Some(found) if found == kind => serde_json::from_str(&text).map_err(damaged),
        _ => Err(format!("is {}, not {}", found.map_or("a plain measurement", ResultKind::noun), kind.noun())),
    });
    result.map_err(|problem| FileError::new(path, problem))
}

/// A result that holds runs of one setting, or of several.
pub enum AnyResult {
    Measurement(Box<RunResult>),
    Experiment(Box<Experiment>),
}

pub fn parse_measurement(text: &str) -> Result<RunResult, String> {
    match parse_result(text)? {
        AnyResult::Measurement(measurement) => Ok(*measurement),
        AnyResult::Experiment(_) => Err("is a study; `tailmark experiment --resume` goes on with it".into()),
    }
}

pub fn parse_result(text: &str) -> Result<AnyResult, String> {
    match label(text)? {
        None => serde_json::from_str(text).map(AnyResult::Measurement).map_err(damaged),
        Some(ResultKind::Experiment) => serde_json::from_str(text).map(AnyResult::Experiment).map_err(damaged),
        Some(ResultKind::SimSweep) => Err(NO_RUNS.into()),
        Some(other) => Err(format!("is {}, not a set of runs; `tailmark compare` takes two of its kind", other.noun())),
    }
}

pub(super) fn label(text: &str) -> Result<Option<ResultKind>, String> {
    #[derive(Deserialize)]
    struct Label {
        format: Option<String>,
        kind: Option<serde_json::Value>,
    }
    let advice = "give the NAME.json that tailmark wrote";
    let label: Label = serde_json::from_str(text).map_err(|error| format!("is not a result ({error}); {advice}"))?;
    match label.format.as_deref() {
        Some(FORMAT) => label
            .kind
            .map(serde_json::from_value)
            .transpose()
            .map_err(|_| "is a kind of result that this release doesn't know; update tailmark".to_string()),
        Some(other) if other.starts_with("tailmark/") => {
            Err(format!("has format {}, and this release reads {FORMAT}; update tailmark", printable(other, 30)))
        }
        _ => Err(format!("is not a result (it has no \"format\": \"{FORMAT}\"); {advice}")),
    }
}

fn damaged(error: serde_json::Error) -> String {
    format!("is a damaged result: {error}")
}
