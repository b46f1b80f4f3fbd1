//! Fits the simulator to a real server.
//!
//! Each measured load is sent to the simulator again, under the settings that the server had, and the costs are moved
//! until its metrics are the measured ones. So the scheduler's accounting is part of the fit, and a summary is enough.

mod calibration;
mod inputs;
mod loads;
mod protocol;
mod costs;
mod fit;
mod observation;
mod replay;
mod settings;
mod warnings;

pub use loads::{CalibrationEstimate, CalibrationSpec, FitPlan};
pub use protocol::{FitSpec, Fitted};
pub use fit::fit;
pub use observation::{Observation, ObservedRun, Unfit};
pub use settings::{Settings, settings_unlike};
