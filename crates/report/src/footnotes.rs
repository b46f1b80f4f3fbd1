//! Signs that carry a warning to the figures that it concerns.

use tailmark_core::{Warning, WarningCode};

use crate::paint::{DIM, paint};

const THIN: char = '*';
const WARNED: char = '!';

pub(crate) fn mark<'a>(warnings: impl IntoIterator<Item = &'a Warning>, key: &str) -> Option<char> {
    let concerning = warnings.into_iter().filter(|warning| warning.metrics.iter().any(|metric| metric == key));
    let sign = |warning: &Warning| match warning.code {
        WarningCode::FewSamples => Some(THIN),
        // Tables show modes themselves.
        WarningCode::Modes => None,
        _ => Some(WARNED),
    };
    concerning.filter_map(sign).min()
}

pub(crate) fn thin(is_thin: bool) -> Option<char> {
    is_thin.then_some(THIN)
}

/// A line for the signs that were used, or nothing.
pub(crate) fn legend(used: &[Option<char>]) -> String {
    let notes = [(THIN, "rests on too few requests"), (WARNED, "see the warnings")];
    let notes =
        notes.iter().filter(|(sign, _)| used.contains(&Some(*sign))).map(|(sign, note)| format!("{sign} {note}"));
    let line = notes.collect::<Vec<_>>().join("   ");
    if line.is_empty() { line } else { format!("{}\n", paint(DIM, line)) }
}
