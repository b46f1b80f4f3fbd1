//! What sets the traffic of one run apart from the next's, whatever the load.

use std::hash::{BuildHasher, RandomState};

use tailmark_core::{CacheMode, Nanos, Plan};

use super::parse::share;
use crate::error::Error;

crate::spec! {
    /// What sets the traffic of one run apart from the next's.
    pub struct SeedSpec {
        /// The seed of the lengths and arrival times
        seed: u64 = key(Load, Harmless).value("N").default("0").heading("Content");
        /// The seed of the prompts' text [default: a new one for each measurement]
        salt: Option<u64> = key(Load, Harmless).value("N").heading("Content");
        /// cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first
        cache: CacheMode = key(Load, Harmless).value("MODE").default("cold").heading("Content");
        /// The share of requests that the client cancels in mid-reply, as in 10%
        hang_up: Option<f64> as share = key(Load, Harmless).value("SHARE").conflicts(&["no-stream"]).heading("Shape");
        /// A pause between runs
        cooldown: Nanos = key(Load, Harmless).value("T").default("0s").heading("Length");
    }
}

/// A salt that no earlier measurement had.
pub fn fresh_salt() -> u64 {
    // JSON readers hold 53 bits.
    RandomState::new().hash_one(std::time::SystemTime::now()) >> 11
}

impl SeedSpec {
    /// `plan` with these settings.
    pub fn apply(&self, plan: Plan) -> Result<Plan, Error> {
        if self.hang_up == Some(1.0) {
            return Err(Error::usage("--hang-up 100% would leave no reply to measure; give a smaller share"));
        }
        let hang_up = self.hang_up.filter(|share| *share > 0.0);
        Ok(Plan { hang_up, seed: self.seed, cache: self.cache, cooldown: self.cooldown, ..plan })
    }

    /// What fixes the text of the prompts.
    pub fn salt(&self, is_real_server: bool) -> u64 {
        self.salt_or(is_real_server, fresh_salt)
    }

    /// A server may remember an earlier measurement's prompts, so a cold one needs `fresh` text.
    pub fn salt_or(&self, is_real_server: bool, fresh: impl FnOnce() -> u64) -> u64 {
        self.salt.unwrap_or_else(|| if is_real_server && self.cache == CacheMode::Cold { fresh() } else { 0 })
    }
}
