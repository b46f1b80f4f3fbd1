//! What sets the traffic of one run apart from the next's, whatever the load.

use std::hash::{BuildHasher, RandomState};

use tailmark_core::{CacheMode, Nanos, Plan};

use super::share;
use crate::exit::CliError;

#[derive(clap::Args)]
pub struct DrawFlags {
    /// Fixes the lengths and arrival times
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Content")]
    seed: u64,
    /// Fixes the text of the prompts too [default: a new one for each measurement]
    #[arg(long, value_name = "N", help_heading = "Content")]
    salt: Option<u64>,
    /// cold: each run has new text; warm: all have the same; reset: the same, and the server empties its cache first
    #[arg(long, value_name = "MODE", default_value = "cold", help_heading = "Content")]
    cache: CacheMode,
    /// The share of requests whose client leaves in the middle of the reply, as in 10%
    #[arg(long, value_name = "SHARE", value_parser = share, conflicts_with = "no_stream", help_heading = "Shape")]
    hang_up: Option<f64>,
    /// A pause between runs
    #[arg(long, value_name = "T", default_value = "0s", help_heading = "Length")]
    cooldown: Nanos,
}

pub fn fresh_salt() -> u64 {
    // JSON readers hold 53 bits.
    RandomState::new().hash_one(std::time::SystemTime::now()) >> 11
}

impl DrawFlags {
    pub fn apply(&self, plan: Plan) -> Result<Plan, CliError> {
        if self.hang_up == Some(1.0) {
            return Err(CliError::usage("--hang-up 100% would leave no reply to measure; give a smaller share"));
        }
        let hang_up = self.hang_up.filter(|share| *share > 0.0);
        Ok(Plan { hang_up, seed: self.seed, cache: self.cache, cooldown: self.cooldown, ..plan })
    }

    pub fn salt(&self, is_real_server: bool) -> u64 {
        self.salt_or(is_real_server, fresh_salt)
    }

    /// A server may remember an earlier measurement's prompts, so a cold one needs `fresh` text.
    pub fn salt_or(&self, is_real_server: bool, fresh: impl FnOnce() -> u64) -> u64 {
        self.salt.unwrap_or_else(|| if is_real_server && self.cache == CacheMode::Cold { fresh() } else { 0 })
    }
}
