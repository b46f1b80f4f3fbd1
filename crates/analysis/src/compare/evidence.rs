//! What the runs of two sides say of one metric.

use std::collections::BTreeMap;

use tailmark_record::{Mode, metric};
use tailmark_stats::{Contrast, Interval, SECTIONS, Sample, fisher};

use super::{LEVEL, PEEKED_LEVEL, shares_trace};
use crate::Side;
use crate::noise::modes_of;
use crate::side::Column;

/// A run this near to a mode's mean, as a share of the distance between modes, is in that mode.
const NEAR_A_MODE: f64 = 0.2;

/// The baseline first.
pub(super) struct Sides<'a> {
    pub sides: [&'a Side; 2],
    pub columns: [BTreeMap<String, Column>; 2],
    /// The luck of each side's own trace is part of their difference.
    pub differ_in_trace: bool,
}

pub(super) struct Evidence {
    pub baseline: f64,
    pub current: f64,
    /// The metric can be 0, so it is compared by differences and not by logarithms.
    pub absolute: bool,
    pub contrast: Contrast,
    pub modes: [Vec<Mode>; 2],
    /// The values that count as independent: runs, or boots where a side spans several.
    pub units: [Sample; 2],
    pub counts_boots: bool,
    /// Where the sides differ only in how often each mode came up: the p-value of that.
    p_of_shares: f64,
}

impl<'a> Sides<'a> {
    pub fn new(baseline: &'a Side, current: &'a Side) -> Self {
        let is_random = |side: &Side| side.setup().is_some_and(|setup| setup.plan.is_random());
        let differ_in_trace = is_random(baseline) && is_random(current) && !shares_trace(baseline, current, true);
        Self { sides: [baseline, current], columns: [baseline.columns(), current.columns()], differ_in_trace }
    }

    /// The merits that both sides have.
    pub fn common(&self) -> impl Iterator<Item = &String> {
        let is_common = |key: &&String| metric::is_merit(key) && self.columns[1].contains_key(*key);
        // Under different SLOs, goodput is two different things.
        let slos = self.sides.map(|side| side.setup().map(|setup| &setup.plan.slo));
        let slos_differ = slos[0].zip(slos[1]).is_some_and(|(before, after)| before != after);
        self.columns[0]
            .keys()
            .filter(is_common)
            .filter(move |key| !slos_differ || ![metric::GOODPUT, metric::SLO_SHARE].contains(&key.as_str()))
    }

    pub fn level(&self) -> f64 {
        if self.sides.iter().any(|side| side.has_peeked()) { PEEKED_LEVEL } else { LEVEL }
    }

    pub fn evidence(&self, key: &str) -> Option<Evidence> {
        let mut evidence = Evidence::of([self.columns[0].get(key)?, self.columns[1].get(key)?])?;
        if self.differ_in_trace && !evidence.absolute {
            evidence.contrast = match self.sides.map(|side| side.trace_error(key)) {
                [Some(before), Some(after)] => {
                    evidence.contrast.widened(before.hypot(after), (2 * (SECTIONS - 1)) as f64)
                }
                _ => evidence.contrast.untestable(),
            };
        }
        // The window's edges may cut every run alike, so that its error shows in no variance. It is a bound of two errors.
        let edge_error =
            |side: &Side| side.counted().filter_map(|(_, it)| it.run.edge_errors.get(key).copied()).fold(0.0, f64::max);
        if !evidence.absolute {
            evidence.contrast =
                evidence.contrast.widened(self.sides.map(edge_error).iter().sum::<f64>() / 2.0, f64::INFINITY);
        }
        Some(evidence)
    }
}

impl Evidence {
    pub fn of(columns: [&Column; 2]) -> Option<Self> {
        let absolute = columns.iter().flat_map(|column| &column.values).any(|value| *value <= 0.0);
        let scale = |value: f64| if absolute { value } else { value.ln() };
        let both = |sample: &dyn Fn(&Column) -> Option<Sample>| Some([sample(columns[0])?, sample(columns[1])?]);
        let (runs, boots) = (both(&|it| it.sample(scale))?, both(&|it| it.sample_of_units(scale))?);
        let counts_boots = boots.iter().any(|side| side.n > 1);
        let of_runs = Contrast::of(runs[0], runs[1]);
        let contrast = if counts_boots { Contrast::of(boots[0], boots[1]).no_surer_than(&of_runs) } else { of_runs };
        let modes = columns.map(modes_of);
        // One run has no variance to call its own, and that of a side with modes says nothing of where it fell.
        let borrows_from_modes = runs.iter().any(|side| side.n == 1) && modes.iter().any(|modes| !modes.is_empty());
        let means = both(&|it| it.sample(|value| value))?;
        Some(Self {
            baseline: means[0].mean,
            current: means[1].mean,
            absolute,
            contrast: if borrows_from_modes { contrast.untestable() } else { contrast },
            p_of_shares: modes.iter().find_map(|modes| p_of_shares(modes, columns)).unwrap_or(0.0),
            modes,
            units: if counts_boots { boots } else { runs },
            counts_boots,
        })
    }

    /// From the scale of the tests to a share of the baseline, or a difference.
    pub fn unscale(&self, value: f64) -> f64 {
        if self.absolute { value } else { value.min(700.0).exp_m1() }
    }

    pub fn delta(&self) -> f64 {
        self.unscale(self.contrast.estimate)
    }

    pub fn bounds(&self, confidence: f64) -> Option<Interval> {
        self.contrast.interval(confidence).map(|interval| interval.map(|value| self.unscale(value)))
    }

    pub fn p_changed(&self) -> f64 {
        self.contrast.p_two_sided().max(self.p_of_shares)
    }

    /// For `worsening`, which is the contrast or its negative.
    pub fn p_worse(&self, worsening: &Contrast) -> f64 {
        worsening.p_above().max(self.p_of_shares / 2.0)
    }
}

/// `None` unless every run of both sides lies in one of these two modes.
fn p_of_shares(modes: &[Mode], columns: [&Column; 2]) -> Option<f64> {
    let [low, high] = modes else { return None };
    let is_in = |mode: &Mode, value: f64| (value - mode.mean).abs() <= NEAR_A_MODE * (high.mean - low.mean);
    let share = |column: &Column| {
        let count = |mode| column.values.iter().filter(|value| is_in(mode, **value)).count() as u64;
        (count(low) + count(high) == column.values.len() as u64).then(|| (count(high), column.values.len() as u64))
    };
    Some(fisher(share(columns[0])?, share(columns[1])?))
}
