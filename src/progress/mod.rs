//! Shows the library's events on standard error while it works, and turns signals into its cancellation.

mod display;
mod steps;
#[cfg(test)]
mod tests;
mod tracker;
mod verbose;

use std::sync::OnceLock;

use tailmark::{Event, Events};
use tailmark_core::Nanos;

use self::display::Display;
use self::verbose::Transcript;
pub use self::verbose::{drift_heading, eval_heading, experiment_notes};
use crate::console;
use crate::signals::Signals;

static MAX_TIME: OnceLock<Nanos> = OnceLock::new();

/// The time left is never shown as more than this allows.
pub fn set_max_time(limit: Nanos) {
    MAX_TIME.get_or_init(|| limit);
}

/// Begins to listen for signals. The live view is erased when it is dropped.
pub fn events() -> Events<'static> {
    let signals = Signals::listen();
    let cancel = signals.cancel_handle();
    let (display, mut transcript) =
        (Display::start(cancel.clone(), MAX_TIME.get().copied()), console::is_verbose().then(Transcript::new));
    let follow = move |event: Event| {
        match event {
            Event::Measuring => signals.defer(),
            Event::CalibrationEnded(_) => signals.stop_deferring(),
            _ => {}
        }
        display.follow(event);
        if let Some(transcript) = &mut transcript {
            transcript.print(event);
        }
    };
    Events::new(follow).with_cancel(cancel)
}
