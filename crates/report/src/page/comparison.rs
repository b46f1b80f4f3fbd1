//! One side against another.

use tailmark_analysis::result::{Comparison, OverallVerdict};
use tailmark_core::{GateCheck, GateOutcome, Warning, metric};

use super::charts::forest::{Delta, DeltaUnit, forest};
use super::{Block, Report, Tone};
use crate::document::{Document, passage};
use crate::terminal::comparison::{gate_checks, heading, kinds, metrics, outcome, shown_keys};
use crate::{footnotes, warning_lines};

/// What a verdict between two sides rests on.
pub(super) struct ComparisonSummary<'a> {
    pub names: [&'a str; 2],
    pub outcome: OverallVerdict,
    pub gate: Option<GateOutcome>,
    pub checks: &'a [GateCheck],
}

impl<'a> ComparisonSummary<'a> {
    pub fn of(it: &'a Comparison) -> Self {
        Self {
            names: [&it.baseline.name, &it.current.name],
            outcome: it.outcome,
            gate: it.gate,
            checks: &it.gate_checks,
        }
    }

    pub fn title(&self) -> String {
        tailmark_util::text::printable(&format!("{} against {}", self.names[1], self.names[0]), 400)
    }

    fn headline(&self) -> (Tone, String) {
        let [baseline, current] = self.names.map(|name| tailmark_util::text::printable(name, 200));
        let (tone, finding) = match self.outcome {
            OverallVerdict::Better => (Tone::Good, format!("{current} is better than {baseline}")),
            OverallVerdict::Worse => (Tone::Bad, format!("{current} is worse than {baseline}")),
            OverallVerdict::TradeOff => (Tone::Caution, format!("{current} is a trade-off against {baseline}")),
            OverallVerdict::Same => (Tone::Neutral, format!("{current} is the same as {baseline}")),
            OverallVerdict::Inconclusive => {
                (Tone::Neutral, format!("{current} is not shown to differ from {baseline}"))
            }
        };
        let headline = match (self.gate, self.outcome) {
            (None, _) => return (tone, finding),
            (Some(GateOutcome::Fail), OverallVerdict::Worse | OverallVerdict::TradeOff) => {
                format!("The gate fails: {finding}")
            }
            (Some(GateOutcome::Fail), _) => format!("The gate fails: {current} breaks a limit"),
            (Some(GateOutcome::Pass), OverallVerdict::Worse) => format!("The gate passes, though {finding}"),
            (Some(GateOutcome::Pass), _) => {
                format!("The gate passes: {current} keeps to every limit against {baseline}")
            }
            (Some(GateOutcome::Inconclusive), _) => {
                format!("The gate is inconclusive: this evidence can't say whether {current} may ship")
            }
        };
        (self.gate.map_or(tone, Tone::from), headline)
    }
}

/// The metrics that the table shows and those that the gate names, where they changed by a share.
pub(super) fn deltas<'a>(comparison: &'a Comparison, in_full: bool) -> Vec<Delta<'a>> {
    let check = |key: &String| comparison.gate_checks.iter().find(|check| check.metric == *key);
    let shown = shown_keys(comparison, in_full);
    let keys = comparison.metrics.keys().filter(|key| shown.contains(key) || check(key).is_some());
    let delta = |key: &'a String| {
        let sign = footnotes::mark(&comparison.warnings, key).map(|sign| format!(" {sign}")).unwrap_or_default();
        Delta { name: metric::label(key) + &sign, key, change: &comparison.metrics[key], check: check(key) }
    };
    let is_drawn = |it: &Delta| !it.change.absolute && ![metric::ERRORS, metric::ERROR_RATE].contains(&it.key);
    metric::in_order(keys).into_iter().map(delta).filter(is_drawn).take(super::MAX_ROWS).collect()
}

impl Report {
    pub fn add_comparison<'a>(&mut self, comparison: &'a Comparison) {
        self.show_comparison(comparison, self.all_metrics);
        let names = [&comparison.baseline.name, &comparison.current.name];
        for warning in &comparison.warnings {
            // So that sides which share one tell it together.
            let own = |name: &'a String| Some((name, warning.message.strip_prefix(&format!("{name}: "))?));
            match names.into_iter().find_map(own) {
                Some((name, message)) => {
                    let warning = Warning { message: message.into(), ..warning.clone() };
                    self.warn_of(name, true, &warning_lines(&[warning]));
                }
                None => self.warn(&warning_lines(std::slice::from_ref(warning))),
            }
        }
    }

    /// Without its warnings.
    pub(super) fn show_comparison(&mut self, comparison: &Comparison, in_full: bool) {
        let contest = ComparisonSummary::of(comparison);
        self.simulated |= comparison.baseline.simulated || comparison.current.simulated;
        self.judge(&contest, passage![outcome(comparison), heading(comparison)]);
        let plot = forest(
            format!("Change in each metric: {}", contest.title()),
            &deltas(comparison, in_full),
            DeltaUnit::Share,
        );
        self.show(
            contest.title(),
            [Block::plots([plot]), metrics(comparison, in_full).into(), kinds(comparison).into()],
        );
    }

    /// Leaves out those that begin with the name of a side which tells its own.
    pub(super) fn warn_apart_from(&mut self, names: &[&String], warnings: &[Warning]) {
        let is_told = |warning: &Warning| names.iter().any(|name| warning.message.starts_with(&format!("{name}: ")));
        self.warn(&warning_lines(&warnings.iter().filter(|warning| !is_told(warning)).cloned().collect::<Vec<_>>()));
    }

    pub(super) fn judge(&mut self, contest: &ComparisonSummary, body: Document) {
        let (tone, headline) = contest.headline();
        self.rule(tone, headline, body + gate_checks(contest.checks));
        // A gate that passes must not open a page on which another is undecided.
        let first_good = self.rulings.iter().position(|ruling| ruling.tone == Tone::Good);
        if let Some(at) = first_good.filter(|_| contest.gate == Some(GateOutcome::Inconclusive)) {
            self.rulings[at..].rotate_right(1);
        }
        for check in contest.checks {
            self.check(
                &contest.title(),
                format!("gate: {}", metric::label(&check.metric)),
                check.outcome,
                &check.reason,
            );
        }
    }
}
