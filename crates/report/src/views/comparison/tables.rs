//! A comparison's heading and tables.

use std::collections::BTreeSet;

use tailmark_analysis::result::{
    Comparison, ConfigChange, GoodputRank, MetricChange, Mode, OverallVerdict, RunSetInfo, SettingsVisibility, Verdict,
};
use tailmark_core::metric::{self, Latency};
use tailmark_core::{GateCheck, GateOutcome};

use super::answer::setting_change;
use crate::format::{
    clause, counted, delta, grouped, interval, is_suggestive, join, number, or_dash, percent, printable, range,
    signed_percent, value, when, with_unit,
};
use crate::model::{Cell, Document, Footnote, Span, Table, bad, dim, good, strong};
use crate::views::common::{outcome_word, simulated};

const MAX_CHANGES: usize = 8;
const MAX_MINOR_ROWS: usize = 3;
const GATE_WORDS: [&str; 3] = ["pass", "inconclusive", "fail"];

pub fn details(it: &Comparison, all_metrics: bool) -> Vec<Document> {
    parts![heading(it), metrics(it, all_metrics), request_classes(it), gate(it.gate, &it.gate_checks)]
}

/// The metrics that the answer rests on.
pub fn main_keys(it: &Comparison) -> Vec<String> {
    shown_keys(it, false).into_iter().cloned().collect()
}

pub fn heading(it: &Comparison) -> Document {
    names(it) + changes(&it.changes, it.settings_visible)
}

pub fn names(it: &Comparison) -> Document {
    let pairing = match it.pairs {
        Some(rounds) => format!(", paired in {rounds} rounds"),
        None => clause(", paired on ", it.paired_traces.map(|traces| counted(traces, "sample")), " of traffic"),
    };
    let name = |set: &RunSetInfo| {
        let starts = clause(" in ", (set.sittings > 1).then_some(set.sittings), " server starts");
        text!("{} ({}{starts})", strong(printable(&set.name, 200)), counted(set.runs, "run"))
    };
    let flag = simulated(it.baseline.simulated || it.current.simulated);
    let assumed = clause("; ", it.restart_noise.map(percent), " restart noise assumed");
    text!("{}{} against {}{pairing}{assumed}\n", flag, name(&it.current), name(&it.baseline))
}

pub fn changes(changes: &[ConfigChange], visible: SettingsVisibility) -> String {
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

pub fn shown_keys(Comparison { metrics, .. }: &Comparison, all_metrics: bool) -> Vec<&String> {
    let is_new = |change: &MetricChange| {
        matches!(change.verdict, Verdict::Better | Verdict::Worse)
            && !metrics.values().any(|other| other.main && other.verdict == change.verdict)
    };
    metric::in_order(metrics.iter().filter(|(_, it)| all_metrics || it.main || is_new(it)).map(|(key, _)| key))
}

pub fn metrics(comparison: &Comparison, all_metrics: bool) -> Document {
    let shown = shown_keys(comparison, all_metrics);
    let hidden = Some(comparison.metrics.len() - shown.len()).filter(|hidden| *hidden > 0);
    let hidden = clause(" --all-metrics shows ", hidden, " more.");
    let note = format!("Verdicts are corrected for testing {}.{hidden}\n", counted(comparison.metrics.len(), "metric"));
    table(comparison, &shown, &[]).above(dim(note))
}

/// Under a gate: the gated metrics with their limits, and of the others only those that changed.
pub fn brief_table(comparison: &Comparison, all_metrics: bool) -> Document {
    let (mut shown, checks) = (shown_keys(comparison, all_metrics), &comparison.gate_checks);
    let has_changed = |key: &String| matches!(comparison.metrics[key].verdict, Verdict::Better | Verdict::Worse);
    let is_gated = |key: &String| checks.iter().any(|check| check.metric == *key);
    let is_zero = |key: &String| comparison.metrics[key].baseline == 0.0 && comparison.metrics[key].current == 0.0;
    if !all_metrics {
        shown.retain(|key| is_gated(key) || has_changed(key) || (checks.is_empty() && !is_zero(key)));
        // Minor metrics move together, so a few of them say it all.
        let mut minor = 0..MAX_MINOR_ROWS;
        shown.retain(|key| comparison.metrics[*key].main || minor.next().is_some());
    }
    let others = checks.iter().filter(|check| !shown.contains(&&check.metric));
    let others = others.map(|it| {
        let outcome = outcome_word(it.outcome, GATE_WORDS);
        text!("{}: {}, {}\n", metric::label(&it.metric), outcome, printable(&it.reason, 400))
    });
    names(comparison) + table(comparison, &shown, checks) + others
}

fn table(comparison: &Comparison, keys: &[&String], checks: &[GateCheck]) -> Document {
    let check = |key: &str| checks.iter().find(|check| check.metric == key);
    let rows = keys.iter().map(|key| {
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
            check(key).map_or_else(|| verdict_of(change), gate_verdict)
        ]
    });
    let table = Table::new([0, 5]).heading(["metric", "baseline", "candidate", "change", "95% CI", "verdict"]);
    let ungated = keys.iter().filter(|key| check(key).is_none()).map(|key| &comparison.metrics[*key]);
    Document::with_legend(table.rows(rows)) + why_noise(ungated, comparison.metrics.len())
}

fn gate_verdict(check: &GateCheck) -> Span {
    let Span { style, text } = outcome_word(check.outcome, GATE_WORDS);
    let is_cap = [metric::ERRORS, metric::ERROR_RATE].contains(&check.metric.as_str());
    let limit = check.limit.map(|limit| if is_cap { value(&check.metric, limit) } else { signed_percent(limit) });
    style.of(text + &clause(", limit ", limit, ""))
}

/// An interval that excludes 0 is never called just "inconclusive". [`why_noise`] gives the reason.
pub fn verdict_of(change: &MetricChange) -> Span {
    if is_suggestive(change) { dim("may be noise") } else { verdict(change.verdict) }
}

/// The line under a table in which [`verdict_of`] said "may be noise". `tests` is how many were made together.
pub fn why_noise<'a>(changes: impl IntoIterator<Item = &'a MetricChange>, tests: usize) -> Option<Span> {
    let reason = |change: &MetricChange| match change {
        MetricChange { significant: true, .. } => "one run can't prove a gain".into(),
        _ if change.baseline_modes.len() + change.current_modes.len() > 0 => "the runs fall into modes".into(),
        _ => format!("not significant after correcting for {}", counted(tests, "test")),
    };
    let reasons: BTreeSet<String> = changes.into_iter().filter(|it| is_suggestive(it)).map(reason).collect();
    (!reasons.is_empty()).then(|| dim(format!("may be noise: {}\n", join(reasons, "; or "))))
}

pub fn verdict(verdict: Verdict) -> Span {
    match verdict {
        Verdict::Same => "same".into(),
        Verdict::Better => good("better"),
        Verdict::Worse => bad("worse"),
        Verdict::Inconclusive => dim("inconclusive"),
    }
}

pub fn request_classes(comparison: &Comparison) -> Option<Table> {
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

pub fn gate(gate: Option<GateOutcome>, checks: &[GateCheck]) -> Option<Document> {
    Some(text!("Gate {}\n{}", outcome_word(gate?, ["PASS", "INCONCLUSIVE", "FAIL"]), gate_checks(checks)))
}

pub fn gate_checks(checks: &[GateCheck]) -> Table {
    Table::new(0..3).indented().rows(checks.iter().map(|check| {
        let outcome = outcome_word(check.outcome, GATE_WORDS);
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
            when(place > 1, if rank.behind { "behind the first" } else { "within noise of the first" })
        ]
    });
    Table::new([0, 4]).heading(["by goodput", "tok/s", "95% CI", "within SLO"]).rows(rows).into()
}
