//! A candidate against its baseline.

pub(super) mod page;

use tailmark_analysis::result::{
    Comparison, ConfigChange, GoodputRank, MetricChange, Mode, OverallVerdict, RunSetInfo, SettingsVisibility, Verdict,
};
use tailmark_core::metric::{self, Latency};
use tailmark_core::{GateCheck, GateOutcome};

use super::common::{outcome_word, simulated};
use crate::format::{
    clause, counted, delta, grouped, interval, is_suggestive, join, number, or_dash, percent, printable, range,
    signed_percent, value, when, with_unit,
};
use crate::model::{Cell, Document, Footnote, Span, Table, bad, caution, dim, good, strong};

const MAX_CHANGES: usize = 8;

/// The table and the verdict. Without `all_metrics`, a minor metric is shown only where it says something new.
pub fn result(it: &Comparison, all_metrics: bool) -> Document {
    let verdict = outcome(it) + gate(it.gate, &it.gate_checks);
    Document::spaced(parts![heading(it), metrics(it, all_metrics), request_classes(it), verdict])
}

pub(super) fn heading(it: &Comparison) -> Document {
    let pairing = match it.pairs {
        Some(rounds) => format!(", paired in {rounds} rounds"),
        None => clause(", paired on ", it.paired_traces.map(|traces| counted(traces, "sample")), " of traffic"),
    };
    let name = |set: &RunSetInfo| {
        let starts = clause(" in ", (set.sittings > 1).then_some(set.sittings), " server starts");
        text!("{} ({}{starts})", strong(printable(&set.name, 200)), counted(set.runs, "run"))
    };
    let flag = simulated(it.baseline.simulated || it.current.simulated);
    let changes = changes(&it.changes, it.settings_visible);
    text!("{}{} against {}{pairing}\n{changes}", flag, name(&it.current), name(&it.baseline))
}

/// `setting before → after`, each part within `limit` characters.
pub(super) fn setting_change(change: &ConfigChange, limit: usize) -> String {
    let [setting, before, after] = [&change.setting, &change.baseline, &change.current].map(|it| printable(it, limit));
    format!("{setting} {before} → {after}")
}

pub(super) fn changes(changes: &[ConfigChange], visible: SettingsVisibility) -> String {
    let line = |change: &ConfigChange| {
        let others = clause(" and ", change.follows.len().checked_sub(1).filter(|more| *more > 0), " more");
        let follows = change.follows.first().map(|first| printable(first, 80) + &others);
        setting_change(change, 80) + &clause(" (and with it ", follows, ")")
    };
    let hidden = match visible {
        SettingsVisibility::All => "",
        SettingsVisibility::Some => "; other settings not visible",
        SettingsVisibility::None => "; settings not visible",
    };
    match changes {
        [] if visible == SettingsVisibility::None => "What changed is unknown: settings not visible\n".into(),
        [] => format!("No change under test{hidden}\n"),
        [only] => format!("1 change under test: {}{hidden}\n", line(only)),
        several => {
            let lines = join(several.iter().take(MAX_CHANGES).map(line), "\n  ");
            let more = when(several.len() > MAX_CHANGES, "  and more, which --json lists\n");
            format!("{} changes under test{hidden}:\n  {lines}\n{more}", several.len())
        }
    }
}

fn shown_keys(Comparison { metrics, .. }: &Comparison, all_metrics: bool) -> Vec<&String> {
    let is_new = |change: &MetricChange| {
        matches!(change.verdict, Verdict::Better | Verdict::Worse)
            && !metrics.values().any(|other| other.main && other.verdict == change.verdict)
    };
    metric::in_order(metrics.iter().filter(|(_, it)| all_metrics || it.main || is_new(it)).map(|(key, _)| key))
}

pub(super) fn metrics(comparison: &Comparison, all_metrics: bool) -> Document {
    let shown = shown_keys(comparison, all_metrics);
    let rows = shown.iter().map(|key| {
        let change = &comparison.metrics[*key];
        let mean = |mean: f64, modes: &[Mode]| match modes {
            [] => with_unit(key, mean),
            _ => join(modes.iter().map(|mode| format!("{} ({})", value(key, mode.mean), percent(mode.share))), " or "),
        };
        cells![
            metric::label(key),
            mean(change.baseline, &change.baseline_modes),
            mean(change.current, &change.current_modes),
            Cell::marked(delta(key, change, change.delta), Footnote::of(&comparison.warnings, key)),
            or_dash(range(change.low, change.high, |end| delta(key, change, end))),
            verdict(change.verdict)
        ]
    });
    let table = Table::new([0, 5]).heading(["metric", "baseline", "current", "delta", "95% interval", "verdict"]);
    let hidden = Some(comparison.metrics.len() - shown.len()).filter(|hidden| *hidden > 0);
    let hidden = clause("; --all-metrics shows ", hidden, " more");
    let note = format!("better and worse are significant over all metrics together{hidden}\n");
    Document::with_legend(table.rows(rows)).above(dim(note))
}

pub(super) fn verdict(verdict: Verdict) -> Span {
    match verdict {
        Verdict::Same => "same".into(),
        Verdict::Better => good("better"),
        Verdict::Worse => bad("worse"),
        Verdict::Inconclusive => dim("inconclusive"),
    }
}

fn request_classes(comparison: &Comparison) -> Option<Table> {
    let latencies = [Latency::Ttft, Latency::Tpot, Latency::E2e];
    let rows = comparison.request_kinds.chunk_by(|a, b| a.kind == b.kind).map(|class| {
        let changes = latencies.map(|latency| class.iter().find(|change| change.latency == latency.name())).map(|it| {
            or_dash(it.map(|it| signed_percent(it.delta) + &clause(" (", range(it.low, it.high, signed_percent), ")")))
        });
        cells![printable(&class[0].kind, 80), grouped(class[0].requests), changes]
    });
    // Where nothing moved, a dozen more intervals would only offer a false lead.
    matches!(comparison.outcome, OverallVerdict::Better | OverallVerdict::Worse | OverallVerdict::TradeOff)
        .then(|| Table::new([0]).heading(cells!["paired requests", "number", latencies.map(Latency::label)]).rows(rows))
}

fn outcome(comparison: &Comparison) -> Document {
    let metrics = &comparison.metrics;
    let [better, worse] = [Verdict::Better, Verdict::Worse].map(|verdict| {
        let mut keys: Vec<_> = metrics.keys().filter(|key| metrics[*key].verdict == verdict).collect();
        if verdict == Verdict::Better && !keys.iter().all(|key| metric::is_gauge(key)) {
            keys.retain(|key| !metric::is_gauge(key));
        }
        if keys.iter().any(|key| metrics[*key].main) {
            keys.retain(|key| metrics[*key].main);
        }
        metric::listed(keys)
    });
    match comparison.outcome {
        OverallVerdict::Better => text!("{} in {better}\n", good("Better")),
        OverallVerdict::Worse => text!("{} in {worse}\n", bad("Worse")),
        OverallVerdict::TradeOff => {
            let has_goodput = metrics.contains_key(metric::GOODPUT);
            let advice =
                if has_goodput { "Goodput settles it" } else { "`compare --slo` ranks the results by goodput" };
            text!("A {}: better in {better}; worse in {worse}. {advice}.\n", caution("trade-off"))
        }
        OverallVerdict::Same => text!("{}: every main metric is inside the margin\n", strong("The same")),
        // The gate tests fewer metrics, and so can show what the table does not. Its line has the verdict.
        OverallVerdict::Inconclusive if comparison.gate == Some(GateOutcome::Fail) => Document::default(),
        OverallVerdict::Inconclusive if !better.is_empty() => {
            let has_one_run = comparison.baseline.runs.min(comparison.current.runs) == 1;
            let why = if has_one_run { "one of them has only one run" } else { "that is the engine's own gauge" };
            text!("{}: {better} improved, but {why}\n", strong("Not shown to be better"))
        }
        OverallVerdict::Inconclusive if metrics.values().all(|change| change.low.is_none()) => {
            text!("{}: these runs can't show how much of a difference is noise\n", strong("No verdict"))
        }
        OverallVerdict::Inconclusive if metrics.values().any(|change| change.main && is_suggestive(change)) => text!(
            "{}: an interval above leaves out 0, but among this many metrics one may by chance; more runs would tell\n",
            strong("No change was proven")
        ),
        OverallVerdict::Inconclusive => {
            text!("{}, though one as large as the intervals allow is not ruled out\n", strong("No change was found"))
        }
    }
}

pub(super) fn gate(gate: Option<GateOutcome>, checks: &[GateCheck]) -> Option<Document> {
    Some(text!("Gate {}\n{}", outcome_word(gate?, ["PASS", "INCONCLUSIVE", "FAIL"]), gate_checks(checks)))
}

fn gate_checks(checks: &[GateCheck]) -> Table {
    Table::new(0..3).indented().rows(checks.iter().map(|check| {
        let outcome = outcome_word(check.outcome, ["pass", "inconclusive", "fail"]);
        cells![outcome, metric::label(&check.metric), printable(&check.reason, 400)]
    }))
}

/// Results in the order of their goodput. Empty without any.
pub fn ranking(ranks: &[GoodputRank]) -> Document {
    let rows = (1..).zip(ranks).map(|(place, rank)| {
        cells![
            format!("{place}. {}", printable(&rank.name, 200)),
            number(rank.goodput_tok_s),
            or_dash(interval(metric::GOODPUT, rank.low, rank.high)),
            value(metric::SLO_SHARE, rank.slo_share),
            when(place > 1, if rank.behind { "behind the first" } else { "not told apart from the first" })
        ]
    });
    Table::new([0, 4]).heading(["by goodput", "tok/s", "95% interval", "within SLO"]).rows(rows).into()
}
