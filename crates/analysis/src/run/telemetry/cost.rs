//! What a run's tokens and requests cost.

use tailmark_core::{Plan, TokenUsage, metric};

use crate::result::Metrics;

/// With both kinds of price, the cost is the sum.
pub(super) fn report(plan: &Plan, metrics: &mut Metrics) {
    let telemetry = &plan.telemetry;
    let successes = [metric::ERRORS, metric::UNFINISHED, metric::HUNG_UP]
        .iter()
        .fold(metrics.count(metric::REQUESTS), |left, key| left - metrics.count(key));
    let units = [
        (metric::COST_PER_MTOK, 1e6, metric::THROUGHPUT, metrics.get(metric::OUTPUT_TOKENS)),
        (metric::COST_PER_1K_REQUESTS, 1e3, metric::REQUEST_RATE, Some(successes as f64)),
    ];
    for (key, scale, rate, count) in units {
        let of_time =
            telemetry.gpu_price.map(|hourly| Some(hourly * metrics.get(metric::GPUS)? / 3600.0 / metrics.get(rate)?));
        let of_tokens = telemetry.token_prices.map(|prices| {
            let prompt_tokens = metrics.get(metric::PROMPT_TOKENS)? as u64;
            let output_tokens =
                metrics.get(metric::OUTPUT_TOKENS).or((!plan.target.api.generates()).then_some(0.0))? as u64;
            Some(TokenUsage { prompt_tokens, output_tokens }.cost(prices) / count?)
        });
        let each = of_time.into_iter().chain(of_tokens).reduce(|a, b| Some(a? + b?)).flatten();
        metrics.set(key, each.map(|dollars| dollars * scale));
    }
}
