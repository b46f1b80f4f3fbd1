//! The sole right to a folder, which outlasts this process for as long as anything that it started does.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use tailmark_util::text::printable;

use crate::process::LaunchError;

const POLL: Duration = Duration::from_millis(100);

pub struct DirLock {
    _own: File,
    /// Every child inherits it, and with it the lock.
    _inherited: OwnedFd,
}

impl DirLock {
    /// Fails while another holder lives. While a dead one's servers are being stopped, it waits as long as `goes_on`.
    pub fn take(folder: &Path, mut goes_on: impl FnMut() -> bool) -> Result<Self, LaunchError> {
        let shown = printable(&folder.to_string_lossy(), 400);
        let unusable = |error: io::Error| LaunchError(format!("{shown} can't be written: {error}"));
        let open = |name| fs::create_dir_all(folder).and_then(|()| File::create(folder.join(name))).map_err(unusable);
        // Some network file systems have no locks, which is no reason to refuse an experiment.
        let is_held = |file: &File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let (own, inherited) = (open(".lock")?, open(".lock-of-children")?);
        if is_held(&own) {
            return Err(LaunchError(format!(
                "another tailmark is at work in {shown}; let it end, or give another --output"
            )));
        }
        while is_held(&inherited) {
            if !goes_on() {
                return Err(LaunchError(format!("something that an earlier tailmark started still holds {shown}")));
            }
            std::thread::sleep(POLL);
        }
        Ok(Self { _own: own, _inherited: nix::unistd::dup(&inherited).map_err(|error| unusable(error.into()))? })
    }
}
