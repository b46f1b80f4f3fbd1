//! What a plan will send, worked out without sending it.

use tailmark_core::{DryRunEstimate, Nanos, Plan, Prices, RequestStream};

fn seconds_per_run(plan: &Plan) -> Option<f64> {
    Some(plan.seconds_of(RequestStream::Warmup)? + plan.seconds_of(RequestStream::Main)?)
}

/// From the start of one run of a shard to that of the next, with room for the last replies. `None` where a run's time
/// depends on the server's speed.
pub(crate) fn default_run_every(plan: &Plan) -> Option<Nanos> {
    const MIN_ROOM_S: f64 = 10.0;
    let planned = seconds_per_run(&plan.longest())?;
    Some(Nanos::from_secs_f64((planned + MIN_ROOM_S.max(planned / 2.0)).ceil()) + plan.cooldown)
}

/// Counts are expected values where arrivals or lengths are drawn at random. A length that has yet to be chosen counts
/// as the longest, with its pilot.
pub fn forecast(plan: &Plan, prices: Option<Prices>) -> DryRunEstimate {
    let (pilot_secs, plan) = (plan.pilot_time().secs(), &plan.longest());
    let of_pilot = pilot_secs * plan.rate_in(RequestStream::Main).unwrap_or(0.0);
    let runs = f64::from(plan.repeat.get());
    let requests = plan.requests_per_run().map(|requests| (requests * runs + of_pilot).round());
    let ((priming_requests, priming_tokens), primings) = (plan.priming(), runs + f64::from(pilot_secs > 0.0));
    let spend = requests.map(|requests| plan.tokens_of(requests).plus(priming_tokens.times(primings)));
    DryRunEstimate {
        requests: requests.map(|requests| (requests + priming_requests * primings).round() as u64),
        prompt_tokens: spend.map(|spend| spend.prompt_tokens),
        output_tokens: spend.map(|spend| spend.output_tokens),
        duration_s: seconds_per_run(plan).map(|seconds| match plan.timetable() {
            Some(timetable) => seconds + (runs - 1.0) * timetable.run_every.secs(),
            None => pilot_secs + seconds * runs + (runs - 1.0) * plan.cooldown.secs(),
        }),
        cost: spend.zip(prices).map(|(spend, prices)| spend.cost(prices)),
    }
}
