//! `tailmark sim sweep`

use tailmark::SimSweepSpec;

use crate::commands::measure::{conclude, runner};
use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &SimSweepSpec) -> Outcome {
    let finished = runner(spec).finish()?;
    console::answer(spec.json, &finished.result, || tailmark_report::sim_sweep(&finished.result), &[]);
    console::note(&format!("\n{}", tailmark_report::sim_sweep_warnings(&finished.result)));
    conclude(finished)
}
