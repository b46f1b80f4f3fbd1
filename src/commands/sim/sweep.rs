//! `tailmark sim sweep`

use tailmark::{Destination, SimSweepSpec};
use tailmark_report::{self as view, text};

use crate::commands::measure::conclude;
use crate::exit::Outcome;
use crate::flags::Flags;
use crate::{console, progress};

pub fn run(spec: &Flags<SimSweepSpec>) -> Outcome {
    let finished = spec.execute_as_given(&spec.given, Destination::Always, &progress::events())?;
    console::answer(spec.json, &finished.result, || view::sim_sweep::result(&finished.result), &[]);
    console::note(text!("\n{}", view::sim_sweep::warnings(&finished.result)));
    conclude(finished)
}
