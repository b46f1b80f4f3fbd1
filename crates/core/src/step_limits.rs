//! The range of engine steps over which a simulator was fitted.

use serde::{Deserialize, Serialize};

/// The most that any step of an engine held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepLimits {
    pub sequences: u32,
    pub prefill_tokens: u32,
    /// Of one sequence.
    pub context_tokens: u32,
    /// Of all its sequences together.
    pub batch_tokens: u32,
}

impl StepLimits {
    /// A straight line is trusted this far past its data.
    const SLACK: f64 = 1.25;

    pub fn join(self, other: Self) -> Self {
        Self {
            sequences: self.sequences.max(other.sequences),
            prefill_tokens: self.prefill_tokens.max(other.prefill_tokens),
            context_tokens: self.context_tokens.max(other.context_tokens),
            batch_tokens: self.batch_tokens.max(other.batch_tokens),
        }
    }

    /// Each dimension in which it is well past `fitted`: what it counts, its own size, and the fitted one.
    pub fn past(self, fitted: Self) -> impl Iterator<Item = (&'static str, u32, u32)> {
        let dimensions = [
            ("sequences in a step", self.sequences, fitted.sequences),
            ("prefill tokens in a step", self.prefill_tokens, fitted.prefill_tokens),
            ("tokens of context", self.context_tokens, fitted.context_tokens),
            ("tokens of context in a whole step", self.batch_tokens, fitted.batch_tokens),
        ];
        dimensions.into_iter().filter(|(_, own, limit)| f64::from(*own) > Self::SLACK * f64::from(*limit))
    }
}

/// How far a simulated run went outside the range that its profile was fitted on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extrapolation {
    pub fitted: StepLimits,
    pub reached: StepLimits,
    /// Of the engine's busy time.
    pub share: f64,
}
