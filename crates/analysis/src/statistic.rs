//! What a latency's statistic, such as its p95, means for a set of values.

use tailmark_core::metric::Stat;
use tailmark_stats::{Sorted, samples_to_bound};

pub(crate) trait Statistic {
    fn of(self, values: &Sorted) -> f64;

    /// The share of the values that may lie above it.
    fn tail_share(self) -> f64;

    /// The fewest values that pin it. 0 unless it is a percentile.
    fn min_samples(self) -> u64;
}

impl Statistic for Stat {
    fn of(self, values: &Sorted) -> f64 {
        match self {
            Self::Mean => values.mean(),
            Self::Percentile(rank) => values.quantile(rank / 100.0),
            Self::Max => values.max(),
        }
    }

    fn tail_share(self) -> f64 {
        if let Self::Percentile(rank) = self { 1.0 - rank / 100.0 } else { 0.0 }
    }

    fn min_samples(self) -> u64 {
        if let Self::Percentile(rank) = self { samples_to_bound(rank / 100.0) } else { 0 }
    }
}
