//! What a latency's statistic, such as its p95, means for a set of values.

use tailmark_core::metric::Stat;
use tailmark_stats::{Sorted, samples_to_bound};

pub(crate) fn statistic(stat: Stat, values: &Sorted) -> f64 {
    match stat {
        Stat::Mean => values.mean(),
        Stat::Percentile(rank) => values.quantile(rank / 100.0),
        Stat::Max => values.max(),
    }
}

/// The share of the values that may lie above it.
pub(crate) fn tail_share(stat: Stat) -> f64 {
    if let Stat::Percentile(rank) = stat { 1.0 - rank / 100.0 } else { 0.0 }
}

/// The fewest values that pin it. 0 unless it is a percentile.
pub fn min_samples(stat: Stat) -> u64 {
    if let Stat::Percentile(rank) = stat { samples_to_bound(rank / 100.0) } else { 0 }
}
