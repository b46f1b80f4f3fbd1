//! What one limit of an SLO judges in each request of a window, as a multiple of what it allows.

use tailmark_core::metric::{Latency, Stat};
use tailmark_core::{RequestRecord, SloLimit};

use super::crossing::Demand;
use crate::RequestSummary;
use crate::statistic::tail_share;

pub(super) const MIN_REQUESTS: usize = 50;
/// With this much more than the allowed share over a limit, a window has little near the limit to learn from.
const MAX_EXCESS: f64 = 0.4;
/// The same for a mean over its limit.
const MEAN_RANGE: std::ops::Range<f64> = 0.5..3.0;
/// In a replay, the share over a limit grows with about this power of the speed, and a mean with the second.
const REPLAY_POWERS: [f64; 2] = [2.7, 1.5];

/// A limit on gaps counts each gap, so it becomes one on the mean of these values. `mean_gaps` is of all replies.
pub(super) fn value(limit: &SloLimit, record: &RequestRecord, row: &RequestSummary, mean_gaps: f64) -> Option<f64> {
    let millis = row.held_to(limit.metric.latency)?;
    let gaps = record.gaps().iter();
    match (limit.metric.latency, limit.metric.stat) {
        (Latency::Itl, _) if millis.is_infinite() => Some(millis),
        (Latency::Itl, Stat::Mean) => {
            Some(1.0 + gaps.map(|gap| gap.millis() / limit.limit.millis() - 1.0).sum::<f64>() / mean_gaps)
        }
        (Latency::Itl, stat) => {
            let over = gaps.clone().filter(|gap| **gap > limit.limit).count() as f64;
            Some(1.0 + (over / tail_share(stat) - gaps.len() as f64) / mean_gaps)
        }
        _ => Some(millis / limit.limit.millis()),
    }
}

fn demand(limit: &SloLimit) -> Demand {
    match limit.metric.stat {
        stat @ Stat::Percentile(_) if limit.metric.latency != Latency::Itl => Demand::Tail(tail_share(stat)),
        _ => Demand::Mean,
    }
}

/// One limit's values, with each failure as slow as the slowest success, and over the limit.
pub(super) struct LimitValues {
    pub key: String,
    pub demand: Demand,
    pub values: Vec<Option<f64>>,
}

impl LimitValues {
    pub fn of(limit: &SloLimit, mut values: Vec<Option<f64>>) -> Self {
        let slowest = values.iter().flatten().copied().filter(|it| it.is_finite()).fold(1.01, f64::max);
        values.iter_mut().flatten().for_each(|value| *value = value.min(slowest));
        Self { key: limit.metric.key(), demand: demand(limit), values }
    }

    fn mean_of(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.values.iter().flatten().map(|value| of(*value)).sum::<f64>() / self.values.iter().flatten().count() as f64
    }

    /// The logarithm of the speed at which a replay would just meet the limit, over this one's.
    pub fn offset_of_replay(&self) -> f64 {
        match self.demand {
            Demand::Tail(tail) => (tail / self.mean_of(|value| f64::from(value > 1.0))).ln() / REPLAY_POWERS[0],
            Demand::Mean => -self.mean_of(|value| value).ln() / REPLAY_POWERS[1],
        }
    }

    pub fn reaches_limit(&self) -> bool {
        match self.demand {
            Demand::Tail(_) => self.values.iter().flatten().any(|value| *value > 1.0),
            Demand::Mean => self.mean_of(|value| value) >= MEAN_RANGE.start,
        }
    }

    pub fn is_usable(&self) -> bool {
        self.values.iter().flatten().count() >= MIN_REQUESTS
            && match self.demand {
                Demand::Tail(tail) => self.mean_of(|value| f64::from(value > 1.0)) < tail + MAX_EXCESS,
                Demand::Mean => MEAN_RANGE.contains(&self.mean_of(|value| value)),
            }
    }
}
