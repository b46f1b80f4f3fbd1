//! Ctrl-C and its kin.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Once};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use tailmark::{Cancel, Status};

/// A signal ends the process at once, until there is something to save; then only a second one does.
pub struct Signals {
    ends_at_once: Arc<AtomicBool>,
    received: Arc<AtomicBool>,
}

impl Signals {
    pub fn listen() -> Self {
        let signals = Self { ends_at_once: Arc::new(true.into()), received: Arc::default() };
        let code = Status::Interrupted.exit_code().into();
        // Where a handler can't be set, the signal still does what it did.
        for signal in [SIGINT, SIGTERM] {
            let _ = flag::register_conditional_shutdown(signal, code, signals.ends_at_once.clone());
            let _ = flag::register(signal, signals.received.clone());
        }
        // Only Ctrl-C is pressed twice on purpose: `timeout` and job schedulers may repeat their SIGTERM.
        let _ = flag::register(SIGINT, signals.ends_at_once.clone());
        if !is_ignored(SIGHUP) {
            let _ = flag::register(SIGHUP, signals.received.clone());
        }
        signals
    }

    pub fn defer(&self) {
        self.ends_at_once.store(false, SeqCst);
    }

    /// Once all is saved.
    pub fn stop_deferring(&self) {
        self.ends_at_once.store(true, SeqCst);
    }

    pub fn cancel_handle(&self) -> Cancel {
        self.received.clone().into()
    }
}

/// A file past its size limit should fail its write, as on a full disk, and not kill the process.
pub fn outlive_file_limit() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| _ = flag::register(SIGXFSZ, Arc::default()));
}

/// As under `nohup`. Where that can't be read, it is taken to be so.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
}
