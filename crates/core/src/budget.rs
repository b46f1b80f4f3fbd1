//! What requests cost, and how much of it a command may spend.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::StopReason;

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TokenUsage {
    pub prompt_tokens: u64,
    pub output_tokens: u64,
}

impl TokenUsage {
    pub fn new(prompt_tokens: u32, output_tokens: u32) -> Self {
        Self { prompt_tokens: prompt_tokens.into(), output_tokens: output_tokens.into() }
    }

    pub fn tokens(self) -> u64 {
        self.prompt_tokens.saturating_add(self.output_tokens)
    }

    pub fn cost(self, prices: Prices) -> f64 {
        (self.prompt_tokens as f64 * prices.input + self.output_tokens as f64 * prices.output) / 1e6
    }

    pub fn less(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    pub fn times(self, factor: f64) -> Self {
        let scaled = |tokens: u64| (tokens as f64 * factor) as u64;
        Self { prompt_tokens: scaled(self.prompt_tokens), output_tokens: scaled(self.output_tokens) }
    }

    /// The larger of each count.
    pub fn max(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    pub fn plus(self, more: Self) -> Self {
        self.combine(more, u64::saturating_add)
    }

    fn combine(self, Self { prompt_tokens, output_tokens }: Self, by: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            prompt_tokens: by(self.prompt_tokens, prompt_tokens),
            output_tokens: by(self.output_tokens, output_tokens),
        }
    }
}

/// A request is charged in full before it is sent, so requests in flight can't carry the total past a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    pub prices: Prices,
    /// With what is reserved for the requests in flight.
    pub spent: TokenUsage,
    /// The most that the server has billed one request beyond what it asked for. Any request in flight may do the same.
    pub excess: TokenUsage,
    pub in_flight: u64,
    /// Applies where the user has set no limit.
    pub default_limit: Option<TokenUsage>,
}

impl Budget {
    /// By default a command spends no more than this many times the dry run's estimate.
    pub const MAX_TIMES_ESTIMATE: f64 = 2.0;
    /// The requests that a command may send before it measures.
    pub const MAX_CHECKS: u64 = 3;
    /// A server that adds less than this share to its replies keeps a run inside that bound.
    const HARMLESS_EXCESS: f64 = 0.05;

    /// From here on, a default limit applies if the server ignores the limit on tokens. `estimate` is for `requests`
    /// that began when `spent_before` was spent.
    pub fn limit_if_overbilled(&mut self, spent_before: TokenUsage, estimate: TokenUsage, requests: f64) {
        if self.excess.output_tokens as f64 * requests > Self::HARMLESS_EXCESS * estimate.output_tokens as f64 {
            // The checks are in no estimate, and such a server bills them like any request.
            let checks = self.excess.times(Self::MAX_CHECKS as f64);
            let own = spent_before.plus(estimate.times(Self::MAX_TIMES_ESTIMATE)).less(checks);
            self.default_limit = self.default_limit.filter(|limit| limit.tokens() < own.tokens()).or(Some(own));
        }
    }

    /// This `share` of what is left, with nothing spent.
    pub fn part(self, share: f64) -> Self {
        Self {
            max_tokens: self.max_tokens.map(|all| (all.saturating_sub(self.spent.tokens()) as f64 * share) as u64),
            max_cost: self.max_cost.map(|all| (all - self.spent.cost(self.prices)).max(0.0) * share),
            default_limit: self.default_limit.map(|all| all.less(self.spent).times(share)),
            spent: TokenUsage::default(),
            ..self
        }
    }

    /// Charges `spend`, or names the limit that it would pass.
    pub fn reserve(&mut self, spend: TokenUsage) -> Result<(), StopReason> {
        let total = self.spent.plus(spend).plus(self.excess.times((self.in_flight + 1) as f64));
        if self.max_tokens.is_some_and(|limit| total.tokens() > limit) {
            return Err(StopReason::MaxTotalTokens);
        }
        if self.max_cost.is_some_and(|limit| total.cost(self.prices) > limit) {
            return Err(StopReason::MaxCost);
        }
        let is_past =
            |limit: TokenUsage| total.tokens() > limit.tokens() || total.cost(self.prices) > limit.cost(self.prices);
        if self.max_tokens.is_none() && self.max_cost.is_none() && self.default_limit.is_some_and(is_past) {
            return Err(StopReason::TwiceEstimate);
        }
        self.spent = self.spent.plus(spend);
        self.in_flight += 1;
        Ok(())
    }

    /// Replaces a reservation with what was really used.
    pub fn settle(&mut self, reserved: TokenUsage, used: TokenUsage) {
        self.spent = self.spent.plus(used).less(reserved);
        self.excess = self.excess.max(used.less(reserved));
        self.in_flight -= 1;
    }
}
