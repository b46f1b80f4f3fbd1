//! One sweep against another.

use tailmark_analysis::result::sweep::{PointComparison, SweepComparison};
use tailmark_analysis::result::{MetricChange, OverallVerdict, Verdict};
use tailmark_core::{Plan, metric};

use super::lengths;
use crate::charts::loads::knee;
use crate::format::{NONE, delta, level, with_unit};
use crate::model::{Document, Span, Table, bad, caution, dim, good, strong};
use crate::views::comparison::{gate, heading, metrics, verdict};

/// The change at each point, and the verdict. With `all_metrics`, every metric of every point.
pub fn comparison(it: &SweepComparison, plan: &Plan, all_metrics: bool) -> Document {
    let whole = &it.whole;
    stack![heading(whole), curves(it, plan, all_metrics), "\n", outcome(it), gate(whole.gate, &whole.gate_checks)]
}

pub(super) fn curves(comparison: &SweepComparison, plan: &Plan, all_metrics: bool) -> Document {
    let has_curves = comparison.baseline_curves.len().max(comparison.current_curves.len()) > 1;
    let curve = |points: &[PointComparison]| {
        let (sizes, unit) = (points[0].place.sizes, points[0].place.level.axis().unit(plan));
        let found = [&comparison.baseline_curves, &comparison.current_curves]
            .map(|curves| curves.iter().find(|it| !has_curves || it.sizes == sizes).map(|it| it.saturation));
        let knees = found.map(|it| Some(knee(it?.knee?, unit)));
        let plateaus = found.map(|it| Some(with_unit(metric::THROUGHPUT, it?.plateau_tok_s?)));
        let [knees, plateaus] = [knees, plateaus].map(|it| it.map(|it| it.unwrap_or("not reached".into())).join(" → "));
        let details = points.iter().filter(|_| all_metrics).map(|point| {
            stack!["\n", Document::heading(point.place.level.in_words(plan)), metrics(&point.comparison, true)]
        });
        let title = has_curves.then(|| Document::heading(lengths(sizes)));
        text!("\n{}{}{}\nknee: {knees}\nplateau: {plateaus}\n", title, table(points, plan), details)
    };
    comparison.points.chunk_by(|a, b| a.place.sizes == b.place.sizes).map(curve).collect()
}

fn table(points: &[PointComparison], plan: &Plan) -> Document {
    let has = |key: &String| points.iter().any(|point| point.comparison.metrics.contains_key(key));
    let has_moved = |key: &&String| {
        let mut changes = points.iter().filter_map(|point| point.comparison.metrics.get(*key));
        changes.any(|change| change.main && matches!(change.verdict, Verdict::Better | Verdict::Worse))
    };
    let mut keys: Vec<_> = plan.headlines().into_iter().filter(has).take(4).collect();
    for key in points.iter().flat_map(|point| point.comparison.metrics.keys()).filter(has_moved) {
        keys.extend(Some(key.clone()).filter(|key| !keys.contains(key)));
    }
    let rows = points.iter().map(|PointComparison { place, comparison }| {
        let changes = keys.iter().map(|key| comparison.metrics.get(key).map_or(NONE.into(), |it| cell(key, it)));
        cells![strong(level(place.level.size())), changes]
    });
    let heading = cells![points[0].place.level.axis().unit(plan), keys.iter().map(|key| metric::label(key))];
    let legend =
        "better and worse are significant over all points and metrics together; --all-metrics gives each interval\n";
    stack![Table::new(0..=keys.len()).heading(heading).rows(rows), dim(legend)]
}

fn cell(key: &str, change: &MetricChange) -> Span {
    let Span { style, text } = verdict(change.verdict);
    let word = if change.verdict == Verdict::Inconclusive { "unsure" } else { &text };
    style.of(format!("{} {word}", delta(key, change, change.delta)))
}

pub(super) fn outcome(SweepComparison { points, whole, .. }: &SweepComparison) -> Document {
    let [better, worse] = [OverallVerdict::Better, OverallVerdict::Worse].map(|wanted| {
        points.iter().filter(|point| [wanted, OverallVerdict::TradeOff].contains(&point.comparison.outcome)).count()
    });
    let all = points.len();
    match whole.outcome {
        OverallVerdict::Better => text!("{} at {better} of {all} points\n", good("Better")),
        OverallVerdict::Worse => text!("{} at {worse} of {all} points\n", bad("Worse")),
        OverallVerdict::TradeOff => {
            text!("A {}: something is better at {better} of {all} points, and worse at {worse}\n", caution("trade-off"))
        }
        OverallVerdict::Same => text!("{} at every point\n", strong("The same")),
        OverallVerdict::Inconclusive => text!("{} at any point\n", strong("No change was proven")),
    }
}
