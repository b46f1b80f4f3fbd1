//! Sweeps, and any results that differ only in their load.

use tailmark_analysis::plot_data::PlotData;
use tailmark_analysis::result::sweep::{Point, Saturation, Sweep, SweepComparison};
use tailmark_analysis::result::{LoadLevel, RunResult};
use tailmark_analysis::workload_differences;
use tailmark_core::{GateOutcome, LoadModel, Plan, metric};
use tailmark_util::text::{counted, printable};

use super::charts::forest::{Delta, DeltaUnit, forest};
use super::charts::loads::{LoadCurve, LoadPoint, loads};
use super::comparison::{ComparisonSummary, deltas};
use super::completion::Ending;
use super::{Block, Report, Runs, Section, Tone, named, passed, requests};
use crate::document::{Document, passage};
use crate::format_number::with_unit;
use crate::paint::{BOLD, paint};
use crate::sweep_warnings;
use crate::terminal::sweep::{diagnosis, findings, heading, is_of_lengths, knee, lengths, table};
use crate::terminal::sweep_comparison;

fn level_of(plan: &Plan) -> Option<LoadLevel> {
    match plan
        .imported
        .as_ref()
        .map_or(Some(plan.shape), |origin| origin.shape.filter(|_| origin.other_load.is_none()))?
    {
        _ if plan.course.is_some() || plan.shape.replay_speed().is_some() => None,
        LoadModel::Closed { concurrency } => Some(LoadLevel::Concurrency(concurrency)),
        LoadModel::Open { rate, .. } => Some(LoadLevel::Rate(rate)),
        LoadModel::Gated { .. } => None,
    }
}

/// For each content that some arm had at several levels, a track for each arm.
pub(super) fn tracks_of<'a>(results: &[(String, &'a RunResult)]) -> Vec<Vec<LoadCurve<'a>>> {
    let mut families: Vec<Vec<LoadCurve>> = Vec::new();
    for (name, result) in results {
        let Some(level) = level_of(&result.plan).filter(|_| !result.summary.is_empty()) else { continue };
        let alike = |plan: &Plan| {
            let mut plan = level.over(plan);
            plan.imported.iter_mut().for_each(|origin| origin.shape = Some(plan.shape));
            plan
        };
        let is_kin = |family: &Vec<LoadCurve>| {
            family[0].stations[0].level.axis() == level.axis()
                && workload_differences(&alike(family[0].plan), &result.plan).is_empty()
        };
        let station = LoadPoint { level, summary: &result.summary, runs: &result.runs };
        let at = families.iter().position(is_kin).unwrap_or_else(|| {
            families.push(Vec::new());
            families.len() - 1
        });
        let is_free = |track: &&mut LoadCurve| track.name == *name && track.stations.iter().all(|it| it.level != level);
        match families[at].iter_mut().find(is_free) {
            Some(track) => track.stations.push(station),
            None => families[at].push(LoadCurve {
                name: name.clone(),
                plan: &result.plan,
                stations: vec![station],
                knee: None,
            }),
        }
    }
    families.retain(|family| family.iter().any(|track| track.stations.len() > 1));
    families
        .iter_mut()
        .flatten()
        .for_each(|track| track.stations.sort_by(|a, b| a.level.size().total_cmp(&b.level.size())));
    families
}

fn tracks<'a>(name: Option<&str>, sweep: &'a Sweep) -> Vec<LoadCurve<'a>> {
    let track = |(points, bend): (&'a [Point], &Saturation)| {
        let sizes = sweep.curves.first().map(|_| lengths(points[0].place.sizes));
        let station =
            |point: &'a Point| LoadPoint { level: point.place.level, summary: &point.summary, runs: &point.runs };
        let name = name.map(String::from).into_iter().chain(sizes).collect::<Vec<_>>().join(", ");
        LoadCurve { name, plan: &sweep.series.plan, stations: points.iter().map(station).collect(), knee: bend.knee }
    };
    sweep.by_curve().map(track).collect()
}

/// For each curve, under its lengths where there are several.
fn for_each_curve(sweep: &Sweep, tell: impl Fn(&[Point], &Saturation) -> Document) -> Document {
    let curve = |(points, bend): (&[Point], &Saturation)| {
        passage![sweep.curves.first().map(|_| paint(BOLD, lengths(points[0].place.sizes)) + "\n"), tell(points, bend)]
    };
    sweep.by_curve().map(curve).collect()
}

impl Report {
    /// Results under different loads, as curves where they differ in nothing else.
    pub fn add_loads(&mut self, sides: &[Runs]) {
        let mut servers = Vec::new();
        let mut named = Vec::new();
        for result in sides.iter().filter_map(|runs| runs.result.as_ref()) {
            let (target, server) = (&result.plan.target, &result.environment.server);
            let identity = (&target.model, &target.url, &server.version, &server.settings, &result.environment.notes);
            let at = servers.iter().position(|known| *known == identity).unwrap_or_else(|| {
                servers.push(identity);
                servers.len() - 1
            });
            named.push((format!("setup {}: {}", at + 1, printable(&target.model, 60)), result));
        }
        tracks_of(&named).iter().for_each(|tracks| self.show("As the load grows", loads(tracks)));
    }

    /// Each with its name, and the requests of its point of this place.
    pub fn add_sweeps(&mut self, sweeps: &[(String, Sweep, usize, Result<PlotData, String>)]) {
        let has_company = sweeps.len() > 1;
        for (name, sweep, ..) in sweeps {
            if let Some(comparison) = sweep.comparison.as_ref().filter(|it| !has_company || it.whole.gate.is_some()) {
                self.show_sweep_comparison(comparison, &sweep.series.plan);
            }
            self.rule_on_sweep(name, sweep, has_company);
        }
        for kin in sweeps.chunk_by(|a, b| a.1.by == b.1.by) {
            let curves = kin.iter().filter(|(_, sweep, ..)| !is_of_lengths(sweep));
            let tracks: Vec<_> =
                curves.flat_map(|(name, sweep, ..)| tracks(has_company.then_some(name), sweep)).collect();
            self.show("As the load grows", loads(&tracks));
        }
        for (name, sweep, shown, portrait) in sweeps {
            let (plan, place) = (&sweep.series.plan, if has_company { format!(": {name}") } else { String::new() });
            let tables = match is_of_lengths(sweep) {
                true => table(&sweep.points, &Saturation::default(), plan),
                false => for_each_curve(sweep, |points, bend| table(points, bend, plan) + diagnosis(points, plan)),
            };
            self.show(format!("Every point{place}"), [tables.into()]);
            self.show(
                format!("Errors{place}"),
                requests::errors(sweep.points.iter().flat_map(|it| &it.runs), None).blocks,
            );
            if let Some(point) = sweep.points.get(*shown) {
                let Section { title, blocks } = requests::scene(portrait);
                self.show(format!("{title}, at {}{place}", point.place.level.in_words(plan)), blocks);
            }
            self.add_source(name, Some(sweep.series.started_at), plan.target.url.as_ref(), &sweep.series.environment);
        }
    }

    fn rule_on_sweep(&mut self, name: &str, sweep: &Sweep, has_company: bool) {
        let (plan, valid) = (&sweep.series.plan, sweep.points.iter().filter(|point| !point.summary.is_empty()).count());
        let (unit, key) = (sweep.by.unit(plan), &plan.headlines()[0]);
        let met = sweep.points.iter().filter(|point| point.slo_met == Some(true)).count();
        let ending = Ending { partial: sweep.series.partial, stopped: sweep.series.stopped };
        let (tone, headline) = ending.over(match sweep.bend.knee {
            _ if valid == 0 => (Tone::Bad, "No point has a valid run".into()),
            _ if let Some(errors) = sweep.too_many_errors() => {
                (Tone::Bad, format!("Too many errors at every point: {errors}"))
            }
            _ if sweep.slo_outcome() == Some(GateOutcome::Fail) => (Tone::Bad, "No point meets the SLO".into()),
            _ if sweep.slo_outcome() == Some(GateOutcome::Inconclusive) => {
                (Tone::Caution, "No point is shown to meet the SLO".into())
            }
            _ if is_of_lengths(sweep) => {
                (Tone::Neutral, format!("{} of lengths, under one load", counted(valid as u64, "pair")))
            }
            _ if !sweep.curves.is_empty() => {
                (Tone::Neutral, format!("A curve for each of {} pairs of lengths", sweep.curves.len()))
            }
            Some(found) => {
                let plateau =
                    sweep.bend.plateau_tok_s.map(|it| format!(", at {}", with_unit(key, it))).unwrap_or_default();
                (Tone::Neutral, format!("Throughput levels off at {}{plateau}", knee(found, unit)))
            }
            None => (Tone::Caution, "No knee was reached".into()),
        });
        let found =
            (!is_of_lengths(sweep)).then(|| for_each_curve(sweep, |points, bend| findings(points, bend, plan).into()));
        let body = passage![paint(BOLD, name), ": ", heading(sweep, !sweep.curves.is_empty()), ending.line(), found];
        self.rule(tone, named(name, has_company, headline), body);
        self.simulated |= sweep.series.simulated;
        self.warn_of(name, has_company, &sweep_warnings(sweep, 0));
        let errors = sweep.too_many_errors().map(|errors| format!("; even at the best, {errors}"));
        let is_whole = valid > 0 && ending.breakage().is_none() && errors.is_none();
        let faults = ending.clause() + &errors.unwrap_or_default();
        self.check(
            name,
            "a valid measurement",
            passed(is_whole),
            format!("{valid} of {} have a valid run{faults}", counted(sweep.points.len() as u64, "point")),
        );
        if let Some(outcome) = sweep.slo_outcome() {
            self.check(name, "some point meets the SLO", outcome, format!("met at {}", counted(met as u64, "point")));
        }
    }

    pub fn add_sweep_comparison(&mut self, comparison: &SweepComparison, plan: &Plan) {
        self.show_sweep_comparison(comparison, plan);
        let whole = &comparison.whole;
        self.warn_apart_from(&[&whole.baseline.name, &whole.current.name], &whole.warnings);
    }

    fn show_sweep_comparison(&mut self, comparison: &SweepComparison, plan: &Plan) {
        let contest = ComparisonSummary::of(&comparison.whole);
        self.judge(
            &contest,
            passage![sweep_comparison::outcome(comparison), crate::terminal::comparison::heading(&comparison.whole)],
        );
        let gated: Vec<_> = contest.checks.iter().map(|check| check.metric.clone()).collect();
        let usual =
            plan.headlines().into_iter().step_by(2).take(2).filter(|key| !gated.contains(key)).collect::<Vec<_>>();
        let plot = |key: &String| {
            let rows = comparison.points.iter().flat_map(|point| {
                let sizes = (comparison.baseline_curves.len() > 1).then(|| format!(", {}", lengths(point.place.sizes)));
                let name = point.place.level.in_words(plan) + &sizes.unwrap_or_default();
                deltas(&point.comparison, true).into_iter().find(|it| it.key == key).map(|it| Delta { name, ..it })
            });
            forest(
                format!("Change in {} at each point", metric::label(key)),
                &rows.collect::<Vec<_>>(),
                DeltaUnit::Share,
            )
        };
        let tables = sweep_comparison::curves(comparison, plan, self.all_metrics);
        self.show(contest.title(), [Block::plots(gated.iter().chain(&usual).map(plot)), tables.into()]);
    }
}
