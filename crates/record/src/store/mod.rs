//! `NAME.json` and `NAME.raw/` on disk.
//!
//! A measurement is saved as it goes. Where its name is taken it grows beside the old one, as `NAME.partial.json`, and
//! takes the name only once it has succeeded.

mod read;
mod read_records;
mod records;
mod replies;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use read::{
    Kind, Stored, kind_of, parse_measurement, parse_result, read_long_text, read_measurement, read_result, read_text,
};
pub use read_records::{read_records, read_records_on};
pub use records::{RecordLog, read_samples, samples_path};
pub use replies::{ReplyLog, read_replies, replies_path};

use crate::experiment::Cell;
use crate::text::printable;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", printable(&.path.to_string_lossy(), 400))]
pub struct FileError {
    pub path: PathBuf,
    pub problem: String,
}

impl FileError {
    pub fn new(path: &Path, problem: impl ToString) -> Self {
        Self { path: path.into(), problem: printable(&problem.to_string(), 600) }
    }

    pub fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| {
            let advice = advice_for_room(&error).map(|advice| format!("; {advice}")).unwrap_or_default();
            Self::new(path, format!("can't be written: {error}{advice}"))
        }
    }
}

/// What to do about a write that failed, if it was for lack of room.
pub fn advice_for_room(error: &io::Error) -> Option<&'static str> {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some("make room on its disk"),
        io::ErrorKind::FileTooLarge => Some("raise `ulimit -f`"),
        _ => None,
    }
}

/// The file of the records of run `index` (from 0) of the result at `result`.
pub fn records_path(result: &Path, index: usize) -> PathBuf {
    raw_folder(result).join(format!("run-{:03}.jsonl", index + 1))
}

/// The name of a study's cell as a result, from which its records are found.
pub fn cell_path(result: &Path, cell: &Cell) -> PathBuf {
    raw_folder(result).join(format!("{}.json", cell.folder.replace(['/', '\\'], "-")))
}

pub fn raw_folder(result: &Path) -> PathBuf {
    with_ending(result, ".raw")
}

fn with_ending(result: &Path, ending: &str) -> PathBuf {
    let is_json = result.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let mut name = if is_json { result.with_extension("") } else { result.into() }.into_os_string();
    name.push(ending);
    name.into()
}

fn partial_name(result: &Path, attempt: u32) -> PathBuf {
    with_ending(result, &if attempt == 1 { ".partial.json".into() } else { format!(".partial-{attempt}.json") })
}

/// The measurements that were meant to replace `result`, and did not succeed.
pub fn partial_results(result: &Path) -> impl Iterator<Item = PathBuf> {
    // One that was killed may have left only its folder, which holds the name too.
    let is_taken = |path: &PathBuf| path.exists() || raw_folder(path).exists();
    (1..).map(|attempt| partial_name(result, attempt)).take_while(is_taken).filter(|path| path.exists())
}

pub struct Store {
    wanted: PathBuf,
    working: PathBuf,
}

impl Store {
    /// Fails now, before anything is spent, if `path` could not be written later.
    pub fn check(path: &Path) -> Result<(), FileError> {
        let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file());
        if is_special || path.file_name().is_none() || path.to_string_lossy().ends_with('/') {
            return Err(FileError::new(path, "is not a plain file; give a name such as result.json"));
        }
        if raw_folder(path).is_file() {
            return Err(FileError::new(&raw_folder(path), "is a file, where the records need a folder"));
        }
        let folder = folder_of(path);
        // A full disk still takes an empty file.
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder)?.write_all(&[0; 512]))
            .map_err(FileError::writing(path))
    }

    pub fn create(path: &Path) -> Result<Self, FileError> {
        Self::check(path)?;
        let mut working = path.to_path_buf();
        for attempt in 1.. {
            // Making the folder claims the name, also against another process.
            match if working.exists() {
                Err(io::ErrorKind::AlreadyExists.into())
            } else {
                fs::create_dir(raw_folder(&working))
            } {
                Ok(()) => break,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(FileError::writing(&raw_folder(&working))(error)),
            }
            working = partial_name(path, attempt);
        }
        Ok(Self { wanted: path.into(), working })
    }

    /// The result that was last written under this name, or beside it in order to replace it.
    pub fn reopen(path: &Path) -> Option<Self> {
        let written = |path: PathBuf| Some((fs::metadata(&path).and_then(|it| it.modified()).ok()?, path));
        let (_, working) = partial_results(path).chain([path.into()]).filter_map(written).max()?;
        Some(Self { wanted: path.into(), working })
    }

    /// Where the result is while it is being measured.
    pub fn path(&self) -> &Path {
        &self.working
    }

    pub fn begin_run(&self, index: usize) -> Result<RecordLog, FileError> {
        RecordLog::create(records_path(&self.working, index))
    }

    pub fn save(&self, result: &impl serde::Serialize) -> Result<(), FileError> {
        write_json(&self.working, result)
    }

    /// Gives the saved result its own name, in place of any older one. Wherever a kill falls, the new result has all
    /// its records under one of its names, and no result has another's.
    pub fn publish(&mut self) -> Result<(), FileError> {
        if self.working == self.wanted {
            return Ok(());
        }
        let (from, to) = (raw_folder(&self.working), raw_folder(&self.wanted));
        let replace = || {
            fs::create_dir_all(&to)?;
            // Only records and samples are removed: the folder may hold files of the user's.
            let old_runs = (0..).take_while(|index| records_path(&self.wanted, *index).exists()).count();
            for records in (0..old_runs).rev().map(|index| records_path(&self.wanted, index)) {
                remove_any(&samples_path(&records))?;
                fs::remove_file(records)?;
            }
            remove_any(&self.wanted)?;
            for entry in fs::read_dir(&from)? {
                let entry = entry?;
                let (old, new) = (entry.path(), to.join(entry.file_name()));
                remove_any(&new)?;
                // Not every file system has links.
                fs::hard_link(&old, &new).or_else(|_| fs::rename(&old, &new))?;
            }
            fs::rename(&self.working, &self.wanted)?;
            fs::remove_dir_all(&from)
        };
        replace().map_err(FileError::writing(&self.wanted))?;
        self.working = self.wanted.clone();
        Ok(())
    }
}

fn remove_any(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces the file whole or not at all.
pub fn write_json(path: &Path, document: &impl serde::Serialize) -> Result<(), FileError> {
    let write = || {
        let mut text = serde_json::to_vec_pretty(document)?;
        text.push(b'\n');
        let readable = fs::Permissions::from_mode(0o666);
        let mut file =
            tempfile::Builder::new().prefix(".tailmark-").permissions(readable).tempfile_in(folder_of(path))?;
        file.as_file_mut().write_all(&text)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(FileError::writing(path))
}
