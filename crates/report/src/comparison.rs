//! One result against another.

use tailmark_record::{Comparison, Verdict, metric};

use crate::figure::{NONE, number, signed_percent, with_unit};
use crate::paint::{BAD, BOLD, GOOD};
use crate::table::{Cell, Table};

pub fn comparison(comparison: &Comparison) -> String {
    let mut table = Table::new(&[0, 5]);
    table.styled_row(BOLD, ["metric", "baseline", "current", "delta", "95% interval", "verdict"]);
    for (key, change) in &comparison.metrics {
        let delta = |delta: f64| if change.absolute { number(delta) } else { signed_percent(delta) };
        let interval = change.low.zip(change.high).map(|(low, high)| format!("{} to {}", delta(low), delta(high)));
        let verdict = match change.verdict {
            Verdict::Same => Cell::from("same"),
            Verdict::Better => Cell::styled(GOOD, "better (significant)"),
            Verdict::Worse => Cell::styled(BAD, "worse (significant)"),
            Verdict::Inconclusive => Cell::from("not significant"),
        };
        let figures = [with_unit(key, change.baseline), with_unit(key, change.current), delta(change.delta)];
        let cells = [metric::label(key)].into_iter().chain(figures).chain([interval.unwrap_or(NONE.into())]);
        table.row(cells.map(Cell::from).chain([verdict]));
    }
    table.to_string()
}
