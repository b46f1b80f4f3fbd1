//! A comparison in a report.

use tailmark_analysis::CheckKind;
use tailmark_analysis::result::{Comparison, Verdict};
use tailmark_core::{GateCheck, GateOutcome, Warning, metric};

use super::{gate, heading, main_keys, metrics, request_classes, shown_keys, unmarked_answer};
use crate::charts::forest::{Delta, DeltaUnit, forest};
use crate::format::{clause, printable, rounded};
use crate::model::plot::Plot;
use crate::model::{Document, Footnote, MAX_ROWS, Overview, Report, Tile};
use crate::views::overview::{CostBasis, change_tile, cost_change_tile, metric_name, short_name};
use crate::views::warnings;

/// The most metrics in the main chart.
const MAX_MAIN_ROWS: usize = 8;

/// What a comparison does not itself record of its results.
#[derive(Default)]
pub struct Context {
    pub subject: Vec<String>,
    pub slo: Option<Tile>,
    pub basis: CostBasis,
    /// Of the tiles, where the comparison covers several loads.
    pub load: Option<String>,
}

/// Of the baseline, then the candidate.
pub type Names<'a> = [&'a str; 2];

pub fn names(it: &Comparison) -> Names<'_> {
    [&it.baseline.name, &it.current.name]
}

pub fn title([baseline, candidate]: Names) -> String {
    printable(&format!("{candidate} against {baseline}"), 400)
}

/// The metrics that the table shows and those that the gate names, where they changed by a share.
pub(in crate::views) fn deltas<'a>(comparison: &'a Comparison, all_metrics: bool) -> Vec<Delta<'a>> {
    let check = |key: &String| comparison.gate_checks.iter().find(|check| check.metric == *key);
    let shown = shown_keys(comparison, all_metrics);
    let keys = comparison.metrics.keys().filter(|key| shown.contains(key) || check(key).is_some());
    let delta = |key: &'a String| {
        let (name, footnote) = (metric::label(key), Footnote::of(&comparison.warnings, key));
        Delta { name, footnote, key, change: &comparison.metrics[key], check: check(key) }
    };
    let is_drawn = |it: &Delta| !it.change.absolute && ![metric::ERRORS, metric::ERROR_RATE].contains(&it.key);
    metric::in_order(keys).into_iter().map(delta).filter(is_drawn).take(MAX_ROWS).collect()
}

/// The gated metrics and those that moved, before the others.
fn most_telling(mut deltas: Vec<Delta>, count: usize) -> Vec<Delta> {
    let mut order: Vec<_> = deltas.iter().collect();
    order.sort_by_key(|it| {
        let has_moved = matches!(it.change.verdict, Verdict::Better | Verdict::Worse);
        let is_usual = it.key == metric::THROUGHPUT || it.key.contains("_p95_");
        (it.check.is_none_or(|check| check.outcome == GateOutcome::Pass), it.check.is_none(), !has_moved, !is_usual)
    });
    let kept: Vec<_> = order.into_iter().take(count).map(|it| it.key).collect();
    deltas.retain(|it| kept.contains(&it.key));
    deltas
}

fn changes_chart(title: &str, it: &Comparison, deltas: &[Delta]) -> Plot {
    let [baseline, candidate] = names(it).map(short_name);
    forest(format!("{title}: {candidate} against {baseline}"), deltas, DeltaUnit::Share)
}

pub(in crate::views) fn overview(it: &Comparison, Context { subject, slo, basis, load }: Context) -> Overview {
    let mut all = deltas(it, false);
    let title = if all.len() > MAX_MAIN_ROWS { "Change in the main metrics" } else { "Change in each metric" };
    let chart = changes_chart(title, it, &most_telling(deltas(it, false), MAX_MAIN_ROWS));
    // The cost has its own tile, and goodput mostly repeats throughput.
    all.retain(|it| ![metric::COST_PER_MTOK, metric::COST_PER_1K_REQUESTS, metric::GOODPUT].contains(&it.key));
    let tiles = most_telling(all, 2).into_iter().map(|Delta { key, change, .. }| {
        let [before, after] = [change.baseline, change.current].map(|value| rounded(key, value));
        change_tile(metric_name(key), change, format!("{before} → {after}{}", clause(" at ", load.as_ref(), "")))
    });
    let tiles = slo.into_iter().chain([cost_change_tile(it, basis, load.as_deref())]).chain(tiles);
    let [baseline, current] = names(it).map(short_name);
    Overview::new(format!("{current} against {baseline}")).about(subject).tiles(tiles).chart([chart])
}

/// Has a chart unless the main one `is_shown` and has every row.
fn evidence(it: &Comparison, all_metrics: bool, is_shown: bool) -> Vec<Document> {
    let all = deltas(it, all_metrics);
    let is_new = !is_shown || all.len() > deltas(it, false).len().min(MAX_MAIN_ROWS);
    let chart = is_new.then(|| changes_chart("Change in each metric", it, &all));
    parts![metrics(it, all_metrics), gate(it.gate, &it.gate_checks), chart, request_classes(it)]
}

/// Those that concern only metrics which the comparison does not show are minor.
pub(in crate::views) fn focused_warnings<'a>(it: &Comparison, own: impl IntoIterator<Item = &'a Warning>) -> Document {
    warnings(own).focused_on(&main_keys(it))
}

impl Report {
    /// The tables and the checks of comparisons whose answer has been given. `place` ends the title of several.
    pub(in crate::views) fn show_comparisons(&mut self, all: &[&Comparison], place: &str, is_charted: bool) {
        let title = |it| title(names(it));
        if let [only] = all {
            self.show(title(only), evidence(only, self.all_metrics, is_charted));
        } else {
            let each = all.iter().map(|it| {
                let opening = Document::from(unmarked_answer(it)) + heading(it);
                Document::folded(title(it), [opening].into_iter().chain(evidence(it, self.all_metrics, false)))
            });
            let parts: Vec<_> = [super::overview(all)].into_iter().chain(each).collect();
            self.show(format!("Against the baseline{place}"), parts);
        }
        for it in all {
            self.simulated |= it.baseline.simulated || it.current.simulated;
            self.check_gate(names(it), &it.gate_checks);
        }
    }

    /// Leaves out the warnings about the named results, which list their own.
    pub(in crate::views) fn warn_apart_from(&mut self, names: &[&String], all: &[Warning]) {
        self.warn(None, warnings(all.iter().filter(|warning| !names.iter().any(|name| warning.has_subject(name)))));
    }

    pub(in crate::views) fn check_gate(&mut self, names: Names, checks: &[GateCheck]) {
        for GateCheck { metric, outcome, reason, .. } in checks {
            self.check(&title(names), &CheckKind::Gate(metric.clone()).to_string(), *outcome, reason);
        }
    }
}
