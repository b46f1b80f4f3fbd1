//! Fits the simulator to a real server.
//!
//! Each measured load is sent to the simulator again, under the settings that the server had, and the costs are moved
//! until its metrics are the measured ones. So the scheduler's accounting is part of the fit, and a summary is enough.

mod calibration;
mod inputs;
mod observation;
mod protocol;
mod replay;
mod settings;
mod solver;

pub use calibration::{CalibrationEstimate, CalibrationSpec};
pub use observation::{Observation, ObservedRun};
pub use protocol::{FitSpec, Fitted};
pub use settings::Settings;
pub(crate) use settings::settings_unlike;
pub use solver::fit;
