//! Small charts with a row for each item: scores, drift, and the requests that flip between modes.

use tailmark_analysis::result::Noise;
use tailmark_analysis::result::eval::{Accuracy, Drift, DriftFactor, Eval};

use super::{in_rows, share_axis};
use crate::format::{clause, counted, number, percent, printable, score};
use crate::model::plot::{Axis, Color, Form, Marker, Plot, Scale, Size, Weight};

/// With more rows, the chart would not fit the first screen. The table has the others.
const MAX_SCORES: usize = 12;
const MAX_FLIPS: usize = 20;

pub fn scores(eval: &Eval) -> Plot {
    let seeds = eval.seeds.iter().filter(|_| eval.seeds.len() > 1).map(|it| (format!("seed {}", it.seed), it.accuracy));
    let groups = eval.groups.iter().filter(|_| eval.groups.len() > 1).map(|it| (printable(&it.group, 60), it.accuracy));
    named_scores([("all".into(), eval.accuracy)].into_iter().chain(seeds).chain(groups).take(MAX_SCORES).collect())
}

/// The first stands out.
pub fn named_scores(rows: Vec<(String, Accuracy)>) -> Plot {
    let (x, y) = (share_axis("answers that are right"), Axis::rows(rows.iter().map(|(name, _)| name.clone())));
    let mut plot = Plot::new("Scores, with their 95% intervals", Size::Full, x, y);
    for (row, (name, accuracy)) in in_rows(rows) {
        let color = if row == 0.0 { Color::Ink } else { Color::Series(0) };
        if let Some(share) = accuracy.score {
            plot.draw(Form::Bar((0.0, row), (share, row), Weight::Heavy), Color::Series(0), "");
        }
        if let Some((low, high)) = accuracy.low.zip(accuracy.high) {
            plot.draw(Form::Whisker((low, row), (high, row)), color, "");
        }
        if let Some(share) = accuracy.score {
            plot.dot((share, row), Marker::Disc, color, format!("{name}: {}", score(accuracy)));
            plot.draw(Form::Aside(row, percent(share)), color, "");
        }
    }
    plot
}

/// What differs between two replies to one prompt.
pub fn factor(between: DriftFactor) -> &'static str {
    match between {
        DriftFactor::Repeat => "the same server twice",
        DriftFactor::Load => "alone against under load",
        DriftFactor::RepeatUnderLoad => "twice under load",
        DriftFactor::Restart => "across restarts",
        DriftFactor::Setting => "against the baseline",
    }
}

pub fn contrasts(drift: &Drift) -> Plot {
    let y = Axis::rows(drift.contrasts.iter().map(|it| factor(it.between).into()));
    let mut plot = Plot::new("How often two replies differ", Size::Full, share_axis("pairs of replies that differ"), y);
    for (row, it) in in_rows(&drift.contrasts) {
        let share = percent(it.pair_share);
        let tip = format!("{}: {share} of pairs, in {} of {} prompts", factor(it.between), it.differing, it.prompts);
        plot.draw(Form::Bar((0.0, row), (it.pair_share, row), Weight::Heavy), Color::Series(0), tip);
        plot.draw(Form::Aside(row, share), Color::Ink, "");
    }
    plot
}

pub fn flips(noise: &Noise, latency: &str) -> Plot {
    let flips = noise.flips.iter().take(MAX_FLIPS);
    let y = Axis::rows(flips.clone().map(|flip| format!("request {}", flip.request)));
    let mut plot =
        Plot::new("The requests that flip", Size::Full, Axis::new(format!("{latency}, ms"), Scale::Fitting), y);
    for (row, flip) in in_rows(flips) {
        let (from, to) = (flip.low_ms.min(flip.high_ms), flip.low_ms.max(flip.high_ms));
        plot.draw(Form::Bar((from, row), (to, row), Weight::Thin), Color::Faint, "");
        for (at, mode, millis) in [(0, "in the low mode", flip.low_ms), (1, "in the high mode", flip.high_ms)] {
            let cached = clause(", with ", flip.cached_tokens.map(|cached| counted(cached[at], "token")), " cached");
            let tip = format!("request {} {mode}: {} ms{cached}", flip.request, number(millis));
            plot.dot((millis, row), Marker::of_series(at), Color::Series(at), tip).legend(mode);
        }
    }
    plot
}
