//! One side against another.

use tailmark_analysis::result::{
    Comparison, ConfigChange, GoodputRank, MetricChange, Mode, OverallVerdict, RunSetInfo, SettingsVisibility, Verdict,
};
use tailmark_core::metric::{self, Latency};
use tailmark_core::{GateCheck, GateOutcome};
use tailmark_util::text::{counted, grouped, percent, printable, signed_percent};

use crate::document::{Document, passage};
use crate::footnotes;
use crate::format_number::{NONE, figure, number, span, with_unit};
use crate::paint::{BAD, BOLD, CAUTION, DIM, GOOD, paint};
use crate::table::{Cell, Table};

const MAX_CHANGES: usize = 8;

/// Unless `in_full`, it shows the main metrics, and the others only where they would say something new.
pub fn comparison(comparison: &Comparison, in_full: bool) -> String {
    let sections = [
        heading(comparison).into(),
        metrics(comparison, in_full),
        kinds(comparison),
        passage![outcome(comparison), gate(comparison.gate, &comparison.gate_checks)],
    ];
    Document::spaced(sections).to_string()
}

pub(crate) fn heading(comparison: &Comparison) -> String {
    let simulated = comparison.baseline.simulated || comparison.current.simulated;
    let pairing = match (comparison.pairs, comparison.paired_traces) {
        (Some(rounds), _) => format!(", paired in {rounds} rounds"),
        (None, Some(traces)) => format!(", paired on {} of traffic", counted(traces as u64, "sample")),
        (None, None) => String::new(),
    };
    format!(
        "{}{} against {}{}\n{}",
        if simulated { paint(CAUTION, "SIMULATED ") } else { String::new() },
        side(&comparison.current),
        side(&comparison.baseline),
        pairing,
        changes(&comparison.changes, comparison.settings_visible)
    )
}

fn side(side: &RunSetInfo) -> String {
    let sittings = if side.sittings > 1 { format!(" in {} server starts", side.sittings) } else { String::new() };
    format!("{} ({}{sittings})", paint(BOLD, printable(&side.name, 200)), counted(side.runs as u64, "run"))
}

pub(crate) fn changes(changes: &[ConfigChange], visible: SettingsVisibility) -> String {
    let line = |ConfigChange { setting, baseline, current, follows }: &ConfigChange| {
        let [setting, baseline, current] = [setting, baseline, current].map(|text| printable(text, 80));
        let follows = match &follows[..] {
            [] => String::new(),
            [only] => format!(" (and with it {})", printable(only, 80)),
            [first, others @ ..] => format!(" (and with it {} and {} more)", printable(first, 80), others.len()),
        };
        format!("{setting} {baseline} → {current}{follows}")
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
            let lines: String =
                several.iter().take(MAX_CHANGES).map(|change| format!("  {}\n", line(change))).collect();
            let more = if several.len() > MAX_CHANGES { "  and more, which --json lists\n" } else { "" };
            format!("{} changes under test{hidden}:\n{lines}{more}", several.len())
        }
    }
}

pub(crate) fn shown_keys(comparison: &Comparison, in_full: bool) -> Vec<&String> {
    let all = &comparison.metrics;
    let is_news = |change: &MetricChange| {
        matches!(change.verdict, Verdict::Better | Verdict::Worse)
            && !all.values().any(|other| other.main && other.verdict == change.verdict)
    };
    metric::in_order(all.iter().filter(|(_, change)| in_full || change.main || is_news(change)).map(|(key, _)| key))
}

pub(crate) fn metrics(comparison: &Comparison, in_full: bool) -> Document {
    let (all, shown) = (&comparison.metrics, shown_keys(comparison, in_full));
    let mut table = Table::new(&[0, 5]);
    table.styled_row(BOLD, ["metric", "baseline", "current", "delta", "95% interval", "verdict"]);
    let signs: Vec<_> = shown.iter().map(|key| footnotes::mark(&comparison.warnings, key)).collect();
    for ((key, change), sign) in shown.iter().map(|key| (*key, &all[*key])).zip(&signs) {
        let value = |mean: f64, modes: &[Mode]| match modes {
            [] => with_unit(key, mean),
            _ => modes
                .iter()
                .map(|mode| format!("{} ({})", figure(key, Some(mode.mean)), percent(mode.share)))
                .collect::<Vec<_>>()
                .join(" or "),
        };
        let plus = |delta: f64| if delta > 0.0 { "+" } else { "" };
        let delta = |delta: f64| {
            if change.absolute { format!("{}{}", plus(delta), figure(key, Some(delta))) } else { signed_percent(delta) }
        };
        let interval = change.low.zip(change.high).map(|(low, high)| format!("{} to {}", delta(low), delta(high)));
        let sides = [value(change.baseline, &change.baseline_modes), value(change.current, &change.current_modes)];
        let cells = [metric::label(key)].into_iter().chain(sides).map(Cell::from);
        table.row(cells.chain([
            Cell::from(delta(change.delta)).marked(*sign),
            interval.unwrap_or(NONE.into()).into(),
            verdict(change.verdict),
        ]));
    }
    let hidden = if shown.len() < all.len() {
        format!("; --all-metrics shows {} more", all.len() - shown.len())
    } else {
        String::new()
    };
    let legend = paint(DIM, format!("better and worse are significant over all metrics together{hidden}"));
    if shown.is_empty() { passage![] } else { passage![table, footnotes::legend(&signs), legend, "\n"] }
}

pub(crate) fn verdict(verdict: Verdict) -> Cell {
    match verdict {
        Verdict::Same => Cell::from("same"),
        Verdict::Better => Cell::styled(GOOD, "better"),
        Verdict::Worse => Cell::styled(BAD, "worse"),
        Verdict::Inconclusive => Cell::styled(DIM, "inconclusive"),
    }
}

pub(crate) fn kinds(comparison: &Comparison) -> Document {
    let kinds = &comparison.request_kinds;
    let latencies = [Latency::Ttft, Latency::Tpot, Latency::E2e];
    let mut table = Table::new(&[0]);
    table.styled_row(BOLD, ["paired requests", "number"].into_iter().chain(latencies.map(Latency::label)));
    for kind in kinds.chunk_by(|a, b| a.kind == b.kind) {
        let cell = |latency: Latency| match kind.iter().find(|change| change.latency == latency.name()) {
            None => NONE.into(),
            Some(change) => {
                let bounds = change
                    .low
                    .zip(change.high)
                    .map(|(low, high)| format!(" ({} to {})", signed_percent(low), signed_percent(high)));
                signed_percent(change.delta) + &bounds.unwrap_or_default()
            }
        };
        table.row(
            [printable(&kind[0].kind, 80), grouped(kind[0].requests as u64)].into_iter().chain(latencies.map(cell)),
        );
    }
    // Where nothing moved, a dozen more intervals would only offer a false lead.
    let has_moved =
        matches!(comparison.outcome, OverallVerdict::Better | OverallVerdict::Worse | OverallVerdict::TradeOff);
    if kinds.is_empty() || !has_moved { passage![] } else { table.into() }
}

pub(crate) fn outcome(comparison: &Comparison) -> String {
    let named = |verdict| {
        let mut keys =
            metric::in_order(comparison.metrics.iter().filter(|(_, it)| it.verdict == verdict).map(|(key, _)| key));
        if verdict == Verdict::Better && !keys.iter().all(|key| metric::is_gauge(key)) {
            keys.retain(|key| !metric::is_gauge(key));
        }
        if keys.iter().any(|key| comparison.metrics[*key].main) {
            keys.retain(|key| comparison.metrics[*key].main);
        }
        metric::listed(keys)
    };
    match comparison.outcome {
        OverallVerdict::Better => format!("{} in {}\n", paint(GOOD, "Better"), named(Verdict::Better)),
        OverallVerdict::Worse => format!("{} in {}\n", paint(BAD, "Worse"), named(Verdict::Worse)),
        OverallVerdict::TradeOff => {
            let settle = if comparison.metrics.contains_key(metric::GOODPUT) {
                "Goodput settles it"
            } else {
                "`compare --slo` ranks the sides by goodput"
            };
            format!(
                "A {}: better in {}; worse in {}. {settle}.\n",
                paint(CAUTION, "trade-off"),
                named(Verdict::Better),
                named(Verdict::Worse)
            )
        }
        // The gate tests fewer metrics, and so can show what the table does not. Its line has the verdict.
        OverallVerdict::Inconclusive if comparison.gate == Some(GateOutcome::Fail) => String::new(),
        OverallVerdict::Same => format!("{}: every main metric is inside the margin\n", paint(BOLD, "The same")),
        OverallVerdict::Inconclusive if comparison.metrics.values().any(|change| change.verdict == Verdict::Better) => {
            let has_one_run = comparison.baseline.runs.min(comparison.current.runs) == 1;
            let why = if has_one_run { "a side has only one run" } else { "that is the engine's own gauge" };
            format!("{}: {} improved, but {why}\n", paint(BOLD, "Not shown to be better"), named(Verdict::Better))
        }
        OverallVerdict::Inconclusive if comparison.metrics.values().all(|change| change.low.is_none()) => {
            format!("{}: these runs can't show how much of a difference is noise\n", paint(BOLD, "No verdict"))
        }
        OverallVerdict::Inconclusive
            if comparison.metrics.values().any(|change| change.main && is_suggestive(change)) =>
        {
            format!(
                "{}: an interval above leaves out 0, but among this many metrics one may by chance; more runs would tell\n",
                paint(BOLD, "No change was proven")
            )
        }
        OverallVerdict::Inconclusive => format!(
            "{}, though one as large as the intervals allow is not ruled out\n",
            paint(BOLD, "No change was found")
        ),
    }
}

fn is_suggestive(change: &MetricChange) -> bool {
    change.verdict == Verdict::Inconclusive
        && change.low.zip(change.high).is_some_and(|(low, high)| low > 0.0 || high < 0.0)
}

fn gate_word(gate: GateOutcome) -> (anstyle::Style, &'static str) {
    match gate {
        GateOutcome::Pass => (GOOD, "PASS"),
        GateOutcome::Fail => (BAD, "FAIL"),
        GateOutcome::Inconclusive => (CAUTION, "INCONCLUSIVE"),
    }
}

pub(crate) fn gate(gate: Option<GateOutcome>, checks: &[GateCheck]) -> Document {
    gate.map(gate_word)
        .map(|(style, word)| passage![format!("Gate {}\n", paint(style, word)), gate_checks(checks)])
        .into()
}

pub(crate) fn gate_checks(checks: &[GateCheck]) -> Table {
    let mut table = Table::new(&[0, 1, 2, 3]);
    for check in checks {
        let (style, outcome) = gate_word(check.outcome);
        table.row([
            Cell::default(),
            Cell::styled(style, outcome.to_lowercase()),
            metric::label(&check.metric).into(),
            printable(&check.reason, 400).into(),
        ]);
    }
    table
}

pub fn ranking(standings: &[GoodputRank]) -> String {
    let mut table = Table::new(&[0, 4]);
    table.styled_row(BOLD, ["by goodput", "tok/s", "95% interval", "within SLO", ""]);
    for (place, standing) in (1..).zip(standings) {
        let interval = standing.low.zip(standing.high).map(|(low, high)| span(metric::GOODPUT, low, high));
        let note = match (place, standing.behind) {
            (1, _) => "",
            (_, true) => "behind the first",
            (_, false) => "not told apart from the first",
        };
        let name = format!("{place}. {}", printable(&standing.name, 200));
        table.row([
            name,
            number(standing.goodput_tok_s),
            interval.unwrap_or(NONE.into()),
            figure(metric::SLO_SHARE, standing.slo_share),
            note.into(),
        ]);
    }
    table.to_string()
}
