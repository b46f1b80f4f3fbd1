//! Reading results.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::{FORMAT, ResultKind, RunResult};
use tailmark_util::file::{FileError, read_text};
use tailmark_util::text::printable;

const NO_RUNS: &str = "is a simulated sweep of settings, which keeps no runs; `tailmark report` draws it, and the \
                       NAME.confirm.*.json beside it are ordinary results";

pub fn read_measurement(path: &Path) -> Result<RunResult, FileError> {
    parse_measurement(&read_text(path)?).map_err(|problem| FileError::new(path, problem))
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
