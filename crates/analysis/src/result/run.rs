//! The result of a measurement: the content of `NAME.json`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tailmark_core::metric::{self, Latency, Stat, Unit};
use tailmark_core::{
    ClientLoad, Digest, Engine, Environment, ErrorKind, GateOutcome, ImportSource, Plan, ShardSync, StopReason,
    TokenUsage, Warning, WarningCode, Window,
};

use crate::result::header::{ResultHeader, deref_to_header};
use crate::result::{Bounds, Breakdown, Comparison, Noise, Summary};

/// The result of `run`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunResult {
    #[serde(flatten)]
    pub header: ResultHeader,
    /// The metrics come from a model of a server.
    pub simulated: bool,
    pub plan: Plan,
    /// The first run's salt, from which the others follow.
    pub salt: u64,
    pub runs: Vec<Run>,
    pub summary: BTreeMap<String, Summary>,
    #[serde(flatten)]
    pub groups: Breakdown<BTreeMap<String, Summary>>,
    pub reproducibility: Reproducibility,
    /// With warm-up, drain and checks.
    pub spent: TokenUsage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slo_met: Option<bool>,
    /// The runs show neither that the SLO is met nor that it is missed. `slo_met` is then false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub slo_inconclusive: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise: Option<Noise>,
}

deref_to_header!(RunResult);

impl RunResult {
    pub fn new(mut plan: Plan, salt: u64, environment: Environment, started_at: jiff::Timestamp) -> Self {
        tailmark_util::redact::take_secrets(&mut plan.target.body);
        Self {
            simulated: environment.server.engine == Engine::Simulator,
            header: ResultHeader::new(environment, started_at),
            plan,
            salt,
            runs: Vec::new(),
            summary: BTreeMap::new(),
            groups: Breakdown::default(),
            reproducibility: Reproducibility::default(),
            spent: TokenUsage::default(),
            slo_met: None,
            slo_inconclusive: false,
            comparison: None,
            noise: None,
        }
    }

    /// `None` without an SLO, or without a run that counts.
    pub fn slo_outcome(&self) -> Option<GateOutcome> {
        GateOutcome::of_slo(self.slo_met, self.slo_inconclusive)
    }

    /// The runs that are evidence: the valid ones. One that was cut short counts only where no whole one does.
    pub fn counted_runs(&self) -> Vec<&Run> {
        let any_is_whole = self.runs.iter().any(Run::is_whole);
        self.runs.iter().filter(|run| run.counts(any_is_whole)).collect()
    }
}

/// One repeat of the plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Run {
    pub valid: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopReason>,
    pub salt: u64,
    /// Begins each request's `x-request-id`.
    pub tag: String,
    /// In an experiment: its round, in which each arm has one run, and the number of its server's start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot: Option<u32>,
    /// The stretch of the run that rates are taken over.
    pub window: Option<Window>,
    /// When the drain reached its limit, if measured requests were still to end.
    #[serde(rename = "load_stopped_ns", skip_serializing_if = "Option::is_none")]
    pub load_stopped: Option<tailmark_core::Nanos>,
    #[serde(deserialize_with = "with_magnitudes")]
    pub warnings: Vec<Warning>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnosis: Vec<Diagnosis>,
    pub metrics: Metrics,
    #[serde(flatten)]
    pub groups: Breakdown<Metrics>,
    /// How well this run's requests pin the service's true value of each latency that has enough of them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub trace: BTreeMap<String, Bounds>,
    /// The share by which the window's edges may have moved a rate, where that is over 3%.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub edge_errors: BTreeMap<String, f64>,
    /// The metrics that nobody asked for, and for which an automatic length was too short. No warning names them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imprecise: Vec<String>,
    pub errors: Vec<ErrorCount>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slo: Vec<SloCheck>,
    /// In an open loop: replies were so long or so slowed that the run ended before the server could have settled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub still_filling: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<ClientLoad>,
    /// Distinguishes its records from those of another run of the same requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// Of a run that several clients sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<ShardSync>,
    /// Of a run that another tool measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Box<ImportSource>>,
    /// The metrics in that tool's file: under the name of the nearest metric, in its unit, or else under their own.
    #[serde(skip_serializing_if = "Metrics::is_empty")]
    pub stated: Metrics,
}

/// Older results store no magnitudes. The first number of a message stands in, which orders one code's warnings too.
fn with_magnitudes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Warning>, D::Error> {
    use WarningCode::*;
    let number =
        |word: &str| word.trim_end_matches('%').replace(',', "").parse().ok().filter(|it: &f64| it.is_finite());
    let mut warnings = Vec::<Warning>::deserialize(deserializer)?;
    for warning in warnings.iter_mut().filter(|warning| warning.magnitude.is_none()) {
        if let PromptLength | EstimatedTokens | NoTokenCounts | InvisibleOutput | HiddenReasoning | NotStreamed
        | BunchedChunks | NoTpot | UnknownField | FewTokensCounted | ForeignTraffic | StaleGpus | OutsideFit =
            warning.code
        {
            warning.magnitude = warning.message.split(' ').find_map(number);
        }
    }
    Ok(warnings)
}

impl Run {
    /// Whether it is too short for the metric `key`.
    pub fn is_too_short_for(&self, key: &str) -> bool {
        let warned = self.warning(WarningCode::FewSamples).into_iter().flat_map(|warning| &warning.metrics);
        warned.chain(&self.imprecise).any(|it| it == key)
    }

    pub fn is_whole(&self) -> bool {
        self.valid && self.stopped.is_none()
    }

    /// Invalid, and not just because the user or a guard on spending ended it too soon.
    pub fn was_lost(&self) -> bool {
        let was_ended = self.stopped.is_some_and(|stop| stop == StopReason::Interrupted || stop.is_a_limit());
        let has_failed = |warning: &Warning| warning.code.invalidates() && warning.code != WarningCode::NothingMeasured;
        !self.valid && (!was_ended || self.warnings.iter().any(has_failed))
    }

    pub fn counts(&self, any_is_whole: bool) -> bool {
        if any_is_whole { self.is_whole() } else { self.valid }
    }

    pub fn invalidate(&mut self, cause: Warning) {
        self.warnings.insert(0, cause);
        self.valid = false;
    }

    pub fn warning(&self, code: WarningCode) -> Option<&Warning> {
        self.warnings.iter().find(|warning| warning.code == code)
    }

    pub fn warns(&self, code: WarningCode) -> bool {
        self.warning(code).is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ErrorCount {
    pub kind: ErrorKind,
    pub count: u64,
    /// That of the first such error.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SloCheck {
    pub metric: String,
    pub limit_ms: f64,
    /// With failed and unfinished requests as infinitely slow; `None` where that makes it infinite, or it can't be had.
    pub value_ms: Option<f64>,
    pub met: bool,
    /// In an open loop: what a longer run may reach, by how slowly this run's queue built and cleared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_run_ms: Option<f64>,
}

/// Metrics by name. One that can't be had is absent; none is NaN or infinite.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
pub struct Metrics(BTreeMap<String, f64>);

impl Metrics {
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into().filter(|value| value.is_finite()) {
            // An empty sum is -0.0, and adding zero drops the sign.
            self.0.insert(key.into(), value + 0.0);
        }
    }

    pub fn get(&self, key: &str) -> Option<f64> {
        self.0.get(key).copied()
    }

    /// In milliseconds.
    pub fn latency(&self, latency: Latency, stat: Stat) -> Option<f64> {
        self.get(&latency.at(stat).key())
    }

    /// Only a damaged file has a larger count, which would overflow the sum over its runs.
    pub fn count(&self, key: &str) -> u64 {
        self.get(key).unwrap_or(0.0).min(1e13) as u64
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&str, f64) -> bool) {
        self.0.retain(|key, value| keeps(key, *value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(key, value)| (key.as_str(), *value))
    }
}

impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| {
            let is_count = value.fract() == 0.0 && metric::meaning(key).is_some_and(|it| it.unit == Unit::Count);
            (key, if is_count { serde_json::Value::from(value as i64) } else { value.into() })
        }))
    }
}

impl<'de> Deserialize<'de> for Metrics {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = BTreeMap::<String, Option<f64>>::deserialize(deserializer)?;
        // Only a damaged file has such a metric, and sums of its squares would overflow.
        if let Some((key, _)) = values.iter().find(|(_, value)| value.is_some_and(|value| value.abs() >= 1e100)) {
            let key = tailmark_util::text::printable(key, 60);
            return Err(serde::de::Error::custom(format!("{key} exceeds the limit of 1e100")));
        }
        Ok(Self(values.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reproducibility {
    pub verdict: ReproducibilityVerdict,
    /// Why it is not a pass.
    pub reasons: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReproducibilityVerdict {
    Pass,
    #[default]
    Warn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub cause: Bottleneck,
    /// The evidence, and what to try.
    pub message: String,
    /// What to try, by itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub advice: String,
}

/// In the order in which a run lists them: each may explain those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bottleneck {
    Client,
    Throttling,
    Preemption,
    Queueing,
    PrefillStalls,
    ArrivalBound,
    /// From a later release.
    #[serde(other)]
    Other,
}

impl Bottleneck {
    pub fn label(self) -> &'static str {
        match self {
            Self::Client => "the client",
            Self::Throttling => "throttling",
            Self::Preemption => "preemption",
            Self::Queueing => "queueing",
            Self::PrefillStalls => "prefill stalls",
            Self::ArrivalBound => "arrival-bound",
            Self::Other => "other",
        }
    }
}
