//! Deltas with their intervals, against the gate's limits.

use tailmark_analysis::result::eval::signed_points;
use tailmark_analysis::result::{MetricChange, Verdict};
use tailmark_core::metric::ACCURACY;
use tailmark_core::{GateCheck, GateOutcome};

use super::in_rows;
use crate::format::{clause, is_suggestive, range, signed_percent, when};
use crate::model::Footnote;
use crate::model::plot::{Axis, Color, EDGE, Form, Marker, Plot, Scale, Size, Ticks};

const WIDEST_PLAIN: f64 = 2.0;

pub struct Delta<'a> {
    pub name: String,
    pub footnote: Option<Footnote>,
    pub key: &'a str,
    pub change: &'a MetricChange,
    pub check: Option<&'a GateCheck>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeltaUnit {
    /// Of the baseline.
    Share,
    /// Of all answers.
    Points,
}

fn ratio_ticks() -> Ticks {
    let changes = [-99, -90, -75, -50, -25, 0, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 100_000, 1_000_000];
    let tick =
        |change: i32| (1.0 + f64::from(change) / 100.0, if change == 0 { "0%".into() } else { format!("{change:+}%") });
    Ticks::Named(changes.map(tick).into())
}

pub fn forest(title: impl Into<String>, deltas: &[Delta], measure: DeltaUnit) -> Plot {
    let (label, ticks, shown): (_, _, fn(f64) -> String) = match measure {
        DeltaUnit::Share => ("change against the baseline", Ticks::SignedPercent, signed_percent),
        DeltaUnit::Points => ("change against the baseline, points", Ticks::SignedPoints, signed_points),
    };
    let rows = Axis::rows(deltas.iter().map(|it| it.name.clone() + &clause(" ", it.footnote, "")));
    // As ratios on a logarithmic axis, one huge change leaves room for the others.
    let is_wide = measure == DeltaUnit::Share && deltas.iter().any(|it| it.change.delta > WIDEST_PLAIN);
    let (x, origin) = match is_wide {
        true => (Axis::new(format!("{label} (log scale)"), Scale::Log).ticked(ratio_ticks()), 1.0),
        false => (Axis::new(label, Scale::Linear).ticked(ticks), 0.0),
    };
    let mut plot = Plot::new(title, Size::Full, x, rows);
    plot.draw(Form::upright(origin), Color::Ink, "");
    for (row, Delta { name, key, change, check, .. }) in in_rows(deltas) {
        let (marker, color, word) = match change.verdict {
            Verdict::Better => (Marker::Disc, Color::Good, "better"),
            Verdict::Worse => (Marker::Square, Color::Bad, "worse"),
            Verdict::Same => (Marker::Diamond, Color::Ink, "same"),
            Verdict::Inconclusive if is_suggestive(change) => (Marker::Ring, Color::Ink, "may be noise"),
            Verdict::Inconclusive => (Marker::Ring, Color::Ink, "inconclusive"),
        };
        if let Some(limit) = check.and_then(|check| check.limit) {
            // A limit in points is stored without its sign; one of 0 has only the sign of its zero.
            let limit = if measure == DeltaUnit::Points && *key == ACCURACY { -limit.abs() } else { limit };
            let tip = format!("{name}: the limit is {}", shown(limit));
            let (above, below) = ((origin + limit, row - 0.42), (origin + limit, row + 0.42));
            let past = Form::Area(above, (EDGE.copysign(limit), below.1));
            plot.draw(past, Color::Bad, tip).legend("past the gate's limit");
            plot.draw(Form::Rule(above, below), Color::Bad, "");
        }
        if let Some((low, high)) = change.low.zip(change.high) {
            plot.draw(Form::Whisker((origin + low, row), (origin + high, row)), color, "");
        }
        let interval = clause(" (95%: ", range(change.low, change.high, shown), ")");
        let delta = shown(change.delta);
        plot.dot((origin + change.delta, row), marker, color, format!("{name}: {delta}{interval}, {word}"));
        let gate = check.map_or("", |check| match check.outcome {
            GateOutcome::Pass => "; gate passes",
            GateOutcome::Fail => "; gate fails",
            GateOutcome::Inconclusive => "; gate undecided",
        });
        plot.draw(Form::Aside(row, format!("{delta} {word}{gate}")), color, "");
    }
    let gate = " The gate tests one side only, so a bar may reach a little past a limit that it passes.";
    let straddles = |it: &Delta| {
        let limit = it.check.filter(|check| check.outcome == GateOutcome::Pass).and_then(|check| check.limit);
        limit.is_some_and(|limit| {
            [limit, -limit].iter().any(|at| it.change.low < Some(*at) && Some(*at) < it.change.high)
        })
    };
    let gate = when(deltas.iter().any(straddles), gate);
    let together =
        " A bar that is clear of zero may still be noise, as verdicts are corrected for testing many metrics.";
    let together = when(deltas.iter().any(|it| is_suggestive(it.change)), together);
    plot.captioned(format!("Each bar is a 95% interval.{together}{gate}"))
        .footnoted(deltas.iter().map(|it| it.footnote))
}
