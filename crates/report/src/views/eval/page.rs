//! Evals, drift checks and their comparisons in a report.

use tailmark_analysis::result::eval::{Accuracy, Drift, Eval, EvalCommon, EvalComparison};
use tailmark_core::eval::Replies;

use super::answer::{answer, comparison_answer, drift_answer};
use super::comparison::{flips, heading, labels, table};
use super::drift::{self, diff_table};
use super::{background, scores, server, task};
use crate::charts::forest::{Delta, DeltaUnit, forest};
use crate::charts::rows;
use crate::format::{capitalized, counted, grouped, percent, printable, range, tally};
use crate::model::{Banner, MAX_ROWS, Overview, Report, Source, Table, Tile, Tone};
use crate::views::comparison::gate;
use crate::views::comparison::page::title;
use crate::views::conclusion::Conclusion;
use crate::views::{overview, warnings};

fn overview(what: &str, it: &EvalCommon, data: String) -> Overview {
    let subject = overview::server(&it.environment).chain([data, overview::date(it.started_at)]);
    Overview::new(format!("{what} of {}", overview::model(&it.target))).about(subject)
}

impl Report {
    /// Adds an eval. `replies` supply the messages of its errors.
    pub fn add_eval(&mut self, name: &str, eval: &Eval, replies: &Replies, among_others: bool) {
        let source = Source { name, among_others };
        let Accuracy { score: share, low, high } = eval.accuracy;
        let range = range(low, high, percent).map(|it| format!("95% CI {it}"));
        let (items, counts) = (counted(eval.items.len(), "item"), eval.counts);
        let unanswered = [(counts.cut_off, "cut off"), (counts.unparsable, "unparsable"), (counts.failed, "failed")];
        let unanswered = tally(unanswered.map(|(count, words)| (count as usize, words)));
        let tiles = [
            share.map(|it| Tile::new("Right answers", percent(it)).note(range)),
            Some(Tile::new("Asked", items).note(format!("with {}", counted(eval.setup.seeds.len(), "seed")))),
            unanswered.map(|it| Tile::new("Without an answer", it).toned(Tone::Caution)),
        ];
        let overview = overview("Accuracy", &eval.common, printable(&eval.setup.data, 80));
        let overview = overview.tiles(tiles.into_iter().flatten()).chart([rows::scores(eval)]);
        self.add_eval_banner(
            source,
            &eval.common,
            Banner { answer: answer(eval), overview, body: task(&eval.setup, eval.items.len()) },
        );
        self.show(source.title("Scores"), parts![scores(eval)]);
        self.show_errors_and_source(source, &eval.common, replies);
    }

    /// Adds a drift check. `replies` supply the messages of its errors.
    pub fn add_drift(&mut self, name: &str, it: &Drift, replies: &Replies, among_others: bool) {
        let source = Source { name, among_others };
        let tile =
            it.differing.map(|count| Tile::new("Prompts whose replies differ", format!("{count} of {}", it.prompts)));
        let overview = overview("Repeatability", &it.common, printable(&it.setup.prompt_set, 80));
        let (overview, body) =
            (overview.tiles(tile).chart([rows::contrasts(it)]), drift::prompts(&it.setup, it.prompts, &it.passes));
        self.add_eval_banner(source, &it.common, Banner { answer: drift_answer(it), overview, body });
        self.show(source.title("Drift"), parts![drift::contrasts(&it.contrasts)]);
        self.show(source.title("Where replies diverge"), [drift::diff_table(&drift::divergences(it))]);
        self.show_errors_and_source(source, &it.common, replies);
    }

    fn add_eval_banner(&mut self, source: Source, it: &EvalCommon, mut banner: Banner) {
        if let Some(comparison) = it.comparison.as_ref().filter(|it| !source.among_others || it.gate.is_some()) {
            let Overview { title, subject, .. } = banner.overview;
            banner.overview = Overview { title, subject, ..self.show_eval_comparison(comparison) };
            self.warn_apart_from(&[&comparison.current], &comparison.warnings);
        }
        banner.body = stack![server(it), banner.body, background(it), it.why_invalid().map(|why| printable(why, 1000))];
        self.add_banner(source, Conclusion::new(it.outcome(), Some(it)), banner, warnings(&it.warnings));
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
    pub fn add_eval_comparison(&mut self, it: &EvalComparison) {
        self.announce_eval_comparison(it);
        self.warn_apart_from(&[&it.current], &it.warnings);
    }

    /// Without its warnings.
    pub(in crate::views) fn announce_eval_comparison(&mut self, it: &EvalComparison) {
        let overview = self.show_eval_comparison(it);
        self.banners.push(Banner { answer: comparison_answer(it), overview, body: heading(it) });
    }

    /// Adds its tables and its checks, and returns the overview for its answer.
    fn show_eval_comparison(&mut self, it: &EvalComparison) -> Overview {
        let names = [it.baseline.as_str(), &it.current];
        let deltas = it.metrics.iter().map(|(key, change)| {
            let check = it.gate_checks.iter().find(|check| check.metric == *key);
            Delta { name: labels(key)[0].into(), footnote: None, check, key, change }
        });
        let plot = forest(format!("Change: {}", title(names)), &Vec::from_iter(deltas), DeltaUnit::Points);
        let details =
            it.differing.map(|_| diff_table(&Vec::from_iter(&it.divergences))).or_else(|| flips(it, MAX_ROWS));
        let tiles = it.metrics.iter().flat_map(|(key, change)| {
            let [what, before, after] = labels(key);
            [(before, change.baseline), (after, change.current)]
                .map(|(whose, share)| Tile::new(format!("{}, {whose}", capitalized(what)), percent(share)))
        });
        self.show(format!("Answers of {}", title(names)), parts![table(it), gate(it.gate, &it.gate_checks), details]);
        self.check_gate(names, &it.gate_checks);
        let [baseline, candidate] = names.map(overview::short_name);
        Overview::new(format!("Answers of {candidate} against {baseline}")).tiles(tiles).chart([plot])
    }
}
