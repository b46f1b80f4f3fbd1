//! Readings at uneven times, to metrics over a window.
//!
//! Each instant takes its value from the nearest reading, so that dense readings weigh no more than sparse ones.

use tailmark_core::{Nanos, Window};
use tailmark_stats::Sorted;

/// Fewer readings of a gauge inside a window show nothing of it.
pub(super) const MIN: usize = 3;
/// Below this share of a window with a reading in reach, there is no metric.
const MIN_COVER: f64 = 0.5;
const MIN_INSTANTS: usize = 200;
const INSTANTS_PER_READING: usize = 4;
const SHORTEST_REACH: Nanos = Nanos::from_secs(3);

/// One source's readings, in the order of their times.
pub(super) type Series<T> = Vec<(Nanos, T)>;

#[derive(Clone, Copy)]
pub(super) struct WindowedStats {
    pub window: Window,
    /// How far from its own time a reading may stand for the truth.
    pub reach: Nanos,
}

/// A gauge at evenly spaced instants of a window.
pub(super) struct GaugeSeries {
    pub values: Sorted,
    /// The share of the instants that had a reading.
    pub cover: f64,
}

impl GaugeSeries {
    pub fn mean(&self) -> f64 {
        self.values.mean()
    }

    pub fn share_above_zero(&self) -> f64 {
        let values = self.values.values();
        1.0 - values.partition_point(|value| *value <= 0.0) as f64 / values.len() as f64
    }
}

impl WindowedStats {
    pub fn new(window: Window, period: Nanos) -> Self {
        Self { window, reach: SHORTEST_REACH.max(period + period) }
    }

    /// Those on its edges may have been taken before the first request or after the last.
    pub fn inside<T>(self, series: &[(Nanos, T)]) -> &[(Nanos, T)] {
        let after = &series[series.partition_point(|(at, _)| *at <= self.window.from)..];
        &after[..after.partition_point(|(at, _)| *at < self.window.to)]
    }

    /// The gauge of all `sources` together, which every one of them must show.
    pub fn gauge_series<T>(
        self,
        sources: &[&Series<T>],
        gauge: impl Fn(&T) -> Option<f64>,
        join: fn(f64, f64) -> f64,
    ) -> Option<GaugeSeries> {
        let of_source = |series: &&Series<T>| {
            let points = self.inside(series).iter().filter_map(|(at, reading)| Some((*at, gauge(reading)?)));
            Some(points.collect::<Vec<_>>()).filter(|points| points.len() >= MIN)
        };
        let sources = sources.iter().map(of_source).collect::<Option<Vec<_>>>()?;
        let count = MIN_INSTANTS.max(INSTANTS_PER_READING * sources.iter().map(Vec::len).max()?);
        let step = self.window.span().secs() / count as f64;
        let value = |index: usize| {
            let instant = self.window.from + Nanos::from_secs_f64((index as f64 + 0.5) * step);
            sources.iter().map(|points| self.nearest(points, instant)).reduce(|a, b| Some(join(a?, b?)))?
        };
        let values: Vec<_> = (0..count).filter_map(value).collect();
        let cover = values.len() as f64 / count as f64;
        Some(GaugeSeries { values: Sorted::new(values).filter(|_| cover >= MIN_COVER)?, cover })
    }

    fn nearest(self, points: &[(Nanos, f64)], instant: Nanos) -> Option<f64> {
        let next = points.partition_point(|(at, _)| *at < instant);
        let distance = |(at, _): &&(Nanos, f64)| at.0.abs_diff(instant.0);
        let nearest = points[next.saturating_sub(1)..].iter().take(2).min_by_key(distance)?;
        (distance(&nearest) <= self.reach.0).then_some(nearest.1)
    }

    /// How far a counter of all `sources` rose, from the reading just before the window to the one just after it.
    pub fn rise<T>(self, sources: &[&Series<T>], counter: impl Fn(&T) -> Option<f64>) -> Option<f64> {
        let Window { from, to } = self.window;
        let of_source = |series: &&Series<T>| {
            let near = &series[series.partition_point(|(at, _)| *at < from - self.reach)..];
            let near = &near[..near.partition_point(|(at, _)| *at <= to + self.reach)];
            let first = near.iter().rfind(|(at, _)| *at <= from).or(near.first())?;
            let last = near.iter().find(|(at, _)| *at > to).or(near.last())?;
            let spans_it = first.0 <= from + self.reach && last.0 + self.reach >= to && first.0 < last.0;
            // Some engines show a counter only once it has left 0.
            spans_it.then_some((counter(&last.1)? - counter(&first.1).unwrap_or(0.0)).max(0.0))
        };
        sources.iter().map(of_source).reduce(|a, b| Some(a? + b?))?
    }
}

pub(super) fn sum(a: f64, b: f64) -> f64 {
    a + b
}
