//! How well the simulator was fitted to a server.

use serde::Serialize;
use tailmark_core::{StepLimits, Warning};

/// What `sim fit` found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fit {
    pub engine: String,
    pub costs: Vec<FittedParam>,
    pub range: StepLimits,
    pub trials: Vec<FitCheck>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FittedParam {
    pub key: String,
    pub value: f64,
    /// The data pin it within about this factor either way. `None` for one that was given, or not fitted by least squares.
    pub within_factor: Option<f64>,
}

/// The simulator against some runs of one load.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FitCheck {
    pub load: String,
    pub role: FitSplit,
    pub runs: usize,
    pub metrics: Vec<FitError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FitSplit {
    Fitted,
    /// Later runs of a load that was fitted.
    HeldOutRuns,
    HeldOutLoad,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FitError {
    pub metric: String,
    pub measured: f64,
    pub simulated: f64,
    /// A share of the measured.
    pub error: f64,
}
