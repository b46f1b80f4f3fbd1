//! The name that a command writes its result under, and what that result may replace.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;
use serde_json::value::RawValue;
use tailmark_analysis::result::ResultKind;
use tailmark_util::FileError;
use tailmark_util::file::{folder_of, is_same_file, read_long_text, shown, with_ending};

use super::read::parse_kind;
use super::{Lock, raw_folder, records_path, replies_path};

/// The first line of a fitted profile, by which it is known.
pub const PROFILE_HEADING: &str =
    "# A simulated server, fitted by `tailmark sim fit`; for --sim, and `tailmark sim serve --sim`.";

/// What a command writes. Each replaces only its own kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    /// Of `run`, `import` and `merge`.
    Measurement,
    Labelled(ResultKind),
    Capture,
    Profile,
}

impl From<ResultKind> for OutputKind {
    fn from(kind: ResultKind) -> Self {
        Self::Labelled(kind)
    }
}

impl OutputKind {
    /// `None` for anything that this release did not write.
    pub fn of_text(text: &str) -> Option<Self> {
        // Other tools' results may be large, so only the top level is taken apart.
        let is_time = |raw: &&RawValue| serde_json::from_str::<jiff::Timestamp>(raw.get()).is_ok();
        let is_capture =
            |it: BTreeMap<String, _>| it.contains_key("server") && it.get("captured_at").is_some_and(is_time);
        match parse_kind(text) {
            Ok(kind) => Some(kind.map_or(Self::Measurement, Self::Labelled)),
            Err(_) if text.starts_with(PROFILE_HEADING) => Some(Self::Profile),
            Err(_) => serde_json::from_str(text).is_ok_and(is_capture).then_some(Self::Capture),
        }
    }

    fn of_file(path: &Path) -> Option<Self> {
        Self::of_text(&path.is_file().then(|| read_long_text(path))?.ok()?)
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Measurement => "a plain measurement",
            Self::Labelled(kind) => kind.noun(),
            Self::Capture => "a captured environment",
            Self::Profile => "a fitted profile",
        }
    }

    /// Fails if writing this kind at `path` would lose anything but an earlier one of its kind.
    pub(super) fn require_replaceable(self, path: &Path) -> Result<(), FileError> {
        let refusal =
            |path: &Path, why: String| Err(FileError::new(path, format!("{why}; give --output another name")));
        match (has_content(path), Self::of_file(path)) {
            (true, None) => return refusal(path, format!("exists and is not {}", self.noun())),
            (true, Some(found)) if found != self => {
                return refusal(path, format!("is {}, which {} does not replace", found.noun(), self.noun()));
            }
            _ if matches!(self, Self::Capture | Self::Profile) => return Ok(()),
            _ => {}
        }
        let is_other_result = |name: &PathBuf| !is_same_file(name, path) && Self::of_file(name).is_some();
        if let Some(owner) = names_with_folder_of(path).find(is_other_result) {
            return refusal(&raw_folder(path), format!("holds the records of {}", shown(&owner)));
        }
        let logs = [(records_path(path, 0), "due_ns"), (replies_path(path), "pass")];
        match logs.iter().find(|(log, key)| !has_content(path) && first_line_lacks(log, key)) {
            Some((log, _)) => refusal(log, "was not written by tailmark".into()),
            None => Ok(()),
        }
    }
}

pub(super) fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.len() > 0)
}

/// `NAME` and `NAME.json` both keep their records in `NAME.raw/`.
fn names_with_folder_of(result: &Path) -> impl Iterator<Item = PathBuf> {
    ["", ".json", ".JSON"].into_iter().map(|ending| with_ending(result, ending))
}

fn first_line_lacks(log: &Path, key: &str) -> bool {
    let Ok(file) = File::open(log) else { return false };
    let first = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter::<Value>().next();
    // A kill may have torn the line.
    first.is_some_and(|line| line.map_or_else(|error| !error.is_eof(), |line| line.get(key).is_none()))
}

/// The result whose `NAME.raw/` holds `path`, at any depth.
pub fn owner_of_raw_file(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let real = path.ancestors().find_map(|existing| existing.canonicalize().ok())?;
    let raw_folders = real.ancestors().filter(|folder| folder.extension().is_some_and(|ending| ending == "raw"));
    let mut names =
        raw_folders.flat_map(|folder| names_with_folder_of(&folder.with_extension("json")).collect::<Vec<_>>());
    names.find(|name| OutputKind::of_file(name).is_some())
}

/// A name that has been checked and locked. A command reserves it before it sends any load.
pub struct Output {
    pub(super) path: PathBuf,
    pub(super) kind: OutputKind,
    _lock: Lock,
}

impl Output {
    pub fn reserve(path: &Path, kind: impl Into<OutputKind>) -> Result<Self, FileError> {
        require_writable(path)?;
        let (kind, lock) = (kind.into(), Lock::take(path)?);
        kind.require_replaceable(path)?;
        Ok(Self { path: path.into(), kind, _lock: lock })
    }

    /// The first of `STEM.json`, `STEM-2.json` and so on that no file has and no other process has reserved.
    pub fn reserve_unused(stem: &Path, kind: impl Into<OutputKind>) -> Result<Self, FileError> {
        let is_free = |path: &Path| !path.exists() && !raw_folder(path).exists();
        let mut path = with_ending(stem, ".json");
        for number in 2u64.. {
            // It is locked first, since another process may save and end between the two steps.
            if let Some(lock) = Lock::take(&path).ok().filter(|_| is_free(&path)) {
                return require_writable(&path).map(|()| Self { path, kind: kind.into(), _lock: lock });
            }
            path = with_ending(stem, &format!("-{number}.json"));
        }
        unreachable!("a folder has fewer files than there are numbers")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether an earlier result has this name.
    pub fn is_taken(&self) -> bool {
        has_content(&self.path)
    }
}

fn require_writable(path: &Path) -> Result<(), FileError> {
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file());
    if is_special || path.file_name().is_none() || path.to_string_lossy().ends_with('/') {
        return Err(FileError::new(path, "is not a plain file; give a name such as result.json"));
    }
    if raw_folder(path).is_file() {
        return Err(FileError::new(&raw_folder(path), "is a file, but the records need a folder of that name"));
    }
    let folder = folder_of(path);
    // A full disk still takes an empty file.
    let probe = |()| -> io::Result<()> { tempfile::tempfile_in(folder)?.write_all(&[0; 512]) };
    fs::create_dir_all(folder).and_then(probe).map_err(FileError::writing(path))
}
