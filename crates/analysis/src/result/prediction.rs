//! A simulated result as an arm's prediction: what is sealed before a study, and how it scores.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailmark_core::Warning;

use crate::result::experiment::{PredictionOutcome, StageLoad};

/// What a simulated result says of one arm under one load in one stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SimPrediction {
    pub arm: String,
    #[serde(flatten)]
    pub setting: StageLoad,
    /// That of the runs which it is about.
    pub definition: String,
    /// As the study names it.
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

/// A sealed figure against the measurement.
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

/// Why a sealed figure has its outcome.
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
