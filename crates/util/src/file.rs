//! Reading text files, and replacing a file whole or not at all.

use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempPath;

use crate::text::{decode, printable};
use crate::{ParseResult, ensure};

const LIMIT_MIB: u64 = 64;
const JSON_LIMIT_MIB: u64 = 1024;
const HEAD_BYTES: u64 = 256;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", shown(.path))]
pub struct FileError {
    pub path: PathBuf,
    pub problem: String,
}

impl FileError {
    pub fn new(path: &Path, problem: impl ToString) -> Self {
        Self { path: path.into(), problem: printable(&problem.to_string(), 600) }
    }

    /// For `map_err`, where a step fails because of the file at `path`.
    pub fn of<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |problem| Self::new(path, problem)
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
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some("free some disk space"),
        io::ErrorKind::FileTooLarge => Some("raise `ulimit -f`"),
        _ => None,
    }
}

/// A path as messages show it.
pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 400)
}

/// `NAME.json` or `NAME`, as `NAME` and `ending`.
pub fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let mut name = if is_json { path.with_extension("") } else { path.into() }.into_os_string();
    name.push(ending);
    name.into()
}

/// True whatever links or relative paths lead to the file.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some() && identity(a) == identity(b)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A whole text file, in whatever encoding it was saved.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    read_within(path, LIMIT_MIB).map_err(FileError::of(path))
}

/// The same for what may be another tool's result, which holds its requests too.
pub fn read_long_text(path: &Path) -> Result<String, FileError> {
    read_within(path, JSON_LIMIT_MIB).map_err(FileError::of(path))
}

fn read_within(path: &Path, json_limit_mib: u64) -> ParseResult<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let limit_mib = if decode(&bytes).trim_start().starts_with(['{', '[']) { json_limit_mib } else { LIMIT_MIB };
    // A pipe has no length until it has been read.
    let known_length = file.metadata().map_or(0, |found| found.len());
    if known_length <= limit_mib << 20 {
        file.take(limit_mib << 20).read_to_end(&mut bytes)?;
    }
    ensure!(known_length.max(bytes.len() as u64) <= limit_mib << 20, "is larger than the limit of {limit_mib} MiB");
    Ok(decode(&bytes))
}

/// The permissions of a new file, before the umask.
pub const SHARED: u32 = 0o666;
pub const PRIVATE: u32 = 0o600;

/// A file that is being written. Dropped without [`commit`](Self::commit), it changes nothing.
pub struct Replacement(Option<(TempPath, PathBuf)>);

impl Replacement {
    /// A link is followed, a missing folder is made, and a pipe or a device is written directly.
    pub fn begin(path: &Path, mode: u32) -> io::Result<(File, Self)> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Ok((File::create(path)?, Self(None)));
        }
        let path = path.canonicalize().unwrap_or(path.into());
        fs::create_dir_all(folder_of(&path))?;
        Self::beside(&path, fs::metadata(&path).map_or(mode, |old| old.permissions().mode() & mode))
    }

    fn beside(path: &Path, mode: u32) -> io::Result<(File, Self)> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tailmark-").permissions(Permissions::from_mode(mode));
        let (file, temporary) = builder.tempfile_in(folder_of(path))?.into_parts();
        Ok((file, Self(Some((temporary, path.into())))))
    }

    pub fn commit(self) -> io::Result<()> {
        self.0.map_or(Ok(()), |(temporary, path)| Ok(temporary.persist(path)?))
    }
}

/// Replaces the file at `path` with what `write` writes, if that succeeds.
pub fn replace<T, E: From<io::Error>>(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut File) -> Result<T, E>,
) -> Result<T, E> {
    let (mut file, replacement) = Replacement::begin(path, mode)?;
    let written = write(&mut file)?;
    replacement.commit()?;
    Ok(written)
}

/// Writes a report or a profile.
pub fn write_text(path: &Path, text: &str) -> Result<(), FileError> {
    replace(path, SHARED, |file| file.write_all(text.as_bytes())).map_err(FileError::writing(path))
}

/// Writes a result, without secrets, and waits until it is on the disk. A link is replaced, since the result's records
/// lie beside the link and not beside its target.
pub fn write_json(path: &Path, document: &impl serde::Serialize) -> Result<(), FileError> {
    let write = |(mut file, replacement): (File, Replacement)| {
        file.write_all((crate::redact::json(document)? + "\n").as_bytes())?;
        file.sync_all().and_then(|()| replacement.commit())
    };
    Replacement::beside(path, SHARED).and_then(write).map_err(FileError::writing(path))
}
