//! Where a result goes.

use std::fmt;
use std::path::{Path, PathBuf};

use tailmark_store::files::{Output, OutputKind, Store, kind_of, owner_of_raw_file, raw_folder};
use tailmark_util::file::{FileError, write_json};
use tailmark_util::text::printable;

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

/// A name by the present time, such as `tailmark-20260301-143000`, without an ending.
pub fn dated_name() -> PathBuf {
    jiff::ZonedDateTime::now().strftime("tailmark-%Y%m%d-%H%M%S").to_string().into()
}

/// Checks and locks `path`, or a new dated name without one.
pub fn reserve(path: Option<&Path>, kind: impl Into<OutputKind>) -> Result<Output, FileError> {
    let Some(path) = path else { return Output::reserve_unused(&dated_name(), kind) };
    match owner_of_raw_file(path) {
        Some(owner) => {
            Err(FileError::new(path, format!("is among the records of {}; give --output another name", shown(&owner))))
        }
        None => Output::reserve(path, kind),
    }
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
        self.kept.iter().try_for_each(|kept| write!(f, "; {} is as it was", shown(kept)))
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
#[derive(Debug)]
pub enum Remains {
    /// All of it, in this temporary file.
    Elsewhere(PathBuf),
    /// This file, as it was last saved.
    Earlier(PathBuf),
    /// Only the records beside this name.
    Records(PathBuf),
    /// No file.
    Nothing,
}

impl fmt::Display for Remains {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Elsewhere(path) => write!(f, "the result is in {}", shown(path)),
            Self::Earlier(path) => write!(f, "{} is as it was last saved", shown(path)),
            Self::Nothing => f.write_str("nothing was written"),
            Self::Records(path) => write!(f, "then run `tailmark recover {}`", shown(path)),
        }
    }
}

/// Saves a finished result. Only one that `succeeded` replaces an older one.
pub fn save(store: &mut Store, result: &impl serde::Serialize, succeeded: bool) -> Result<Saved, SaveError> {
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

/// A path as it may stand in a message.
pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 400)
}
