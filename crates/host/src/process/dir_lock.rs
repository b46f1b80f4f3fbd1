//! A lock on a folder, which is held until this process and all that it started have ended.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use tailmark_util::file::shown;
use tailmark_util::lock::is_held_elsewhere;

use crate::process::LaunchError;

const POLL: Duration = Duration::from_millis(100);

pub struct DirLock {
    _own: File,
    /// Every child inherits it, and with it the lock.
    _inherited: OwnedFd,
}

impl DirLock {
    /// Fails while another holder lives. While a dead one's servers are being stopped, it waits as long as `keeps_waiting`.
    pub fn take(folder: &Path, mut keeps_waiting: impl FnMut() -> bool) -> Result<Self, LaunchError> {
        let shown = shown(folder);
        let unusable = |error: io::Error| LaunchError(format!("{shown} can't be written: {error}"));
        let open = |name| fs::create_dir_all(folder).and_then(|()| File::create(folder.join(name))).map_err(unusable);
        let (own, inherited) = (open(".lock")?, open(".lock-of-children")?);
        if is_held_elsewhere(&own) {
            return Err(format!("another tailmark is using {shown}; wait for it, or give another --output").into());
        }
        while is_held_elsewhere(&inherited) {
            if !keeps_waiting() {
                return Err(LaunchError(format!("a process that an earlier tailmark started still holds {shown}")));
            }
            std::thread::sleep(POLL);
        }
        Ok(Self { _own: own, _inherited: nix::unistd::dup(&inherited).map_err(|error| unusable(error.into()))? })
    }
}
