//! The rule by which every gate sets a change against a limit.
//!
//! A gate fails when the change is significant and its estimate is past the limit. It passes when the change's upper
//! bound is inside the limit. Anything else is inconclusive. Changes and limits are signed so that larger is worse.

use crate::sample::{Interval, least_size};

/// The normal quantile for the 80% chance with which a sample of the size that is asked for should decide.
pub const POWER: f64 = 0.84;

/// How much worse something got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Worsening {
    pub estimate: f64,
    /// One-sided. `None` where the sample can't show its noise.
    pub bound: Option<f64>,
    /// It is above 0 by more than noise.
    pub is_significant: bool,
}

/// How a [`Worsening`] stands against a limit. A number is its bound. The last three are inconclusive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateDecision {
    Fail,
    Pass(f64),
    /// The estimate is past the limit, and is not significant.
    MayBeNoise(f64),
    /// The estimate is inside the limit, and the bound is past it.
    MayExceed(f64),
    Untestable,
}

impl Worsening {
    pub fn against(self, limit: f64) -> GateDecision {
        let is_past = self.estimate > limit;
        match self.bound {
            _ if is_past && self.is_significant => GateDecision::Fail,
            Some(bound) if bound <= limit => GateDecision::Pass(bound),
            Some(bound) if is_past => GateDecision::MayBeNoise(bound),
            Some(bound) => GateDecision::MayExceed(bound),
            None => GateDecision::Untestable,
        }
    }
}

/// The least sample size, up to `max`, that would likely decide a gate if the estimate and the noise stay as they are.
///
/// `project` gives the one-sided bounds at a size, with the estimate moved by a number of standard errors.
pub fn size_to_decide(estimate: f64, limit: f64, max: u64, project: impl Fn(f64, f64) -> Interval) -> Option<u64> {
    least_size(max, |n| if estimate > limit { project(n, -POWER).low > 0.0 } else { project(n, POWER).high <= limit })
}
