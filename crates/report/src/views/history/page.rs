//! A history in a report.

use tailmark_analysis::result::Verdict;
use tailmark_analysis::{CheckKind, History, HistorySeries, MetricHistory};
use tailmark_core::{GateCheck, GateOutcome};

use super::{event_lines, events, findings, findings_table, headline, levels, listed, results_table};
use crate::charts::history::{Detail, date, delta, interval, over_time};
use crate::format::{clause, counted, printable, rounded, when};
use crate::model::plot::Size;
use crate::model::{Answer, Document, Overview, Report, Tile, Tone, dim};
use crate::views::common::{prefixed, warnings};
use crate::views::comparison::gate;
use crate::views::gate::gated;
use crate::views::overview::{metric_name, model};
use crate::views::plan;

/// Histories with charts. The others have only their tables.
const MAX_DRAWN: usize = 12;
const MAX_TILES: usize = 4;
const MAX_EVENTS: usize = 6;
/// With more results in all, a line replaces the dots of the main metrics, and of the others, to keep the page small.
const MAX_DOTTED: [usize; 2] = [1500, 120];
/// More results need the page's whole width.
const MAX_IN_HALF: usize = 80;

/// The metrics that got worse come first, then those with any mark.
fn overview(series: &HistorySeries, shown: &[&MetricHistory]) -> Overview {
    let (mut shown, Some(latest)) = (shown.to_vec(), series.results.last()) else { return Overview::default() };
    shown.sort_by_key(|it| (it.verdict() != Some(Verdict::Worse), !it.has_marks()));
    let tiles = shown.iter().take(MAX_TILES).filter_map(|it| {
        let tile = Tile::new(metric_name(&it.key), rounded(&it.key, it.points.last()?.summary.mean));
        let tone = match it.verdict() {
            Some(Verdict::Worse) => Tone::Bad,
            Some(Verdict::Better) => Tone::Good,
            _ => Tone::Neutral,
        };
        let change = it.net.map(|net| format!("; level {} since the first", delta(it, net.delta)));
        Some(tile.toned(tone).note(format!("the latest result{}", change.unwrap_or_default())))
    });
    let (plan, count) = (&latest.setup.plan, series.results.len());
    let title = clause(" of ", series.table_series.is_none().then(|| model(&plan.target)), "");
    let span = format!("{} from {} to {}", counted(count, "result"), date(series, 0), date(series, count - 1));
    let detail = if count <= MAX_DOTTED[0] { Detail::Dots } else { Detail::Line };
    Overview::new(format!("Performance{title} over time"))
        .about([span].into_iter().chain(series.table_series.is_none().then(|| printable(&plan.load(), 100))))
        .tiles(tiles)
        .chart(shown.first().map(|it| over_time(series, it, Size::Main, detail)))
}

impl Report {
    /// Adds dated results, with their change points and trends.
    pub fn add_history(&mut self, history: &History) {
        let results: usize = history.series.iter().take(MAX_DRAWN).map(|series| series.results.len()).sum();
        let details = MAX_DOTTED.map(|max| if results <= max { Detail::Dots } else { Detail::Line });
        self.warn(None, warnings(&history.warnings));
        if !history.invalid_at_end.is_empty() {
            let names = listed(history.invalid_at_end.iter().map(|name| printable(name, 100)), ", ").plain();
            let why = format!("No run is valid in {names}, so the server's current state is unknown.\n");
            self.add_checks("History", &history.outcome(self.all_metrics), |_| Some(why.clone()));
            self.announce(Answer::new(Tone::Bad, "The latest result has no valid run."), why);
        }
        if history.series.len() > MAX_DRAWN {
            let [worse, better] = [Verdict::Worse, Verdict::Better]
                .map(|it| history.series.iter().filter(|series| series.ends(it)).count());
            let (count, tone) = (history.series.len(), if worse > 0 { Tone::Bad } else { Tone::Neutral });
            let headline = format!(
                "Of {count} histories, {worse} end worse than they began in a main metric, and {better} better"
            );
            self.announce(
                Answer::new(tone, headline + "."),
                format!("{MAX_DRAWN} have charts, those that end worse first."),
            );
        }
        let mut all: Vec<_> = (1..).zip(&history.series).collect();
        all.sort_by_key(|(_, series)| history.series.len() > MAX_DRAWN && !series.ends(Verdict::Worse));
        for (place, (number, series)) in all.into_iter().enumerate() {
            let arm = series.arm.as_ref().map(|arm| format!("arm {}", printable(arm, 100)));
            let column = series.table_series.as_ref().filter(|it| !it.is_empty()).map(|it| printable(it, 200));
            let name =
                (history.series.len() > 1).then(|| format!("History {number}{}", clause(", ", arm.or(column), "")));
            self.announce_series(series, name.as_deref());
            if place < MAX_DRAWN && (place == 0 || results <= MAX_DOTTED[0]) {
                self.present(overview(series, &series.judged(self.all_metrics)));
            }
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
        let earlier = when(events.len() > MAX_EVENTS, "The table of findings has the earlier ones.\n");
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
        for check in outcome.checks.iter().filter(|check| matches!(check.kind, CheckKind::Gate(_))) {
            self.check(name.unwrap_or("History"), &check.kind.to_string(), check.outcome, &check.reason);
        }
        let checks = &series.gate_checks;
        let answer = gated(Answer::new(tone, format!("{start}{headline}.")), name.unwrap_or("The history"), checks);
        let body = stack![gate(GateCheck::worst(checks), checks), latest_events, earlier, subject, unlike];
        self.announce(answer.simulated(setup.simulated), body);
        self.simulated |= setup.simulated;
        self.warn(None, series.warnings.iter().map(|it| warnings([&prefixed(&start, it)])));
        self.add_checks(name.unwrap_or("History"), &outcome, |kind| {
            let it = shown.iter().find(|it| matches!(kind, CheckKind::NoWorse(key) if *key == it.key))?;
            Some(match it.net.map(|net| (delta(it, net.delta), interval(it, &net))) {
                Some((size, range)) => format!("{size} from its first level to its latest (95% CI {range})"),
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
