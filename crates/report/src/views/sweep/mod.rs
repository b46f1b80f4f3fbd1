//! A sweep over loads: its plan, its points, its knee and its diagnosis.

mod answer;
mod comparison;
mod page;

use std::collections::BTreeMap;

pub use answer::answer;
pub use comparison::{comparison, comparison_answer};
use tailmark_analysis::result::LoadAxis;
use tailmark_analysis::result::sweep::{Curve, Point, Saturation, Sweep, SweepKey, TokenLengths};
use tailmark_core::metric::Latency::{E2e, Tpot, Ttft, WorstGap};
use tailmark_core::metric::{LatencyMetric, Stat};
use tailmark_core::{DryRunEstimate, LoadModel, Nanos, Plan, RunLength, metric};

use super::common::{by_place, outcome_word, stopped, too_many_errors};
use super::plan;
use super::requests::total;
use crate::charts::loads::knee;
use crate::format::{
    NONE, clause, counted, grouped, half_width, headings, join, level, or_dash, percent, printable, value, when,
    with_unit,
};
use crate::model::{Cell, Document, Footnote, Span, Style, Table, bad, dim, strong};

/// Beside throughput.
const MAX_MAIN_COLUMNS: usize = 3;

fn lengths(sizes: TokenLengths) -> String {
    format!("{} tokens in and {} out", sizes.prompt_tokens, sizes.output_tokens)
}

/// The lengths of a point's curve, if there are several curves.
fn curve_name(sweep: &Sweep, point: &Point) -> Option<String> {
    (!sweep.curves.is_empty()).then(|| lengths(point.place.sizes))
}

fn load(plan: &Plan, has_curves: bool) -> String {
    let own = plan::traffic(plan);
    let traffic = if has_curves { own.replace(&lengths(TokenLengths::of(plan)), "several lengths") } else { own };
    let model = match plan.shape {
        LoadModel::Open { arrivals, cap, .. } => {
            format!("{arrivals} arrivals{}", clause(", at most ", cap, " in flight"))
        }
        LoadModel::Closed { .. } | LoadModel::Gated { .. } => "closed loop".into(),
    };
    format!("{traffic}, {model}; at each point {}", plan::runs_at_each_point(plan))
}

fn heading(Sweep { series, .. }: &Sweep, has_curves: bool) -> Document {
    plan::heading(&series.plan, &series.environment, series.simulated, &load(&series.plan, has_curves))
}

fn points(plan: &Plan, curves: &[Vec<SweepKey>], may_end_early: bool) -> String {
    let places = curves.first().map_or(&[][..], Vec::as_slice);
    let levels = join(places.iter().map(|place| level(place.level.size())), ", ");
    let unit = places.first().map_or("", |place| place.level.axis().unit(plan));
    let pairs = clause(", for each of ", (curves.len() > 1).then_some(curves.len()), " pairs of lengths");
    format!("Points: {levels} {unit}{}{pairs}.", when(may_end_early, ", until saturation"))
}

/// What is said before any load is sent.
pub fn start(sweep: &Sweep, curves: &[Vec<SweepKey>], may_end_early: bool, one_point: &DryRunEstimate) -> Document {
    let time = one_point.duration_s.filter(|_| matches!(sweep.series.plan.length, RunLength::Time(_)));
    let takes = if sweep.series.plan.pending_length().is_some() { " Each takes up to " } else { " Each takes about " };
    let time = clause(takes, time.map(Nanos::from_secs_f64), ", and the wait for its last replies.");
    text!("{}{}{time}\n", heading(sweep, curves.len() > 1), points(&sweep.series.plan, curves, may_end_early))
}

/// The answer to `--dry-run`.
pub fn dry_run(plan: &Plan, curves: &[Vec<SweepKey>], may_end_early: bool, estimate: &DryRunEstimate) -> Document {
    let (load, points) = (load(plan, curves.len() > 1), points(plan, curves, may_end_early));
    let condition = when(may_end_early, " If it never saturates:");
    plan::dry_run_of(plan, may_end_early, &format!("{load}\n{points}{condition}"), estimate)
}

/// Only the lengths vary, so there is no curve.
fn is_of_lengths(sweep: &Sweep) -> bool {
    sweep.points.len() > 1 && sweep.points.windows(2).all(|pair| pair[0].place.sizes != pair[1].place.sizes)
}

/// A view of each curve, under its lengths if there are several.
fn each_curve(sweep: &Sweep, view: impl Fn(&[Point], &Saturation) -> Document) -> Vec<Document> {
    let titled = |(points, saturation): (&[Point], _)| {
        stack![curve_name(sweep, &points[0]).map(Document::heading), view(points, saturation)]
    };
    sweep.by_curve().map(titled).collect()
}

/// Each curve's table with its diagnosis, and between them `findings`.
fn tables(sweep: &Sweep, findings: impl Fn(&[Point], &Saturation) -> Document) -> Vec<Document> {
    let plan = &sweep.series.plan;
    if is_of_lengths(sweep) {
        return vec![table(&sweep.points, &Saturation::default(), plan, &keys(&sweep.points, plan))];
    }
    each_curve(sweep, |points, it| {
        table(points, it, plan, &keys(points, plan)) + findings(points, it) + diagnosis(points, plan)
    })
}

/// The answer, and the main metrics of each point. A comparison's table takes the place of the sweep's own.
pub fn result(sweep: &Sweep, all_metrics: bool) -> Document {
    let (plan, heading) = (&sweep.series.plan, || heading(sweep, !sweep.curves.is_empty()));
    let brief = match &sweep.comparison {
        Some(compared) => comparison::brief(compared, plan, all_metrics),
        None if sweep.curves.is_empty() || is_of_lengths(sweep) => {
            heading() + table(&sweep.points, &sweep.saturation, plan, &main_keys(&sweep.points, plan))
        }
        None => heading() + curves_table(sweep),
    };
    let curves = tables(sweep, |points, saturation| findings(points, saturation, plan));
    let ending = stack![
        stopped("the sweep stopped", sweep.series.stopped),
        too_many_errors("even at the best point, ", sweep.too_many_errors())
    ];
    let compared = sweep.comparison.as_ref().map(|it| comparison::details(it, plan, all_metrics));
    stack![answer(sweep), brief.abridging(parts![heading(), Document::spaced(curves), ending, compared])]
}

/// A row for each pair of lengths.
fn curves_table(sweep: &Sweep) -> Table {
    let (plan, has_slo) = (&sweep.series.plan, !sweep.series.plan.slo.is_empty());
    let rows = sweep.curves.iter().map(|Curve { sizes, saturation: it }| {
        cells![
            format!("{}/{}", sizes.prompt_tokens, sizes.output_tokens),
            it.knee.map_or("not reached".into(), |found| knee(found, sweep.by.unit(plan))),
            or_dash(it.plateau_tok_s.map(|plateau| with_unit(&plan.headlines()[0], plateau))),
            has_slo.then(|| or_dash(it.within_slo.map(|size| sweep.by.at(size).in_words(plan))))
        ]
    });
    Table::new([0]).heading(cells!["tokens in/out", "knee", "plateau", has_slo.then_some("SLO met up to")]).rows(rows)
}

fn findings(points: &[Point], saturation: &Saturation, plan: &Plan) -> Document {
    let (first, key) = (points[0].place.level, &plan.headlines()[0]);
    let (axis, unit) = (first.axis(), first.axis().unit(plan));
    let finding = match (saturation.knee, points.iter().rfind(|point| !point.summary.is_empty())) {
        (Some(found), _) => {
            let early = when(found.low < first.size(), "; it was saturated from the first point, so start lower");
            let plateau = clause(" The plateau is ", saturation.plateau_tok_s.map(|it| with_unit(key, it)), ".");
            let fall = saturation.falls_back_at.map(|size| {
                let there = points.iter().find(|it| it.place.level.size() == size).and_then(|it| it.summary.get(key));
                let throughput = there.map_or("nothing".into(), |summary| with_unit(key, summary.mean));
                format!(" Throughput falls back at {} {unit}, to {throughput}.", level(size))
            });
            text!("{}{early}.{plateau}{}", strong(format!("The knee is at {}", knee(found, unit))), fall)
        }
        (None, Some(last)) => {
            let seen = match axis {
                LoadAxis::Rate => "these short runs showed no backlog",
                LoadAxis::Concurrency => "throughput had not been seen to level off",
            };
            text!("{}: {seen} at {}; sweep further.", strong("No knee was reached"), last.place.level.in_words(plan))
        }
        (None, None) => bad("No point has a valid run.").into(),
    };
    let slo = match saturation.within_slo.map(|size| axis.at(size).in_words(plan)) {
        _ if points.iter().all(|point| point.slo_met.is_none()) => text!(""),
        Some(load) => text!("The SLO is met up to {load}. `tailmark capacity` finds the highest load that holds it.\n"),
        None if points[0].slo_inconclusive => {
            text!("These runs are too short to show that the SLO is met; `tailmark capacity` measures for longer.\n")
        }
        None => text!("The SLO is missed from the first point.\n"),
    };
    text!("\n{}\n{}", finding, slo)
}

/// Each cause that most runs of a point have, with the evidence from the first such point.
fn diagnosis(points: &[Point], plan: &Plan) -> Document {
    let mut causes = BTreeMap::<_, (Vec<String>, &String)>::new();
    for point in points {
        let valid = || point.runs.iter().filter(|run| run.valid);
        let findings = || valid().flat_map(|run| &run.diagnosis);
        for finding in findings() {
            if 2 * findings().filter(|other| other.cause == finding.cause).count() > valid().count() {
                let (levels, _) = causes.entry(finding.cause).or_insert((Vec::new(), &finding.message));
                levels.push(level(point.place.level.size()));
                levels.dedup();
            }
        }
    }
    let unit = points[0].place.level.axis().unit(plan);
    let lines = causes.into_iter().map(|(cause, (levels, message))| {
        let first = (levels.len() > 1).then(|| format!("at {}, ", levels[0]));
        text!("  {} at {} {unit}: {}{}\n", strong(cause.label()), levels.join(", "), first, printable(message, 600))
    });
    Document::from(lines).under("Diagnosis\n")
}

/// The warnings of the sweep, its runs and its comparison. The first `shown` of its own are left out.
pub fn warnings(sweep: &Sweep, shown: usize) -> Document {
    let name = |point: &Point| {
        format!("{}at {}", clause("", curve_name(sweep, point), ", "), point.place.level.in_words(&sweep.series.plan))
    };
    let runs: Vec<_> = sweep.points.iter().flat_map(|point| point.runs.iter().map(|run| (name(point), run))).collect();
    let of_comparison = sweep.comparison.iter().flat_map(|comparison| &comparison.whole.warnings);
    let new = of_comparison.filter(|warning| !runs.iter().any(|(_, run)| run.warns(warning.code)));
    let all =
        super::warnings(sweep.series.warnings.iter().skip(shown)) + by_place(&runs, |_| true) + super::warnings(new);
    let gated = sweep.comparison.iter().flat_map(|it| &it.whole.gate_checks).map(|check| check.metric.clone());
    all.focused_on(&Vec::from_iter(main_keys(&sweep.points, &sweep.series.plan).into_iter().chain(gated)))
}

fn keys(points: &[Point], plan: &Plan) -> Vec<String> {
    let has = |key: &String| points.iter().any(|point| point.summary.contains_key(key));
    let first = if has(&Ttft.at(Stat::P95).key()) { Ttft } else { E2e };
    let defaults = [first.at(Stat::P95), Tpot.at(Stat::P50), WorstGap.at(Stat::P95)];
    // An SLO's own percentile takes the place of the default.
    let defaults = defaults.into_iter().filter(|it| plan.slo.0.iter().all(|limit| limit.metric.latency != it.latency));
    let mut latencies: Vec<_> = plan.slo.0.iter().map(|limit| limit.metric).chain(defaults).collect();
    latencies.sort_by_key(|metric| metric.latency);
    let mut keys = vec![plan.headlines().swap_remove(0)];
    keys.extend(latencies.into_iter().map(|metric| metric.key()).filter(has));
    keys.extend([metric::QUEUE_P95, metric::PREEMPTIONS].map(String::from));
    keys.extend([metric::TOKENS_PER_JOULE, metric::COST_PER_MTOK].map(String::from).into_iter().filter(has));
    keys
}

/// As many as fit a terminal: throughput, the latencies of the SLO or the first two, and the cost.
fn main_keys(points: &[Point], plan: &Plan) -> Vec<String> {
    let mut keys = keys(points, plan);
    let is_of_slo = |key: &String| plan.slo.0.iter().any(|limit| limit.metric.key() == *key);
    let is_usual = |key: &String| key.parse().is_ok_and(|it: LatencyMetric| it.latency != WorstGap);
    let throughput = keys.remove(0);
    keys.retain(|key| is_of_slo(key) || is_usual(key) || key == metric::COST_PER_MTOK);
    while let Some(spare) = keys.iter().rposition(|key| !is_of_slo(key)).filter(|_| keys.len() > MAX_MAIN_COLUMNS) {
        keys.remove(spare);
    }
    [vec![throughput], keys].concat()
}

fn table(points: &[Point], saturation: &Saturation, plan: &Plan, keys: &[String]) -> Document {
    let Some(unit) = points.first().map(|it| it.place.level.axis().unit(plan)) else { return Document::default() };
    let has_sizes = points.iter().any(|point| point.place.sizes != points[0].place.sizes);
    let rows = points.iter().map(|point| {
        let values = keys.iter().map(|key| {
            let (summary, valid) = (point.summary.get(key), point.runs.iter().filter(|run| run.valid));
            let half = clause("±", summary.filter(|it| it.high > Some(it.mean)).and_then(half_width), "");
            let mean = Cell::marked(value(key, summary.map(|it| it.mean)), summary.and(Footnote::of_runs(valid, key)));
            cells![mean, dim(half)]
        });
        let sizes = point.place.sizes;
        let sizes = has_sizes.then(|| strong(format!("{}/{}", sizes.prompt_tokens, sizes.output_tokens)));
        cells![sizes, strong(level(point.place.level.size())), values, errors(point), note(point, saturation)]
    });
    // The ± after each value aligns left, and so does the note after the errors.
    let (names, units) = headings(keys);
    let table = Table::new((0..=keys.len()).map(|at| usize::from(has_sizes) + 2 * at + 2))
        .heading(cells![has_sizes.then_some("tokens"), unit, names.iter().map(|name| [name, ""]), "errors"])
        .subheading(cells![has_sizes.then_some("in/out"), "", units.iter().map(|unit| [unit, ""])])
        .rows(rows);
    let lacks = keys.iter().any(|key| points.iter().any(|point| !point.summary.contains_key(key)));
    let has_intervals = points.iter().flat_map(|point| point.summary.values()).any(|it| it.high.is_some());
    let notes =
        [has_intervals.then(|| "± the 95% CI over runs".into()), lacks.then(|| format!("{NONE} not available"))];
    let (notes, legend) = (join(notes.into_iter().flatten(), "   "), Footnote::legend(table.footnotes()));
    let gap = legend.as_ref().map_or("\n", |_| if notes.is_empty() { "" } else { "   " });
    stack![table, dim(notes), gap, legend]
}

fn errors(point: &Point) -> Span {
    match [metric::ERRORS, metric::REQUESTS].map(|key| total(&point.runs, key)) {
        [0, _] => "0".into(),
        [errors, requests] => bad(format!("{} ({})", grouped(errors), percent(errors as f64 / requests as f64))),
    }
}

fn note(point: &Point, saturation: &Saturation) -> Span {
    let (size, invalid) = (point.place.level.size(), point.runs.iter().filter(|run| !run.valid).count());
    let slo = point.slo_outcome().map(|it| outcome_word(it, ["SLO met", "SLO inconclusive", "SLO missed"]));
    let style = slo.as_ref().map_or(Style::Caution, |word| word.style);
    let notes = [
        slo.map(|word| word.text),
        saturation.knee.filter(|knee| (knee.low..=knee.high).contains(&size)).map(|_| "knee".into()),
        point.backlog.then(|| "backlog".into()),
        (invalid > 0).then(|| counted(invalid, "invalid run")),
        point.runs.iter().any(|run| run.stopped.is_some()).then(|| "cut short".into()),
    ];
    style.of(join(notes.into_iter().flatten(), ", "))
}
