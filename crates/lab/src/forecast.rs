//! What a plan will send, worked out without sending it.

use tailmark_record::{Extent, Forecast, Plan, Prices, Spend};

/// Counts are expected values where arrivals or lengths are drawn at random.
pub fn forecast(plan: &Plan, prices: Option<Prices>) -> Forecast {
    let rate = plan.shape.rate();
    let requests_of = |extent| match extent {
        Extent::Requests(count) => Some(count as f64),
        Extent::Time(span) if span.is_zero() => Some(0.0),
        Extent::Time(span) => rate.map(|rate| rate * span.secs()),
    };
    let seconds_of = |extent| match extent {
        Extent::Requests(0) => Some(0.0),
        Extent::Requests(count) => rate.map(|rate| count as f64 / rate),
        Extent::Time(span) => Some(span.secs()),
    };
    let runs = f64::from(plan.repeat.get());
    let total = |of: &dyn Fn(Extent) -> Option<f64>| Some((of(plan.warmup)? + of(plan.length)?) * runs);
    let requests = total(&requests_of).map(f64::round);
    let (prompt_tokens, output_tokens) = plan.mean_tokens();
    let spend = requests.map(|requests| Spend {
        prompt_tokens: (requests * prompt_tokens) as u64,
        output_tokens: (requests * output_tokens) as u64,
    });
    Forecast {
        requests: requests.map(|requests| requests as u64),
        prompt_tokens: spend.map(|spend| spend.prompt_tokens),
        output_tokens: spend.map(|spend| spend.output_tokens),
        duration_s: total(&seconds_of).map(|seconds| seconds + (runs - 1.0) * plan.cooldown.secs()),
        cost: spend.zip(prices).map(|(spend, prices)| spend.cost(prices)),
    }
}
