//! One metric over dated results, with its levels, change points and trends.

use tailmark_analysis::result::Verdict;
use tailmark_analysis::{ChangeEstimate, DatedPoint, HistorySeries, MetricHistory, Trend};

use super::{axis_of, title_of};
use crate::format::{clause, counted, estimate, printable, signed_percent, when, with_unit};
use crate::model::Footnote;
use crate::model::plot::{Axis, Color, EDGE, Form, Marker, Plot, Scale, Size, Ticks};

/// Among more results, runs and intervals would run together.
const MAX_WITH_RUNS: usize = 80;
const MAX_RUNS: usize = 20;
const MAX_DISCS: usize = 200;

/// How much of each result is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Dots,
    Line,
}

/// A change of this metric: a share, or a difference for one that can be 0.
pub fn delta(timeline: &MetricHistory, delta: f64) -> String {
    match timeline.is_absolute {
        true => format!("{}{}", when(delta > 0.0, "+"), with_unit(&timeline.key, delta)),
        false => signed_percent(delta),
    }
}

pub fn interval(timeline: &MetricHistory, shift: &ChangeEstimate) -> String {
    format!("{} to {}", delta(timeline, shift.low), delta(timeline, shift.high))
}

pub fn rate(timeline: &MetricHistory, trend: &Trend) -> String {
    let (rate, unit) = trend.per_week.map_or((trend.per_result, "result"), |rate| (rate, "week"));
    format!("{} a {unit}", delta(timeline, rate.delta))
}

/// With the time of day where days alone would not distinguish the results.
pub fn date(series: &HistorySeries, result: usize) -> String {
    let span = series.results[series.results.len() - 1].at.duration_since(series.results[0].at);
    let is_dense = span.as_hours() < 12 * (series.results.len() as i64 - 1);
    series.results[result].at.strftime(if is_dense { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" }).to_string()
}

fn color_and_word(shift: &ChangeEstimate) -> (Color, &'static str) {
    match shift.verdict {
        Verdict::Worse => (Color::Bad, "worse"),
        Verdict::Better => (Color::Good, "better"),
        Verdict::Same => (Color::Ink, "within the margin"),
        Verdict::Inconclusive => (Color::Ink, "unsure"),
    }
}

fn dates(series: &HistorySeries, size: Size) -> Axis {
    let (count, room) = (
        series.results.len(),
        match size {
            Size::Full => 880,
            Size::Main => 620,
            _ => 330,
        },
    );
    let stride = count.div_ceil(room / (7 * date(series, 0).len() + 30));
    let ticks = (stride / 2..count).step_by(stride).map(|result| (result as f64, date(series, result)));
    let padding = 0.5 + 0.01 * count as f64;
    let axis = Axis::new("results, in order of time (UTC)", Scale::Linear).ticked(Ticks::Named(ticks.collect()));
    axis.over(-padding, (count - 1) as f64 + padding)
}

/// With room for the intervals of most results, and above them for the marks' labels.
fn values(timeline: &MetricHistory, has_runs: bool) -> Axis {
    let runs = timeline.points.iter().flat_map(|point| &point.runs).filter(|_| has_runs).copied();
    let all = timeline.points.iter().flat_map(|point| [point.summary.mean, point.fitted]).chain(runs);
    let (low, high) = all.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    // A range of under 5% would exaggerate small changes.
    let span = (high - low).max(0.05 * high.abs());
    let (middle, headroom) = (low.midpoint(high), if timeline.has_marks() { 0.72 } else { 0.6 });
    let floor = if low >= 0.0 { (middle - 0.6 * span).max(0.0) } else { middle - 0.6 * span };
    axis_of(&timeline.key, "", Scale::Linear).over(floor, middle + headroom * span)
}

pub fn over_time(series: &HistorySeries, timeline: &MetricHistory, size: Size, detail: Detail) -> Plot {
    let (key, points) = (&timeline.key, &timeline.points);
    let title = title_of(key, Footnote::of(&series.warnings, key));
    let has_runs = timeline.is_main && series.results.len() <= MAX_WITH_RUNS;
    let mut plot = Plot::new(title, size, dates(series, size), values(timeline, has_runs));
    let place = |point: &DatedPoint| (point.result as f64, point.summary.mean);
    if detail == Detail::Line {
        plot.draw(Form::Line(points.iter().map(place).collect()), Color::Faint, "").legend("results");
    }
    for point in points.iter().filter(|point| detail == Detail::Dots || point.outlier.is_some()) {
        if has_runs {
            draw_runs(&mut plot, point);
        }
        let entry = &series.results[point.result];
        let apart = clause("\n", point.outlier.map(|by| delta(timeline, by)), " from its neighbours");
        let (name, runs) = (printable(&entry.name, 60), counted(point.runs.len(), "run"));
        let tip = format!("{name}, {}\n{}, {runs}{apart}", date(series, point.result), estimate(key, &point.summary));
        let (marker, color, meaning) = match point.outlier {
            Some(_) => (Marker::Diamond, Color::Caution, "stray"),
            None if points.len() > MAX_DISCS => (Marker::Speck, Color::Series(0), "result"),
            None => (Marker::Disc, Color::Series(0), "result"),
        };
        plot.dot(place(point), marker, color, tip).legend(meaning);
    }
    if series.is_tested {
        draw_marks(&mut plot, series, timeline);
    }
    plot
}

fn draw_runs(plot: &mut Plot, point: &DatedPoint) {
    let Some((low, high)) = point.summary.low.zip(point.summary.high) else { return };
    let x = point.result as f64;
    plot.draw(Form::Whisker((x, low), (x, high)), Color::Faint, "");
    for value in point.runs.iter().step_by(point.runs.len().div_ceil(MAX_RUNS)) {
        plot.dot((x, *value), Marker::Speck, Color::Faint, "").legend("runs and 95%");
    }
}

fn draw_marks(plot: &mut Plot, series: &HistorySeries, timeline: &MetricHistory) {
    let mut labels = Vec::new();
    for segment in &timeline.segments {
        let inside = timeline.points.iter().filter(|point| segment.results.contains(&point.result));
        let (first, last) = (*segment.results.start(), *segment.results.end());
        let Some(trend) = timeline.trends.iter().find(|trend| trend.results == segment.results) else {
            let line = vec![(first as f64 - 0.5, segment.mean), (last as f64 + 0.5, segment.mean)];
            let tip = format!("a level of {}", with_unit(&timeline.key, segment.mean));
            plot.draw(Form::Line(line), Color::Ink, tip).legend("level");
            continue;
        };
        let (color, word) = color_and_word(&trend.whole);
        let (size, range) = (delta(timeline, trend.whole.delta), interval(timeline, &trend.whole));
        let tip = format!("a trend of {size} (95%: {range}), or {}: {word}", rate(timeline, trend));
        plot.draw(Form::Line(inside.map(|point| (point.result as f64, point.fitted)).collect()), color, tip);
        labels.push((first as f64 - 0.5, format!("trend {size}, {word}"), color));
        plot.legend(format!("trend, {word}"));
    }
    for change in &timeline.change_points {
        let ((color, word), x) = (color_and_word(&change.shift), change.result as f64 - 0.5);
        let (first, last, size) = (*change.between.start(), *change.between.end(), delta(timeline, change.shift.delta));
        let when = format!("between {} and {}", date(series, first), date(series, last));
        let tip = format!("a change point of {size} (95%: {}): {word}\n{when}", interval(timeline, &change.shift));
        if last - first > 1 {
            plot.draw(Form::column(first as f64, last as f64), color, &tip);
        }
        plot.draw(Form::upright(x), color, tip).legend(format!("change point, {word}"));
        labels.push((x, format!("{size}, {word}"), color));
    }
    for (x, words, color) in labels {
        plot.draw(Form::Label((x, EDGE), words), color, "");
    }
}
