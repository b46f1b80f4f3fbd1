//! What the commands that measure share.

use tailmark::{Destination, Error, Finished, Runner};

use crate::exit::{self, Outcome};
use crate::{console, progress};

/// Prints its progress, heeds signals, and always saves.
pub fn runner<S: Clone>(spec: &S) -> Runner<'static, S> {
    Runner::new(spec.clone()).with_events(progress::events()).save_to(Destination::Always)
}

/// Says where a result that has been shown is, and ends the command as its outcome says.
pub fn conclude<R>(finished: Finished<R>) -> Outcome {
    if let Some(saved) = finished.saved {
        console::note(format!("{}\n", saved.map_err(Error::no_measurement)?));
    }
    exit::conclude(&finished.outcome)
}
