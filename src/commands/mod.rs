//! A file for each command.

pub mod demo;
pub mod recover;
pub mod run;
pub mod sim;

use tailmark_lab::Ready;
use tailmark_record::{Environment, Measurement};

/// A measurement with no runs yet.
fn begin(ready: &Ready, salt: u64) -> Measurement {
    let (tailmark, client) = (env!("CARGO_PKG_VERSION").into(), tailmark_probe::client_machine());
    let environment = Environment { tailmark, client, ..ready.environment.clone() };
    let mut measurement = Measurement::new(ready.plan.clone(), salt, environment, jiff::Timestamp::now());
    measurement.warnings = ready.warnings.clone();
    measurement
}
