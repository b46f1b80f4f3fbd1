//! Results as plots.

pub(super) mod dots;
pub(super) mod forest;
pub(super) mod history;
pub(super) mod loads;
pub(super) mod tails;
pub(super) mod timeline;

use tailmark_analysis::result::Summary;
use tailmark_core::metric::{self, Unit};

use super::plot::{Axis, Scale, Ticks};
use crate::format_number::{span, unit, with_unit};

/// Of a metric's values, under `label`.
fn axis_of(key: &str, label: &str, scale: Scale) -> Axis {
    let is_share = metric::meaning(key).is_some_and(|meaning| meaning.unit == Unit::Share);
    let label = [label, unit(key)].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
    Axis::new(label, scale).ticked(if is_share { Ticks::Percent } else { Ticks::Numbers })
}

/// A mean with its interval.
pub(super) fn estimate(key: &str, summary: &Summary) -> String {
    let interval = summary.low.zip(summary.high).map(|(low, high)| format!(" (95%: {})", span(key, low, high)));
    with_unit(key, summary.mean) + &interval.unwrap_or_default()
}

/// A metric's name as a title, with the sign of a warning that concerns it.
pub(super) fn title_of(key: &str, sign: Option<char>) -> String {
    let label = metric::label(key);
    let is_own = metric::meaning(key).is_none();
    let (first, rest) = label.split_at(if is_own { 0 } else { label.chars().next().map_or(0, char::len_utf8) });
    format!("{}{rest}{}", first.to_uppercase(), sign.map(|sign| format!(" {sign}")).unwrap_or_default())
}
