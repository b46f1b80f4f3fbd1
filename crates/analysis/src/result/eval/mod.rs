//! What a server answered: whether it is the same as before, and whether it is right.

mod accuracy;
mod drift;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{Environment, ErrorKind, GateCheck, GateOutcome, Target, TokenUsage, Warning, WarningCode};

pub use self::accuracy::{
    Accuracy, Answer, CallCheck, Eval, EvalItem, EvalSetup, ExtractionRule, Grade, GradeCounts, GroupScore,
    HarnessScores, ItemChange, Scoring, SeedScore, TaskKind, ToolScores,
};
pub use self::drift::{
    Divergence, Drift, DriftComparison, DriftFactor, DriftItem, DriftPass, DriftSetup, Hashes, LogprobGap, ResponsePart,
};
use crate::result::header::{ResultHeader, deref_to_header};
use crate::result::{ConfigChange, MetricChange, ResultKind, SettingsVisibility};

/// What an eval and a drift check have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvalCommon {
    pub kind: ResultKind,
    #[serde(flatten)]
    pub header: ResultHeader,
    /// Enough of its requests were answered for it to say anything.
    pub valid: bool,
    pub simulated: bool,
    /// Without secrets.
    pub target: Target,
    pub spent: TokenUsage,
    pub requests: u64,
    pub errors: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub errors_by_kind: BTreeMap<ErrorKind, u64>,
    /// With a larger share of failed requests it is invalid.
    pub max_error_rate: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background: Option<BackgroundLoad>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<EvalComparison>,
}

deref_to_header!(EvalCommon);

impl EvalCommon {
    /// With nothing asked yet.
    pub fn new(kind: ResultKind, mut target: Target, environment: Environment, max_error_rate: f64) -> Self {
        tailmark_util::redact::take_secrets(&mut target.body);
        Self {
            kind,
            simulated: environment.server.engine == tailmark_core::Engine::Simulator,
            header: ResultHeader::new(environment, jiff::Timestamp::now()),
            valid: false,
            target,
            spent: TokenUsage::default(),
            requests: 0,
            errors: 0,
            errors_by_kind: BTreeMap::new(),
            max_error_rate,
            background: None,
            comparison: None,
        }
    }

    /// By the first warning that makes it invalid. Cut prompts do so here, though not in a run.
    pub fn why_invalid(&self) -> Option<&str> {
        let cause = self.warnings.iter().find(|it| it.code.invalidates() || it.code == WarningCode::PromptLength);
        (!self.valid).then(|| cause.map_or("it is still running, or was killed", |warning| &warning.message))
    }
}

/// Other load that the server had meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BackgroundLoad {
    /// Its shape, in words.
    pub load: String,
    pub requests: u64,
    pub errors: u64,
}

/// An eval or a drift check, set against an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvalComparison {
    pub baseline: String,
    pub current: String,
    /// The items or prompts that both run sets answered.
    pub paired: usize,
    /// [`ACCURACY`]; or [`DRIFT`], from the baseline's own to that between the run sets. Empty where it can't be had.
    pub metrics: BTreeMap<String, MetricChange>,
    pub changes: Vec<ConfigChange>,
    pub settings_visible: SettingsVisibility,
    /// Of an eval, the largest loss first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flips: Vec<ItemChange>,
    /// Of a drift check: the prompts with a reply that the baseline never gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub differing: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub divergences: Vec<Divergence>,
    /// `None` without limits.
    pub gate: Option<GateOutcome>,
    pub gate_checks: Vec<GateCheck>,
    /// How many would likely decide a gate that is inconclusive.
    pub items_needed: Option<u64>,
    pub warnings: Vec<Warning>,
}

/// What an accuracy gate can be expected to show, before anything is asked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvalPower {
    pub items: usize,
    /// The smallest drop that is found four times in five. `None` where none is.
    pub least_drop: Option<f64>,
    pub limit: Option<f64>,
    /// With so many, an unchanged model passes the limit four times in five.
    pub items_to_pass: Option<u64>,
    /// How often answers flip by chance was taken from the baseline's seeds, and not assumed.
    pub is_from_baseline: bool,
}

/// A share as percentage points.
pub fn points(share: f64) -> String {
    let size = (share * 1e4).round() / 100.0;
    let size = if size.abs() >= 10.0 { (size * 10.0).round() / 10.0 } else { size + 0.0 };
    format!("{size} point{}", if size.abs() == 1.0 { "" } else { "s" })
}

pub fn signed_points(share: f64) -> String {
    format!("{}{}", if share >= 5e-5 { "+" } else { "" }, points(share))
}
