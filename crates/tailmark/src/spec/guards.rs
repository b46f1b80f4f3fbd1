//! Bounds on what a command may spend.

use tailmark_core::{Budget, ErrorLimit, Nanos, Prices, Threshold};
use tailmark_util::ParseResult;

use super::parse::{amount, share};
use crate::Limits;

crate::spec! {
    /// Bounds on what a command may spend.
    pub struct GuardSpec in "Guards" {
        /// Print the requests, tokens, time and cost of the plan, and send nothing
        dry_run: bool = key(CommandLine, Harmless);
        /// Stop after this long, and keep what was measured
        max_time: Option<Nanos> as Nanos::positive = key(Guard, Harmless).value("T").per_experiment();
        /// Stop before prompt and output tokens together could exceed this
        max_total_tokens: Option<u64> as positive = key(Guard, Harmless).value("N");
        /// Stop before the cost could exceed this many dollars
        max_cost: Option<f64> as amount = key(Guard, Harmless).value("DOLLARS")
            .requires(&["input-price", "output-price"]);
        /// Dollars for a million prompt tokens
        input_price: Option<f64> as amount = key(Guard, Harmless).value("DOLLARS").requires(&["output-price"]);
        /// Dollars for a million output tokens
        output_price: Option<f64> as amount = key(Guard, Harmless).value("DOLLARS").requires(&["input-price"]);
        /// Stop when more than this share of a run's requests has failed [default: over 5%, finish and exit with 4]
        max_error_rate: Option<f64> as share = key(Guard, Harmless).value("SHARE");
    }
}

fn positive(text: &str) -> ParseResult<u64> {
    text.parse().ok().filter(|count| *count > 0).ok_or_else(|| "expected a whole number above 0".into())
}

impl GuardSpec {
    /// The prices of tokens, where both are given.
    pub fn prices(&self) -> Option<Prices> {
        self.input_price.zip(self.output_price).map(|(input, output)| Prices { input, output })
    }

    /// The share of failures that a run may have, by these settings or by the `gate`.
    pub fn error_limit(&self, gate: &[Threshold]) -> Option<ErrorLimit> {
        ErrorLimit::chosen(self.max_error_rate, gate)
    }

    /// As a runner enforces them.
    pub fn guards(&self) -> Limits {
        let prices = self.prices().unwrap_or_default();
        let budget = Budget { max_tokens: self.max_total_tokens, max_cost: self.max_cost, prices, ..Budget::default() };
        Limits { budget, max_time: self.max_time, max_error_rate: self.max_error_rate }
    }
}
