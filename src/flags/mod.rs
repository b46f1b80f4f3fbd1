//! The flags that every command which sends load shares.

mod content;
mod corpus;
mod grid;
mod guards;
mod launcher;
mod levels;
mod load;
mod notes;
mod seed;
mod target;
mod telemetry;
mod verdict;

pub use content::ContentFlags;
pub use corpus::CorpusFlags;
pub use guards::GuardFlags;
pub use launcher::{Launcher, LauncherFlags, SHARD_COMMAND, ShardConfig};
pub use load::{LoadFlags, arrivals};
pub use notes::NoteFlags;
pub use seed::{DrawFlags, fresh_salt};
pub use target::{Connected, PROVIDER_KEYS, TargetFlags};
pub use verdict::{JUDGED, VerdictFlags};

/// Takes `5%` or `0.05`.
pub fn share(text: &str) -> Result<f64, String> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.trim().parse(),
    };
    share.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or_else(|| "expected a share such as 5% or 0.05".into())
}

/// Takes a whole number from 1 to `MAX`.
pub fn count<const MAX: u32>(text: &str) -> Result<std::num::NonZeroU32, String> {
    let count = text.trim().parse::<std::num::NonZeroU32>().ok().filter(|count| count.get() <= MAX);
    count.ok_or_else(|| format!("expected a whole number from 1 to {}", tailmark_util::text::grouped(MAX.into())))
}

pub fn amount(text: &str) -> Result<f64, String> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
    amount.ok_or_else(|| "expected a number, 0 or more".into())
}
