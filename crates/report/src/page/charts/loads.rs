//! What happens as the load grows, with a curve for each arm.

use std::collections::BTreeMap;

use tailmark_analysis::result::sweep::Knee;
use tailmark_analysis::result::{LoadLevel, Run, Summary};
use tailmark_core::Plan;
use tailmark_core::metric::{self, Latency, Stat};

use super::{axis_of, estimate, title_of};
use crate::footnotes;
use crate::format_number::number;
use crate::page::Block;
use crate::page::plot::{Axis, Form, Marker, Plot, Point, Scale, SeriesStyle, Size, Swatch, Ticks};
use crate::terminal::sweep::{knee, level};

/// Levels that span this factor are taken to have grown by multiplying.
const GEOMETRIC: f64 = 7.9;

/// One arm under rising loads of one kind.
pub struct LoadCurve<'a> {
    pub name: String,
    pub plan: &'a Plan,
    pub stations: Vec<LoadPoint<'a>>,
    pub knee: Option<Knee>,
}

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

/// Every chart of the tracks, which share an axis, and the meaning of any sign in their titles.
pub fn loads(tracks: &[LoadCurve]) -> [Block; 2] {
    let Some(LoadCurve { plan, .. }) = tracks.first() else { return [Block::from(""), Block::from("")] };
    let has = |key: &String| stations(tracks).any(|station| station.summary.contains_key(key));
    let first = if has(&Latency::Ttft.at(Stat::P95).key()) { Latency::Ttft } else { Latency::E2e };
    let limited: Vec<_> = plan.slo.0.iter().map(|limit| limit.metric.key()).collect();
    let traded = if limited.is_empty() { vec![first.at(Stat::P95).key()] } else { limited };
    let (throughput, tails) = (&plan.headlines()[0], [first, Latency::WorstGap].map(|it| it.at(Stat::P99).key()));
    let mut plots = vec![against_load(tracks, throughput, Scale::FromZero)];
    plots.extend(traded.iter().map(|key| trade_off(tracks, throughput, key)));
    plots.extend(tails.iter().map(|key| against_load(tracks, key, Scale::Fitting)));
    plots.push(efficiency(tracks));
    let signs: Vec<_> = traded.iter().chain(&tails).chain([throughput]).map(|key| sign(tracks, key)).collect();
    [Block::plots(plots), footnotes::legend(&signs).into()]
}

fn stations<'a>(tracks: &'a [LoadCurve]) -> impl Iterator<Item = &'a LoadPoint<'a>> {
    tracks.iter().flat_map(|track| &track.stations)
}

fn sign(tracks: &[LoadCurve], key: &str) -> Option<char> {
    footnotes::mark(stations(tracks).flat_map(|it| it.runs).filter(|run| run.valid).flat_map(|run| &run.warnings), key)
}

/// A line through the stations that `place` finds a point and a tip for.
fn curves(
    plot: &mut Plot,
    tracks: &[LoadCurve],
    is_labelled: bool,
    place: impl Fn(&LoadPoint) -> Option<(Point, String)>,
) {
    for (at, track) in tracks.iter().enumerate() {
        let (pen, marker) = (SeriesStyle::Series(at), Marker::of_series(at));
        let points: Vec<_> =
            track.stations.iter().filter_map(|station| Some((station.level, place(station)?))).collect();
        plot.draw(Form::Line(points.iter().map(|(_, (point, _))| *point).collect()), pen, "");
        let name = if tracks.len() > 1 { format!("{}, ", track.name) } else { String::new() };
        for (own, (point, tip)) in points {
            plot.draw(Form::Dot(point, marker), pen, format!("{name}{}\n{tip}", own.in_words(track.plan)));
            if is_labelled {
                plot.draw(Form::Label(point, level(own.size())), pen, "");
            }
        }
        if tracks.len() > 1 {
            plot.explain(Swatch::LineAndDot(marker), pen, &track.name);
        }
    }
}

fn whiskers(plot: &mut Plot, tracks: &[LoadCurve], key: &str, x: impl Fn(&LoadPoint) -> Option<f64>) {
    for (at, track) in tracks.iter().enumerate() {
        for station in &track.stations {
            let ends = station.summary.get(key).and_then(|summary| summary.low.zip(summary.high));
            if let Some((x, (low, high))) = x(station).zip(ends) {
                plot.draw(Form::Whisker((x, low), (x, high)), SeriesStyle::Series(at), "");
            }
        }
    }
}

pub fn limit(plot: &mut Plot, plan: &Plan, key: &str) {
    for limit in plan.slo.0.iter().filter(|limit| limit.metric.key() == key) {
        plot.draw(Form::level(limit.limit.millis()), SeriesStyle::Bad, format!("SLO: within {}", limit.limit));
        plot.explain(Swatch::Rule, SeriesStyle::Bad, format!("SLO: {}", limit.limit));
    }
}

/// Marks each track's knee in the form that `shade` gives its stations.
fn knees(plot: &mut Plot, tracks: &[LoadCurve], shade: impl Fn(&[&LoadPoint]) -> Form) {
    for (at, track) in tracks.iter().enumerate() {
        let Some(found) = track.knee else { continue };
        let inside: Vec<_> =
            track.stations.iter().filter(|it| (found.low..=found.high).contains(&it.level.size())).collect();
        if let Some(first) = inside.first() {
            let name = format!("knee: {}", knee(found, first.level.axis().unit(track.plan)));
            plot.draw(shade(&inside), SeriesStyle::Series(at), &name);
            plot.explain(Swatch::Area, SeriesStyle::Series(at), name);
        }
    }
}

fn told(station: &LoadPoint, key: &str) -> Option<String> {
    Some(format!("{} {}", metric::label(key), estimate(key, station.summary.get(key)?)))
}

fn unit(tracks: &[LoadCurve]) -> &'static str {
    stations(tracks).next().map_or("", |station| station.level.axis().unit(tracks[0].plan))
}

fn against_load(tracks: &[LoadCurve], key: &str, scale: Scale) -> Plot {
    let mut sizes: Vec<_> = stations(tracks).map(|station| station.level.size()).collect();
    sizes.sort_by(f64::total_cmp);
    let is_geometric = sizes.first().zip(sizes.last()).is_some_and(|(least, most)| most / least > GEOMETRIC);
    let ticks = Ticks::Named(sizes.iter().map(|size| (*size, level(*size))).collect());
    let x = match is_geometric {
        true => Axis::new(format!("{} (log scale)", unit(tracks)), Scale::Log),
        false => Axis::new(unit(tracks), Scale::Linear),
    };
    let title = format!("{} against load", title_of(key, sign(tracks, key)));
    let mut plot = Plot::new(title, Size::Half, x.ticked(ticks), axis_of(key, "", scale));
    if stations(tracks).any(|station| station.summary.contains_key(key)) {
        whiskers(&mut plot, tracks, key, |station| Some(station.level.size()));
        curves(&mut plot, tracks, false, |it| Some(((it.level.size(), it.mean(key)?), told(it, key)?)));
        knees(&mut plot, tracks, |it| Form::column(it[0].level.size(), it[it.len() - 1].level.size()));
        limit(&mut plot, tracks[0].plan, key);
    }
    plot
}

fn trade_off(tracks: &[LoadCurve], throughput: &str, key: &str) -> Plot {
    let title = format!("{} against throughput", title_of(key, sign(tracks, key)));
    let x = axis_of(throughput, &metric::label(throughput), Scale::FromZero);
    let mut plot = Plot::new(title, Size::Half, x, axis_of(key, "", Scale::Fitting));
    let place =
        |it: &LoadPoint| Some(((it.mean(throughput)?, it.mean(key)?), told(it, throughput)? + "\n" + &told(it, key)?));
    if stations(tracks).any(|station| place(station).is_some()) {
        whiskers(&mut plot, tracks, key, |station| station.mean(throughput));
        curves(&mut plot, tracks, true, place);
        knees(&mut plot, tracks, |inside| Form::Halo(inside.iter().filter_map(|it| Some(place(it)?.0)).collect()));
        limit(&mut plot, tracks[0].plan, key);
    }
    plot.captioned(format!("Each point is labelled with its {}. Lower and further right is better.", unit(tracks)))
}

/// What a user feels against what the hardware earns.
fn efficiency(tracks: &[LoadCurve]) -> Plot {
    let has_gpus = stations(tracks).filter(|it| !it.summary.is_empty()).all(|it| it.mean(metric::GPUS) > Some(0.0));
    let (each, advice) =
        if has_gpus { ("GPU", "") } else { ("server", " With --gpus N on the run, it is for each GPU.") };
    let (x, y) = (Axis::new("tok/s per user", Scale::Linear), Axis::new(format!("tok/s per {each}"), Scale::FromZero));
    let mut plot = Plot::new(format!("Speed per user against throughput per {each}"), Size::Half, x, y);
    let place = |it: &LoadPoint| {
        let throughput = it.mean(metric::THROUGHPUT)? / if has_gpus { it.mean(metric::GPUS)? } else { 1.0 };
        let tip = format!("{}\n{} tok/s per {each}", told(it, metric::USER_THROUGHPUT)?, number(throughput));
        Some(((it.mean(metric::USER_THROUGHPUT)?, throughput), tip))
    };
    if stations(tracks).any(|station| place(station).is_some()) {
        curves(&mut plot, tracks, true, place);
    }
    plot.captioned(format!(
        "Each point is labelled with its {}. Higher and further right is better.{advice}",
        unit(tracks)
    ))
}
