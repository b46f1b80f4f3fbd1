//! What the runs of two sides say of one metric.

use std::collections::BTreeMap;
use std::fmt;

use tailmark_record::metric::{self, Better};
use tailmark_record::{Mode, WarningCode};
use tailmark_stats::{Contrast, Interval, SECTIONS, Sample, fisher};

use super::{LEVEL, PEEKED_LEVEL, is_latency, shares_trace};
use crate::Side;
use crate::noise::modes_of;
use crate::side::Column;

/// A run this near to a mode's mean, as a share of the distance between modes, is in that mode.
const NEAR_A_MODE: f64 = 0.2;

/// Two pairs leave one degree of freedom, and a wider interval than no pairing does.
const FEWEST_PAIRS: usize = 3;

/// In a table, a gain of this factor is another unit, another decimal mark, or a 0 that stands for a failure.
const IMPLAUSIBLE_GAIN: f64 = 200.0;

/// Why a metric's two values can't be tested against each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    CutShort,
    BrokeDown,
    GrowingQueue,
    ImplausibleGain,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CutShort => "a side has no whole run, and one that was cut short lacks its slowest requests",
            Self::BrokeDown => {
                "the side that seems better lost its server or ended on errors, and only its luckier runs are left"
            }
            Self::GrowingQueue => {
                "a growing queue makes latency depend on a run's length, so measure both sides for as long"
            }
            Self::ImplausibleGain => {
                "a gain of over 200 times is more likely another unit, a thousands mark, or 0 for a failed run"
            }
        })
    }
}

/// The baseline first.
pub(super) struct Sides<'a> {
    pub sides: [&'a Side; 2],
    pub columns: [BTreeMap<String, Column>; 2],
    /// The luck of each side's own trace is part of their difference.
    pub differ_in_trace: bool,
    /// The numbers of the two runs of each round. Empty unless the sides took turns.
    pub pairs: Vec<[usize; 2]>,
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
    pub doubt: Option<Doubt>,
    /// Where the sides differ only in how often each mode came up: the p-value of that.
    p_of_shares: f64,
}

impl<'a> Sides<'a> {
    pub fn new(baseline: &'a Side, current: &'a Side) -> Self {
        let is_random = |side: &Side| side.setup().is_some_and(|setup| setup.plan.is_random());
        let differ_in_trace = is_random(baseline) && is_random(current) && !shares_trace(baseline, current, true);
        let pairs: Vec<_> = baseline.rounds().zip(current.rounds()).map_or_else(Vec::new, |(before, after)| {
            before.iter().filter_map(|(round, run)| Some([*run, *after.get(round)?])).collect()
        });
        // Pairs would leave out most of a side that had other rounds.
        let most = baseline.counted().count().min(current.counted().count());
        let pairs = if pairs.len() >= FEWEST_PAIRS && 2 * pairs.len() > most { pairs } else { Vec::new() };
        // Arms that draw new traffic for each round still share it within one.
        let differ_in_trace = differ_in_trace && pairs.is_empty();
        Self { sides: [baseline, current], columns: [baseline.columns(), current.columns()], differ_in_trace, pairs }
    }

    /// The merits that both sides have.
    pub fn common(&self) -> impl Iterator<Item = &String> {
        self.columns[0].keys().filter(|key| metric::is_merit(key) && self.columns[1].contains_key(*key))
    }

    pub fn level(&self) -> f64 {
        if self.sides.iter().any(|side| side.has_peeked()) { PEEKED_LEVEL } else { LEVEL }
    }

    pub fn evidence(&self, key: &str) -> Option<Evidence> {
        if metric::is_of_slo(key) && !self.sides[0].shares_slo(self.sides[1]) {
            return None;
        }
        let columns = [self.columns[0].get(key)?, self.columns[1].get(key)?];
        let mut evidence = Evidence::of(columns)?;
        evidence.pair(columns, &self.pairs);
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
        evidence.doubt = self.doubt(key, &evidence);
        if evidence.doubt.is_some() {
            evidence.contrast = evidence.contrast.untestable();
        }
        Some(evidence)
    }

    fn doubt(&self, key: &str, evidence: &Evidence) -> Option<Doubt> {
        let is_gain = (evidence.current > evidence.baseline) == (metric::direction(key) == Some(Better::Higher));
        if self.sides.iter().any(|side| !side.has_whole_run()) {
            return Some(Doubt::CutShort);
        }
        if is_gain && evidence.current != evidence.baseline && self.sides[1].has_broken_down() {
            return Some(Doubt::BrokeDown);
        }
        let lengths = self.sides.map(|side| side.setup().map(|setup| setup.plan.length));
        let is_overloaded = |side: &&Side| side.counted().any(|(_, trial)| trial.run.warns(WarningCode::QueueGrowing));
        if let [Some(before), Some(after)] = lengths {
            return (before != after && is_latency(key) && self.sides.iter().any(is_overloaded))
                .then_some(Doubt::GrowingQueue);
        }
        let Evidence { baseline, current, .. } = *evidence;
        let is_too_good = match metric::direction(key) {
            Some(Better::Higher) => current > IMPLAUSIBLE_GAIN * baseline,
            _ => is_latency(key) && current < baseline / IMPLAUSIBLE_GAIN,
        };
        (baseline > 0.0 && is_too_good).then_some(Doubt::ImplausibleGain)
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
            doubt: None,
        })
    }

    /// Tests the differences within `pairs` instead, where enough of them have this metric.
    fn pair(&mut self, columns: [&Column; 2], pairs: &[[usize; 2]]) {
        let difference = |[before, after]: &[usize; 2]| {
            let (before, after) = (columns[0].value_of(*before)?, columns[1].value_of(*after)?);
            Some(if self.absolute { after - before } else { (after / before).ln() })
        };
        let differences = Sample::of(&pairs.iter().filter_map(difference).collect::<Vec<_>>());
        if let Some(differences) = differences.filter(|sample| sample.n >= FEWEST_PAIRS) {
            self.contrast = Contrast::paired(differences);
            self.units = [Sample { variance: differences.variance.map(|variance| variance / 2.0), ..differences }; 2];
            self.counts_boots = false;
        }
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
