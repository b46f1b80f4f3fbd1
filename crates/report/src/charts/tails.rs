//! Latency distributions, on an axis that gives each further nine of the tail as much room as the last.

use tailmark_analysis::plot_data::{CdfPoint, LatencyCdf, PlotData};
use tailmark_core::Slo;
use tailmark_core::metric::{Latency, Stat};

use crate::format::{grouped, number, significant};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Scale, Size, Swatch, Ticks};

const MAX_RUNS: usize = 20;

fn percentile(one_in: f64) -> String {
    format!("p{}", significant(100.0 - 100.0 / one_in, 10))
}

fn line(ranks: &[CdfPoint]) -> Form {
    Form::Line(ranks.iter().map(|rank| (rank.one_in, rank.millis)).collect())
}

/// A plot for each latency, with a curve for each run set.
pub fn tails(sets: &[(&str, &PlotData)], slo: &Slo) -> Vec<Plot> {
    let plot = |latency: Latency| {
        let ticks = [1.0, 2.0].into_iter().chain((1..10).map(|nines| 10f64.powi(nines))).map(|it| (it, percentile(it)));
        let x = Axis::new("percentile of requests", Scale::Log).ticked(Ticks::Named(ticks.collect()));
        let title = format!("Distribution of {}", latency.label());
        let mut plot = Plot::new(title, Size::Half, x, Axis::new("ms", Scale::Fitting));
        for (at, (name, data)) in sets.iter().enumerate() {
            let tail = data.tails.iter().find(|tail| tail.latency == latency);
            tail.into_iter().for_each(|tail| draw(&mut plot, at, name, tail, sets.len() == 1));
        }
        for limit in slo.0.iter().filter(|limit| limit.metric.latency == latency) {
            if let (Stat::Percentile(rank), false) = (limit.metric.stat, plot.is_empty()) {
                let tip = format!("SLO: {} p{rank} within {}", latency.label(), limit.limit);
                let point = (100.0 / (100.0 - rank), limit.limit.millis());
                plot.dot(point, Marker::Cross, Color::Bad, tip).legend("SLO");
            }
        }
        plot
    };
    Latency::ALL.into_iter().map(plot).collect()
}

fn draw(plot: &mut Plot, series: usize, name: &str, tail: &LatencyCdf, is_alone: bool) {
    let (color, marker) = (Color::Series(series), Marker::of_series(series));
    let shows_runs = is_alone && (2..=MAX_RUNS).contains(&tail.by_run.len());
    if shows_runs {
        tail.by_run.iter().for_each(|ranks| plot.draw(line(ranks), Color::Faint, "").legend("each run"));
    }
    plot.draw(line(&tail.pooled), color, "");
    if shows_runs || !is_alone {
        let name = if is_alone { "all runs, to the slowest request" } else { name };
        plot.explain(Swatch::LineAndDot(marker), color, name);
    }
    let name = if is_alone { String::new() } else { format!("{name}, ") };
    for (at, CdfPoint { one_in, millis }) in (1..).zip(&tail.pooled) {
        let (marker, place) = match at == tail.pooled.len() {
            true => (marker, format!("the slowest of {}", grouped(*one_in as u64))),
            false => (Marker::Hidden, percentile(*one_in)),
        };
        plot.dot((*one_in, *millis), marker, color, format!("{name}{place}: {} ms", number(*millis)));
    }
}
