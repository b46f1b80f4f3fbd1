//! The result of a search for the load that holds an SLO.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::time::seconds;
use tailmark_core::{Nanos, Rate};

use crate::result::{Comparison, LoadAxis, LoadLevel, LoadSeries, Run, SloCheck, Summary};

/// The name under which comparisons and gates know the load that was found.
pub const CAPACITY: &str = "capacity";
/// A search takes about as long as this many of its windows.
const TYPICAL_WINDOWS: f64 = 8.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CapacityResult {
    #[serde(flatten)]
    pub series: LoadSeries,
    pub recipe: SearchConfig,
    /// `None` while it is partial.
    pub ending: Option<SearchEnd>,
    /// `None` where no load passed.
    pub capacity: Option<Capacity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet: Option<ReplicaEstimate>,
    pub steps: Vec<SearchStep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

impl CapacityResult {
    pub fn new(series: LoadSeries, recipe: SearchConfig) -> Self {
        Self { series, recipe, ending: None, capacity: None, fleet: None, steps: Vec::new(), comparison: None }
    }

    pub fn load_time(&self) -> Nanos {
        self.steps.iter().map(|step| step.load_time).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchConfig {
    pub by: LoadAxis,
    pub start: f64,
    pub most: f64,
    /// `None` lets the room that was seen choose each factor.
    pub growth: Option<f64>,
    #[serde(rename = "search_window_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub search_window: Nanos,
    /// Near the capacity, a window that would hold few requests is made up to this many times as long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_stretch: Option<f64>,
    /// The half-width of the 95% interval at which the search ends. `None` in the fixed recipe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<f64>,
    #[serde(rename = "confirm_window_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub confirm_window: Nanos,
    /// 0 for a quick search.
    pub confirm_repeats: u32,
}

impl SearchConfig {
    pub const DEFAULT_PRECISION: f64 = 0.04;

    pub fn default_for(by: LoadAxis) -> Self {
        Self {
            max_stretch: Some(5.0),
            precision: Some(Self::DEFAULT_PRECISION),
            confirm_repeats: 1,
            ..Self::fixed_for(by)
        }
    }

    /// About how long a search takes if its confirming windows hold.
    pub fn typical_time(&self) -> Nanos {
        let effort = self.precision.map_or(1.0, |asked| (Self::DEFAULT_PRECISION / asked).powi(2).max(1.0));
        let confirmation = f64::from(self.confirm_repeats) * self.confirm_window.secs();
        Nanos::from_secs_f64(confirmation + (effort * TYPICAL_WINDOWS).round() * self.search_window.secs())
    }

    /// A rough search, and then five windows in a row at a load well under its estimate.
    pub fn fixed_for(by: LoadAxis) -> Self {
        Self {
            by,
            start: 1.0,
            most: if by == LoadAxis::Rate { 100_000.0 } else { 4096.0 },
            growth: None,
            search_window: Nanos::from_secs(120),
            max_stretch: None,
            precision: None,
            confirm_window: Nanos::from_secs(600),
            confirm_repeats: 5,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SearchEnd {
    Found,
    /// The highest load that the search may try passed.
    Ceiling,
    NothingMeets,
    /// The client could not time a load that the server may hold.
    ClientBound,
    /// More requests fail than the SLO allows, and load is not the cause.
    Errors,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Capacity {
    /// The load that is safe to plan on. In a search by concurrency, the completions a second that these users made.
    pub rate: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<NonZeroU32>,
    /// With a corpus's own arrivals, `rate` as a multiple of the recorded speed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed: Option<f64>,
    /// The load at which a long run would just meet the SLO: a rate, or users. `None` where the server's limit was not
    /// reached.
    #[serde(default)]
    pub estimate: Option<f64>,
    /// The 95% interval of `estimate`, for this start of the server.
    #[serde(default)]
    pub low: Option<f64>,
    #[serde(default)]
    pub high: Option<f64>,
    /// The confirming windows held at this load or above it.
    pub confirmed: bool,
    pub goodput_tok_s: Option<f64>,
    /// The 95% interval of its mean over the windows.
    pub goodput_low: Option<f64>,
    pub goodput_high: Option<f64>,
    /// The numbers of the steps that it rests on.
    pub windows: Vec<usize>,
    /// Each limit with the worst of those windows.
    pub limits: Vec<SloCheck>,
    /// What gives way first under more load. `None` where nothing did.
    pub binding: Option<LimitingFactor>,
    /// The highest load that passed a whole search window, and the share by which it is above the confirmed one.
    pub short_window_level: Option<f64>,
    pub overstated: Option<f64>,
    /// Of those windows. Goodput and costs are scaled from the requests that arrived in them to `rate`.
    pub summary: BTreeMap<String, Summary>,
}

impl Capacity {
    pub fn level(&self) -> LoadLevel {
        level_of(self.rate, self.concurrency)
    }
}

fn level_of(rate: f64, concurrency: Option<NonZeroU32>) -> LoadLevel {
    concurrency.map_or(LoadLevel::Rate(Rate::nearest(rate)), LoadLevel::Concurrency)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LimitingFactor {
    Backlog,
    Errors,
    Crash,
    /// A limit of the SLO, by its metric.
    #[serde(untagged)]
    Limit(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaEstimate {
    pub target: f64,
    /// The share of each replica's capacity that is kept free.
    pub headroom: f64,
    pub replicas: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepPhase {
    Search,
    /// One user alone, who shows whether any load could meet the SLO.
    Alone,
    Confirm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepVerdict {
    Met,
    /// It had so much room that the window was ended. It guides the search and proves nothing.
    Ample,
    Missed,
    /// The client failed, so the window says nothing of the server.
    Void,
    ServerLost,
    /// It was stopped from outside, no request fell due in it, or it passed on a server that had not filled.
    Cut,
}

/// What one window says of the capacity: a value where `low` and `high` are equal, and otherwise bounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImpliedLoad {
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The standard error of their logarithms.
    pub error: f64,
}

impl ImpliedLoad {
    pub fn value(self) -> Option<f64> {
        self.low.filter(|_| self.low == self.high)
    }
}

/// A whole window's values over the percentile limit that it came nearest to, or missed by most.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TailCount {
    pub over: f64,
    pub allowed: f64,
    /// The squared CV of its prompts or of its replies, whichever is larger.
    pub length_spread: f64,
}

/// One window of load in a search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchStep {
    pub phase: StepPhase,
    /// In a closed loop, the completions a second.
    pub rate: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<NonZeroU32>,
    pub passed: bool,
    pub ruling: StepVerdict,
    pub reason: String,
    /// What it missed by, or came nearest to.
    pub binding: Option<LimitingFactor>,
    /// The nearest limit over its metric: above 1 there is room, and 0 stands for a metric without bound.
    pub room: Option<f64>,
    /// The rate that an overloaded server did serve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub served: Option<f64>,
    /// `None` where the window says no more than its ruling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub implied: Option<ImpliedLoad>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail: Option<TailCount>,
    /// The measured requests that were refused as too many, as by HTTP 429 or 503.
    #[serde(default)]
    pub throttled: u64,
    /// How long this traffic takes to fill the server.
    #[serde(rename = "fill_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub fill: Nanos,
    /// With warm-up and drain.
    #[serde(rename = "load_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub load_time: Nanos,
    /// The number of its file of records.
    pub run_number: u32,
    #[serde(flatten)]
    pub run: Run,
}

impl SearchStep {
    pub fn level(&self) -> LoadLevel {
        level_of(self.rate, self.concurrency)
    }

    pub fn is_evidence(&self) -> bool {
        matches!(self.ruling, StepVerdict::Met | StepVerdict::Ample | StepVerdict::Missed)
    }
}
