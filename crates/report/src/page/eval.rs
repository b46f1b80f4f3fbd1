//! Evals and drift checks, and one against another.

use std::collections::BTreeMap;

use tailmark_analysis::result::eval::{Accuracy, Divergence, Drift, Eval, EvalCommon, EvalComparison};
use tailmark_analysis::result::{OverallVerdict, Verdict};
use tailmark_core::eval::Replies;
use tailmark_core::metric::ACCURACY;
use tailmark_util::text::{counted, grouped, percent, printable};

use super::charts::forest::{Delta, DeltaUnit, forest};
use super::comparison::ComparisonSummary;
use super::completion::Ending;
use super::plot::{Axis, Form, Marker, Plot, Scale, SeriesStyle, Size, Ticks, Weight};
use super::{Block, MAX_ROWS, Report, Tone, named, passed};
use crate::document::{Document, passage};
use crate::paint::{BAD, BOLD, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::drift::{contrasts, excerpt, going_on, outcome, parting, ties, variation};
use crate::terminal::eval::{background, score_in_brief, scores};
use crate::terminal::eval_comparison::{change_table, comparison_heading, flips, more, new_replies};
use crate::{prompts_line, respondent, task_line, warning_lines};

const MAX_SCORES: usize = 40;

fn shares(label: &str) -> Axis {
    Axis::new(label, Scale::Linear).ticked(Ticks::Percent).over(0.0, 1.0)
}

fn score_plot(eval: &Eval) -> Plot {
    let seeds = eval.seeds.iter().filter(|_| eval.seeds.len() > 1).map(|it| (format!("seed {}", it.seed), it.accuracy));
    let groups = eval.groups.iter().filter(|_| eval.groups.len() > 1).map(|it| (printable(&it.group, 60), it.accuracy));
    let rows: Vec<_> =
        [("all".into(), eval.accuracy)].into_iter().chain(seeds).chain(groups).take(MAX_SCORES).collect();
    let names = Axis::rows(rows.iter().map(|(name, _)| name.clone()));
    let mut plot = Plot::new("Scores, with their 95% intervals", Size::Full, shares("answers that are right"), names);
    for (row, (name, accuracy @ Accuracy { score, low, high })) in (0..).map(f64::from).zip(rows) {
        let pen = if row == 0.0 { SeriesStyle::Ink } else { SeriesStyle::Series(0) };
        low.zip(high).into_iter().for_each(|(low, high)| plot.draw(Form::Whisker((low, row), (high, row)), pen, ""));
        if let Some(score) = score {
            plot.draw(Form::Dot((score, row), Marker::Disc), pen, format!("{name}: {}", score_in_brief(accuracy)));
            plot.draw(Form::Aside(row, percent(score)), pen, "");
        }
    }
    plot
}

fn contrast_plot(drift: &Drift) -> Plot {
    let rows = Axis::rows(drift.contrasts.iter().map(|it| variation(it.between).into()));
    let mut plot = Plot::new("How often two replies differ", Size::Full, shares("pairs of replies that differ"), rows);
    for (row, it) in (0..).map(f64::from).zip(&drift.contrasts) {
        let tip = format!(
            "{}: {} of pairs, in {} of {} prompts",
            variation(it.between),
            percent(it.pair_share),
            it.differing,
            it.prompts
        );
        plot.draw(Form::Bar((0.0, row), (it.pair_share, row), Weight::Heavy), SeriesStyle::Series(0), tip);
        plot.draw(Form::Aside(row, percent(it.pair_share)), SeriesStyle::Ink, "");
    }
    plot
}

fn diffs(all: &[&Divergence]) -> Document {
    let mut table = Table::new(&[0, 1, 2, 3, 4]);
    table.styled_row(BOLD, ["prompt", "where they part", "both say", "then one", "and the other"]);
    for it in all.iter().take(MAX_ROWS) {
        table.row([
            printable(&it.id, 40).into(),
            format!("{}: {}", variation(it.between), parting(it)).into(),
            Cell::styled(DIM, if it.shared.is_empty() { "(nothing)".into() } else { excerpt(&it.shared) }),
            Cell::styled(BAD, format!("− {}", going_on(&it.first))),
            Cell::styled(GOOD, format!("+ {}", going_on(&it.second))),
        ]);
    }
    (!all.is_empty()).then(|| passage![table, more(all.len(), MAX_ROWS), paint(DIM, ties(all))]).into()
}

impl Report {
    pub fn add_answer_comparison(&mut self, comparison: &EvalComparison) {
        self.show_answer_comparison(comparison);
        self.warn_apart_from(&[&comparison.current], &comparison.warnings);
    }

    pub(super) fn show_answer_comparison(&mut self, it: &EvalComparison) {
        let outcome = match it.metrics.values().next().map(|change| change.verdict) {
            Some(Verdict::Better) => OverallVerdict::Better,
            Some(Verdict::Worse) => OverallVerdict::Worse,
            Some(Verdict::Same) => OverallVerdict::Same,
            Some(Verdict::Inconclusive) | None => OverallVerdict::Inconclusive,
        };
        let contest =
            ComparisonSummary { names: [&it.baseline, &it.current], outcome, gate: it.gate, checks: &it.gate_checks };
        self.judge(&contest, passage![comparison_heading(it), new_replies(it), change_table(it)]);
        let deltas = it.metrics.iter().map(|(key, change)| Delta {
            name: if key == ACCURACY { "accuracy" } else { "pairs that differ" }.into(),
            check: it.gate_checks.iter().find(|check| check.metric == *key),
            key,
            change,
        });
        let plot = forest(format!("Change: {}", contest.title()), &deltas.collect::<Vec<_>>(), DeltaUnit::Points);
        let details = match it.differing {
            Some(_) => diffs(&it.divergences.iter().collect::<Vec<_>>()),
            None => (it.paired > 0).then(|| flips(it, MAX_ROWS)).into(),
        };
        self.show(format!("Answers of {}", contest.title()), [Block::plots([plot]), details.into()]);
    }

    pub fn add_eval(&mut self, name: &str, eval: &Eval, replies: &Replies, has_company: bool) {
        let headline = eval.accuracy.score.map(|score| format!("{} of the answers are right", percent(score)));
        let body =
            format!("{}\nThe score is {}.\n", task_line(&eval.setup, eval.items.len()), score_in_brief(eval.accuracy));
        let place = self.rule_on_inquiry(name, &eval.inquiry, has_company, (Tone::Neutral, headline), body);
        self.show(format!("Scores{place}"), [Block::plots([score_plot(eval)]), scores(eval).into()]);
        self.close_inquiry(name, &eval.inquiry, replies, &place);
    }

    pub fn add_drift(&mut self, name: &str, drift: &Drift, replies: &Replies, has_company: bool) {
        let (tone, headline) = match drift.differing {
            None => (Tone::Neutral, "Each prompt was asked once, so drift can't be seen here".into()),
            Some(0) => (Tone::Good, format!("No drift was seen in {}", counted(drift.prompts as u64, "prompt"))),
            Some(count) => (Tone::Caution, format!("The replies to {} drift", counted(count as u64, "prompt"))),
        };
        let body = format!("{}\n{}.\n", prompts_line(&drift.setup, drift.prompts, &drift.passes), outcome(drift));
        let place = self.rule_on_inquiry(name, &drift.inquiry, has_company, (tone, Some(headline)), body);
        self.show(format!("Drift{place}"), [Block::plots([contrast_plot(drift)]), contrasts(&drift.contrasts).into()]);
        let divergences: Vec<_> = drift.items.iter().filter_map(|item| item.divergence.as_ref()).collect();
        self.show(format!("Where replies part{place}"), [diffs(&divergences).into()]);
        self.close_inquiry(name, &drift.inquiry, replies, &place);
    }

    /// Gives the end of its sections' titles.
    fn rule_on_inquiry(
        &mut self,
        name: &str,
        it: &EvalCommon,
        has_company: bool,
        found: (Tone, Option<String>),
        body: String,
    ) -> String {
        if let Some(comparison) = it.comparison.as_ref().filter(|it| !has_company || it.gate.is_some()) {
            self.add_answer_comparison(comparison);
        }
        let ending = Ending { partial: it.partial, stopped: it.stopped };
        let ((tone, headline), body) = match (it.why_invalid(), found) {
            (None, (tone, Some(headline))) => (ending.over((tone, headline)), body),
            (why, _) => (
                (Tone::Bad, "This result is invalid".into()),
                printable(why.unwrap_or("it has no answer"), 1000) + "\n",
            ),
        };
        let body = passage![paint(BOLD, name), ": ", respondent(it), ending.line(), body, background(it)];
        self.rule(tone, named(name, has_company, headline), body);
        let trouble = it.why_invalid().map(String::from).or(ending.breakage());
        self.check(name, "a valid measurement", passed(trouble.is_none()), trouble.unwrap_or_default());
        self.simulated |= it.simulated;
        self.warn_of(name, has_company, &warning_lines(&it.warnings));
        if has_company { format!(": {name}") } else { String::new() }
    }

    fn close_inquiry(&mut self, name: &str, it: &EvalCommon, replies: &Replies, place: &str) {
        let mut messages = BTreeMap::new();
        for error in replies.values().filter_map(|reply| reply.error.as_ref()) {
            messages.entry(error.kind).or_insert_with(|| printable(&error.to_string(), 600));
        }
        let mut errors = Table::new(&[1, 2]);
        errors.styled_row(BOLD, ["requests", "kind", "the first message"]);
        for (kind, count) in &it.errors_by_kind {
            errors.row([grouped(*count), kind.to_string(), messages.remove(kind).unwrap_or("see the warnings".into())]);
        }
        self.show(format!("Errors{place}"), [(it.errors > 0).then_some(errors).into()]);
        self.add_source(name, Some(it.started_at), it.target.url.as_ref(), &it.environment);
    }
}
