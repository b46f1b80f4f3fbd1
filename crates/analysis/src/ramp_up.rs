//! How long traffic takes to fill a server. Until it has, the load is lighter than planned.

use tailmark_core::{Nanos, Plan, RunLength};

/// This much of a window may pass before the server is half way to that time.
const EARLY_SHARE: f64 = 0.05;

/// With room to spare. `turns` is the plan's mean, and `reply` the time from a first token to the last.
pub(crate) fn fill_time(plan: &Plan, turns: f64, reply: Nanos) -> Nanos {
    let (think, reply) = (plan.mean_think().secs(), reply.secs());
    let later_turns = f64::from(plan.max_turns()).min(2.0 * turns) - 1.0;
    let of_sessions = match plan.shape.rate() {
        _ if plan.steady_state().is_some() => 0.0,
        Some(_) => 1.25 * later_turns * (think + reply),
        // A closed loop has all its users from the start, who only need to fall out of step.
        None => 3.0 * think,
    };
    Nanos::from_secs_f64((of_sessions + 2.0 * reply).ceil())
}

/// Whether the plan's warm-up is long enough. A set number of requests is taken as it is.
pub fn fills(plan: &Plan, fill: Nanos) -> bool {
    let RunLength::Time(window) = plan.length else { return true };
    let warmup = match (plan.warmup, plan.shape.rate()) {
        (RunLength::Time(span), _) => span.secs(),
        (RunLength::Requests(count), Some(rate)) => count as f64 / rate / plan.mean_turns(),
        (RunLength::Requests(count), None) if Some(count) >= plan.shape.width().map(u64::from) => f64::MAX,
        (RunLength::Requests(_), None) => 0.0,
    };
    // A second is the least that `fill_time` gives.
    warmup + EARLY_SHARE * window.secs() >= (fill.secs() - 1.0) / 2.0
}

/// `plan`, with a longer warm-up if it needs one.
pub fn filled(plan: Plan, fill: Nanos) -> Plan {
    let fill = fill.max(fill_time(&plan, plan.mean_turns(), Nanos::ZERO));
    if fills(&plan, fill) { plan } else { Plan { warmup: RunLength::Time(fill), ..plan } }
}
