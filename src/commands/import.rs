//! `tailmark import`

use tailmark::ImportSpec;
use tailmark_analysis::{RunSet, noise};
use tailmark_report as view;

use super::measure::conclude;
use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &ImportSpec) -> Outcome {
    let finished = spec.run()?;
    let result = &finished.result;
    console::answer(spec.json, result, || view::run::imported(result, &noise(&RunSet::of("", result))), &[]);
    console::note(if spec.json { "" } else { "\n" });
    console::note(view::warnings(&result.warnings) + view::run::warnings(result));
    conclude(finished)
}
