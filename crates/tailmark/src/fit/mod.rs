//! Fits the simulator to a real server.
//!
//! Each measured load is sent to the simulator again, under the settings that the server had, and the costs are moved
//! until its metrics are the measured ones. So the scheduler's accounting is part of the fit, and a summary is enough.

mod calibration;
mod costs;
mod fit;
mod inputs;
mod loads;
mod observation;
mod protocol;
mod replay;
mod settings;
mod warnings;

pub use fit::fit;
pub use loads::{CalibrationEstimate, CalibrationSpec, FitPlan};
pub use observation::{Observation, ObservedRun, Unfit};
pub use protocol::{FitSpec, Fitted};
pub use settings::{Settings, settings_unlike};
