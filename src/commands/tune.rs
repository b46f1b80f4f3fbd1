//! `tailmark tune`

use tailmark::TuneSpec;
use tailmark_report::{self as view, ViewOptions};

use super::measure::{conclude, runner, show};
use crate::console;
use crate::exit::Outcome;

pub const HELP: &str = "Exit codes: 0 a better setting was confirmed, or today's stays, 1 no setting meets the SLO, 2 bad usage or \
                        input, 3 time ran out before a winner was confirmed, 4 nothing could be measured, 130 interrupted \
                        (--resume goes on).";

pub fn run(spec: &TuneSpec) -> Outcome {
    let runner = runner(spec);
    if spec.guards.dry_run {
        let (plan, warnings) = runner.dry_run()?;
        console::answer(spec.json, &plan, || view::tune::dry_run(&plan), &warnings);
        return Ok(());
    }
    let finished = runner.finish()?;
    show(&finished.result, ViewOptions::default(), finished.warnings_emitted, spec.json);
    conclude(finished)
}
