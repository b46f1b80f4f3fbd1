//! The outcome of setting one result against another.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tailmark_core::{GateCheck, GateOutcome, Warning};
use tailmark_stats::Interval;

use crate::result::Mode;

/// The candidate's name, in the comparison that a measurement holds.
pub const THIS_MEASUREMENT: &str = "this measurement";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote)]
pub struct Comparison {
    pub baseline: RunSetInfo,
    pub current: RunSetInfo,
    /// The rounds in which both run sets had a run that counts, where they took turns. Tests are then on those pairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pairs: Option<usize>,
    /// The samples of traffic that both run sets were sent, where each run drew its own. Tests are then on those runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paired_traces: Option<usize>,
    /// The noise between server starts that was assumed for each run set, because the runs don't show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_noise: Option<f64>,
    pub outcome: OverallVerdict,
    pub metrics: BTreeMap<String, MetricChange>,
    /// What differs between the two servers.
    pub changes: Vec<ConfigChange>,
    pub settings_visible: SettingsVisibility,
    /// Where both run sets sent one trace and kept their records.
    pub request_kinds: Vec<RequestClassChange>,
    /// `None` without limits.
    pub gate: Option<GateOutcome>,
    pub gate_checks: Vec<GateCheck>,
    pub warnings: Vec<Warning>,
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Comparison {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut stored = Self::deserialize(deserializer)?;
        let names = [stored.baseline.name.as_str(), &stored.current.name];
        stored.warnings.iter_mut().for_each(|warning| warning.restore_subject(names));
        Ok(stored)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSetInfo {
    pub name: String,
    /// Those that count.
    pub runs: usize,
    pub invalid_runs: usize,
    pub sittings: usize,
    pub simulated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricChange {
    pub baseline: f64,
    pub current: f64,
    /// A fraction of the baseline, or with `absolute` a difference in the metric's unit.
    pub delta: f64,
    pub absolute: bool,
    /// The 95% interval of `delta`, not corrected for the number of metrics.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// At 5%, after Holm's correction over the metrics.
    pub significant: bool,
    pub verdict: Verdict,
    /// A main metric, which has a larger part of that 5% and which tables always show.
    pub main: bool,
    /// Empty where a run set has one mode.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub baseline_modes: Vec<Mode>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub current_modes: Vec<Mode>,
}

impl MetricChange {
    /// Of a main metric without modes, by a share of the baseline, and without a verdict yet.
    pub(crate) fn new([baseline, current]: [f64; 2], delta: f64, bounds: Option<Interval>) -> Self {
        let (low, high) = bounds.map(|it| (it.low, it.high)).unzip();
        Self { baseline, current, delta, low, high, main: true, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Better,
    Worse,
    #[default]
    Inconclusive,
}

impl Verdict {
    /// A change whose `bounds` lie within `margin` is no change, however significant.
    pub(crate) fn of(bounds: Option<Interval>, margin: f64, is_significant: bool, is_gain: bool) -> Self {
        match (is_significant, is_gain) {
            _ if bounds.is_some_and(|bounds| bounds.is_within(margin)) => Self::Same,
            (false, _) => Self::Inconclusive,
            (true, true) => Self::Better,
            (true, false) => Self::Worse,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverallVerdict {
    /// Every main metric is.
    Same,
    Better,
    Worse,
    /// One metric gains and another loses.
    TradeOff,
    #[default]
    Inconclusive,
}

impl OverallVerdict {
    pub(crate) fn of(has_gain: bool, has_loss: bool, is_same: bool) -> Self {
        match (has_gain, has_loss) {
            (true, true) => Self::TradeOff,
            (true, false) => Self::Better,
            (false, true) => Self::Worse,
            (false, false) if is_same => Self::Same,
            (false, false) => Self::Inconclusive,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigChange {
    pub setting: String,
    pub baseline: String,
    pub current: String,
    /// Other settings that differ because this one does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<String>,
}

impl ConfigChange {
    /// Between two lists of the same settings with their values.
    pub(crate) fn between<'a, T: IntoIterator<Item = (&'a str, String)>>(old: T, new: T) -> impl Iterator<Item = Self> {
        old.into_iter().zip(new).filter_map(|((setting, baseline), (_, current))| {
            (baseline != current).then(|| Self { setting: setting.into(), baseline, current, follows: Vec::new() })
        })
    }

    /// As in `load: 8 users, against 4 users`.
    pub(crate) fn in_words(self) -> String {
        format!("{}: {}, against {}", self.setting, self.baseline, self.current)
    }
}

/// How much both servers showed of their settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SettingsVisibility {
    #[default]
    None,
    Some,
    All,
}

/// How one latency moved for one kind of request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestClassChange {
    pub kind: String,
    pub latency: String,
    pub requests: usize,
    /// Of the geometric mean, with its 95% interval over runs.
    pub delta: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// One run set's place by goodput under an SLO, the best first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GoodputRank {
    pub name: String,
    pub goodput_tok_s: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub slo_share: Option<f64>,
    /// It is behind the first by more than noise.
    pub behind: bool,
}
