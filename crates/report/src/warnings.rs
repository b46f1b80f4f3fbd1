//! Warnings, each kind once.

use tailmark_record::text::printable;
use tailmark_record::{Measurement, Warning};

use crate::paint::{BAD, CAUTION, paint};

fn line(warning: &Warning, place: &str) -> String {
    let label = if warning.code.invalidates() { paint(BAD, "invalid") } else { paint(CAUTION, "warning") };
    format!("{label}{place}: {}\n", printable(&warning.message, 1000))
}

pub fn warning_lines(warnings: &[Warning]) -> String {
    warnings.iter().map(|warning| line(warning, "")).collect()
}

/// Where several runs have a warning of one kind, the first one's words stand for all.
pub fn run_warnings(measurement: &Measurement) -> String {
    let kinds = Warning::by_kind((1..).zip(&measurement.runs));
    let place = |runs: &[usize]| match runs {
        _ if measurement.runs.len() == 1 => String::new(),
        [only] => format!(" (run {only})"),
        [first, ..] if runs.len() == measurement.runs.len() => format!(" (run {first}, and all others)"),
        _ => format!(" (run {}, and {} more)", runs[0], runs.len() - 1),
    };
    kinds.iter().map(|(warning, runs)| line(warning, &place(runs))).collect()
}
