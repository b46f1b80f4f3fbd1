//! A comparison in a report.

use tailmark_analysis::CheckKind;
use tailmark_analysis::result::{Comparison, OverallVerdict};
use tailmark_core::{GateCheck, GateOutcome, Warning, metric};

use super::{gate_checks, heading, metrics, request_classes, shown_keys};
use crate::charts::forest::{Delta, DeltaUnit, forest};
use crate::format::{clause, printable};
use crate::model::{Document, Footnote, MAX_ROWS, Report, Tone};
use crate::views::warnings;

/// What comparisons of every kind have in common.
pub(in crate::views) struct ComparisonSummary<'a> {
    /// The baseline's, then the candidate's.
    pub names: [&'a str; 2],
    pub outcome: OverallVerdict,
    pub gate: Option<GateOutcome>,
    pub checks: &'a [GateCheck],
}

impl<'a> ComparisonSummary<'a> {
    pub fn of(Comparison { baseline, current, outcome, gate, gate_checks, .. }: &'a Comparison) -> Self {
        Self { names: [&baseline.name, &current.name], outcome: *outcome, gate: *gate, checks: gate_checks }
    }

    pub fn title(&self) -> String {
        printable(&format!("{} against {}", self.names[1], self.names[0]), 400)
    }

    fn headline(&self) -> (Tone, String) {
        let [baseline, current] = self.names.map(|name| printable(name, 200));
        let (tone, relation) = match self.outcome {
            OverallVerdict::Better => (Tone::Good, "better than"),
            OverallVerdict::Worse => (Tone::Bad, "worse than"),
            OverallVerdict::TradeOff => (Tone::Caution, "a trade-off against"),
            OverallVerdict::Same => (Tone::Neutral, "the same as"),
            OverallVerdict::Inconclusive => (Tone::Neutral, "not shown to differ from"),
        };
        let finding = format!("{current} is {relation} {baseline}");
        let Some(gate) = self.gate else { return (tone, finding) };
        let news = match (gate, self.outcome) {
            (GateOutcome::Fail, OverallVerdict::Worse | OverallVerdict::TradeOff) => format!("fails: {finding}"),
            (GateOutcome::Fail, _) => format!("fails: {current} breaks a limit"),
            (GateOutcome::Pass, OverallVerdict::Worse) => format!("passes, though {finding}"),
            (GateOutcome::Pass, _) => format!("passes: {current} keeps to every limit against {baseline}"),
            (GateOutcome::Inconclusive, _) => {
                format!("is inconclusive: this evidence can't say whether {current} may ship")
            }
        };
        (gate.into(), format!("The gate {news}"))
    }
}

/// The metrics that the table shows and those that the gate names, where they changed by a share.
pub(in crate::views) fn deltas<'a>(comparison: &'a Comparison, all_metrics: bool) -> Vec<Delta<'a>> {
    let check = |key: &String| comparison.gate_checks.iter().find(|check| check.metric == *key);
    let shown = shown_keys(comparison, all_metrics);
    let keys = comparison.metrics.keys().filter(|key| shown.contains(key) || check(key).is_some());
    let delta = |key: &'a String| {
        let name = metric::label(key) + &clause(" ", Footnote::of(&comparison.warnings, key), "");
        Delta { name, key, change: &comparison.metrics[key], check: check(key) }
    };
    let is_drawn = |it: &Delta| !it.change.absolute && ![metric::ERRORS, metric::ERROR_RATE].contains(&it.key);
    metric::in_order(keys).into_iter().map(delta).filter(is_drawn).take(MAX_ROWS).collect()
}

impl Report {
    /// Adds a comparison of two sets of runs.
    pub fn add_comparison(&mut self, comparison: &Comparison) {
        self.show_comparison(comparison, self.all_metrics);
        for warning in &comparison.warnings {
            // Results that share a warning then list it together.
            self.warn(warning.subject.as_deref(), warnings([&warning.without_subject()]));
        }
    }

    /// Without its warnings.
    pub(in crate::views) fn show_comparison(&mut self, it: &Comparison, all_metrics: bool) {
        let summary = ComparisonSummary::of(it);
        self.simulated |= it.baseline.simulated || it.current.simulated;
        self.announce_comparison(&summary, heading(it));
        let title = format!("Change in each metric: {}", summary.title());
        let plot = forest(title, &deltas(it, all_metrics), DeltaUnit::Share);
        self.show(summary.title(), parts![plot, metrics(it, all_metrics), request_classes(it)]);
    }

    /// Leaves out the warnings about the named results, which list their own.
    pub(in crate::views) fn warn_apart_from(&mut self, names: &[&String], all: &[Warning]) {
        self.warn(None, warnings(all.iter().filter(|warning| !names.iter().any(|name| warning.has_subject(name)))));
    }

    pub(in crate::views) fn announce_comparison(&mut self, summary: &ComparisonSummary, body: Document) {
        let (tone, headline) = summary.headline();
        self.announce(tone, headline, body + gate_checks(summary.checks));
        // A gate that passes must not open a page on which another is undecided.
        let first_good = self.banners.iter().position(|banner| banner.tone == Tone::Good);
        if let Some(at) = first_good.filter(|_| summary.gate == Some(GateOutcome::Inconclusive)) {
            self.banners[at..].rotate_right(1);
        }
        for GateCheck { metric, outcome, reason, .. } in summary.checks {
            self.check(&summary.title(), &CheckKind::Gate(metric.clone()).to_string(), *outcome, reason);
        }
    }
}
