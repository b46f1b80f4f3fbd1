//! `tailmark import`

use tailmark::ImportSpec;
use tailmark_analysis::{RunSet, noise};

use super::measure::conclude;
use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &ImportSpec) -> Outcome {
    let finished = spec.run()?;
    let result = &finished.result;
    console::answer(spec.json, result, || tailmark_report::imported(result, &noise(&RunSet::of("", result))), &[]);
    console::note(if spec.json { "" } else { "\n" });
    console::note(&(tailmark_report::warning_lines(&result.warnings) + &tailmark_report::run_warnings(result)));
    conclude(finished)
}
