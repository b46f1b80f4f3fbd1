//! Work that may block on a server, and must not keep an experiment from stopping.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

pub const POLL_PERIOD: Duration = Duration::from_millis(50);

/// Does `work` on a thread of its own. `None` if it panics, or if `must_end` first: it is then left to end by itself,
/// as it does when its server is stopped.
pub fn run_unless<T: Send + 'static>(
    mut must_end: impl FnMut() -> bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    loop {
        match receiver.recv_timeout(POLL_PERIOD) {
            Ok(outcome) => return Some(outcome),
            Err(RecvTimeoutError::Timeout) if !must_end() => {}
            Err(_) => return None,
        }
    }
}
