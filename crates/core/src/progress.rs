//! What a measurement will take, and how far it has come.

use serde::Serialize;

use crate::{Budget, Nanos, Phase};

/// Over all runs, with their warm-up. A value is `None` where it depends on the server's speed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DryRunEstimate {
    pub requests: Option<u64>,
    pub prompt_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Without the wait for each run's last replies.
    pub duration_s: Option<f64>,
    /// In dollars; also `None` without prices.
    pub cost: Option<f64>,
}

/// The answer to `--dry-run`.
#[derive(Serialize)]
pub struct DryRun {
    #[serde(flatten)]
    pub estimate: DryRunEstimate,
    pub upper_bound: Option<UpperBound>,
}

impl DryRunEstimate {
    /// A load with images has none, since only the server can count their tokens.
    pub fn upper_bound(&self, has_images: bool) -> Option<UpperBound> {
        let tokens = self.prompt_tokens?.saturating_add(self.output_tokens?) as f64 * Budget::MAX_TIMES_ESTIMATE;
        let cost = self.cost.map(|cost| cost * Budget::MAX_TIMES_ESTIMATE);
        (!has_images).then_some(UpperBound { tokens: tokens as u64, cost })
    }

    pub fn dry_run(self, has_images: bool) -> DryRun {
        DryRun { estimate: self, upper_bound: self.upper_bound(has_images) }
    }
}

/// What a command may spend by default, on a server that stalls, is overloaded, or ignores the limit on tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct UpperBound {
    pub tokens: u64,
    pub cost: Option<f64>,
}

impl UpperBound {
    /// `None` if any has no bound.
    pub fn sum(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let parts: Vec<_> = parts.into_iter().collect::<Option<_>>()?;
        Some(Self {
            tokens: parts.iter().map(|it| it.tokens).fold(0, u64::saturating_add),
            cost: parts.iter().map(|it| it.cost).sum(),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// From 0.
    pub run: u32,
    pub runs: u32,
    pub phase: Phase,
    /// Since the run began.
    pub now: Nanos,
    /// Of the present phase, from 0 to 1.
    pub done: f64,
    pub in_flight: u64,
    /// Of the present run, in any phase.
    pub finished: u64,
    pub errors: u64,
    pub output_tokens: u64,
}
