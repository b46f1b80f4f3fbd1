//! One metric over the results of a series.

use std::ops::RangeInclusive;

use tailmark_stats::{ChangePointModel, Difference, LevelShift, MeanEstimate, Regime, mean};

use super::{HistoryEntry, what_differs};
use crate::column::Column;
use crate::metric_role::is_gain;
use crate::result::{ConfigChange, Summary, Verdict};
use crate::summary::summary_of;

/// The least noise that results are taken to have, as a part of the margin.
const MIN_NOISE: f64 = 0.25;
/// On a true trend, the best of all change points can fit better than the line by up to about this many variances.
const RIVAL_VARIANCES: f64 = 20.0;

/// Results are named by their places in the series.
#[derive(Clone, Debug)]
pub struct MetricHistory {
    pub key: String,
    pub is_main: bool,
    /// The metric can be 0, so its changes are differences in its unit, and not shares.
    pub is_absolute: bool,
    pub points: Vec<DatedPoint>,
    pub segments: Vec<Segment>,
    pub change_points: Vec<ChangePoint>,
    pub trends: Vec<Trend>,
    /// From the level at its first result to that at its last. `None` where it has one level.
    pub net: Option<ChangeEstimate>,
    /// For a gate, on the scale of the tests: `net`, or else the fitted line's change. `None` under three results.
    pub(super) level_change: Option<Difference>,
    /// For a gate: the fitted line's change, where the model behind `net` does not rule that line out.
    pub(super) rival_change: Option<Difference>,
    /// For a gate: from the first level to the latest result alone.
    pub(super) latest_change: Option<Difference>,
}

#[derive(Clone, Debug)]
pub struct DatedPoint {
    pub result: usize,
    pub runs: Vec<f64>,
    pub summary: Summary,
    /// The level of its segment at this result.
    pub fitted: f64,
    /// Where it lies far from that level: by how much.
    pub outlier: Option<f64>,
}

/// Results at one level, or on one trend.
#[derive(Clone, Debug)]
pub struct Segment {
    pub results: RangeInclusive<usize>,
    /// Geometric unless the metric is absolute, and with little weight for outliers.
    pub mean: f64,
}

/// A change with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChangeEstimate {
    pub delta: f64,
    pub low: f64,
    pub high: f64,
    pub verdict: Verdict,
}

#[derive(Clone, Debug)]
pub struct ChangePoint {
    /// The first at the new level.
    pub result: usize,
    /// It happened between these two, 95 times in 100.
    pub between: RangeInclusive<usize>,
    pub shift: ChangeEstimate,
    /// A trend would fit about as well.
    pub is_ambiguous: bool,
    /// Between those two.
    pub changes: Vec<ConfigChange>,
}

#[derive(Clone, Debug)]
pub struct Trend {
    pub results: RangeInclusive<usize>,
    /// From its first result to its last.
    pub whole: ChangeEstimate,
    pub per_result: ChangeEstimate,
    /// `None` where it spans under a week.
    pub per_week: Option<ChangeEstimate>,
    /// A step would fit about as well.
    pub is_ambiguous: bool,
    /// Between its first result and its last.
    pub changes: Vec<ConfigChange>,
}

impl DatedPoint {
    pub(super) fn of(result: usize, column: Column, confidence: f64) -> Option<Self> {
        let summary = summary_of(&column, confidence)?;
        Some(Self { result, runs: column.values, summary, fitted: summary.mean, outlier: None })
    }
}

/// The scale on which a metric is tested.
#[derive(Clone, Copy)]
struct Scale {
    is_absolute: bool,
}

impl Scale {
    fn of(points: &[DatedPoint]) -> Self {
        Self { is_absolute: points.iter().any(|point| point.summary.mean <= 0.0) }
    }

    fn value(self, point: &DatedPoint) -> f64 {
        if self.is_absolute { point.summary.mean } else { point.summary.mean.ln() }
    }

    fn level(self, value: f64) -> f64 {
        if self.is_absolute { value } else { value.min(700.0).exp() }
    }

    fn change(self, difference: f64) -> f64 {
        if self.is_absolute { difference } else { difference.min(700.0).exp_m1() }
    }
}

/// A value for each of the series' results that has one.
pub(super) fn series(points: &[DatedPoint], results: usize) -> Vec<Option<f64>> {
    let (scale, mut series) = (Scale::of(points), vec![None; results]);
    points.iter().for_each(|point| series[point.result] = Some(scale.value(point)));
    series
}

/// Whether one `line` through the inliers fits them nearly as well as the `model`.
fn is_rival(line: Difference, values: &[f64], model: &ChangePointModel) -> bool {
    let of_model: f64 = inliers(&residuals(values, model), model).iter().map(|it| it * it).sum();
    let values = inliers(values, model);
    let (centre, span) = (mean(values.iter().copied()).unwrap_or(0.0), (values.len() - 1) as f64);
    let offset = |(place, value): (usize, &f64)| value - centre - line.estimate * (place as f64 / span - 0.5);
    let of_line: f64 = values.iter().enumerate().map(offset).map(|it| it * it).sum();
    of_line - of_model < RIVAL_VARIANCES * of_model / line.freedom
}

fn residuals(values: &[f64], model: &ChangePointModel) -> Vec<f64> {
    model.stretches.iter().flat_map(|it| it.places.clone().map(|at| values[at] - it.at(at as f64))).collect()
}

fn inliers(values: &[f64], model: &ChangePointModel) -> Vec<f64> {
    (0..values.len()).filter(|place| model.outliers.binary_search(place).is_err()).map(|place| values[place]).collect()
}

/// Its noise is that of the earlier results about their levels, outliers included: a bad day can recur.
fn latest_change(values: &[f64], model: &ChangePointModel) -> Option<Difference> {
    let ((latest, earlier), first) = (values.split_last()?, model.stretches.first()?);
    let variance = MeanEstimate::of(&residuals(values, model)[..earlier.len()])?.variance?;
    let level = MeanEstimate::of(&inliers(&earlier[..first.places.end.min(earlier.len())], model))?;
    // The start of a fitted line has four times the variance of its mean.
    let (start, leverage) = if first.rise.is_some() { (first.at(0.0), 4.0) } else { (level.mean, 1.0) };
    let standard_error = (variance * (1.0 + leverage / level.n as f64)).sqrt();
    let freedom = earlier.len().saturating_sub(model.stretches.len()).max(1) as f64;
    Some(Difference { estimate: latest - start, standard_error, freedom })
}

impl MetricHistory {
    pub(super) fn of(
        key: &str,
        points: &[DatedPoint],
        is_unsteady: bool,
        margin: f64,
        results: &[HistoryEntry],
    ) -> (Self, ChangePointModel) {
        let scale = Scale::of(points);
        let values: Vec<_> = points.iter().map(|point| scale.value(point)).collect();
        let size = values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64;
        let margin = if scale.is_absolute { margin * size } else { margin };
        let model = ChangePointModel::of(&values, is_unsteady, MIN_NOISE * margin);

        let shift = |difference: Difference| {
            let interval = difference.interval(0.95).map(|end| scale.change(end));
            let verdict =
                Verdict::of(Some(interval), margin, !interval.holds(0.0), is_gain(key, difference.estimate > 0.0));
            ChangeEstimate { delta: scale.change(difference.estimate), low: interval.low, high: interval.high, verdict }
        };
        let between = |first: usize, last: usize| points[first].result..=points[last].result;
        let spanned = |stretch: &Regime| between(stretch.places.start, stretch.places.end - 1);
        let changes =
            |span: &RangeInclusive<usize>| what_differs(&results[*span.start()].setup, &results[*span.end()].setup);
        let change_point = |step: &LevelShift| {
            let between = between(step.likely_places.start() - 1, *step.likely_places.end());
            let (result, is_ambiguous) = (points[step.place].result, step.is_ambiguous);
            ChangePoint { result, changes: changes(&between), between, is_ambiguous, shift: shift(step.size) }
        };
        let trend = |stretch: &Regime| {
            let (rise, span) = (stretch.rise?, spanned(stretch));
            let whole = shift(rise);
            let rate = |parts: f64| {
                let part =
                    Difference { estimate: rise.estimate / parts, standard_error: rise.standard_error / parts, ..rise };
                ChangeEstimate { verdict: whole.verdict, ..shift(part) }
            };
            let weeks = results[*span.end()].at.duration_since(results[*span.start()].at).as_secs_f64() / 604_800.0;
            let (per_result, per_week) = (rate((stretch.places.len() - 1) as f64), (weeks >= 1.0).then(|| rate(weeks)));
            let is_ambiguous = stretch.is_ambiguous;
            Some(Trend { changes: changes(&span), results: span, whole, per_result, per_week, is_ambiguous })
        };
        let fits = model.stretches.iter().flat_map(|it| it.places.clone().map(|place| it.at(place as f64)));
        let fitted = |(place, fit): (usize, f64)| DatedPoint {
            fitted: scale.level(fit),
            outlier: model.outliers.binary_search(&place).is_ok().then(|| scale.change(values[place] - fit)),
            ..points[place].clone()
        };
        let segment = |stretch: &Regime| Segment { results: spanned(stretch), mean: scale.level(stretch.mean) };
        let line = tailmark_stats::trend(&inliers(&values, &model));
        let timeline = Self {
            key: key.into(),
            is_main: false,
            is_absolute: scale.is_absolute,
            points: fits.enumerate().map(fitted).collect(),
            segments: model.stretches.iter().map(segment).collect(),
            change_points: model.steps.iter().map(change_point).collect(),
            trends: model.stretches.iter().filter_map(trend).collect(),
            net: model.net.map(shift),
            level_change: model.net.or(line),
            rival_change: line.filter(|line| model.net.is_some() && is_rival(*line, &values, &model)),
            latest_change: latest_change(&values, &model),
        };
        (timeline, model)
    }

    /// From its first level to its last. `None` where it has one level.
    pub fn verdict(&self) -> Option<Verdict> {
        self.net.map(|net| net.verdict)
    }

    pub fn has_marks(&self) -> bool {
        !self.change_points.is_empty() || !self.trends.is_empty()
    }
}
