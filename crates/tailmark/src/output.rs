//! Where a result goes, and what it must not replace.

use std::fmt;
use std::path::{Path, PathBuf};

use tailmark_store::files::{Output, OutputKind, Store, kind_of, owner_of_raw_file, raw_folder};
use tailmark_store::parse_foreign;
use tailmark_util::file::{FileError, is_same_file, read_long_text, shown, write_json};

/// Where a [`Runner`](crate::Runner) saves its result.
pub enum Destination {
    /// In the spec's `output`, and nowhere without one.
    OfSpec,
    /// In the spec's `output`, or else under a new dated name in the current folder.
    Always,
    /// In a file that the caller has checked and locked.
    Reserved(Output),
}

impl Destination {
    /// Checks and locks the file, if there is to be one. `named` is the spec's `output`.
    pub fn reserve(self, named: Option<&Path>, kind: impl Into<OutputKind>) -> Result<Option<Output>, FileError> {
        match self {
            Self::OfSpec if named.is_none() => Ok(None),
            Self::OfSpec | Self::Always => reserve(named, kind).map(Some),
            Self::Reserved(output) => Ok(Some(output)),
        }
    }
}

/// Checks and locks `path`, or a new dated name without one.
pub(crate) fn reserve(path: Option<&Path>, kind: impl Into<OutputKind>) -> Result<Output, FileError> {
    let dated = || PathBuf::from(jiff::ZonedDateTime::now().strftime("tailmark-%Y%m%d-%H%M%S").to_string());
    let Some(path) = path else { return Output::reserve_unused(&dated(), kind) };
    let Some(owner) = owner_of_raw_file(path) else { return Output::reserve(path, kind) };
    Err(FileError::new(path, format!("is among the records of {}; give --output another name", shown(&owner))))
}

/// Where a result was saved. It displays as a line for the user.
#[derive(Clone, Debug)]
pub struct Saved {
    /// The result's file.
    pub path: PathBuf,
    /// The folder of its raw data, if it has any.
    pub raw: Option<PathBuf>,
    /// The older result that it was meant to replace, and did not.
    pub kept: Option<PathBuf>,
}

impl fmt::Display for Saved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Saved {}", shown(&self.path))?;
        self.raw.iter().try_for_each(|raw| write!(f, " and {}/", shown(raw)))?;
        self.kept.iter().try_for_each(|kept| write!(f, "; {} is unchanged", shown(kept)))
    }
}

/// A result could not be saved under its name.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; {remains}")]
pub struct SaveError {
    /// What failed.
    pub cause: FileError,
    /// What is left of the result.
    pub remains: Remains,
}

/// What is left of a result that could not be saved.
#[derive(Debug, thiserror::Error)]
pub enum Remains {
    /// All of it, in this temporary file.
    #[error("the result is in {}", shown(.0))]
    Elsewhere(PathBuf),
    /// This file, as it was last saved.
    #[error("{} keeps what was last saved", shown(.0))]
    Earlier(PathBuf),
    /// Only the records beside this name.
    #[error("then run `tailmark recover {}`", shown(.0))]
    Records(PathBuf),
    /// No file.
    #[error("nothing was written")]
    Nothing,
}

/// Saves a finished result. Only one that `succeeded` replaces an older one.
pub(crate) fn save(store: &mut Store, result: &impl serde::Serialize, succeeded: bool) -> Result<Saved, SaveError> {
    if let Err(cause) = store.save(result).and_then(|()| if succeeded { store.publish() } else { Ok(()) }) {
        let stem = std::env::temp_dir().join(format!("tailmark-{}", std::process::id()));
        let rescued = Output::reserve_unused(&stem, OutputKind::Measurement)
            .and_then(|elsewhere| write_json(elsewhere.path(), result).map(|()| elsewhere.path().into()));
        let remains = match rescued {
            Ok(elsewhere) => Remains::Elsewhere(elsewhere),
            Err(_) if kind_of(store.path()).is_some() => Remains::Earlier(store.path().into()),
            Err(_) => Remains::Records(store.path().into()),
        };
        return Err(SaveError { cause, remains });
    }
    // The folder goes only if it is empty, as it is for imported summaries and simulated sweeps.
    let raw = Some(raw_folder(store.path())).filter(|raw| std::fs::remove_dir(raw).is_err());
    let kept = (store.path() != store.wanted()).then(|| store.wanted().into());
    Ok(Saved { path: store.path().into(), raw, kept })
}

/// A report or an export replaces any file but one of its `inputs`, a result of any tool, or a result's raw data.
pub(crate) fn require_no_measurement(output: &Path, inputs: &[PathBuf]) -> Result<(), FileError> {
    let is_raw_data = || {
        let is_data = output.extension().is_some_and(|ending| ["json", "jsonl", "log"].iter().any(|it| ending == *it));
        is_data && owner_of_raw_file(output).is_some()
    };
    let problem = match () {
        () if !output.is_file() => return Ok(()),
        () if is_raw_data() || holds_result(output) => "holds a measurement",
        () if inputs.iter().any(|input| is_same_file(input, output)) => "is one of the input files",
        () => return Ok(()),
    };
    Err(FileError::new(output, format!("{problem}; give --output another name")))
}

/// Of any tool or release. An earlier export in vLLM's layout is none.
fn holds_result(path: &Path) -> bool {
    #[derive(serde::Deserialize)]
    struct Head {
        format: Option<String>,
        tailmark_version: Option<String>,
    }
    let Ok(text) = read_long_text(path) else { return false };
    match serde_json::Deserializer::from_str(&text).into_iter().next() {
        _ if OutputKind::of_text(&text).is_some() => true,
        Some(Ok(Head { format: Some(format), .. })) if format.starts_with("tailmark/") => true,
        Some(Ok(Head { tailmark_version: Some(_), .. })) => false,
        _ => parse_foreign(&text, "").is_some(),
    }
}
