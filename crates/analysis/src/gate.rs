//! The words for a gate's decision, which runs, capacities and evals share.

use tailmark_core::GateOutcome::{self, Fail, Inconclusive, Pass};
use tailmark_stats::GateDecision;

/// `shown` formats a change on the scale of the `estimate` and the `limit`.
pub(crate) fn explain(
    decision: GateDecision,
    estimate: f64,
    limit: f64,
    shown: impl Fn(f64) -> String,
) -> (GateOutcome, String) {
    let (seen, limit) = (shown(estimate), format!("the limit of {}", shown(limit)));
    match decision {
        GateDecision::Fail => (Fail, format!("{seen} is significant, and past {limit}")),
        GateDecision::Pass(bound) => (Pass, format!("{seen}, and at worst {}: inside {limit}", shown(bound))),
        GateDecision::MayBeNoise(_) => (Inconclusive, format!("{seen} is past {limit}, but may be noise")),
        GateDecision::MayExceed(bound) => {
            (Inconclusive, format!("{seen}, but it may be {}, past {limit}", shown(bound)))
        }
        GateDecision::Untestable => {
            (Inconclusive, format!("{seen}, and these runs can't show how much of that is noise"))
        }
    }
}
