//! Bounds on what a command may spend.

use tailmark::Limits;
use tailmark_core::{Budget, ErrorLimit, Nanos, Prices, Threshold};

use super::{amount, share};

#[derive(clap::Args)]
#[command(next_help_heading = "Guards")]
pub struct GuardFlags {
    /// Print the requests, tokens, time and cost of the plan, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Stop after this long, and keep what was measured
    #[arg(long, value_name = "T", value_parser = Nanos::positive)]
    pub max_time: Option<Nanos>,
    /// Send no request that could take prompt and output tokens together past this
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_total_tokens: Option<u64>,
    /// Send no request that could take the cost past this many dollars
    #[arg(long, value_name = "DOLLARS", value_parser = amount, requires_all = ["input_price", "output_price"])]
    max_cost: Option<f64>,
    /// Dollars for a million prompt tokens
    #[arg(long, value_name = "DOLLARS", value_parser = amount, requires = "output_price")]
    input_price: Option<f64>,
    /// Dollars for a million output tokens
    #[arg(long, value_name = "DOLLARS", value_parser = amount, requires = "input_price")]
    output_price: Option<f64>,
    /// Stop when more than this share of a run's requests has failed [default: past 5%, finish and exit with 4]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_error_rate: Option<f64>,
}

impl GuardFlags {
    pub fn prices(&self) -> Option<Prices> {
        self.input_price.zip(self.output_price).map(|(input, output)| Prices { input, output })
    }

    pub fn error_limit(&self, gate: &[Threshold]) -> Option<ErrorLimit> {
        ErrorLimit::chosen(self.max_error_rate, gate)
    }

    pub fn guards(&self) -> Limits {
        let prices = self.prices().unwrap_or_default();
        let budget = Budget { max_tokens: self.max_total_tokens, max_cost: self.max_cost, prices, ..Budget::default() };
        Limits { budget, max_time: self.max_time, max_error_rate: self.max_error_rate }
    }
}
