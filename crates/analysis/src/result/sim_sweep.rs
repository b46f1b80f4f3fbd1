//! The result of `sim sweep`: one load against a simulated server, under each setting of a grid.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{Plan, Warning, metric};

use crate::result::header::{ResultHeader, deref_to_header};
use crate::result::{Metrics, ResultKind, RunResult, Summary};

/// The cost where there is no price: one GPU's seconds for a million output tokens.
pub const GPU_SECONDS: &str = "gpu_seconds_per_mtok";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SimSweep {
    pub kind: ResultKind,
    #[serde(flatten)]
    pub header: ResultHeader,
    /// Always true.
    pub simulated: bool,
    pub plan: Plan,
    pub salt: u64,
    pub grid: Vec<GridParam>,
    /// The names of the two metrics that settings are judged on.
    pub cost: String,
    pub latency: String,
    /// The default comes first, whether or not the grid holds it.
    pub settings: Vec<GridPoint>,
    #[serde(flatten)]
    pub findings: GridSummary,
    /// The file of the experiment that would confirm the shortlist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub study: Option<String>,
}

deref_to_header!(SimSweep);

impl SimSweep {
    /// From a measurement without runs.
    pub fn new(begun: RunResult, grid: Vec<GridParam>, latency: String) -> Self {
        let RunResult { mut header, plan, salt, .. } = begun;
        (header.partial, header.stopped) = (true, None);
        let has_price = plan.telemetry.gpu_price.is_some_and(|price| price > 0.0);
        Self {
            kind: ResultKind::SimSweep,
            header,
            simulated: true,
            plan,
            salt,
            grid,
            cost: if has_price { metric::COST_PER_MTOK } else { GPU_SECONDS }.into(),
            latency,
            settings: Vec::new(),
            findings: GridSummary::default(),
            study: None,
        }
    }

    /// A setting's mean cost and latency.
    pub fn point(&self, setting: &GridPoint) -> Option<(f64, f64)> {
        setting.mean(&self.cost).zip(setting.mean(&self.latency))
    }

    pub fn count(&self, status: Status) -> usize {
        self.settings.iter().filter(|setting| setting.status == status).count()
    }
}

/// One of the engine's settings, with the values to try.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GridParam {
    pub key: String,
    pub values: Vec<ParamValue>,
}

impl GridParam {
    pub fn is_switch(&self) -> bool {
        matches!(self.values.first(), Some(ParamValue::Switch(_)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ParamValue {
    Switch(bool),
    Dial(u32),
}

impl fmt::Display for ParamValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(is_on) => f.write_str(if *is_on { "on" } else { "off" }),
            Self::Dial(value) => value.fmt(f),
        }
    }
}

/// One setting, and what the simulator made of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SimSetting")]
pub struct GridPoint {
    /// A value for each key of the grid.
    pub set: BTreeMap<String, ParamValue>,
    pub status: Status,
    /// Why it was refused, loses requests or misses the SLO.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub summary: BTreeMap<String, Summary>,
    /// With an SLO: an estimate of the rate that it holds, from one sample of traffic for all. Settings are ranked by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<f64>,
    /// The cost and the latency of each run.
    pub runs: Vec<Metrics>,
    /// The first of each kind among its runs.
    pub warnings: Vec<Warning>,
    /// Every run kept up with its arrivals, with no queue.
    pub arrival_bound: bool,
    /// Why real runs of it may fall into several modes.
    pub modes_likely: Vec<String>,
}

impl GridPoint {
    pub fn mean(&self, key: &str) -> Option<f64> {
        self.summary.get(key).map(|summary| summary.mean)
    }

    /// Whether its metrics are of the same requests as the others'.
    pub fn is_sound(&self) -> bool {
        matches!(self.status, Status::Feasible | Status::MissesSlo)
    }

    pub fn changes_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a String, &'a ParamValue)> {
        self.set.iter().filter(|(key, value)| other.set.get(*key) != Some(value))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SimStatus")]
pub enum Status {
    /// Every run met the SLO, if there is one.
    Feasible,
    MissesSlo,
    /// It fails or cuts requests that another setting serves, which flatters its latency.
    LosesRequests,
    /// The engine would not start with it.
    Refused,
    #[default]
    NotRun,
}

/// Settings are named by their place in `settings`, from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GridSummary {
    /// From the quickest to the cheapest; of the feasible settings, where there are any.
    pub front: Vec<usize>,
    /// The feasible setting with the most capacity. Without an SLO, the cheapest of the Pareto front.
    pub best: Option<usize>,
    /// The best few other than the default.
    pub shortlist: Vec<usize>,
    pub default: Option<DefaultVsBest>,
    /// On the cost, and on the latency.
    pub effects: Vec<Sensitivity>,
    /// Every setting keeps up with the arrivals, so none changes the cost.
    pub arrival_bound: bool,
    /// Neither the cost nor the latency moves by more than a margin, or than noise moves it.
    pub no_setting_matters: bool,
}

/// How far the default is from the best.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DefaultVsBest {
    pub standing: DefaultStatus,
    /// Under the sweep's own load.
    pub gaps: Vec<RelativeDiff>,
    /// With an SLO: the best setting's capacity against the default's, as a fraction. `standing` then follows from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity_gain: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "DefaultStanding")]
pub enum DefaultStatus {
    /// The best gains no more than a margin on it.
    AsGood,
    /// By more than noise.
    Behind,
    WithinLuck,
    /// One run can't tell.
    Untested,
    Infeasible,
}

/// The best against the default, as a fraction. The 95% interval allows for the best being picked from many.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DefaultGap")]
pub struct RelativeDiff {
    pub metric: String,
    pub delta: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// What moves one metric over the grid. The shares and noise sum to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sensitivity {
    pub metric: String,
    /// The highest mean over the lowest, less 1.
    pub spread: f64,
    /// Switches, then dials; the largest of each first. Empty where nothing varies.
    pub shares: Vec<VarianceShare>,
    /// `None` with one run of each setting.
    pub luck: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VarianceShare {
    pub key: String,
    pub share: f64,
}
