//! Several candidates, each against its baseline.

use tailmark_analysis::result::{Comparison, GoodputRank, OverallVerdict, Verdict};
use tailmark_core::{GateOutcome, metric};

use super::answer::{answer, named, unmarked_answer};
use super::tables::{brief_table, details, ranking};
use crate::format::{NONE, counted, delta, list, printable, rounded};
use crate::model::{Answer, Document, Span, Table, Tone, bad, caution, dim, good};
use crate::views::common::{more, outcome_word};

const MAX_COLUMNS: usize = 4;
const MAX_ROWS: usize = 12;

/// One comparison or many, and the results' ranks by goodput if an SLO was given.
pub fn several(all: &[&Comparison], ranks: &[GoodputRank], all_metrics: bool) -> Document {
    let table = match all {
        [only] => brief_table(only, all_metrics),
        _ if !ranks.is_empty() && all.iter().all(|it| it.gate.is_none()) => ranking(ranks),
        _ => overview(all),
    };
    let full = all.iter().flat_map(|it| {
        let own = (all.len() > 1).then(|| answer(it).into());
        own.into_iter().chain(details(it, all_metrics))
    });
    stack![answer_of_several(all, ranks), table.abridging(full.chain([ranking(ranks)]))]
}

/// Which candidates fail the gate, or else the winner by goodput, or else which are better and worse.
pub fn answer_of_several(all: &[&Comparison], ranks: &[GoodputRank]) -> Answer {
    if let [only] = all {
        return answer(only);
    }
    let names_where = |holds: &dyn Fn(&Comparison) -> bool| {
        let names = all.iter().filter(|it| holds(it)).map(|it| printable(&it.current.name, 60));
        Some(named(names)).filter(|names| !names.is_empty())
    };
    let kinds = [
        (OverallVerdict::Better, "better"),
        (OverallVerdict::Worse, "worse"),
        (OverallVerdict::TradeOff, "a trade-off"),
        (OverallVerdict::Same, "the same"),
        (OverallVerdict::Inconclusive, "not shown to differ"),
    ];
    let groups = kinds.map(|(kind, words)| {
        let verb = if all.iter().filter(|it| it.outcome == kind).count() == 1 { "is" } else { "are" };
        Some(format!("{} {verb} {words}", names_where(&|it| it.outcome == kind)?))
    });
    let groups: Vec<_> = groups.into_iter().flatten().collect();
    let baseline = match all.iter().all(|it| it.baseline.name == all[0].baseline.name) {
        true => all.first().map(|it| printable(&it.baseline.name, 60)),
        false => None,
    };
    let summary = format!("Against {}: {}.", baseline.unwrap_or("the baseline".into()), groups.join("; "));
    let found = match winner(ranks) {
        Some(winner) => Answer::new(Tone::Neutral, winner).note(summary),
        None => Answer::new(Tone::Neutral, summary),
    };
    let (gate, candidates) = (all.iter().filter_map(|it| it.gate).max(), counted(all.len(), "candidate"));
    let worst = all.iter().find(|it| it.gate == gate);
    let with_gate = names_where(&|it| it.gate == gate).unwrap_or_default();
    let why = worst.map(|it| format!("{}: {}", printable(&it.current.name, 60), unmarked_answer(it).headline));
    let gated = |headline: String| Answer::new(Tone::Neutral, headline).note(why.clone()).note(found.headline.clone());
    let answer = match gate {
        None => found.clone(),
        Some(GateOutcome::Pass) => found.clone().under(format!("All {candidates} are within every limit.")),
        Some(GateOutcome::Fail) => gated(format!("Of {candidates}, the gate fails for {with_gate}.")),
        Some(GateOutcome::Inconclusive) => gated(format!("Of {candidates}, the gate is undecided for {with_gate}.")),
    };
    answer.gated(gate).simulated(all.iter().any(|it| it.baseline.simulated || it.current.simulated))
}

fn winner(ranks: &[GoodputRank]) -> Option<String> {
    let [first, others @ ..] = ranks else { return None };
    let (name, goodput) = (printable(&first.name, 60), rounded(metric::GOODPUT, first.goodput_tok_s));
    let tied = list(others.iter().map(|it| (!it.behind).then(|| printable(&it.name, 60))));
    Some(match tied {
        _ if first.goodput_tok_s <= 0.0 => "None has any goodput: no request met the SLO.".into(),
        Some(tied) => format!("{name} has the highest goodput, {goodput}, but is within noise of {tied}."),
        None => format!("{name} wins on goodput, with {goodput}."),
    })
}

/// A row for each candidate, with the changes in the gated metrics and the first main ones.
pub fn overview(all: &[&Comparison]) -> Document {
    let Some(first) = all.first() else { return Document::default() };
    let is_gated = |key: &&String| first.gate_checks.iter().any(|check| check.metric == **key);
    let mut keys = metric::in_order(
        first
            .metrics
            .iter()
            .filter(|(key, it)| it.main && all.iter().all(|it| it.metrics.contains_key(*key)))
            .map(|(key, _)| key),
    );
    keys.sort_by_key(|key| !is_gated(key));
    keys.truncate(MAX_COLUMNS);
    let rows = all.iter().take(MAX_ROWS).map(|it| {
        let change = |key: &&String| match it.metrics.get(*key) {
            Some(change) => match (change.verdict, delta(key, change, change.delta)) {
                (Verdict::Better, size) => good(size),
                (Verdict::Worse, size) => bad(size),
                (Verdict::Same | Verdict::Inconclusive, size) => dim(format!("({size})")),
            },
            None => NONE.into(),
        };
        let gate = it.gate.map(|gate| outcome_word(gate, ["pass", "inconclusive", "fail"]));
        cells![printable(&it.current.name, 40), keys.iter().map(change), gate.unwrap_or(verdict(it.outcome))]
    });
    let last = if first.gate.is_some() { "gate" } else { "verdict" };
    let heading = cells!["candidate", keys.iter().map(|key| metric::label(key)), last];
    let table = Table::new([0, keys.len() + 1]).heading(heading).rows(rows);
    stack![table, more(all.len(), MAX_ROWS), dim("A change in parentheses is negligible or unproven.\n")]
}

fn verdict(outcome: OverallVerdict) -> Span {
    match outcome {
        OverallVerdict::Better => good("better"),
        OverallVerdict::Worse => bad("worse"),
        OverallVerdict::TradeOff => caution("trade-off"),
        OverallVerdict::Same => "same".into(),
        OverallVerdict::Inconclusive => dim("no proven change"),
    }
}
