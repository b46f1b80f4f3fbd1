//! Sweeps in a report, and any results that differ only in their load.

use tailmark_analysis::Reason;
use tailmark_analysis::result::sweep::{Point, Saturation, Sweep, SweepComparison};
use tailmark_core::{Plan, metric};

use super::{
    comparison as changes, curve_name, each_curve, findings, heading, is_of_lengths, lengths, tables, warnings,
};
use crate::charts::forest::{Delta, DeltaUnit, forest};
use crate::charts::loads::{LoadCurve, LoadPoint, curve_families, knee, loads};
use crate::format::{clause, counted, join, printable, with_unit};
use crate::model::{Document, Report, Source, Tone};
use crate::views::comparison::page::{ComparisonSummary, deltas};
use crate::views::conclusion::{Conclusion, headline};
use crate::views::requests::Drawn;
use crate::views::run::Runs;
use crate::views::{comparison, requests};

fn curves<'a>(name: Option<&str>, sweep: &'a Sweep) -> Vec<LoadCurve<'a>> {
    let curve = |(points, saturation): (&'a [Point], &Saturation)| {
        let name = join(name.map(String::from).into_iter().chain(curve_name(sweep, &points[0])), ", ");
        let points = points.iter().map(|it| LoadPoint { level: it.place.level, summary: &it.summary, runs: &it.runs });
        LoadCurve { name, plan: &sweep.series.plan, points: points.collect(), knee: saturation.knee }
    };
    sweep.by_curve().map(curve).collect()
}

impl Report {
    /// Adds results under different loads, as curves where they differ in nothing else.
    pub fn add_loads(&mut self, all: &[Runs]) {
        let mut servers = Vec::new();
        let named = all.iter().filter_map(|runs| runs.result.as_ref()).map(|result| {
            let (target, server) = (&result.plan.target, &result.environment.server);
            let identity = (&target.model, &target.url, &server.version, &server.settings, &result.environment.notes);
            let at = servers.iter().position(|known| *known == identity).unwrap_or(servers.len());
            servers.extend((at == servers.len()).then_some(identity));
            (format!("setup {}: {}", at + 1, printable(&target.model, 60)), result)
        });
        curve_families(named).iter().for_each(|curves| self.show_loads(curves));
    }

    pub(in crate::views) fn show_loads(&mut self, curves: &[LoadCurve]) {
        self.show("As the load grows", loads(curves));
    }

    /// Adds sweeps: each with its name, and the index and the requests of the point that is drawn.
    pub fn add_sweeps(&mut self, sweeps: &[(String, Sweep, usize, Drawn)]) {
        let among_others = sweeps.len() > 1;
        for (name, sweep, ..) in sweeps {
            if let Some(comparison) = sweep.comparison.as_ref().filter(|it| !among_others || it.whole.gate.is_some()) {
                self.show_sweep_comparison(comparison, &sweep.series.plan);
            }
            self.conclude_sweep(Source { name, among_others }, sweep);
        }
        for alike in sweeps.chunk_by(|a, b| a.1.by == b.1.by) {
            let drawn = alike.iter().filter(|(_, sweep, ..)| !is_of_lengths(sweep));
            let curves = drawn.flat_map(|(name, sweep, ..)| curves(among_others.then_some(name), sweep));
            self.show_loads(&Vec::from_iter(curves));
        }
        for (name, sweep, drawn, data) in sweeps {
            let (source, series) = (Source { name, among_others }, &sweep.series);
            self.show(source.title("Every point"), parts![tables(sweep, |_, _| Document::default())]);
            self.show(source.title("Errors"), [requests::errors(sweep.points.iter().flat_map(|it| &it.runs), None)]);
            if let Some(load) = sweep.points.get(*drawn).map(|point| point.place.level.in_words(&series.plan)) {
                let inside = requests::inside("run", data);
                self.show(source.title(&format!("{}, at {load}", inside.title)), inside.parts);
            }
            self.show_source(name, Some(series.started_at), series.plan.target.url.as_ref(), &series.environment);
        }
    }

    fn conclude_sweep(&mut self, source: Source, sweep: &Sweep) {
        let (plan, valid) = (&sweep.series.plan, sweep.points.iter().filter(|point| !point.summary.is_empty()).count());
        let conclusion = Conclusion::new(sweep.outcome(), Some(&sweep.series));
        let headline = match (conclusion.reason(), sweep.saturation.knee) {
            (Some(Reason::SloMissed), _) => "No point meets the SLO".into(),
            (Some(Reason::SloInconclusive), _) => "No point is shown to meet the SLO".into(),
            (Some(other), _) => headline(other),
            _ if is_of_lengths(sweep) => format!("{} of lengths, under one load", counted(valid, "pair")),
            _ if !sweep.curves.is_empty() => format!("A curve for each of {} pairs of lengths", sweep.curves.len()),
            (None, Some(found)) => {
                let plateau = sweep.saturation.plateau_tok_s.map(|it| with_unit(&plan.headlines()[0], it));
                format!("Throughput levels off at {}{}", knee(found, sweep.by.unit(plan)), clause(", at ", plateau, ""))
            }
            (None, None) => "No knee was reached".into(),
        };
        let lacks_knee = sweep.saturation.knee.is_none() && sweep.curves.is_empty() && !is_of_lengths(sweep);
        let found = (!is_of_lengths(sweep)).then(|| each_curve(sweep, |points, it| findings(points, it, plan)));
        let heading = heading(sweep, !sweep.curves.is_empty());
        let verdict = (if lacks_knee { Tone::Caution } else { Tone::Neutral }, headline);
        self.conclude(source, conclusion, verdict, [heading, found.into(), warnings(sweep, 0)]);
        self.simulated |= sweep.series.simulated;
    }

    /// Adds a comparison of two sweeps. `plan` is the candidate's.
    pub fn add_sweep_comparison(&mut self, comparison: &SweepComparison, plan: &Plan) {
        self.show_sweep_comparison(comparison, plan);
        let whole = &comparison.whole;
        self.warn_apart_from(&[&whole.baseline.name, &whole.current.name], &whole.warnings);
    }

    fn show_sweep_comparison(&mut self, comparison: &SweepComparison, plan: &Plan) {
        let summary = ComparisonSummary::of(&comparison.whole);
        self.announce_comparison(&summary, changes::outcome(comparison) + comparison::heading(&comparison.whole));
        let gated: Vec<_> = summary.checks.iter().map(|check| check.metric.clone()).collect();
        let main = plan.headlines().into_iter().step_by(2).take(2).filter(|key| !gated.contains(key));
        let plots = gated.iter().cloned().chain(main).map(|key| {
            let rows = comparison.points.iter().filter_map(|point| {
                let sizes = (comparison.baseline_curves.len() > 1).then(|| lengths(point.place.sizes));
                let name = point.place.level.in_words(plan) + &clause(", ", sizes, "");
                deltas(&point.comparison, true).into_iter().find(|it| it.key == key).map(|it| Delta { name, ..it })
            });
            forest(format!("Change in {} at each point", metric::label(&key)), &Vec::from_iter(rows), DeltaUnit::Share)
        });
        self.show(summary.title(), parts![plots, changes::curves(comparison, plan, self.all_metrics)]);
    }
}
