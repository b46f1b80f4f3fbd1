//! What happens as the load grows, with a curve for each arm.

use std::collections::BTreeMap;

use tailmark_analysis::result::sweep::Knee;
use tailmark_analysis::result::{LoadLevel, Run, RunResult, Summary};
use tailmark_analysis::workload_differences;
use tailmark_core::metric::{self, Latency, Stat};
use tailmark_core::{LoadModel, Plan};

use super::{axis_of, draw_slo, title_of};
use crate::format::{estimate, level, number};
use crate::model::Footnote;
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Point, Scale, Size, Swatch, Ticks};

/// Levels that span this factor are taken to have grown by multiplying.
const GEOMETRIC: f64 = 7.9;

/// One arm under rising loads of one kind.
pub struct LoadCurve<'a> {
    pub name: String,
    pub plan: &'a Plan,
    pub points: Vec<LoadPoint<'a>>,
    pub knee: Option<Knee>,
}

/// A place in a plot with its tooltip, if the metrics are known.
type Dot = Option<(Point, String)>;

pub struct LoadPoint<'a> {
    pub level: LoadLevel,
    pub summary: &'a BTreeMap<String, Summary>,
    pub runs: &'a [Run],
}

impl LoadPoint<'_> {
    fn mean(&self, key: &str) -> Option<f64> {
        self.summary.get(key).map(|summary| summary.mean)
    }
}

pub fn knee(knee: Knee, unit: &str) -> String {
    format!("{}–{} {unit}", level(knee.low), level(knee.high))
}

/// `None` for a load that no single concurrency or rate describes.
pub fn level_of(plan: &Plan) -> Option<LoadLevel> {
    let imported = plan.imported.as_ref();
    match imported.map_or(Some(plan.shape), |origin| origin.shape.filter(|_| origin.other_load.is_none()))? {
        _ if plan.course.is_some() || plan.shape.replay_speed().is_some() => None,
        LoadModel::Closed { concurrency } => Some(LoadLevel::Concurrency(concurrency)),
        LoadModel::Open { rate, .. } => Some(LoadLevel::Rate(rate)),
        LoadModel::Gated { .. } => None,
    }
}

/// For each workload that some named result had at several levels, a curve for each name.
pub fn curve_families<'a>(results: impl IntoIterator<Item = (String, &'a RunResult)>) -> Vec<Vec<LoadCurve<'a>>> {
    let mut families: Vec<Vec<LoadCurve>> = Vec::new();
    for (name, result) in results {
        let Some(level) = level_of(&result.plan).filter(|_| !result.summary.is_empty()) else { continue };
        let is_alike = |family: &Vec<LoadCurve>| {
            let mut plan = level.over(family[0].plan);
            plan.imported.iter_mut().for_each(|origin| origin.shape = Some(plan.shape));
            family[0].points[0].level.axis() == level.axis() && workload_differences(&plan, &result.plan).is_empty()
        };
        let at = families.iter().position(is_alike).unwrap_or(families.len());
        families.extend((at == families.len()).then(Vec::new));
        let point = LoadPoint { level, summary: &result.summary, runs: &result.runs };
        let is_free = |curve: &&mut LoadCurve| curve.name == name && curve.points.iter().all(|it| it.level != level);
        match families[at].iter_mut().find(is_free) {
            Some(curve) => curve.points.push(point),
            None => families[at].push(LoadCurve { name, plan: &result.plan, points: vec![point], knee: None }),
        }
    }
    families.retain(|family| family.iter().any(|curve| curve.points.len() > 1));
    for curve in families.iter_mut().flatten() {
        curve.points.sort_by(|a, b| a.level.size().total_cmp(&b.level.size()));
    }
    families
}

/// Every chart of the curves, which share an axis. The first is the most telling: a latency against throughput
/// where there is an SLO, and else throughput against load.
pub fn loads(curves: &[LoadCurve]) -> Vec<Plot> {
    let Some(LoadCurve { plan, .. }) = curves.first() else { return Vec::new() };
    let has = |key: &String| all_points(curves).any(|it| it.summary.contains_key(key));
    let first = if has(&Latency::Ttft.at(Stat::P95).key()) { Latency::Ttft } else { Latency::E2e };
    let limited: Vec<_> = plan.slo.0.iter().map(|limit| limit.metric.key()).collect();
    let traded = if limited.is_empty() { vec![first.at(Stat::P95).key()] } else { limited };
    let (throughput, tails) = (&plan.headlines()[0], [first, Latency::WorstGap].map(|it| it.at(Stat::P99).key()));
    let mut plots: Vec<_> = traded.iter().map(|key| trade_off(curves, throughput, key)).collect();
    plots.insert(usize::from(!plan.slo.is_empty()), against_load(curves, throughput, Scale::FromZero));
    plots.extend(tails.iter().map(|key| against_load(curves, key, Scale::Fitting)));
    plots.push(efficiency(curves));
    plots
}

fn all_points<'a>(curves: &'a [LoadCurve]) -> impl Iterator<Item = &'a LoadPoint<'a>> {
    curves.iter().flat_map(|curve| &curve.points)
}

fn footnote(curves: &[LoadCurve], key: &str) -> Option<Footnote> {
    Footnote::of_runs(all_points(curves).flat_map(|it| it.runs).filter(|run| run.valid), key)
}

/// A line through the points that `place` finds a point and a tip for.
fn draw_curves(plot: &mut Plot, curves: &[LoadCurve], is_labelled: bool, place: impl Fn(&LoadPoint) -> Dot) {
    for (at, curve) in curves.iter().enumerate() {
        let (color, marker) = (Color::Series(at), Marker::of_series(at));
        let points: Vec<_> = curve.points.iter().filter_map(|it| Some((it.level, place(it)?))).collect();
        plot.draw(Form::Line(points.iter().map(|(_, (point, _))| *point).collect()), color, "");
        let name = if curves.len() > 1 { format!("{}, ", curve.name) } else { String::new() };
        for (own, (point, tip)) in points {
            plot.dot(point, marker, color, format!("{name}{}\n{tip}", own.in_words(curve.plan)));
            if is_labelled {
                plot.draw(Form::Label(point, level(own.size())), color, "");
            }
        }
        if curves.len() > 1 {
            plot.explain(Swatch::LineAndDot(marker), color, &curve.name);
        }
    }
}

fn whiskers(plot: &mut Plot, curves: &[LoadCurve], key: &str, x: impl Fn(&LoadPoint) -> Option<f64>) {
    for (at, curve) in curves.iter().enumerate() {
        for it in &curve.points {
            let ends = it.summary.get(key).and_then(|summary| summary.low.zip(summary.high));
            if let Some((x, (low, high))) = x(it).zip(ends) {
                plot.draw(Form::Whisker((x, low), (x, high)), Color::Series(at), "");
            }
        }
    }
}

/// Marks each curve's knee in the form that `shade` gives its points.
fn knees(plot: &mut Plot, curves: &[LoadCurve], shade: impl Fn(&[&LoadPoint]) -> Form) {
    for (at, curve) in curves.iter().enumerate() {
        let Some(found) = curve.knee else { continue };
        let inside: Vec<_> =
            curve.points.iter().filter(|it| (found.low..=found.high).contains(&it.level.size())).collect();
        if let Some(first) = inside.first() {
            let name = format!("knee: {}", knee(found, first.level.axis().unit(curve.plan)));
            plot.draw(shade(&inside), Color::Series(at), &name).legend(name);
        }
    }
}

fn tip_line(it: &LoadPoint, key: &str) -> Option<String> {
    Some(format!("{} {}", metric::label(key), estimate(key, it.summary.get(key)?)))
}

fn unit(curves: &[LoadCurve]) -> &'static str {
    all_points(curves).next().map_or("", |it| it.level.axis().unit(curves[0].plan))
}

fn against_load(curves: &[LoadCurve], key: &str, scale: Scale) -> Plot {
    let mut sizes: Vec<_> = all_points(curves).map(|it| it.level.size()).collect();
    sizes.sort_by(f64::total_cmp);
    let is_geometric = sizes.first().zip(sizes.last()).is_some_and(|(min, max)| max / min > GEOMETRIC);
    let ticks = Ticks::Named(sizes.iter().map(|size| (*size, level(*size))).collect());
    let x = match is_geometric {
        true => Axis::new(format!("{} (log scale)", unit(curves)), Scale::Log),
        false => Axis::new(unit(curves), Scale::Linear),
    };
    let title = format!("{} against load", title_of(key, footnote(curves, key)));
    let mut plot = Plot::new(title, Size::Half, x.ticked(ticks), axis_of(key, "", scale));
    whiskers(&mut plot, curves, key, |it| Some(it.level.size()));
    draw_curves(&mut plot, curves, false, |it| Some(((it.level.size(), it.mean(key)?), tip_line(it, key)?)));
    knees(&mut plot, curves, |it| Form::column(it[0].level.size(), it[it.len() - 1].level.size()));
    draw_slo(&mut plot, curves[0].plan, key);
    plot.footnoted([footnote(curves, key)])
}

fn trade_off(curves: &[LoadCurve], throughput: &str, key: &str) -> Plot {
    let title = format!("{} against throughput", title_of(key, footnote(curves, key)));
    let x = axis_of(throughput, &metric::label(throughput), Scale::FromZero);
    let mut plot = Plot::new(title, Size::Half, x, axis_of(key, "", Scale::Fitting));
    let place = |it: &LoadPoint| {
        Some(((it.mean(throughput)?, it.mean(key)?), tip_line(it, throughput)? + "\n" + &tip_line(it, key)?))
    };
    whiskers(&mut plot, curves, key, |it| it.mean(throughput));
    draw_curves(&mut plot, curves, true, place);
    knees(&mut plot, curves, |inside| Form::Halo(inside.iter().filter_map(|it| Some(place(it)?.0)).collect()));
    draw_slo(&mut plot, curves[0].plan, key);
    let caption = format!("Labels give the load, in {}. Lower and further right is better.", unit(curves));
    plot.captioned(caption).footnoted([footnote(curves, key)])
}

/// The speed that one user sees, against the total for each GPU or server.
fn efficiency(curves: &[LoadCurve]) -> Plot {
    let has_gpus = all_points(curves).filter(|it| !it.summary.is_empty()).all(|it| it.mean(metric::GPUS) > Some(0.0));
    let (each, advice) =
        if has_gpus { ("GPU", "") } else { ("server", " With --gpus N on the run, it is for each GPU.") };
    let (x, y) = (Axis::new("tok/s per user", Scale::Linear), Axis::new(format!("tok/s per {each}"), Scale::FromZero));
    let mut plot = Plot::new(format!("Speed per user against throughput per {each}"), Size::Half, x, y);
    let place = |it: &LoadPoint| {
        let throughput = it.mean(metric::THROUGHPUT)? / if has_gpus { it.mean(metric::GPUS)? } else { 1.0 };
        let tip = format!("{}\n{} tok/s per {each}", tip_line(it, metric::USER_THROUGHPUT)?, number(throughput));
        Some(((it.mean(metric::USER_THROUGHPUT)?, throughput), tip))
    };
    draw_curves(&mut plot, curves, true, place);
    let unit = unit(curves);
    plot.captioned(format!("Labels give the load, in {unit}. Higher and further right is better.{advice}"))
}
