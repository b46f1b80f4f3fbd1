//! One sweep against another.

use std::collections::BTreeSet;

use tailmark_analysis::result::sweep::{PointComparison, SweepComparison};
use tailmark_analysis::result::{MetricChange, OverallVerdict, Verdict};
use tailmark_core::{Plan, metric};

use super::lengths;
use crate::charts::loads::knee;
use crate::format::{NONE, counted, delta, level, printable, with_unit};
use crate::model::{Answer, Document, Span, Table, Tone, dim, strong};
use crate::views::comparison::{changed, gate, heading, metrics, named, names, verdict};
use crate::views::gate::{gated, opening};

const MAX_COLUMNS: usize = 6;

/// The answer, and the change at each point. With `all_metrics`, every metric of every point.
pub fn comparison(it: &SweepComparison, plan: &Plan, all_metrics: bool) -> Document {
    stack![comparison_answer(it), brief(it, plan, all_metrics).abridging([details(it, plan, all_metrics)])]
}

/// The gate's verdict if there is a gate, then at how many points the candidate differs, and by how much.
pub fn comparison_answer(it: &SweepComparison) -> Answer {
    unmarked_answer(it).simulated(it.whole.baseline.simulated || it.whole.current.simulated)
}

pub(super) fn unmarked_answer(it: &SweepComparison) -> Answer {
    gated(finding(it), &printable(&it.whole.current.name, 200), &it.whole.gate_checks)
}

/// How the candidate differs, whatever a gate says.
pub(super) fn finding(SweepComparison { points, whole, .. }: &SweepComparison) -> Answer {
    let [baseline, candidate] = [&whole.baseline, &whole.current].map(|set| printable(&set.name, 200));
    let [better, worse] = [OverallVerdict::Better, OverallVerdict::Worse].map(|wanted| {
        points.iter().filter(|point| [wanted, OverallVerdict::TradeOff].contains(&point.comparison.outcome)).count()
    });
    let all = counted(points.len(), "point");
    let (tone, finding) = match whole.outcome {
        OverallVerdict::Better => (Tone::Good, format!("is better than {baseline} at {better} of {all}")),
        OverallVerdict::Worse => (Tone::Bad, format!("is worse than {baseline} at {worse} of {all}")),
        OverallVerdict::TradeOff => {
            (Tone::Caution, format!("is a trade-off against {baseline}: gains at {better} of {all}, losses at {worse}"))
        }
        OverallVerdict::Same => (Tone::Neutral, format!("performs the same as {baseline} at every point")),
        OverallVerdict::Inconclusive => (Tone::Neutral, format!("shows no proven change from {baseline} at any point")),
    };
    let largest = moved_keys(points).into_iter().filter_map(|key| {
        let changes = points.iter().filter_map(|point| point.comparison.metrics.get(&key)).filter(|it| has_moved(it));
        let change = changes.max_by(|a, b| a.delta.abs().total_cmp(&b.delta.abs()))?;
        Some((change.delta.abs(), format!("{} {}", metric::label(&key), delta(&key, change, change.delta))))
    });
    let mut largest = Vec::from_iter(largest);
    largest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = largest.into_iter().map(|(_, words)| words);
    let largest =
        Some(named(largest)).filter(|list| !list.is_empty()).map(|list| format!("The largest changes: {list}."));
    Answer::new(tone, format!("{} {finding}.", opening(&candidate))).note(largest).note(changed(&whole.changes))
}

fn has_moved(change: &MetricChange) -> bool {
    change.main && matches!(change.verdict, Verdict::Better | Verdict::Worse)
}

/// The main metrics that are better or worse at some point.
fn moved_keys(points: &[PointComparison]) -> Vec<String> {
    let changes = points.iter().flat_map(|point| &point.comparison.metrics);
    let keys: BTreeSet<_> = changes.filter(|(_, change)| has_moved(change)).map(|(key, _)| key).collect();
    metric::in_order(keys).into_iter().cloned().collect()
}

pub(super) fn brief(it: &SweepComparison, plan: &Plan, all_metrics: bool) -> Document {
    let shown = if all_metrics { curves(it, plan, true) } else { each_curve(it, plan, MAX_COLUMNS, false) };
    names(&it.whole) + shown
}

pub(super) fn details(it: &SweepComparison, plan: &Plan, all_metrics: bool) -> Document {
    stack![
        heading(&it.whole),
        curves(it, plan, all_metrics),
        gate(it.whole.gate, &it.whole.gate_checks).map(|it| it.under("\n"))
    ]
}

pub(super) fn curves(comparison: &SweepComparison, plan: &Plan, all_metrics: bool) -> Document {
    each_curve(comparison, plan, usize::MAX, all_metrics)
}

fn each_curve(comparison: &SweepComparison, plan: &Plan, max_columns: usize, all_metrics: bool) -> Document {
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
        text!("\n{}{}{}knee: {knees}; plateau: {plateaus}\n", title, table(points, plan, max_columns), details)
    };
    comparison.points.chunk_by(|a, b| a.place.sizes == b.place.sizes).map(curve).collect()
}

fn table(points: &[PointComparison], plan: &Plan, max_columns: usize) -> Document {
    let has = |key: &String| points.iter().any(|point| point.comparison.metrics.contains_key(key));
    let gated = points[0].comparison.gate_checks.iter().map(|check| check.metric.clone());
    let (mut keys, mut seen): (Vec<_>, _) =
        (gated.chain(plan.headlines().into_iter().take(4)).collect(), BTreeSet::new());
    keys.extend(moved_keys(points));
    keys.retain(|key| has(key) && seen.insert(key.clone()));
    keys.truncate(max_columns);
    let rows = points.iter().map(|PointComparison { place, comparison }| {
        let changes = keys.iter().map(|key| comparison.metrics.get(key).map_or(NONE.into(), |it| cell(key, it)));
        cells![strong(level(place.level.size())), changes]
    });
    let heading = cells![points[0].place.level.axis().unit(plan), keys.iter().map(|key| metric::label(key))];
    let legend = "A change in parentheses is negligible, or not significant after correcting for all the tests.\n";
    stack![Table::new([]).heading(heading).rows(rows), dim(legend)]
}

fn cell(key: &str, change: &MetricChange) -> Span {
    let size = delta(key, change, change.delta);
    match change.verdict {
        Verdict::Better | Verdict::Worse => verdict(change.verdict).style.of(size),
        Verdict::Same | Verdict::Inconclusive => dim(format!("({size})")),
    }
}
