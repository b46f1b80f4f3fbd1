//! What an experiment predicts before it runs, and how that scores.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::{STORABLE, Warning, serde_as_text};
use tailmark_util::ParseError;
use tailmark_util::text::printable;

/// The change that an arm is expected to show against the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PredictedChange {
    pub arm: String,
    /// `None` for every load of the arm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<String>,
    pub metric: String,
    pub range: ChangeRange,
}

/// Shares of the baseline. An end may be open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChangeRange {
    pub least: f64,
    pub most: f64,
}

impl FromStr for ChangeRange {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let end = |text: &str, open: f64| match text.trim().replace('−', "-").as_str() {
            "" => Some(open),
            "0" => Some(0.0),
            text => {
                let share = text.strip_suffix('%')?.trim().parse::<f64>().ok()? / 100.0;
                (share.abs() <= *STORABLE.end()).then_some(share)
            }
        };
        let ends =
            text.split_once("..").and_then(|(low, high)| end(low, f64::NEG_INFINITY).zip(end(high, f64::INFINITY)));
        let range =
            ends.filter(|(least, most)| most - least >= *STORABLE.start() && (least.is_finite() || most.is_finite()));
        range.map(|(least, most)| Self { least, most }).ok_or_else(|| {
            format!(
                "'{}' is not a range of change from low to high, such as 0%..+20%, ..-10% or +50%..",
                printable(text, 60)
            )
            .into()
        })
    }
}

impl fmt::Display for ChangeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |share: f64| match (share * 1e11).round() / 1e9 {
            0.0 => "0%".into(),
            percent if percent.is_finite() => format!("{percent:+}%"),
            _ => String::new(),
        };
        write!(f, "{}..{}", end(self.least), end(self.most))
    }
}
serde_as_text!(ChangeRange);

/// An expectation or a pre-registered metric, with what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prediction {
    pub arm: String,
    #[serde(flatten)]
    pub setting: StageLoad,
    pub metric: String,
    /// `None` for a pre-registered metric.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<ChangeRange>,
    pub outcome: PredictionOutcome,
    /// The change that was seen, with its 95% interval.
    pub delta: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    #[serde(flatten)]
    pub score: Option<PredictionScore>,
    /// The number, from 1, of the amendment that made it. `None` for one that was registered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amendment: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PredictionOutcome {
    Confirmed,
    Refuted,
    Unresolved,
}

/// Where arms meet. An experiment that names no stage or no load has `None` for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StageLoad {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<String>,
}

impl StageLoad {
    /// `ARM/LOAD/STAGE`, without the parts that it lacks.
    pub fn label(&self, arm: &str) -> String {
        [arm].into_iter().chain(self.load.as_deref()).chain(self.stage.as_deref()).collect::<Vec<_>>().join("/")
    }
}

/// What a simulated result says of one arm under one load in one stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SimPrediction {
    pub arm: String,
    #[serde(flatten)]
    pub setting: StageLoad,
    /// That of the runs which it is about.
    pub definition: String,
    /// As the experiment names it.
    pub file: String,
    pub sha256: String,
    pub figures: Vec<PredictedMetric>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PredictedMetric {
    pub metric: String,
    /// The mean of the simulated runs. `None` where they lack the metric.
    pub predicted: Option<f64>,
    /// A share of the measured value.
    pub tolerance: f64,
}

/// A pre-registered metric against the measurement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PredictionScore {
    /// Simulated.
    pub predicted: Option<f64>,
    /// The mean of the arm's runs, with its 95% interval.
    pub measured: Option<f64>,
    pub measured_low: Option<f64>,
    pub measured_high: Option<f64>,
    /// Predicted less measured, as a share of the measured. `None` where only that is 0.
    pub error: Option<f64>,
    pub tolerance: f64,
    pub basis: OutcomeReason,
}

/// Why a pre-registered metric has its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutcomeReason {
    Tolerance,
    /// Past the tolerance, and inside the measurement's interval.
    NoiseBand,
    /// Past both.
    Outside,
    /// Past the tolerance, and inside an interval that is too wide to show anything.
    WideInterval,
    NoInterval,
    NoFigure,
    /// The arm has not had all its runs, or lost many.
    RunsMissing,
}

impl OutcomeReason {
    pub fn outcome(self) -> PredictionOutcome {
        match self {
            Self::Tolerance | Self::NoiseBand => PredictionOutcome::Confirmed,
            Self::Outside => PredictionOutcome::Refuted,
            Self::WideInterval | Self::NoInterval | Self::NoFigure | Self::RunsMissing => PredictionOutcome::Unresolved,
        }
    }
}
