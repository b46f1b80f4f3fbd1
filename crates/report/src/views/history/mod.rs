//! Dated results, from a folder or a table.

mod page;

use std::ops::RangeInclusive;

use tailmark_analysis::result::{ConfigChange, Verdict};
use tailmark_analysis::{ChangeEstimate, ChangePoint, DatedPoint, HistorySeries, MetricHistory, Trend};
use tailmark_core::metric;

use super::comparison::{setting_change, verdict};
use crate::charts::history::{date, delta, interval, rate};
use crate::format::{NONE, clause, counted, printable, when, with_unit};
use crate::model::{Cell, Document, Footnote, Table, Tone, dim, strong};

const MAX_NAMED: usize = 6;

/// A change point or a trend of one metric.
struct Finding<'a> {
    timeline: &'a MetricHistory,
    between: &'a RangeInclusive<usize>,
    shift: &'a ChangeEstimate,
    changes: &'a [ConfigChange],
    trend: Option<&'a Trend>,
    is_ambiguous: bool,
}

fn findings<'a>(timelines: impl IntoIterator<Item = &'a MetricHistory>) -> Vec<Finding<'a>> {
    let mut all = Vec::new();
    for timeline in timelines {
        for ChangePoint { between, shift, changes, is_ambiguous, .. } in &timeline.change_points {
            all.push(Finding { timeline, between, shift, changes, trend: None, is_ambiguous: *is_ambiguous });
        }
        for it @ Trend { results: between, whole: shift, changes, .. } in &timeline.trends {
            all.push(Finding { timeline, between, shift, changes, trend: Some(it), is_ambiguous: it.is_ambiguous });
        }
    }
    all
}

/// Groups the findings that coincide, each group under the one with the narrowest span. The latest come first.
fn events<'a, 'b>(findings: &'b [Finding<'a>]) -> Vec<(&'b Finding<'a>, Vec<&'b Finding<'a>>)> {
    let meet = |a: &Finding, b: &Finding| match (a.trend, b.trend) {
        (None, None) => a.between.start() < b.between.end() && b.between.start() < a.between.end(),
        (Some(_), Some(_)) => {
            let apart = a.between.start().abs_diff(*b.between.start()) + a.between.end().abs_diff(*b.between.end());
            3 * apart <= a.between.end() - a.between.start()
        }
        _ => false,
    };
    let (mut narrow_first, mut leads) = (findings.iter().collect::<Vec<_>>(), Vec::<&Finding>::new());
    narrow_first.sort_by_key(|it| it.between.end() - it.between.start());
    for finding in narrow_first {
        if !leads.iter().any(|lead| meet(lead, finding)) {
            leads.push(finding);
        }
    }
    let mut events: Vec<_> = leads.iter().map(|lead| (*lead, Vec::new())).collect();
    for finding in findings {
        if let Some((_, members)) = events.iter_mut().find(|(lead, _)| meet(lead, finding)) {
            members.push(finding);
        }
    }
    events.sort_by_key(|(lead, _)| std::cmp::Reverse((*lead.between.end(), *lead.between.start())));
    events
}

/// The first few, and how many more there are.
fn listed<T: Into<Document>>(parts: impl ExactSizeIterator<Item = T>, separator: &str) -> Document {
    let more = (parts.len() > MAX_NAMED).then(|| text!("and {} more", parts.len() - MAX_NAMED));
    let shown = parts.take(MAX_NAMED).map(Into::into).chain(more);
    shown.reduce(|all, next| all + separator + next).unwrap_or_default()
}

fn differences(changes: &[ConfigChange]) -> String {
    listed(changes.iter().map(|change| setting_change(change, 60)), "; ").plain()
}

fn event_lines(series: &HistorySeries, lead: &Finding, members: &[&Finding]) -> Document {
    let ends = [*lead.between.start(), *lead.between.end()];
    let [from, to] = ends.map(|result| date(series, result));
    let about = when(members.iter().any(|it| it.between != lead.between), "about ");
    let title = match lead.trend {
        Some(_) => format!("A trend from {about}{from} to {to}"),
        None => format!("A change point between {from} and {to}"),
    };
    let size = |it: &&Finding| {
        let size = format!("{} {}", metric::label(&it.timeline.key), delta(it.timeline, it.shift.delta));
        let has_moved = matches!(it.shift.verdict, Verdict::Worse | Verdict::Better);
        let rate = clause(", or ", it.trend.map(|trend| rate(it.timeline, trend)), "");
        stack![size, rate, has_moved.then(|| text!(" ({})", verdict(it.shift.verdict)))]
    };
    let doubt = match (members.iter().all(|it| it.is_ambiguous), lead.trend) {
        (false, _) => "",
        (true, Some(_)) => " A change point would fit about as well.",
        (true, None) => " A trend would fit about as well.",
    };
    let [first, last] = ends.map(|result| printable(&series.results[result].name, 100));
    let cause = match differences(lead.changes) {
        none if none.is_empty() => format!("{first} and {last} record the same setup."),
        some => format!("From {first} to {last}: {some}."),
    };
    text!("{}: {}.{doubt}\n  {cause}\n", strong(title), listed(members.iter().map(size), "; "))
}

/// With the tone that it has unless the series fails.
fn headline(series: &HistorySeries, shown: &[&MetricHistory], has_events: bool) -> (Tone, String) {
    let results = counted(series.results.len(), "result");
    // A level can move with the machine or the client, so the server is named only where it is known to have changed.
    let ended = |verdict, word: &str| {
        let moved = shown.iter().filter(|it| it.verdict() == Some(verdict));
        let (explained, others): (Vec<&&MetricHistory>, Vec<_>) =
            moved.partition(|it| series.has_server_change(it, verdict));
        let [explained, others] = [explained, others].map(|part| metric::listed(part.iter().map(|it| &it.key)));
        let unexplained = "with no recorded change to the server";
        match (explained.is_empty(), others.is_empty()) {
            (true, true) => None,
            (true, false) => Some(format!("The measurements got {word} over {results}, in {others}, {unexplained}")),
            (false, true) => Some(format!("The server got {word} over {results}, in {explained}")),
            (false, false) => {
                Some(format!("The server got {word} over {results}, in {explained}; so did {others}, {unexplained}"))
            }
        }
    };
    let (worse, better) = (ended(Verdict::Worse, "worse"), ended(Verdict::Better, "better"));
    let unchanged = "no metric ends clearly different from its start";
    let strays = metric::listed(series.latest_outliers());
    match (worse, better) {
        _ if !series.is_tested => (Tone::Neutral, format!("It is too early to look for changes in {results}")),
        (Some(worse), Some(better)) => (Tone::Neutral, format!("{worse}. {better}")),
        (Some(worse), None) => (Tone::Neutral, worse),
        _ if !strays.is_empty() => (Tone::Caution, format!("The latest of {results} is an outlier in {strays}")),
        (None, Some(better)) => (Tone::Good, better),
        _ if has_events => (Tone::Neutral, format!("Over {results} there were changes, but {unchanged}")),
        _ => (Tone::Neutral, format!("No change point and no trend was found in {results}")),
    }
}

fn levels<'a>(series: &HistorySeries, timelines: impl IntoIterator<Item = &'a MetricHistory>) -> Document {
    let rows = timelines.into_iter().map(|it| {
        let value =
            |point: &DatedPoint| with_unit(&it.key, if it.net.is_some() { point.fitted } else { point.summary.mean });
        let [first, last] = [it.points.first(), it.points.last()].map(|point| point.map(value).unwrap_or_default());
        let net = match &it.net {
            Some(net) => cells![delta(it, net.delta), interval(it, net), verdict(net.verdict)],
            None => cells![NONE, NONE, dim(if series.is_tested { "none found" } else { "not tested" })],
        };
        cells![metric::label(&it.key), first, Cell::marked(last, Footnote::of(&series.warnings, &it.key)), net]
    });
    let heading = ["metric", "first", "latest", "change", "95% CI", "verdict"];
    Document::with_legend(Table::new([0, 5]).heading(heading).rows(rows))
}

fn findings_table(series: &HistorySeries, findings: &[Finding]) -> Table {
    let rows = findings.iter().map(|it| {
        let kind = match it.trend {
            Some(trend) => {
                format!("trend, {}{}", rate(it.timeline, trend), when(it.is_ambiguous, "; or a change point"))
            }
            None => format!("change point{}", when(it.is_ambiguous, "; or a trend")),
        };
        let dates = [it.between.start(), it.between.end()].map(|result| date(series, *result));
        let size = [delta(it.timeline, it.shift.delta), interval(it.timeline, it.shift)];
        cells![metric::label(&it.timeline.key), kind, dates, size, verdict(it.shift.verdict)]
    });
    Table::new([0, 1, 6]).heading(["metric", "finding", "from", "to", "change", "95% CI", "verdict"]).rows(rows)
}

fn results_table(series: &HistorySeries) -> Table {
    let rows = series.results.iter().rev().map(|entry| {
        let at = entry.at.strftime("%Y-%m-%d %H:%M").to_string();
        [printable(&entry.name, 100), at, entry.runs.to_string(), differences(&entry.changes)]
    });
    Table::new([0, 1, 3]).heading(["result", "started (UTC)", "runs", "what differs from the one before"]).rows(rows)
}
