//! Reading text files, and replacing a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::text::{decode, printable};

const LIMIT_MIB: u64 = 64;
const JSON_LIMIT_MIB: u64 = 1024;
const HEAD_BYTES: u64 = 256;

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

/// Whatever links or relative paths lead to them.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some() && identity(a) == identity(b)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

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

/// The permissions of a new file, before the umask.
pub const SHARED: u32 = 0o666;
pub const PRIVATE: u32 = 0o600;

/// A report or an export that is being written. Dropped without [`commit`](Self::commit), it changes nothing.
pub struct Replacement(Option<(TempPath, PathBuf)>);

impl Replacement {
    /// A link is followed, and a pipe or a device is written directly.
    pub fn begin(path: &Path, mode: u32) -> io::Result<(File, Self)> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Ok((File::create(path)?, Self(None)));
        }
        let path = path.canonicalize().unwrap_or(path.into());
        fs::create_dir_all(folder_of(&path))?;
        let mode = fs::metadata(&path).map_or(mode, |old| old.permissions().mode() & mode);
        let (file, temporary) = temporary_beside(&path, mode)?.into_parts();
        Ok((file, Self(Some((temporary, path)))))
    }

    pub fn commit(self) -> io::Result<()> {
        self.0.map_or(Ok(()), |(temporary, path)| Ok(temporary.persist(path)?))
    }
}

fn temporary_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".tailmark-").permissions(Permissions::from_mode(mode)).tempfile_in(folder_of(path))
}

/// Writes a report or a profile.
pub fn write_text(path: &Path, text: &str) -> Result<(), FileError> {
    let write = |(mut file, replacement): (File, Replacement)| {
        file.write_all(text.as_bytes())?;
        replacement.commit()
    };
    Replacement::begin(path, SHARED).and_then(write).map_err(FileError::writing(path))
}

/// Writes a result, without secrets.
pub fn write_json(path: &Path, document: &impl serde::Serialize) -> Result<(), FileError> {
    let write = || {
        let mut text = crate::redact::json(document)?.into_bytes();
        text.push(b'\n');
        let mut file = temporary_beside(path, SHARED)?;
        file.as_file_mut().write_all(&text)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(FileError::writing(path))
}
