//! Deltas with their intervals, against the gate's limits.

use tailmark_analysis::result::eval::signed_points;
use tailmark_analysis::result::{MetricChange, Verdict};
use tailmark_core::metric::ACCURACY;
use tailmark_core::{GateCheck, GateOutcome};
use tailmark_util::text::signed_percent;

use crate::page::plot::{Axis, EDGE, Form, Marker, Plot, Scale, SeriesStyle, Size, Swatch, Ticks};

const WIDEST_PLAIN: f64 = 2.0;

pub struct Delta<'a> {
    pub name: String,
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
    let rows = Axis::rows(deltas.iter().map(|delta| delta.name.clone()));
    // As ratios on a logarithmic axis, one huge change leaves room for the others.
    let is_wide = measure == DeltaUnit::Share && deltas.iter().any(|it| it.change.delta > WIDEST_PLAIN);
    let (x, origin) = match is_wide {
        true => (Axis::new(format!("{label} (log scale)"), Scale::Log).ticked(ratio_ticks()), 1.0),
        false => (Axis::new(label, Scale::Linear).ticked(ticks), 0.0),
    };
    let mut plot = Plot::new(title, Size::Full, x, rows);
    plot.draw(Form::upright(origin), SeriesStyle::Ink, "");
    for (row, Delta { name, key, change, check }) in (0..).map(f64::from).zip(deltas) {
        let (marker, pen, word) = match change.verdict {
            Verdict::Better => (Marker::Disc, SeriesStyle::Good, "better"),
            Verdict::Worse => (Marker::Square, SeriesStyle::Bad, "worse"),
            Verdict::Same => (Marker::Diamond, SeriesStyle::Ink, "same"),
            Verdict::Inconclusive => (Marker::Ring, SeriesStyle::Ink, "inconclusive"),
        };
        if let Some(limit) = check.and_then(|check| check.limit) {
            // A limit in points is stored without its sign; one of 0 has only the sign of its zero.
            let limit = if measure == DeltaUnit::Points && *key == ACCURACY { -limit.abs() } else { limit };
            let tip = format!("{name}: the limit is {}", shown(limit));
            plot.draw(
                Form::Area((origin + limit, row - 0.42), (EDGE.copysign(limit), row + 0.42)),
                SeriesStyle::Bad,
                tip,
            );
            plot.draw(Form::Rule((origin + limit, row - 0.42), (origin + limit, row + 0.42)), SeriesStyle::Bad, "");
            plot.explain(Swatch::Area, SeriesStyle::Bad, "past the gate's limit");
        }
        let interval = change.low.zip(change.high);
        if let Some((low, high)) = interval {
            plot.draw(Form::Whisker((origin + low, row), (origin + high, row)), pen, "");
        }
        let interval = interval.map(|(low, high)| format!(" (95%: {} to {})", shown(low), shown(high)));
        let tip = format!("{name}: {}{}, {word}", shown(change.delta), interval.unwrap_or_default());
        plot.draw(Form::Dot((origin + change.delta, row), marker), pen, tip);
        let gate = check.map_or("", |check| match check.outcome {
            GateOutcome::Pass => "; gate passes",
            GateOutcome::Fail => "; gate fails",
            GateOutcome::Inconclusive => "; gate undecided",
        });
        plot.draw(Form::Aside(row, format!("{} {word}{gate}", shown(change.delta))), pen, "");
    }
    let has_gate = deltas.iter().any(|delta| delta.check.is_some());
    let gate = if has_gate {
        " The gate tests one side only, so a bar may reach a little past a limit that it passes."
    } else {
        ""
    };
    let is_clear_of_zero = |it: &MetricChange| it.low.zip(it.high).is_some_and(|(low, high)| low > 0.0 || high < 0.0);
    let looks_decided = |it: &Delta| it.change.verdict == Verdict::Inconclusive && is_clear_of_zero(it.change);
    let together = if deltas.iter().any(looks_decided) {
        " A bar that is clear of zero can be inconclusive, as verdicts allow for the luck of testing many metrics."
    } else {
        ""
    };
    plot.captioned(format!("Each bar is a 95% interval; an arrow means that it goes on.{together}{gate}"))
}
