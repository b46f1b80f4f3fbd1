//! What part a metric plays in a verdict, and warnings that name metrics.

use tailmark_core::metric::{self, Direction, LatencyMetric};
use tailmark_core::{Warning, WarningCode as Code};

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

/// A warning about these metrics, if there are any. They are listed in place of `{metrics}` in the message.
pub(crate) fn warn_about<'a>(code: Code, keys: impl IntoIterator<Item = &'a String>, message: &str) -> Option<Warning> {
    let keys = Vec::from_iter(keys);
    let message = message.replace("{metrics}", &metric::listed(keys.clone()));
    (!keys.is_empty()).then(|| Warning::new(code, message).about(keys))
}
