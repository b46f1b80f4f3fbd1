//! What a plan will send, worked out without sending it.

use tailmark_record::{Extent, Forecast, Lane, Nanos, Plan, Prices, Spend};

/// Requests a second, where the plan sets them.
fn rate(plan: &Plan, lane: Lane) -> Option<f64> {
    let of_course =
        plan.course.as_ref().map(|course| if lane == Lane::Warmup { course.first() } else { course.mean() });
    plan.shape.rate().map(|rate| of_course.unwrap_or(rate) * plan.mean_turns())
}

fn extent(plan: &Plan, lane: Lane) -> Extent {
    if lane == Lane::Warmup { plan.warmup } else { plan.length }
}

/// In one run's warm-up, or in its window.
pub(crate) fn requests(plan: &Plan, lane: Lane) -> Option<f64> {
    match extent(plan, lane) {
        Extent::Requests(count) => Some(count as f64),
        Extent::Time(span) if span.is_zero() => Some(0.0),
        Extent::Time(span) => rate(plan, lane).map(|rate| rate * span.secs()),
    }
}

pub(crate) fn seconds(plan: &Plan, lane: Lane) -> Option<f64> {
    match extent(plan, lane) {
        Extent::Requests(0) => Some(0.0),
        Extent::Requests(count) => rate(plan, lane).map(|rate| count as f64 / rate),
        Extent::Time(span) => Some(span.secs()),
    }
}

/// From the start of one run of a shard to that of the next, with room for the last replies. `None` where a run's time
/// depends on the server's speed.
pub fn usual_run_every(plan: &Plan) -> Option<Nanos> {
    const LEAST_ROOM_S: f64 = 10.0;
    let planned = seconds(plan, Lane::Warmup)? + seconds(plan, Lane::Main)?;
    Some(Nanos::from_secs_f64((planned + LEAST_ROOM_S.max(planned / 2.0)).ceil()) + plan.cooldown)
}

/// Counts are expected values where arrivals or lengths are drawn at random.
pub fn forecast(plan: &Plan, prices: Option<Prices>) -> Forecast {
    let runs = f64::from(plan.repeat.get());
    let total = |of: fn(&Plan, Lane) -> Option<f64>| Some((of(plan, Lane::Warmup)? + of(plan, Lane::Main)?) * runs);
    let requests = total(requests).map(f64::round);
    let (prompt_tokens, output_tokens) = plan.mean_tokens();
    let spend = requests.map(|requests| Spend {
        prompt_tokens: (requests * prompt_tokens).round() as u64,
        output_tokens: (requests * output_tokens).round() as u64,
    });
    Forecast {
        requests: requests.map(|requests| requests as u64),
        prompt_tokens: spend.map(|spend| spend.prompt_tokens),
        output_tokens: spend.map(|spend| spend.output_tokens),
        duration_s: total(seconds).map(|seconds| match plan.timetable() {
            Some(timetable) => seconds / runs + (runs - 1.0) * timetable.run_every.secs(),
            None => seconds + (runs - 1.0) * plan.cooldown.secs(),
        }),
        cost: spend.zip(prices).map(|(spend, prices)| spend.cost(prices)),
    }
}
