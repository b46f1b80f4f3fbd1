//! What requests cost, and how much of it a command may spend.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Stop;

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    pub prompt_tokens: u64,
    pub output_tokens: u64,
}

impl Spend {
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
        Self {
            prompt_tokens: self.prompt_tokens.saturating_sub(earlier.prompt_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
        }
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens.saturating_add(more.prompt_tokens),
            output_tokens: self.output_tokens.saturating_add(more.output_tokens),
        }
    }
}

/// A request is charged in full before it is sent, so requests in flight can't carry the total past a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    pub prices: Prices,
    pub spent: Spend,
}

impl Budget {
    /// This `share` of what is left, with nothing spent.
    pub fn part(self, share: f64) -> Self {
        Self {
            max_tokens: self.max_tokens.map(|all| (all.saturating_sub(self.spent.tokens()) as f64 * share) as u64),
            max_cost: self.max_cost.map(|all| (all - self.spent.cost(self.prices)).max(0.0) * share),
            spent: Spend::default(),
            ..self
        }
    }

    /// Charges `spend`, or names the limit that it would pass.
    pub fn reserve(&mut self, spend: Spend) -> Result<(), Stop> {
        let total = self.spent.plus(spend);
        if self.max_tokens.is_some_and(|limit| total.tokens() > limit) {
            return Err(Stop::MaxTotalTokens);
        }
        if self.max_cost.is_some_and(|limit| total.cost(self.prices) > limit) {
            return Err(Stop::MaxCost);
        }
        self.spent = total;
        Ok(())
    }

    /// Replaces a reservation with what was really used.
    pub fn settle(&mut self, reserved: Spend, used: Spend) {
        self.spent = self.spent.plus(used);
        self.spent.prompt_tokens -= reserved.prompt_tokens;
        self.spent.output_tokens -= reserved.output_tokens;
    }
}
