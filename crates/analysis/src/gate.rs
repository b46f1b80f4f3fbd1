//! The words for a gate's decision, which runs, capacities and evals share.

use tailmark_core::GateOutcome::{self, Fail, Inconclusive, Pass};
use tailmark_stats::GateDecision;
use tailmark_util::text::signed_percent;

/// The scale on which a limit is tested: logarithms, or differences for a metric that can be 0. Larger is worse.
#[derive(Clone, Copy)]
pub(crate) struct GateScale {
    pub limit: f64,
    /// 1 where a rise is worse, else −1.
    pub sign: f64,
    is_absolute: bool,
}

impl GateScale {
    /// `limit` is a share of the `baseline`, with the sign of a worsening.
    pub fn new(limit: f64, is_absolute: bool, baseline: f64) -> Self {
        let size = if is_absolute { limit * baseline } else { limit.ln_1p() };
        Self { limit: size.abs(), sign: limit.signum(), is_absolute }
    }

    pub fn shown(self, value: f64) -> String {
        let change = self.sign * value;
        if self.is_absolute { format!("{change:+.4}") } else { signed_percent(change.min(700.0).exp_m1()) }
    }
}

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
