//! Dated results, from a folder or a table.

use std::ops::RangeInclusive;

use tailmark_analysis::result::{ConfigChange, Verdict};
use tailmark_analysis::{ChangeEstimate, DatedPoint, History, HistorySeries, MetricHistory, Trend};
use tailmark_core::{GateOutcome, Warning, metric};
use tailmark_util::text::{counted, printable};

use super::charts::history::{Detail, date, delta, interval, over_time, rate};
use super::plot::Size;
use super::{Block, Report, Section, Tone, passed};
use crate::document::{Document, passage};
use crate::format_number::{NONE, with_unit};
use crate::paint::{BAD, BOLD, DIM, GOOD, paint};
use crate::table::{Cell, Table};
use crate::terminal::comparison::verdict;
use crate::terminal::plan;
use crate::{footnotes, warning_lines};

/// Histories with charts. The others have only their tables.
const MAX_DRAWN: usize = 12;
const MAX_EVENTS: usize = 6;
const MAX_NAMED: usize = 6;
/// Over all tracks, for the main metrics and for the others. Past them a line stands for the dots, to keep the page small.
const MAX_DOTTED: [usize; 2] = [1500, 120];
/// More results need the page's whole width.
const MAX_IN_HALF: usize = 80;

/// A step or a creep of one metric.
struct Finding<'a> {
    timeline: &'a MetricHistory,
    between: &'a RangeInclusive<usize>,
    shift: &'a ChangeEstimate,
    changes: &'a [ConfigChange],
    creep: Option<&'a Trend>,
    is_ambiguous: bool,
}

fn findings<'a>(timelines: impl IntoIterator<Item = &'a MetricHistory>) -> Vec<Finding<'a>> {
    let mut all = Vec::new();
    for timeline in timelines {
        let finding = |between, shift, changes, is_ambiguous| Finding {
            timeline,
            between,
            shift,
            changes,
            creep: None,
            is_ambiguous,
        };
        all.extend(
            timeline.change_points.iter().map(|it| finding(&it.between, &it.shift, &it.changes[..], it.is_ambiguous)),
        );
        let of_creep = |it: &'a Trend| Finding {
            creep: Some(it),
            ..finding(&it.results, &it.whole, &it.changes[..], it.is_ambiguous)
        };
        all.extend(timeline.creeps.iter().map(of_creep));
    }
    all
}

/// The findings that fall together, each time after the one with the narrowest span. The latest come first.
fn events<'a, 'b>(findings: &'b [Finding<'a>]) -> Vec<(&'b Finding<'a>, Vec<&'b Finding<'a>>)> {
    let meet = |a: &Finding, b: &Finding| match (a.creep, b.creep) {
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
        events
            .iter_mut()
            .filter(|(lead, _)| meet(lead, finding))
            .take(1)
            .for_each(|(_, members)| members.push(finding));
    }
    events.sort_by_key(|(lead, _)| std::cmp::Reverse((*lead.between.end(), *lead.between.start())));
    events
}

fn listed(mut parts: Vec<String>, joint: &str) -> String {
    let more = parts.split_off(parts.len().min(MAX_NAMED)).len();
    parts.join(joint) + &if more > 0 { format!("{joint}and {more} more") } else { String::new() }
}

fn differences(changes: &[ConfigChange]) -> String {
    let change = |it: &ConfigChange| {
        let [setting, before, after] = [&it.setting, &it.baseline, &it.current].map(|text| printable(text, 60));
        format!("{setting} {before} → {after}")
    };
    listed(changes.iter().map(change).collect(), "; ")
}

fn event_lines(track: &HistorySeries, lead: &Finding, members: &[&Finding]) -> String {
    let ends = [*lead.between.start(), *lead.between.end()];
    let [from, to] = ends.map(|result| date(track, result));
    let about = if members.iter().all(|it| it.between == lead.between) { "" } else { "about " };
    let when = match lead.creep {
        Some(_) => format!("A creep from {about}{from} to {to}"),
        None => format!("A step between {from} and {to}"),
    };
    let size = |it: &&Finding| {
        let size = format!("{} {}", metric::label(&it.timeline.key), delta(it.timeline, it.shift.delta));
        let rate = it.creep.map(|creep| format!(", or {}", rate(it.timeline, creep))).unwrap_or_default();
        match it.shift.verdict {
            Verdict::Worse => format!("{size}{rate} ({})", paint(BAD, "worse")),
            Verdict::Better => format!("{size}{rate} ({})", paint(GOOD, "better")),
            _ => size + &rate,
        }
    };
    let doubt = match (members.iter().all(|it| it.is_ambiguous), lead.creep) {
        (false, _) => "",
        (true, Some(_)) => " A step would fit about as well.",
        (true, None) => " A creep would fit about as well.",
    };
    let [first, last] = ends.map(|result| printable(&track.results[result].name, 100));
    let cause = match differences(lead.changes) {
        none if none.is_empty() => format!("Nothing that {first} and {last} record of their setup differs."),
        some => format!("From {first} to {last}: {some}."),
    };
    format!("{}: {}.{doubt}\n  {cause}\n", paint(BOLD, when), listed(members.iter().map(size).collect(), "; "))
}

fn headline(track: &HistorySeries, shown: &[&MetricHistory], has_events: bool) -> (Tone, String) {
    let results = counted(track.results.len() as u64, "result");
    // A level can move with the machine or the client, so the server is named only where it is known to have changed.
    let ended = |verdict, word: &str| {
        let moved = shown.iter().filter(|it| it.net.is_some_and(|net| net.verdict == verdict));
        let (explained, others): (Vec<&&MetricHistory>, Vec<_>) =
            moved.partition(|it| track.has_server_change(it, verdict));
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
    let strays = metric::listed(track.latest_strays());
    match (worse, better) {
        _ if !track.is_tested => (Tone::Neutral, format!("It is too early to look for changes in {results}")),
        (Some(worse), Some(better)) => (Tone::Bad, format!("{worse}. {better}")),
        (Some(worse), None) => (Tone::Bad, worse),
        _ if !strays.is_empty() => (Tone::Caution, format!("The latest of {results} stands apart in {strays}")),
        (None, Some(better)) => (Tone::Good, better),
        _ if has_events => (
            Tone::Neutral,
            format!("Over {results} there were changes, but no level ends clearly apart from where it began"),
        ),
        _ => (Tone::Neutral, format!("No step and no creep shows in {results}")),
    }
}

fn ends(track: &HistorySeries, verdict: Verdict) -> bool {
    track.metrics.iter().any(|it| it.is_main && it.net.is_some_and(|net| net.verdict == verdict))
}

fn levels<'a>(track: &HistorySeries, timelines: impl IntoIterator<Item = &'a MetricHistory>) -> Document {
    let (mut table, mut signs) = (Table::new(&[0, 5]), Vec::new());
    let unmarked = if track.is_tested { "none found" } else { "not tested" };
    table.styled_row(BOLD, ["metric", "first", "latest", "change", "95% interval", "verdict"]);
    for it in timelines {
        let value = |point: &DatedPoint| if it.net.is_some() { point.fitted } else { point.summary.mean };
        let [first, last] =
            [it.points.first(), it.points.last()].map(|point| point.map(|point| with_unit(&it.key, value(point))));
        signs.push(footnotes::mark(&track.warnings, &it.key));
        let latest = Cell::from(last.unwrap_or_default()).marked(signs[signs.len() - 1]);
        let net = match &it.net {
            Some(net) => [delta(it, net.delta).into(), interval(it, net).into(), verdict(net.verdict)],
            None => [NONE.into(), NONE.into(), Cell::styled(DIM, unmarked)],
        };
        table.row([metric::label(&it.key).into(), first.unwrap_or_default().into(), latest].into_iter().chain(net));
    }
    if signs.is_empty() { passage![] } else { passage![table, footnotes::legend(&signs)] }
}

fn findings_table(track: &HistorySeries, findings: &[Finding]) -> Option<Table> {
    let mut table = Table::new(&[0, 1, 6]);
    table.styled_row(BOLD, ["metric", "mark", "from", "to", "change", "95% interval", "verdict"]);
    for it in findings {
        let kind = it.creep.map_or("step".into(), |creep| format!("creep, {}", rate(it.timeline, creep)));
        let kind =
            kind + if it.is_ambiguous { ["; or a creep", "; or a step"][usize::from(it.creep.is_some())] } else { "" };
        let [from, to] = [it.between.start(), it.between.end()].map(|result| date(track, *result));
        let size = [delta(it.timeline, it.shift.delta), interval(it.timeline, it.shift)];
        let cells = [metric::label(&it.timeline.key), kind, from, to].into_iter().chain(size).map(Cell::from);
        table.row(cells.chain([verdict(it.shift.verdict)]));
    }
    (!findings.is_empty()).then_some(table)
}

fn results_table(track: &HistorySeries) -> Table {
    let mut table = Table::new(&[0, 1, 3]);
    table.styled_row(BOLD, ["result", "begun (UTC)", "runs", "what differs from the one before"]);
    for entry in track.results.iter().rev() {
        let at = entry.at.strftime("%Y-%m-%d %H:%M").to_string();
        table.row([printable(&entry.name, 100), at, entry.runs.to_string(), differences(&entry.changes)]);
    }
    table
}

impl Report {
    pub fn add_history(&mut self, history: &History) {
        let results: usize = history.tracks.iter().take(MAX_DRAWN).map(|track| track.results.len()).sum();
        let details = MAX_DOTTED.map(|most| if results <= most { Detail::Dots } else { Detail::Line });
        self.warn(&warning_lines(&history.warnings));
        if !history.invalid_at_end.is_empty() {
            let names = listed(history.invalid_at_end.iter().map(|name| printable(name, 100)).collect(), ", ");
            let why = format!("No run is valid in {names}, so the history says nothing of the server as it is now.\n");
            self.check("History", "a valid latest result", GateOutcome::Fail, &why);
            self.rule(Tone::Bad, "The latest result has no valid run", why);
        }
        if history.tracks.len() > MAX_DRAWN {
            let [worse, better] = [Verdict::Worse, Verdict::Better]
                .map(|it| history.tracks.iter().filter(|track| ends(track, it)).count());
            let count = history.tracks.len();
            self.rule(
                if worse > 0 { Tone::Bad } else { Tone::Neutral },
                format!(
                    "Of {count} histories, {worse} end worse than they began in a main metric, and {better} better"
                ),
                format!("{MAX_DRAWN} have charts, those that end worse first.\n"),
            );
        }
        let mut tracks: Vec<_> = (1..).zip(&history.tracks).collect();
        tracks.sort_by_key(|(_, track)| history.tracks.len() > MAX_DRAWN && !ends(track, Verdict::Worse));
        for (place, (number, track)) in tracks.into_iter().enumerate() {
            let arm = track.arm.as_ref().map(|arm| format!(", arm {}", printable(arm, 100)));
            let series =
                track.table_series.as_ref().filter(|it| !it.is_empty()).map(|it| format!(", {}", printable(it, 200)));
            let name =
                (history.tracks.len() > 1).then(|| format!("History {number}{}", arm.or(series).unwrap_or_default()));
            self.judge_track(track, name.as_deref());
            match name {
                Some(name) if place >= MAX_DRAWN => {
                    let main = || track.metrics.iter().filter(|it| it.is_main);
                    self.show(&name, [levels(track, main()).into(), findings_table(track, &findings(main())).into()]);
                }
                _ => self.show_track(track, name.as_deref().unwrap_or("History"), details),
            }
        }
    }

    fn judge_track(&mut self, track: &HistorySeries, name: Option<&str>) {
        let Some(latest) = track.results.last() else { return };
        let (setup, start) = (&latest.setup, name.map(|name| format!("{name}: ")).unwrap_or_default());
        // Lesser metrics speak only of what no main one shows.
        let is_told = |it: &MetricHistory| {
            track
                .metrics
                .iter()
                .any(|main| main.is_main && main.net.map(|it| it.verdict) == it.net.map(|it| it.verdict))
        };
        let shown: Vec<_> = track
            .metrics
            .iter()
            .filter(|it| it.is_main || self.all_metrics || (it.net.is_some() && !is_told(it)))
            .collect();
        let mut weighty = findings(shown.iter().copied());
        weighty.retain(|it| it.shift.verdict != Verdict::Same);
        let events = events(&weighty);
        let told: String =
            events.iter().take(MAX_EVENTS).map(|(lead, members)| event_lines(track, lead, members)).collect();
        let earlier = (events.len() > MAX_EVENTS).then_some("The table of marks has the earlier ones.\n");
        let server = plan::server(&setup.plan.target, &setup.environment.server, false);
        let (server, load) = match &setup.plan.imported {
            Some(origin) => (origin.tool.to_string(), setup.plan.load()),
            None => (server, plan::load(&setup.plan)),
        };
        let what = match &track.table_series {
            Some(series) => printable(series, 300),
            None => format!("The latest: {server}; {load}"),
        };
        let subject = format!("From {} to {}. {what}\n", date(track, 0), date(track, track.results.len() - 1));
        let unlike = (!track.differences.is_empty())
            .then(|| format!("Unlike the first history in {}\n", printable(&track.differences.join("; "), 400)));
        let (tone, headline) = headline(track, &shown, !events.is_empty());
        self.rule(tone, format!("{start}{headline}"), passage![told, earlier, subject, unlike]);
        self.simulated |= setup.simulated;
        let named = |it: &Warning| Warning { message: format!("{start}{}", it.message), ..it.clone() };
        self.warn(&warning_lines(&track.warnings.iter().map(named).collect::<Vec<_>>()));
        for it in &shown {
            let is_worse = it.net.is_some_and(|net| net.verdict == Verdict::Worse);
            let outcome = if track.is_tested { passed(!is_worse) } else { GateOutcome::Inconclusive };
            let message = match &it.net {
                Some(net) => {
                    format!("{} from its first level to its latest (95%: {})", delta(it, net.delta), interval(it, net))
                }
                None if track.is_tested => "no step and no creep was found".into(),
                None => headline.clone(),
            };
            self.check(name.unwrap_or("History"), format!("no worse: {}", metric::label(&it.key)), outcome, message);
        }
        if track.table_series.is_none() {
            let source = format!("{start}The latest result, {}", latest.name);
            self.add_source(&source, Some(latest.at), setup.plan.target.url.as_ref(), &setup.environment);
        }
    }

    fn show_track(&mut self, track: &HistorySeries, name: &str, [main_detail, minor_detail]: [Detail; 2]) {
        let size = if track.results.len() > MAX_IN_HALF { Size::Full } else { Size::Half };
        let (main, minor): (Vec<_>, Vec<_>) = track.metrics.iter().partition(|it| it.is_main || self.all_metrics);
        let part = |timelines: &[&MetricHistory], detail| {
            let is_drawn = |it: &&&MetricHistory| {
                it.points.iter().any(|point| point.summary.mean != 0.0)
                    && (main_detail == Detail::Dots || it.is_main || it.has_marks())
            };
            let plot = |it: &&MetricHistory| over_time(track, it, size, if it.is_main { main_detail } else { detail });
            let marks = findings_table(track, &findings(timelines.iter().copied()));
            [
                Block::plots(timelines.iter().filter(is_drawn).map(plot)),
                levels(track, timelines.iter().copied()).into(),
                marks.into(),
            ]
        };
        let legend = "First and latest are fitted levels where a metric has a mark, and else the two results' own means. \
             Marks are judged by how results differ from each other, not by the runs within one. Where nothing changed \
             and each result has luck of its own, a history has any mark at most 5 times in 100.";
        let marked = minor.iter().filter(|it| it.has_marks()).count();
        let others = format!("{}, {marked} with a mark", counted(minor.len() as u64, "other metric"));
        let folded = [
            Section::new(others, part(&minor, minor_detail)),
            Section::new(counted(track.results.len() as u64, "result"), [results_table(track).into()]),
        ];
        let legend = track.is_tested.then(|| paint(DIM, legend) + "\n").into();
        self.show(name, part(&main, minor_detail).into_iter().chain([legend]).chain(folded.map(Block::Folded)));
    }
}
