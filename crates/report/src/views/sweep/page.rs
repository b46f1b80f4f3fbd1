//! Sweeps in a report, and any results that differ only in their load.

use tailmark_analysis::result::sweep::{Point, Saturation, Sweep, SweepComparison};
use tailmark_core::{GateOutcome, Plan, metric};

use super::{
    answer, comparison as changes, comparison_answer, curve_name, each_curve, findings, heading, is_of_lengths,
    lengths, tables, warnings,
};
use crate::charts::bars::{Bar, bars};
use crate::charts::forest::{Delta, DeltaUnit, forest};
use crate::charts::loads::{LoadCurve, LoadPoint, curve_families, knee, loads};
use crate::format::{clause, counted, join, printable, rounded};
use crate::model::plot::{Color, Plot};
use crate::model::{Banner, Document, Overview, Report, Source, Tile, Tone};
use crate::views::comparison::page::{Context, deltas, names, title};
use crate::views::conclusion::Conclusion;
use crate::views::overview::{CostBasis, cost_tile, metric_name, model, slo_state, slo_tile, subject};
use crate::views::requests::Drawn;
use crate::views::run::Runs;
use crate::views::{comparison, plan, requests};

const LOADS: &str = "As the load grows";

fn curves<'a>(name: Option<&str>, sweep: &'a Sweep) -> Vec<LoadCurve<'a>> {
    let curve = |(points, saturation): (&'a [Point], &Saturation)| {
        let name = join(name.map(String::from).into_iter().chain(curve_name(sweep, &points[0])), ", ");
        let points = points.iter().map(|it| LoadPoint { level: it.place.level, summary: &it.summary, runs: &it.runs });
        LoadCurve { name, plan: &sweep.series.plan, points: points.collect(), knee: saturation.knee }
    };
    sweep.by_curve().map(curve).collect()
}

/// The cost and the metrics are those of the highest load that meets the SLO, or else of the knee.
fn overview(sweep: &Sweep) -> Overview {
    let (series, plan) = (&sweep.series, &sweep.series.plan);
    let Saturation { knee: found, within_slo, plateau_tok_s, .. } = sweep.saturation;
    let (size, why) = match within_slo {
        Some(size) => (Some(size), "the most that meets the SLO"),
        None => (found.map(|it| it.low).filter(|_| plan.slo.is_empty()), "the knee"),
    };
    let point = sweep.points.iter().find(|it| Some(it.place.level.size()) == size);
    let load = point.map(|it| it.place.level.in_words(plan));
    let state = sweep.slo_outcome().map(|outcome| match (within_slo.and(load.as_ref()), outcome) {
        (Some(load), _) => (outcome, format!("Met up to {load}")),
        (None, GateOutcome::Pass) => (outcome, "Met at some points".into()),
        (None, _) => slo_state(outcome),
    });
    let at = clause("at ", load, &format!(", {why}"));
    let cost = match point {
        None if plan.telemetry.has_price() => Tile::unknown("Cost", "each point's is in the table below"),
        _ => cost_tile(plan, |key| Some(point?.summary.get(key)?.mean), &at),
    };
    let (key, unit) = (&plan.headlines()[0], sweep.by.unit(plan));
    let tiles = [
        Some(slo_tile(&plan.slo, state)),
        Some(cost),
        plateau_tok_s.map(|it| Tile::new("Peak throughput", rounded(key, it))),
        found.map(|it| Tile::new("Knee", knee(it, unit)).note("more load adds only waiting".to_string())),
    ];
    let chart = if is_of_lengths(sweep) { vec![by_lengths(sweep, key)] } else { loads(&curves(None, sweep)) };
    let what = if is_of_lengths(sweep) { "by prompt and reply length" } else { "under rising load" };
    Overview::new(format!("{} {what}", model(&plan.target)))
        .about(subject(plan, &series.environment, Some(counted(sweep.points.len(), "point")), Some(series.started_at)))
        .tiles(tiles.into_iter().flatten())
        .chart(chart)
}

fn by_lengths(sweep: &Sweep, key: &str) -> Plot {
    let bar = |it: &Point| {
        Some(Bar {
            name: lengths(it.place.sizes),
            summary: *it.summary.get(key)?,
            color: Color::Series(0),
            remark: None,
        })
    };
    bars(metric_name(key), key, &Vec::from_iter(sweep.points.iter().filter_map(bar)))
}

/// Of the results that differ in nothing but their load.
fn load_curves(all: &[Runs]) -> Vec<Vec<LoadCurve<'_>>> {
    let mut servers = Vec::new();
    let named = all.iter().filter_map(|runs| runs.result.as_ref()).map(|result| {
        let (target, server) = (&result.plan.target, &result.environment.server);
        let identity = (&target.model, &target.url, &server.version, &server.settings, &result.environment.notes);
        let at = servers.iter().position(|known| *known == identity).unwrap_or(servers.len());
        servers.extend((at == servers.len()).then_some(identity));
        (format!("setup {}: {}", at + 1, printable(&target.model, 60)), result)
    });
    curve_families(named)
}

impl Report {
    /// Adds results that could not be compared, after the refusal that says why: each by itself, and as curves where
    /// only their loads differ.
    pub fn add_unlike(&mut self, all: &[Runs]) {
        let chart = load_curves(all).first().map(|curves| loads(curves)).unwrap_or_default();
        self.present(Overview::new(counted(all.len(), "separate result")).chart(chart));
        self.show_loads_of(all);
        all.iter().for_each(|runs| self.add_runs(runs, true));
    }

    pub(in crate::views) fn show_loads_of(&mut self, all: &[Runs]) {
        load_curves(all).iter().for_each(|curves| self.show_loads(curves));
    }

    pub(in crate::views) fn show_loads(&mut self, curves: &[LoadCurve]) {
        self.show(LOADS, parts![loads(curves)]);
    }

    /// Adds sweeps: each with its name, and the index and the requests of the point that is drawn.
    pub fn add_sweeps(&mut self, sweeps: &[(String, Sweep, usize, Drawn)]) {
        let among_others = sweeps.len() > 1;
        sweeps.iter().for_each(|(name, sweep, ..)| self.add_sweep_banner(Source { name, among_others }, sweep));
        for alike in sweeps.chunk_by(|a, b| a.1.by == b.1.by) {
            let drawn = alike.iter().filter(|(_, sweep, ..)| !is_of_lengths(sweep));
            let curves = drawn.flat_map(|(name, sweep, ..)| curves(among_others.then_some(name), sweep));
            let main = usize::from(!among_others && alike[0].1.comparison.is_none());
            self.show(LOADS, parts![Vec::from_iter(loads(&Vec::from_iter(curves)).into_iter().skip(main))]);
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

    fn add_sweep_banner(&mut self, source: Source, sweep: &Sweep) {
        let plan = &sweep.series.plan;
        let compared = sweep.comparison.as_ref().filter(|it| !source.among_others || it.whole.gate.is_some());
        let overview = compared.map_or_else(|| overview(sweep), |it| self.show_sweep_comparison(it, plan));
        let found = (!is_of_lengths(sweep)).then(|| each_curve(sweep, |points, it| findings(points, it, plan)));
        let banner = Banner { answer: answer(sweep), overview, body: heading(sweep, !sweep.curves.is_empty()) + found };
        self.add_banner(source, Conclusion::new(sweep.outcome(), Some(&sweep.series)), banner, warnings(sweep, 0));
        self.simulated |= sweep.series.simulated;
    }

    /// Adds a comparison of two sweeps. `plan` is the candidate's.
    pub fn add_sweep_comparison(&mut self, comparison: &SweepComparison, plan: &Plan) {
        let (whole, overview) = (&comparison.whole, self.show_sweep_comparison(comparison, plan));
        self.banners.push(Banner { answer: comparison_answer(comparison), overview, body: comparison::heading(whole) });
        self.warn_apart_from(&[&whole.baseline.name, &whole.current.name], &whole.warnings);
    }

    /// Adds its tables and its checks, and returns the overview for its answer.
    fn show_sweep_comparison(&mut self, comparison: &SweepComparison, plan: &Plan) -> Overview {
        let whole = &comparison.whole;
        let gated: Vec<_> = whole.gate_checks.iter().map(|check| check.metric.clone()).collect();
        let main = plan.headlines().into_iter().step_by(2).take(2).filter(|key| !gated.contains(key));
        let plots = gated.iter().cloned().chain(main).map(|key| {
            let rows = comparison.points.iter().filter_map(|point| {
                let sizes = (comparison.baseline_curves.len() > 1).then(|| lengths(point.place.sizes));
                let name = point.place.level.in_words(plan) + &clause(", ", sizes, "");
                deltas(&point.comparison, true).into_iter().find(|it| it.key == key).map(|it| Delta { name, ..it })
            });
            forest(format!("Change in {} at each point", metric::label(&key)), &Vec::from_iter(rows), DeltaUnit::Share)
        });
        let mut plots: Vec<_> = plots.collect();
        let within = [&comparison.baseline_curves, &comparison.current_curves].map(|curves| match &curves[..] {
            [only] => only.saturation.within_slo,
            _ => None,
        });
        let in_words = |size| comparison.at.level.axis().at(size).in_words(plan);
        let slo = match within {
            [before, Some(after)] => {
                slo_tile(&plan.slo, Some((GateOutcome::Pass, format!("Met up to {}", in_words(after)))))
                    .toned(if before > Some(after) { Tone::Caution } else { Tone::Good })
                    .note(before.map(|size| format!("the baseline: up to {}", in_words(size))))
            }
            [_, None] if plan.slo.is_empty() => slo_tile(&plan.slo, None),
            [_, None] => Tile::unknown("SLO", "see each sweep below"),
        };
        let context = Context {
            subject: vec![model(&plan.target), plan::traffic(plan), counted(comparison.points.len(), "point")],
            slo: Some(slo),
            basis: CostBasis::of(&comparison.at.over(plan)),
            load: Some(comparison.at.level.in_words(plan)),
        };
        let overview = comparison::page::overview(whole, context).chart(plots.drain(..plots.len().min(1)));
        let tables = parts![
            changes::curves(comparison, plan, self.all_metrics),
            comparison::gate(whole.gate, &whole.gate_checks)
        ];
        self.show(title(names(whole)), tables.into_iter().chain(parts![plots]));
        self.check_gate(names(whole), &whole.gate_checks);
        overview
    }
}
