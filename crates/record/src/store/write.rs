//! Replacing a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::{FileError, folder_of};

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

/// Every result is written here. Its name comes from an [`Output`](super::Output), which checks and locks it.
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
