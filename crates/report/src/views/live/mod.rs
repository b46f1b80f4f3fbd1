//! Work that is going on: a block of lines for a terminal, and one line with the same values for a log.

mod gauges;

use tailmark_analysis::live::{Readings, SloState};
use tailmark_analysis::result::Run;
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{Nanos, Warning};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::format::{clause, join, list, printable, rounded};
use crate::model::{Caveat, Document, Line, Span, bad, caution, dim, good, strong};

const MAX_WIDTH: usize = 100;
const MAX_WARNINGS: usize = 2;
const SEPARATOR: &str = "  ·  ";

/// Its text may come from a server or a file.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// What is being measured, such as a model and its load, or an arm.
    pub title: String,
    /// Where the work stands, as in `run 2/3`.
    pub place: String,
    /// What is being done there, as in `warming up`.
    pub activity: String,
    pub elapsed: Nanos,
    pub left: Option<TimeLeft>,
    /// Of the whole work, from 0 to 1.
    pub share_done: Option<f64>,
    pub readings: Readings,
    /// A few words for each run or point that has ended, oldest first.
    pub results: Vec<String>,
    /// The latest thing that went wrong outside a run, such as a server that did not start.
    pub problem: Option<String>,
    /// Those known before the result.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeLeft {
    About(Nanos),
    /// The work may end sooner, as when a gate is decided.
    UpTo(Nanos),
    /// How many steps follow is not known.
    InStep(Nanos),
}

/// No line is wider than `width`, so none wraps.
pub fn block(status: &Status, width: usize) -> Document {
    let (width, Readings { gauges, slo, failure }) = (width.min(MAX_WIDTH), &status.readings);
    let failure = failure.as_ref().map(|it| format!("{}: {it}", it.kind));
    let labelled = |label: Span, text: &String| vec![label, format!(": {}", printable(text, MAX_WIDTH)).into()];
    let lines = [vec![strong(printable(&status.title, MAX_WIDTH))], progress(status, width)]
        .into_iter()
        .chain(gauges::lines(gauges, width))
        .chain(slo.map(slo_line))
        .chain(results(&status.results, width))
        .chain(failure.iter().map(|it| labelled(bad("last error"), it)))
        .chain(status.problem.iter().map(|it| labelled(caution("warning"), it)))
        .chain(warning_lines(&status.warnings));
    document(lines.filter(|line| line.iter().any(|span| !span.text.is_empty())), width)
}

/// The title is added where there is room for it.
pub fn log_line(status: &Status) -> Document {
    let slo = status.readings.slo.and_then(|state| match state {
        SloState::Pending => None,
        SloState::Met => Some("SLO met".into()),
        SloState::Missed { .. } => Some("SLO missed".into()),
    });
    let values = list(status.readings.gauges.iter().map(gauges::in_words).chain([slo]));
    let is_idle = status.readings.gauges.iter().all(|it| it.gauge == gauges::ALWAYS_SET || it.value.is_none());
    let values = values.filter(|_| !is_idle).or(not_empty(&status.activity));
    let place = not_empty(&status.place).unwrap_or(format!("after {}", coarse(status.elapsed)));
    let left = status.left.map(|left| match left {
        TimeLeft::About(span) => format!("{} left", coarse(span)),
        other => time_left(other),
    });
    let rest = clause(", ", left, "") + &clause(": ", values, "");
    let title = not_empty(&status.title).map(|title| format!(" ({title})"));
    text!("{place}{}{rest}\n", title.filter(|it| place.width() + it.width() + rest.width() <= MAX_WIDTH))
}

/// The worst few that could change the conclusion, on a line each. The final output spells them out.
pub fn warnings(warnings: &[Warning]) -> Document {
    document(warning_lines(warnings), MAX_WIDTH)
}

/// A few words for [`Status::results`].
pub fn run_result(name: &str, run: &Run) -> String {
    let keys = [metric::THROUGHPUT, metric::REQUEST_RATE, &Latency::E2e.at(Stat::P50).key()].map(String::from);
    let value = keys.iter().find_map(|key| Some(rounded(key, run.metrics.get(key)?)));
    format!("{name}: {}", value.filter(|_| run.valid).unwrap_or("invalid".into()))
}

fn not_empty(text: &str) -> Option<String> {
    Some(printable(text, MAX_WIDTH)).filter(|text| !text.is_empty())
}

fn progress(status: &Status, width: usize) -> Line {
    let (place, left) = (not_empty(&status.place), status.left.map(time_left));
    let doing = list([place.clone(), not_empty(&status.activity)]);
    let elapsed = Some(format!("{} gone", Nanos::from_secs(status.elapsed.secs() as u64)));
    let joined = |parts: &[&Option<String>]| join(parts.iter().copied().flatten(), SEPARATOR);
    let fitting =
        [joined(&[&doing, &elapsed, &left]), joined(&[&doing, &left])].into_iter().find(|it| it.width() <= width);
    let (words, bar_width) = (fitting.or(list([place, left])).or(doing).unwrap_or_default(), width / 5);
    let Some(share) = status.share_done.filter(|_| words.width() + bar_width + 2 <= width) else {
        return vec![words.into()];
    };
    let filled = (share.clamp(0.0, 1.0) * bar_width as f64) as usize;
    vec!["━".repeat(filled).into(), dim("─".repeat(bar_width - filled)), format!("  {words}").into()]
}

fn time_left(left: TimeLeft) -> String {
    match left {
        TimeLeft::About(span) => format!("about {} left", coarse(span)),
        TimeLeft::UpTo(span) => format!("up to {} left", coarse(span)),
        TimeLeft::InStep(span) => format!("{} left in this step", coarse(span)),
    }
}

/// Whole seconds, and whole minutes where seconds would be false precision.
fn coarse(span: Nanos) -> String {
    match span.secs().round() {
        secs @ ..100.0 => format!("{secs} s"),
        secs => Nanos::from_secs_f64((secs / 60.0).round() * 60.0).to_string(),
    }
}

fn slo_line(state: SloState) -> Line {
    let words = match state {
        SloState::Pending => vec![dim("not measured yet")],
        SloState::Met => vec![good("met"), " by the latest requests".into()],
        SloState::Missed { limit, value_ms } => {
            let key = limit.metric.key();
            let seen = if value_ms.is_finite() { rounded(&key, value_ms) } else { "a failed request".into() };
            vec![bad("missed"), format!(": {} is {seen}; the limit is {}", metric::label(&key), limit.limit).into()]
        }
    };
    [vec![gauges::label("SLO")], words].concat()
}

/// As many of the latest as fit.
fn results(results: &[String], width: usize) -> Option<Line> {
    let (label, all) = (gauges::label("so far"), Vec::from_iter(results.iter().map(|it| printable(it, 60))));
    let from =
        |start: usize| join((start > 0).then_some("…").into_iter().chain(all[start..].iter().map(|it| &**it)), " · ");
    let last = all.len().checked_sub(1)?;
    let fitting = (0..last).map(from).find(|text| label.text.width() + text.width() <= width);
    Some(vec![label, fitting.unwrap_or_else(|| all[last].clone()).into()])
}

fn warning_lines(warnings: &[Warning]) -> Vec<Line> {
    let (worst, _) = Caveat::rank(warnings.iter().map(|warning| Caveat::new(warning, None)), |it| it);
    worst.iter().take(MAX_WARNINGS).map(Caveat::line).collect()
}

fn document(lines: impl IntoIterator<Item = Line>, width: usize) -> Document {
    lines.into_iter().map(|line| Document::from_iter(clipped(line, width)) + "\n").collect()
}

fn clipped(mut line: Line, width: usize) -> Line {
    if line.iter().map(|span| span.text.width()).sum::<usize>() > width {
        let mut used = 1;
        for span in &mut line {
            span.text.retain(|c| {
                used += c.width().unwrap_or(0);
                used <= width
            });
        }
        // Not in the middle of a word.
        if let Some(last) = line.iter_mut().rfind(|span| !span.text.is_empty()) {
            last.text.truncate(last.text.rfind(' ').filter(|at| *at > 1).unwrap_or(last.text.len()));
        }
        line.push("…".into());
    }
    line
}
