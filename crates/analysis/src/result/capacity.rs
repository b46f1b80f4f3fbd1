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
    #[serde(rename = "confirm_window_s", with = "seconds")]
    #[schemars(with = "f64")]
    pub confirm_window: Nanos,
    /// 0 for a quick search.
    pub confirm_repeats: u32,
}

impl SearchConfig {
    pub fn default_for(by: LoadAxis) -> Self {
        Self {
            by,
            start: 1.0,
            most: if by == LoadAxis::Rate { 100_000.0 } else { 4096.0 },
            growth: None,
            search_window: Nanos::from_secs(120),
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
    /// In a search by concurrency, the completions a second that these users made.
    pub rate: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<NonZeroU32>,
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
