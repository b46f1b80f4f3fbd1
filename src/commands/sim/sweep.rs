//! `tailmark sim sweep`

use tailmark::{Destination, SimSweepSpec};

use crate::commands::measure::conclude;
use crate::exit::Outcome;
use crate::flags::Flags;
use crate::{console, progress};

pub fn run(spec: &Flags<SimSweepSpec>) -> Outcome {
    let finished = spec.execute_as_given(&spec.given, Destination::Always, &progress::events())?;
    console::answer(spec.json, &finished.result, || tailmark_report::sim_sweep(&finished.result), &[]);
    console::note(&format!("\n{}", tailmark_report::sim_sweep_warnings(&finished.result)));
    conclude(finished)
}
