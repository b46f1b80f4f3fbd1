//! Evals, drift checks and their comparisons in a report.

use tailmark_analysis::result::eval::{Drift, Eval, EvalCommon, EvalComparison};
use tailmark_analysis::result::{OverallVerdict, Verdict};
use tailmark_core::eval::Replies;

use super::comparison::{flips, heading, labels, new_replies, table};
use super::drift::{self, diff_table};
use super::{background, scores, server, task};
use crate::charts::forest::{Delta, DeltaUnit, forest};
use crate::charts::rows;
use crate::format::{counted, grouped, percent, printable, score};
use crate::model::{Document, MAX_ROWS, Report, Source, Table, Tone};
use crate::views::comparison::page::ComparisonSummary;
use crate::views::conclusion::{Conclusion, headline};
use crate::views::warnings;

impl Report {
    /// Adds an eval. `replies` supply the messages of its errors.
    pub fn add_eval(&mut self, name: &str, eval: &Eval, replies: &Replies, among_others: bool) {
        let source = Source { name, among_others };
        let verdict = match eval.accuracy.score {
            Some(score) => (Tone::Neutral, format!("{} of the answers are right", percent(score))),
            None => (Tone::Bad, "This result has no answer".into()),
        };
        let findings = text!("{}The score is {}.\n", task(&eval.setup, eval.items.len()), score(eval.accuracy));
        self.conclude_eval(source, &eval.common, verdict, findings);
        self.show(source.title("Scores"), parts![rows::scores(eval), scores(eval)]);
        self.show_errors_and_source(source, &eval.common, replies);
    }

    /// Adds a drift check. `replies` supply the messages of its errors.
    pub fn add_drift(&mut self, name: &str, it: &Drift, replies: &Replies, among_others: bool) {
        let source = Source { name, among_others };
        let verdict = match it.differing {
            None => (Tone::Neutral, "Each prompt was asked once, so drift can't be seen here".into()),
            Some(0) => (Tone::Good, format!("No drift was seen in {}", counted(it.prompts, "prompt"))),
            Some(count) => (Tone::Caution, format!("The replies to {} drift", counted(count, "prompt"))),
        };
        let findings = text!("{}{}.\n", drift::prompts(&it.setup, it.prompts, &it.passes), drift::finding(it));
        self.conclude_eval(source, &it.common, verdict, findings);
        self.show(source.title("Drift"), parts![rows::contrasts(it), drift::contrasts(&it.contrasts)]);
        self.show(source.title("Where replies part"), [drift::diff_table(&drift::divergences(it))]);
        self.show_errors_and_source(source, &it.common, replies);
    }

    fn conclude_eval(&mut self, source: Source, it: &EvalCommon, (tone, found): (Tone, String), findings: Document) {
        if let Some(comparison) = it.comparison.as_ref().filter(|it| !source.among_others || it.gate.is_some()) {
            self.add_eval_comparison(comparison);
        }
        let conclusion = Conclusion::new(it.outcome(), Some(it));
        let headline = conclusion.reason().map_or(found, headline);
        let findings = it.why_invalid().map_or(findings, |why| text!("{}\n", printable(why, 1000)));
        let parts = [server(it), findings + background(it), warnings(&it.warnings)];
        self.conclude(source, conclusion, (tone, headline), parts);
        self.simulated |= it.simulated;
    }

    fn show_errors_and_source(&mut self, source: Source, it: &EvalCommon, replies: &Replies) {
        let rows = it.errors_by_kind.iter().map(|(kind, count)| {
            let first = replies.values().filter_map(|reply| reply.error.as_ref()).find(|error| error.kind == *kind);
            let message = first.map_or("see the warnings".into(), |error| printable(&error.to_string(), 600));
            [grouped(*count), kind.to_string(), message]
        });
        let errors = Table::new([1, 2]).heading(["requests", "kind", "the first message"]).rows(rows);
        self.show(source.title("Errors"), parts![errors]);
        self.show_source(source.name, Some(it.started_at), it.target.url.as_ref(), &it.environment);
    }

    /// Adds a comparison of two evals or two drift checks.
    pub fn add_eval_comparison(&mut self, comparison: &EvalComparison) {
        self.show_eval_comparison(comparison);
        self.warn_apart_from(&[&comparison.current], &comparison.warnings);
    }

    pub(in crate::views) fn show_eval_comparison(&mut self, it: &EvalComparison) {
        let outcome = match it.metrics.values().next().map(|change| change.verdict) {
            Some(Verdict::Better) => OverallVerdict::Better,
            Some(Verdict::Worse) => OverallVerdict::Worse,
            Some(Verdict::Same) => OverallVerdict::Same,
            Some(Verdict::Inconclusive) | None => OverallVerdict::Inconclusive,
        };
        let summary =
            ComparisonSummary { names: [&it.baseline, &it.current], outcome, gate: it.gate, checks: &it.gate_checks };
        self.announce_comparison(&summary, stack![heading(it), new_replies(it), table(it)]);
        let deltas = it.metrics.iter().map(|(key, change)| {
            let check = it.gate_checks.iter().find(|check| check.metric == *key);
            Delta { name: labels(key)[0].into(), check, key, change }
        });
        let plot = forest(format!("Change: {}", summary.title()), &Vec::from_iter(deltas), DeltaUnit::Points);
        let details =
            it.differing.map(|_| diff_table(&Vec::from_iter(&it.divergences))).or_else(|| flips(it, MAX_ROWS));
        self.show(format!("Answers of {}", summary.title()), parts![plot, details]);
    }
}
