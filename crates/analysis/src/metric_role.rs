//! What part a metric plays in a verdict.

use tailmark_core::metric::{self, Direction, LatencyMetric};

/// In a table of more metrics than this, only the headline ones are main.
const SMALL_TABLE: usize = 16;

/// Whether `key`, in a table of this many `metrics`, is always shown and gets the larger part of a test's level.
pub(crate) fn is_main(key: &str, metrics: usize) -> bool {
    let is_headline =
        || [metric::GOODPUT, metric::ERROR_RATE].contains(&key) || metric::headlines().iter().any(|it| it == key);
    metric::is_merit(key) && (metrics <= SMALL_TABLE || metric::meaning(key).is_none() || is_headline())
}

/// By its name, which may be that of a table's column.
pub(crate) fn is_latency(key: &str) -> bool {
    let is_waste = ["error", "fail", "cost"].iter().any(|word| key.contains(word));
    key.parse::<LatencyMetric>().is_ok() || (metric::direction(key) == Some(Direction::Lower) && !is_waste)
}

/// Whether a metric that `rises`, or else falls, gets better. Less is better where nothing says otherwise.
pub(crate) fn is_gain(key: &str, rises: bool) -> bool {
    rises == (metric::direction(key) == Some(Direction::Higher))
}
