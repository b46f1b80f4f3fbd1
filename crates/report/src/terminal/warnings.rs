//! Warnings, each kind once.

use std::collections::BTreeSet;

use tailmark_analysis::result::{Run, RunResult, TooManyErrors};
use tailmark_core::Warning;
use tailmark_util::text::printable;

use crate::paint::{BAD, CAUTION, paint};

pub(crate) fn line(warning: &Warning, place: &str) -> String {
    let label = if warning.code.invalidates() { paint(BAD, "invalid") } else { paint(CAUTION, "warning") };
    format!("{label}{place}: {}\n", printable(&warning.message, 1000))
}

pub fn warning_lines(warnings: &[Warning]) -> String {
    warnings.iter().map(|warning| line(warning, "")).collect()
}

pub(crate) fn errors_line(place: &str, errors: TooManyErrors) -> String {
    format!("{} {place}{errors}; --max-error-rate sets another limit\n", paint(BAD, "Too many errors:"))
}

/// The worst warning of each kind among runs that each have the name of their place.
pub(crate) fn placed_warnings(runs: &[(String, &Run)]) -> String {
    let place = |numbers: &[usize]| {
        let names: BTreeSet<_> = numbers.iter().map(|number| &runs[*number].0).collect();
        let worst = &runs[numbers[0]].0;
        if names.len() == 1 { format!(" ({worst})") } else { format!(" ({worst}, and {} more)", names.len() - 1) }
    };
    let kinds = tailmark_analysis::result::worst_warnings(runs.iter().map(|(_, run)| *run).enumerate());
    kinds.iter().map(|(warning, numbers)| line(warning, &place(numbers))).collect()
}

/// Where several runs have a warning of one kind, the worst one's words stand for all.
pub fn run_warnings(measurement: &RunResult) -> String {
    let kinds = tailmark_analysis::result::worst_warnings((1..).zip(&measurement.runs));
    let place = |runs: &[usize]| match runs {
        _ if measurement.runs.len() == 1 => String::new(),
        [only] => format!(" (run {only})"),
        [worst, ..] if runs.len() == measurement.runs.len() => format!(" (run {worst}, and all others)"),
        _ => format!(" (run {}, and {} more)", runs[0], runs.len() - 1),
    };
    kinds.iter().map(|(warning, runs)| line(warning, &place(runs))).collect()
}
