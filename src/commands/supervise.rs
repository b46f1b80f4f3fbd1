//! `tailmark keep`, which tailmark runs for each command that it starts.

use crate::exit::{CliError, Outcome};

pub fn run() -> Outcome {
    tailmark_host::process::supervise().map_err(CliError::usage)
}
