//! Every run as a dot, with the interval or the modes of each metric.

use tailmark_analysis::RunSet;
use tailmark_analysis::result::{MetricNoise, Mode, Noise};

use super::{axis_of, title_of};
use crate::format::{counted, estimate, percent, when, with_unit};
use crate::model::Footnote;
use crate::model::plot::{Axis, Color, EDGE, Form, Marker, Plot, Scale, Size, Swatch, Ticks};

/// The most dots in one plot. More would lie on top of each other.
const MAX_DOTS: usize = 1000;

/// Each run's number, its value, and whether it counts. Past `max`, they are even steps from the lowest to the highest.
fn values(set: &RunSet, key: &str, max: usize) -> Vec<(usize, f64, bool)> {
    let any_is_whole = set.entries.iter().any(|entry| entry.run.is_whole());
    let all = (1..).zip(&set.entries);
    let mut all: Vec<_> =
        all.filter_map(|(number, it)| Some((number, it.run.metrics.get(key)?, it.run.counts(any_is_whole)))).collect();
    if all.len() > max {
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        all = (0..max).map(|at| all[at * (all.len() - 1) / (max - 1)]).collect();
    }
    all
}

fn thinning(runs: usize, max: usize) -> String {
    when(runs > max, &format!("{max} runs stand for all {runs}, with the lowest and the highest.")).into()
}

fn mode_tip(key: &str, mode: &Mode) -> String {
    format!("a mode at {}: {} of the runs", with_unit(key, mode.mean), percent(mode.share))
}

fn run_tip(key: &str, (number, value, counts): (usize, f64, bool)) -> String {
    format!("run {number}: {}{}", with_unit(key, value), when(!counts, "; it does not count"))
}

/// In the order of the runs, so that a drift shows.
pub fn in_order(set: &RunSet, noise: &Noise, key: &str) -> Plot {
    let (title, count) = (title_of(key, Footnote::of(&noise.warnings, key)), set.entries.len());
    let x = Axis::new("run", Scale::Linear).ticked(Ticks::Whole).over(0.4, count as f64 + 0.6);
    let mut plot = Plot::new(title, Size::Third, x, axis_of(key, "", Scale::Linear));
    match noise.metrics.get(key) {
        Some(MetricNoise { modes, .. }) if modes.len() > 1 => {
            for mode in modes {
                let name = counted(modes.len(), "mode");
                plot.draw(Form::level(mode.mean), Color::Caution, mode_tip(key, mode)).legend(name);
            }
        }
        Some(MetricNoise { summary, .. }) if let Some((low, high)) = summary.low.zip(summary.high) => {
            let tip = format!("mean {}", estimate(key, summary));
            plot.draw(Form::Area((-EDGE, low), (EDGE, high)), Color::Series(0), tip);
            plot.draw(Form::level(summary.mean), Color::Series(0), "").legend("mean");
            plot.explain(Swatch::Area, Color::Series(0), "its 95% interval");
        }
        _ => {}
    }
    for run @ (number, value, counts) in values(set, key, MAX_DOTS) {
        let (point, tip) = ((number as f64, value), run_tip(key, run));
        match counts {
            true => _ = plot.dot(point, Marker::Disc, Color::Series(0), tip),
            false => plot.dot(point, Marker::Cross, Color::Bad, tip).legend("left out"),
        }
    }
    plot.captioned(thinning(count, MAX_DOTS))
}

/// A row for each arm.
pub fn by_arm(arms: &[(&RunSet, &Noise)], key: &str, size: Size, scale: Scale) -> Plot {
    let title = title_of(key, Footnote::of(arms.iter().flat_map(|(_, noise)| &noise.warnings), key));
    let rows = Axis::rows(arms.iter().map(|(set, _)| set.name.clone()));
    let (mut plot, max) = (Plot::new(title, size, axis_of(key, "", scale), rows), (MAX_DOTS / arms.len()).max(10));
    for (at, (set, noise)) in arms.iter().enumerate() {
        let (row, name) = (at as f64, &set.name);
        for run @ (_, value, counts) in values(set, key, max) {
            let own = (Marker::of_series(at), Color::Series(at));
            let (marker, color) = if counts { own } else { (Marker::Cross, Color::Bad) };
            plot.dot((value, row - 0.2), marker, color, format!("{name}, {}", run_tip(key, run)));
        }
        match noise.metrics.get(key) {
            Some(MetricNoise { modes, .. }) if modes.len() > 1 => {
                for mode in modes {
                    let point = (mode.mean, row + 0.2);
                    plot.dot(point, Marker::Triangle, Color::Caution, mode_tip(key, mode)).legend("a mode");
                }
            }
            Some(MetricNoise { summary, .. }) if let Some((low, high)) = summary.low.zip(summary.high) => {
                plot.draw(Form::Whisker((low, row + 0.2), (high, row + 0.2)), Color::Ink, "");
                let tip = format!("{name}: mean {}", estimate(key, summary));
                plot.dot((summary.mean, row + 0.2), Marker::Tick, Color::Ink, tip);
            }
            _ => {}
        }
    }
    plot.captioned(thinning(arms.iter().map(|(set, _)| set.entries.len()).max().unwrap_or(0), max))
}
