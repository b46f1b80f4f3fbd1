//! A candidate against its baseline.

mod answer;
pub(super) mod page;
mod several;
mod tables;

pub use answer::answer;
pub(super) use answer::{changed, named, setting_change, unmarked_answer};
pub(super) use several::overview;
pub use several::{answer_of_several, several};
pub use tables::main_keys;
pub(super) use tables::{brief_table, changes, details, gate, heading, metrics, names, verdict};
use tables::{request_classes, shown_keys};
use tailmark_analysis::result::Comparison;

use crate::model::Document;

/// The answer and the table. Without `all_metrics`, a minor metric is shown only where it says something new.
pub fn result(it: &Comparison, all_metrics: bool) -> Document {
    stack![answer(it), evidence(it, all_metrics)]
}

/// All but the answer.
pub(super) fn evidence(it: &Comparison, all_metrics: bool) -> Document {
    brief_table(it, all_metrics).abridging(details(it, all_metrics))
}
