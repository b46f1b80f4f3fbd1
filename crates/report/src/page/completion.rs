//! Whether a measurement came to its end. One that broke off is a failure on a page, as it is in its exit code.

use tailmark_core::StopReason;

use super::Tone;
use crate::paint::{CAUTION, paint};

pub(super) const NO_END: &str = "it is still running, or was killed";

#[derive(Clone, Copy, Default)]
pub(super) struct Ending {
    pub partial: bool,
    pub stopped: Option<StopReason>,
}

impl Ending {
    /// Why it broke off. A limit of the user's is no break.
    pub fn breakage(self) -> Option<String> {
        match self.stopped {
            Some(stop) => (!stop.is_a_limit()).then(|| stop.to_string()),
            None => self.partial.then(|| NO_END.into()),
        }
    }

    /// What was found, unless the break is worse news.
    pub fn over(self, (tone, headline): (Tone, String)) -> (Tone, String) {
        match self.breakage() {
            Some(why) if tone != Tone::Bad => (Tone::Bad, format!("The measurement did not finish: {why}")),
            _ if self.partial => (tone.min(Tone::Caution), headline),
            _ => (tone, headline),
        }
    }

    pub fn line(self) -> Option<String> {
        let why = self.stopped.map_or(NO_END.into(), |stop| stop.to_string());
        self.partial.then(|| format!("{} less was measured than planned, because {why}.\n", paint(CAUTION, "Partial:")))
    }

    /// The end of a test's message.
    pub fn clause(self) -> String {
        self.breakage().map(|why| format!("; it did not finish: {why}")).unwrap_or_default()
    }
}
