//! What the runs of two run sets say of one metric.

use std::collections::BTreeSet;

use tailmark_stats::{ConservativeDifference, Interval, MeanEstimate, allowing_for_correlation, fisher};
use thiserror::Error;

use super::options::{LEVEL, SEQUENTIAL_LEVEL};
use crate::column::Column;
use crate::result::Mode;

/// Two rounds leave one degree of freedom, and a wider interval than no pairing does.
pub(super) const MIN_ROUNDS: usize = 3;
/// A run this near to a mode's mean, as a share of the distance between modes, is in that mode.
const NEAR_A_MODE: f64 = 0.2;

/// The numbers of the baseline's runs and the candidate's that share a round, or a sample of traffic.
pub(super) type Pair = [Vec<usize>; 2];

/// Why a metric's two values can't be tested against each other.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum UntestableReason {
    #[error("a result has no whole run, and one that was cut short lacks its slowest requests")]
    CutShort,
    #[error("the result that seems better lost its server or ended on errors, and only its better runs are left")]
    BrokeDown,
    #[error("the different lengths alone could explain the difference")]
    DifferentWork,
    #[error("a growing queue makes latency depend on a run's length, so measure both for as long")]
    GrowingQueue,
    #[error("a gain of over 200 times is more likely another unit, a thousands mark, or 0 for a failed run")]
    ImplausibleGain,
}

#[derive(Clone)]
pub(super) struct MetricTest {
    pub baseline: f64,
    pub current: f64,
    /// The metric can be 0, so it is compared by differences and not by logarithms.
    pub absolute: bool,
    pub contrast: ConservativeDifference,
    pub modes: [Vec<Mode>; 2],
    /// The values that count as independent: runs, or server starts where a run set spans several.
    pub units: [MeanEstimate; 2],
    pub counts_starts: bool,
    /// The part of the contrast's standard error that is assumed for the noise between server starts.
    pub assumed_error: f64,
    /// The level at which a test errs 5% of the time, given how the number of runs was chosen.
    pub level: f64,
    pub doubt: Option<UntestableReason>,
    /// Where the run sets differ only in how often each mode came up: the p-value of that.
    p_of_shares: f64,
}

impl MetricTest {
    /// Without pairs.
    pub fn of(columns: [&Column; 2]) -> Option<Self> {
        let absolute = columns.iter().flat_map(|column| &column.values).any(|value| *value <= 0.0);
        let scale = |value: f64| if absolute { value } else { value.ln() };
        let both = |sample: &dyn Fn(&Column) -> Option<MeanEstimate>| Some([sample(columns[0])?, sample(columns[1])?]);
        let (runs, means) = (both(&|it| it.sample(scale))?, both(&|it| it.sample(|value| value))?);
        let starts = columns.map(|column| column.means_of_units(scale));
        let counts_starts = starts.iter().any(|means| means.len() > 1);
        let series =
            if counts_starts { starts } else { columns.map(|it| it.values.iter().copied().map(scale).collect()) };
        let [before, after] = allowing_for_correlation([&series[0], &series[1]]);
        let units = [before?, after?];
        let contrast =
            ConservativeDifference::of(units[0], units[1]).no_surer_than(&ConservativeDifference::of(runs[0], runs[1]));
        let modes = columns.map(Column::modes);
        // One run has no variance to call its own, and that of a run set with modes says nothing of where it fell.
        let borrows_from_modes = runs.iter().any(|set| set.n == 1) && modes.iter().any(|modes| !modes.is_empty());
        Some(Self {
            baseline: means[0].mean,
            current: means[1].mean,
            absolute,
            contrast: if borrows_from_modes { contrast.untestable() } else { contrast },
            p_of_shares: modes.iter().find_map(|modes| p_of_shares(modes, columns)).unwrap_or(0.0),
            modes,
            units,
            counts_starts,
            assumed_error: 0.0,
            level: LEVEL,
            doubt: None,
        })
    }

    /// From the differences within rounds, where enough of them have this metric. Taking turns cancels what
    /// neighbouring runs share.
    pub fn by_round(columns: [&Column; 2], rounds: &[Pair]) -> Option<Self> {
        let evidence = Self::of(columns)?;
        Some(match MeanEstimate::of(&evidence.differences(columns, rounds)).filter(|sample| sample.n >= MIN_ROUNDS) {
            Some(differences) => evidence.paired(differences),
            None => evidence,
        })
    }

    /// From the runs that were sent the same traffic. Other runs would move the means by their traffic alone.
    pub fn by_trace(all: [&Column; 2], traces: &[Pair]) -> Option<Self> {
        let has_value = |pair: &&Pair| (0..2).all(|at| pair[at].iter().any(|run| all[at].value_of(*run).is_some()));
        let [before, after] = [0, 1].map(|at| {
            let paired: BTreeSet<_> = traces.iter().filter(has_value).flat_map(|pair| &pair[at]).collect();
            all[at].with_values(|run| all[at].value_of(run).filter(|_| paired.contains(&run)))
        });
        let columns = [&before, &after];
        let evidence = Self::of(columns)?;
        let [differences] = allowing_for_correlation([&evidence.differences(columns, traces)]);
        if !evidence.counts_starts {
            return Some(evidence.paired(differences?));
        }
        let contrast = ConservativeDifference::of(evidence.units[0], evidence.units[1])
            .no_surer_than(&ConservativeDifference::paired(differences?));
        Some(Self { contrast, ..evidence })
    }

    fn differences(&self, columns: [&Column; 2], pairs: &[Pair]) -> Vec<f64> {
        let scale = |value: f64| if self.absolute { value } else { value.ln() };
        let difference =
            |pair: &Pair| Some(columns[1].mean_of(&pair[1], scale)? - columns[0].mean_of(&pair[0], scale)?);
        pairs.iter().filter_map(difference).collect()
    }

    fn paired(self, differences: MeanEstimate) -> Self {
        let units = [MeanEstimate { variance: differences.variance.map(|variance| variance / 2.0), ..differences }; 2];
        Self { contrast: ConservativeDifference::paired(differences), units, counts_starts: false, ..self }
    }

    /// Adds `error`, a share of the baseline, to the measured noise. Looking after each run takes advantage only of the
    /// measured noise, so the level is stricter by that noise's share of the variance.
    pub fn assuming(self, error: f64, is_sequential: bool) -> Self {
        let assumed_error = if self.absolute { error * self.baseline.abs() } else { error };
        let measured = self.contrast.standard_error().unwrap_or(0.0).powi(2);
        let measured_share = if assumed_error > 0.0 { measured / (measured + assumed_error.powi(2)) } else { 1.0 };
        let level = if is_sequential { LEVEL * (SEQUENTIAL_LEVEL / LEVEL).powf(measured_share) } else { LEVEL };
        Self { contrast: self.contrast.widened(assumed_error, f64::INFINITY), assumed_error, level, ..self }
    }

    /// From the scale of the tests to a share of the baseline, or a difference.
    pub fn unscale(&self, value: f64) -> f64 {
        if self.absolute { value } else { value.min(700.0).exp_m1() }
    }

    pub fn delta(&self) -> f64 {
        self.unscale(self.contrast.estimate)
    }

    /// The 95% interval of the change.
    pub fn bounds(&self) -> Option<Interval> {
        self.contrast.interval(1.0 - self.level).map(|interval| interval.map(|value| self.unscale(value)))
    }

    /// To be held against [`LEVEL`], as is the next.
    pub fn p_changed(&self) -> f64 {
        self.contrast.p_two_sided().max(self.p_of_shares) * LEVEL / self.level
    }

    /// For `worsening`, which is the contrast or its negative.
    pub fn p_worse(&self, worsening: &ConservativeDifference) -> f64 {
        worsening.p_above().max(self.p_of_shares / 2.0) * LEVEL / self.level
    }
}

/// `None` unless every run of both run sets lies in one of these two modes.
fn p_of_shares(modes: &[Mode], columns: [&Column; 2]) -> Option<f64> {
    let [low, high] = modes else { return None };
    let is_in = |mode: &Mode, value: f64| (value - mode.mean).abs() <= NEAR_A_MODE * (high.mean - low.mean);
    let share = |column: &Column| {
        let count = |mode| column.values.iter().filter(|value| is_in(mode, **value)).count() as u64;
        (count(low) + count(high) == column.values.len() as u64).then(|| (count(high), column.values.len() as u64))
    };
    Some(fisher(share(columns[0])?, share(columns[1])?))
}
