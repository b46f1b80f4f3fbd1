//! Dated results, from a folder or a table.

use std::ops::RangeInclusive;

use tailmark_analysis::result::{ConfigChange, Verdict};
use tailmark_analysis::{
    ChangeEstimate, ChangePoint, CheckKind, DatedPoint, History, HistorySeries, MetricHistory, Trend,
};
use tailmark_core::{GateOutcome, metric};

use super::common::{prefixed, warnings};
use super::comparison::{setting_change, verdict};
use super::plan;
use crate::charts::history::{Detail, date, delta, interval, over_time, rate};
use crate::format::{NONE, clause, counted, printable, when, with_unit};
use crate::model::plot::Size;
use crate::model::{Cell, Document, Footnote, Report, Table, Tone, dim, strong};

/// Histories with charts. The others have only their tables.
const MAX_DRAWN: usize = 12;
const MAX_EVENTS: usize = 6;
const MAX_NAMED: usize = 6;
/// With more results in all, a line replaces the dots of the main metrics, and of the others, to keep the page small.
const MAX_DOTTED: [usize; 2] = [1500, 120];
/// More results need the page's whole width.
const MAX_IN_HALF: usize = 80;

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
        none if none.is_empty() => format!("Nothing that {first} and {last} record of their setup differs."),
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
    let unchanged = "no level ends clearly apart from where it began";
    let strays = metric::listed(series.latest_outliers());
    match (worse, better) {
        _ if !series.is_tested => (Tone::Neutral, format!("It is too early to look for changes in {results}")),
        (Some(worse), Some(better)) => (Tone::Neutral, format!("{worse}. {better}")),
        (Some(worse), None) => (Tone::Neutral, worse),
        _ if !strays.is_empty() => (Tone::Caution, format!("The latest of {results} stands apart in {strays}")),
        (None, Some(better)) => (Tone::Good, better),
        _ if has_events => (Tone::Neutral, format!("Over {results} there were changes, but {unchanged}")),
        _ => (Tone::Neutral, format!("No change point and no trend shows in {results}")),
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
    let heading = ["metric", "first", "latest", "change", "95% interval", "verdict"];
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
    Table::new([0, 1, 6]).heading(["metric", "mark", "from", "to", "change", "95% interval", "verdict"]).rows(rows)
}

fn results_table(series: &HistorySeries) -> Table {
    let rows = series.results.iter().rev().map(|entry| {
        let at = entry.at.strftime("%Y-%m-%d %H:%M").to_string();
        [printable(&entry.name, 100), at, entry.runs.to_string(), differences(&entry.changes)]
    });
    Table::new([0, 1, 3]).heading(["result", "begun (UTC)", "runs", "what differs from the one before"]).rows(rows)
}

impl Report {
    /// Adds dated results, with their change points and trends.
    pub fn add_history(&mut self, history: &History) {
        let results: usize = history.series.iter().take(MAX_DRAWN).map(|series| series.results.len()).sum();
        let details = MAX_DOTTED.map(|max| if results <= max { Detail::Dots } else { Detail::Line });
        self.warn(None, warnings(&history.warnings));
        if !history.invalid_at_end.is_empty() {
            let names = listed(history.invalid_at_end.iter().map(|name| printable(name, 100)), ", ").plain();
            let why = format!("No run is valid in {names}, so the history says nothing of the server as it is now.\n");
            self.add_checks("History", &history.outcome(self.all_metrics), |_| Some(why.clone()));
            self.announce(Tone::Bad, "The latest result has no valid run", why);
        }
        if history.series.len() > MAX_DRAWN {
            let [worse, better] = [Verdict::Worse, Verdict::Better]
                .map(|it| history.series.iter().filter(|series| series.ends(it)).count());
            let (count, tone) = (history.series.len(), if worse > 0 { Tone::Bad } else { Tone::Neutral });
            let headline = format!(
                "Of {count} histories, {worse} end worse than they began in a main metric, and {better} better"
            );
            self.announce(tone, headline, format!("{MAX_DRAWN} have charts, those that end worse first."));
        }
        let mut all: Vec<_> = (1..).zip(&history.series).collect();
        all.sort_by_key(|(_, series)| history.series.len() > MAX_DRAWN && !series.ends(Verdict::Worse));
        for (place, (number, series)) in all.into_iter().enumerate() {
            let arm = series.arm.as_ref().map(|arm| format!("arm {}", printable(arm, 100)));
            let column = series.table_series.as_ref().filter(|it| !it.is_empty()).map(|it| printable(it, 200));
            let name =
                (history.series.len() > 1).then(|| format!("History {number}{}", clause(", ", arm.or(column), "")));
            self.announce_series(series, name.as_deref());
            match name {
                Some(name) if place >= MAX_DRAWN => {
                    let main = || series.metrics.iter().filter(|it| it.is_main);
                    self.show(&name, parts![levels(series, main()), findings_table(series, &findings(main()))]);
                }
                _ => self.show_series(series, name.as_deref().unwrap_or("History"), details),
            }
        }
    }

    fn announce_series(&mut self, series: &HistorySeries, name: Option<&str>) {
        let Some(latest) = series.results.last() else { return };
        let (setup, start) = (&latest.setup, clause("", name, ": "));
        let (shown, outcome) = (series.judged(self.all_metrics), series.outcome(self.all_metrics));
        let mut notable = findings(shown.iter().copied());
        notable.retain(|it| it.shift.verdict != Verdict::Same);
        let events = events(&notable);
        let latest_events = events.iter().take(MAX_EVENTS).map(|(lead, members)| event_lines(series, lead, members));
        let earlier = when(events.len() > MAX_EVENTS, "The table of marks has the earlier ones.\n");
        let server = plan::server(&setup.plan.target, &setup.environment.server, false);
        let what = match (&series.table_series, &setup.plan.imported) {
            (Some(column), _) => printable(column, 300).into(),
            (None, Some(origin)) => text!("The latest: {}; {}", origin.tool.to_string(), setup.plan.load()),
            (None, None) => text!("The latest: {}; {}", server, plan::load(&setup.plan)),
        };
        let subject = text!("From {} to {}. {}\n", date(series, 0), date(series, series.results.len() - 1), what);
        let unlike = (!series.differences.is_empty())
            .then(|| format!("Unlike the first history in {}\n", printable(&series.differences.join("; "), 400)));
        let (tone, headline) = headline(series, &shown, !events.is_empty());
        let tone = if GateOutcome::from(outcome.status) == GateOutcome::Fail { Tone::Bad } else { tone };
        self.announce(tone, format!("{start}{headline}"), stack![latest_events, earlier, subject, unlike]);
        self.simulated |= setup.simulated;
        self.warn(None, series.warnings.iter().map(|it| warnings([&prefixed(&start, it)])));
        self.add_checks(name.unwrap_or("History"), &outcome, |kind| {
            let it = shown.iter().find(|it| matches!(kind, CheckKind::NoWorse(key) if *key == it.key))?;
            Some(match it.net.map(|net| (delta(it, net.delta), interval(it, &net))) {
                Some((size, range)) => format!("{size} from its first level to its latest (95%: {range})"),
                None if series.is_tested => "no change point and no trend was found".into(),
                None => headline.clone(),
            })
        });
        if series.table_series.is_none() {
            let source = format!("{start}The latest result, {}", latest.name);
            self.show_source(&source, Some(latest.at), setup.plan.target.url.as_ref(), &setup.environment);
        }
    }

    fn show_series(&mut self, series: &HistorySeries, name: &str, [main_detail, minor_detail]: [Detail; 2]) {
        let size = if series.results.len() > MAX_IN_HALF { Size::Full } else { Size::Half };
        let (main, minor): (Vec<_>, Vec<_>) = series.metrics.iter().partition(|it| it.is_main || self.all_metrics);
        let part = |timelines: &[&MetricHistory], detail| {
            let is_drawn = |it: &&&MetricHistory| {
                it.points.iter().any(|point| point.summary.mean != 0.0)
                    && (main_detail == Detail::Dots || it.is_main || it.has_marks())
            };
            let plot = |it: &&MetricHistory| over_time(series, it, size, if it.is_main { main_detail } else { detail });
            let marks = findings_table(series, &findings(timelines.iter().copied()));
            parts![timelines.iter().filter(is_drawn).map(plot), levels(series, timelines.iter().copied()), marks]
        };
        let legend = "First and latest are fitted levels where a metric has a mark, and else the two results' own means. \
             Marks are judged by how results differ from each other, not by the runs within one. Where nothing changed \
             and each result has noise of its own, a history has any mark at most 5 times in 100.";
        let marked = minor.iter().filter(|it| it.has_marks()).count();
        let others = format!("{}, {marked} with a mark", counted(minor.len(), "other metric"));
        let rest = parts![
            series.is_tested.then(|| dim(legend)),
            Document::folded(others, part(&minor, minor_detail)),
            Document::folded(counted(series.results.len(), "result"), parts![results_table(series)])
        ];
        self.show(name, part(&main, minor_detail).into_iter().chain(rest));
    }
}
