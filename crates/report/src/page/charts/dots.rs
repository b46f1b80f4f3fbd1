//! Every run as a dot, with the interval or the modes of each metric.

use tailmark_analysis::result::{MetricNoise, Mode};
use tailmark_util::text::{counted, percent};

use super::{axis_of, estimate, title_of};
use crate::footnotes::mark;
use crate::format_number::with_unit;
use crate::page::Runs;
use crate::page::plot::{Axis, EDGE, Form, Marker, Plot, Scale, SeriesStyle, Size, Swatch, Ticks};

/// In one plot. More would lie on top of each other.
const MAX_DOTS: usize = 1000;

/// Each run's number, its value, and whether it counts. Past `most`, they are even steps from the lowest to the highest.
fn values(runs: &Runs, key: &str, most: usize) -> Vec<(usize, f64, bool)> {
    let any_is_whole = runs.side.trials.iter().any(|trial| trial.run.is_whole());
    let all = (1..).zip(&runs.side.trials);
    let mut all: Vec<_> =
        all.filter_map(|(number, it)| Some((number, it.run.metrics.get(key)?, it.run.counts(any_is_whole)))).collect();
    if all.len() > most {
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        all = (0..most).map(|at| all[at * (all.len() - 1) / (most - 1)]).collect();
    }
    all
}

fn thinning(runs: usize, most: usize) -> String {
    if runs > most {
        format!("{most} runs stand for all {runs}, with the lowest and the highest.")
    } else {
        String::new()
    }
}

fn mode_tip(key: &str, mode: &Mode) -> String {
    format!("a mode at {}: {} of the runs", with_unit(key, mode.mean), percent(mode.share))
}

fn run_tip(key: &str, (number, value, counts): (usize, f64, bool)) -> String {
    format!("run {number}: {}{}", with_unit(key, value), if counts { "" } else { "; it does not count" })
}

/// In the order of the runs, so that a drift shows.
pub fn in_order(runs: &Runs, key: &str) -> Plot {
    let (title, count) = (title_of(key, mark(&runs.noise.warnings, key)), runs.side.trials.len());
    let x = Axis::new("run", Scale::Linear).ticked(Ticks::Whole).over(0.4, count as f64 + 0.6);
    let mut plot = Plot::new(title, Size::Third, x, axis_of(key, "", Scale::Linear));
    match runs.noise.metrics.get(key) {
        Some(MetricNoise { modes, .. }) if modes.len() > 1 => {
            modes.iter().for_each(|mode| plot.draw(Form::level(mode.mean), SeriesStyle::Caution, mode_tip(key, mode)));
            plot.explain(Swatch::Rule, SeriesStyle::Caution, counted(modes.len() as u64, "mode"));
        }
        Some(MetricNoise { summary, .. }) => {
            if let Some((low, high)) = summary.low.zip(summary.high) {
                plot.draw(
                    Form::Area((-EDGE, low), (EDGE, high)),
                    SeriesStyle::Series(0),
                    format!("mean {}", estimate(key, summary)),
                );
                plot.draw(Form::level(summary.mean), SeriesStyle::Series(0), "");
                plot.explain(Swatch::Rule, SeriesStyle::Series(0), "mean");
                plot.explain(Swatch::Area, SeriesStyle::Series(0), "its 95% interval");
            }
        }
        None => {}
    }
    for run @ (number, value, counts) in values(runs, key, MAX_DOTS) {
        let (marker, pen) =
            if counts { (Marker::Disc, SeriesStyle::Series(0)) } else { (Marker::Cross, SeriesStyle::Bad) };
        plot.draw(Form::Dot((number as f64, value), marker), pen, run_tip(key, run));
        if !counts {
            plot.explain(Swatch::Dot(marker), pen, "left out");
        }
    }
    plot.captioned(thinning(count, MAX_DOTS))
}

/// A row for each arm.
pub fn by_arm(arms: &[Runs], key: &str, size: Size, scale: Scale) -> Plot {
    let title = title_of(key, mark(arms.iter().flat_map(|arm| &arm.noise.warnings), key));
    let rows = Axis::rows(arms.iter().map(|arm| arm.side.name.clone()));
    let (mut plot, most) = (Plot::new(title, size, axis_of(key, "", scale), rows), (MAX_DOTS / arms.len()).max(10));
    for (at, arm) in arms.iter().enumerate() {
        let (row, name) = (at as f64, &arm.side.name);
        for run @ (_, value, counts) in values(arm, key, most) {
            let (marker, pen) = if counts {
                (Marker::of_series(at), SeriesStyle::Series(at))
            } else {
                (Marker::Cross, SeriesStyle::Bad)
            };
            plot.draw(Form::Dot((value, row - 0.2), marker), pen, format!("{name}, {}", run_tip(key, run)));
        }
        match arm.noise.metrics.get(key) {
            Some(MetricNoise { modes, .. }) if modes.len() > 1 => {
                for mode in modes {
                    plot.draw(
                        Form::Dot((mode.mean, row + 0.2), Marker::Triangle),
                        SeriesStyle::Caution,
                        mode_tip(key, mode),
                    );
                }
                plot.explain(Swatch::Dot(Marker::Triangle), SeriesStyle::Caution, "a mode");
            }
            Some(MetricNoise { summary, .. }) => {
                if let Some((low, high)) = summary.low.zip(summary.high) {
                    plot.draw(Form::Whisker((low, row + 0.2), (high, row + 0.2)), SeriesStyle::Ink, "");
                    let tip = format!("{name}: mean {}", estimate(key, summary));
                    plot.draw(Form::Dot((summary.mean, row + 0.2), Marker::Tick), SeriesStyle::Ink, tip);
                }
            }
            None => {}
        }
    }
    plot.captioned(thinning(arms.iter().map(|arm| arm.side.trials.len()).max().unwrap_or(0), most))
}
