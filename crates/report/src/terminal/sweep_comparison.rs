//! One sweep against another.

use tailmark_analysis::result::sweep::{Curve, PointComparison, SweepComparison};
use tailmark_analysis::result::{MetricChange, OverallVerdict, Verdict};
use tailmark_core::{Plan, metric};
use tailmark_util::text::signed_percent;

use crate::document::{Document, passage};
use crate::format_number::{NONE, figure, with_unit};
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::comparison::{gate, heading, metrics};
use crate::terminal::sweep::{knee, lengths, level};

/// With `in_full`, every metric of every point.
pub fn sweep_comparison(comparison: &SweepComparison, plan: &Plan, in_full: bool) -> String {
    let (whole, curves) = (&comparison.whole, curves(comparison, plan, in_full));
    format!("{}{curves}\n{}{}", heading(whole), outcome(comparison), gate(whole.gate, &whole.gate_checks))
}

pub(crate) fn curves(comparison: &SweepComparison, plan: &Plan, in_full: bool) -> Document {
    let has_curves = comparison.baseline_curves.len().max(comparison.current_curves.len()) > 1;
    let curve = |points: &[PointComparison]| {
        let sizes = points[0].place.sizes;
        let title = if has_curves { paint(BOLD, lengths(sizes)) + "\n" } else { String::new() };
        let find = |curves: &[Curve]| curves.iter().find(|curve| !has_curves || curve.sizes == sizes).map(|it| it.bend);
        let bends =
            [&comparison.baseline_curves, &comparison.current_curves].map(|curves| find(curves).unwrap_or_default());
        let unit = points[0].place.level.axis().unit(plan);
        let knees = bends.map(|bend| bend.knee.map_or("not reached".into(), |found| knee(found, unit)));
        let plateaus =
            bends.map(|bend| bend.plateau_tok_s.map_or("not reached".into(), |it| with_unit(metric::THROUGHPUT, it)));
        let full = |point: &PointComparison| {
            passage!["\n", paint(BOLD, point.place.level.in_words(plan)), "\n", metrics(&point.comparison, true)]
        };
        let details: Document = points.iter().filter(|_| in_full).map(full).collect();
        let bends = format!("\nknee: {}\nplateau: {}\n", knees.join(" → "), plateaus.join(" → "));
        passage!["\n", title, table(points, plan), details, bends]
    };
    comparison.points.chunk_by(|a, b| a.place.sizes == b.place.sizes).map(curve).collect()
}

fn table(points: &[PointComparison], plan: &Plan) -> Document {
    let has = |key: &String| points.iter().any(|point| point.comparison.metrics.contains_key(key));
    let is_moved = |key: &&String| {
        let mut changes = points.iter().filter_map(|point| point.comparison.metrics.get(*key));
        changes.any(|change| change.main && matches!(change.verdict, Verdict::Better | Verdict::Worse))
    };
    let mut keys: Vec<_> = plan.headlines().into_iter().filter(has).take(4).collect();
    let moved = points.iter().flat_map(|point| point.comparison.metrics.keys()).filter(is_moved);
    moved.for_each(|key| keys.extend(Some(key.clone()).filter(|key| !keys.contains(key))));
    let mut table = Table::new(&(0..=keys.len()).collect::<Vec<_>>());
    let unit = points[0].place.level.axis().unit(plan);
    table.styled_row(BOLD, [unit.into()].into_iter().chain(keys.iter().map(|key| metric::label(key))));
    for PointComparison { place, comparison } in points {
        let cells = keys.iter().map(|key| comparison.metrics.get(key).map_or(NONE.into(), |change| cell(key, change)));
        table.row([Cell::styled(BOLD, level(place.level.size()))].into_iter().chain(cells));
    }
    let legend =
        "better and worse are significant over all points and metrics together; --all-metrics gives each interval";
    passage![table, paint(DIM, legend), "\n"]
}

fn cell(key: &str, change: &MetricChange) -> Cell {
    let plus = if change.delta > 0.0 { "+" } else { "" };
    let delta = if change.absolute {
        format!("{plus}{}", figure(key, Some(change.delta)))
    } else {
        signed_percent(change.delta)
    };
    match change.verdict {
        Verdict::Same => format!("{delta} same").into(),
        Verdict::Better => Cell::styled(GOOD, format!("{delta} better")),
        Verdict::Worse => Cell::styled(BAD, format!("{delta} worse")),
        Verdict::Inconclusive => Cell::styled(DIM, format!("{delta} unsure")),
    }
}

pub(crate) fn outcome(comparison: &SweepComparison) -> String {
    let count = |wanted| {
        let outcomes = comparison.points.iter().map(|point| point.comparison.outcome);
        outcomes.filter(|outcome| [wanted, OverallVerdict::TradeOff].contains(outcome)).count()
    };
    let (better, worse, all) = (count(OverallVerdict::Better), count(OverallVerdict::Worse), comparison.points.len());
    match comparison.whole.outcome {
        OverallVerdict::Better => format!("{} at {better} of {all} points\n", paint(GOOD, "Better")),
        OverallVerdict::Worse => format!("{} at {worse} of {all} points\n", paint(BAD, "Worse")),
        OverallVerdict::TradeOff => {
            format!(
                "A {}: something is better at {better} of {all} points, and worse at {worse}\n",
                paint(CAUTION, "trade-off")
            )
        }
        OverallVerdict::Same => format!("{} at every point\n", paint(BOLD, "The same")),
        OverallVerdict::Inconclusive => format!("{} at any point\n", paint(BOLD, "No change was proven")),
    }
}
