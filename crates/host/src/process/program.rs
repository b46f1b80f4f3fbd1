//! Which executable runs a supervisor or a shard.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

static IS_TAILMARK: AtomicBool = AtomicBool::new(false);

/// Declares that this executable is the `tailmark` command. Any other program uses the one on `PATH`.
pub fn use_own_executable() {
    IS_TAILMARK.store(true, Ordering::Relaxed);
}

pub(crate) fn is_tailmark() -> bool {
    IS_TAILMARK.load(Ordering::Relaxed)
}

pub fn tailmark_program() -> io::Result<PathBuf> {
    if is_tailmark() { std::env::current_exe() } else { Ok("tailmark".into()) }
}
