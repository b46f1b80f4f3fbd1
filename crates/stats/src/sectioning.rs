//! The uncertainty of a statistic of one correlated series, such as the waits in a queue.

use crate::{Interval, Sorted, effective_size, t_quantile};

/// Few, so that each is long enough to be nearly independent of its neighbours.
pub const SECTIONS: usize = 5;

/// A series that holds few swings of its queue has mostly missed the large ones, and its sections agree too well. The
/// error is doubled at this effective size, which was set by simulating M/M/1 queues.
const SHORTNESS: f64 = 10.0;

/// A series cut into consecutive stretches.
pub struct Sectioning {
    whole: Sorted,
    pub parts: Vec<Sorted>,
    /// As many independent values as would pin the mean as well.
    effective_size: f64,
}

impl Sectioning {
    /// `None` for fewer values than sections.
    pub fn new(series: Vec<f64>) -> Option<Self> {
        let bound = |part: usize| part * series.len() / SECTIONS;
        let parts = (0..SECTIONS).map(|part| Sorted::new(series[bound(part)..bound(part + 1)].to_vec()));
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        let effective_size = effective_size(&series).max(SECTIONS as f64);
        Some(Self { whole: Sorted::merged(&parts), parts, effective_size })
    }

    /// A 95% interval around the whole series' statistic, which must be above zero, from how far each section's lies
    /// from it. Logarithms give the interval the skew that waiting times have.
    pub fn interval(&self, statistic: impl Fn(&Sorted) -> f64) -> Option<Interval> {
        let centre = statistic(&self.whole).ln();
        let squares: f64 = self.parts.iter().map(|part| (statistic(part).ln() - centre).powi(2)).sum();
        let error = (squares / (SECTIONS * (SECTIONS - 1)) as f64).sqrt() * (1.0 + SHORTNESS / self.effective_size);
        error.is_finite().then(|| Interval::around(centre, Self::multiplier() * error).map(f64::exp))
    }

    /// The standard error, in logarithms, behind an interval from [`Self::interval`].
    pub fn error_of(interval: Interval) -> f64 {
        (interval.high / interval.low).ln() / (2.0 * Self::multiplier())
    }

    fn multiplier() -> f64 {
        t_quantile(0.975, (SECTIONS - 1) as f64)
    }
}
