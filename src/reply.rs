//! What a command leaves for the program that started it through `tailmark call`.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tailmark::Outcome;
use tailmark::spec::Settings;
use tailmark_core::Warning;

#[derive(Default)]
pub struct Reply {
    /// The program shows the live view itself.
    pub wants_frames: bool,
    /// What `--json` would have printed.
    pub data: Option<String>,
    /// Where the result was saved.
    pub saved: Option<PathBuf>,
    /// What a stored result came to, where showing it is no failure.
    pub stored_outcome: Option<Outcome>,
    /// Those of a command whose standard output is data.
    pub warnings: Vec<Warning>,
    /// The command's settings, with those of a file.
    pub settings: Settings,
}

/// `None` unless a program waits for one.
static REPLY: Mutex<Option<Reply>> = Mutex::new(None);

/// Runs `command`, and returns what it left.
pub fn collect<T>(command: impl FnOnce() -> T) -> (T, Reply) {
    let slot = || REPLY.lock().unwrap_or_else(PoisonError::into_inner);
    *slot() = Some(Reply::default());
    (command(), slot().take().unwrap_or_default())
}

/// Does nothing unless a program waits for a reply.
pub fn with<T>(change: impl FnOnce(&mut Reply) -> T) -> Option<T> {
    REPLY.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(change)
}
