//! Locks that keep two processes from writing the same files.

use std::ffi::OsString;
use std::fs;
use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::FileError;
use crate::file::with_ending;

/// Takes the lock on `file`, unless another process has it. A network file system without locks counts as free, since
/// that is no reason to refuse a measurement.
pub fn is_held_elsewhere(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// Held on the hidden file `.NAME.lock`. The kernel releases it when the process dies, so it is never stale.
pub struct Lock(Option<(PathBuf, File)>);

impl Lock {
    fn path_of(result: &Path) -> PathBuf {
        let mut name = OsString::from(".");
        name.push(with_ending(result, ".lock").file_name().unwrap_or_default());
        result.with_file_name(name)
    }

    /// Whether a live process holds it. Creates no file, and two callers don't take each other for holders.
    pub fn is_held(result: &Path) -> bool {
        let is_locked = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(Self::path_of(result)).is_ok_and(is_locked)
    }

    /// Fails only while another holder lives.
    pub fn take(result: &Path) -> Result<Self, FileError> {
        let path = Self::path_of(result);
        loop {
            // Another user's file can be locked too. In a read-only folder, no result can be written either.
            let opened = File::options().append(true).create(true).open(&path).or_else(|_| File::open(&path));
            let Ok(file) = opened else { return Ok(Self(None)) };
            if is_held_elsewhere(&file) {
                let problem = "another tailmark is writing it; wait for it, or give another name";
                return Err(FileError::new(result, problem));
            }
            // The last holder may have removed the file since it was opened.
            if file.metadata().map_or(true, |own| fs::metadata(&path).is_ok_and(|named| named.ino() == own.ino())) {
                return Ok(Self(Some((path, file))));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}
