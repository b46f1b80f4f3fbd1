//! `tailmark keep`, which tailmark runs for each command that it starts.

use crate::exit::{CliError, Exit, Outcome};

pub fn run() -> Outcome {
    tailmark_host::process::keep().map(|()| Exit::Fine).map_err(CliError::usage)
}
