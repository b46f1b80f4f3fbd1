//! `tailmark merge`

use tailmark::MergeSpec;

use super::measure::conclude;
use super::run::{Style, show};
use crate::exit::Outcome;

pub fn run(spec: &MergeSpec) -> Outcome {
    let finished = spec.run()?;
    if let Some(noise) = &finished.noise {
        show(&finished.result, noise, 0, Style { as_json: spec.json, all_metrics: false });
    }
    conclude(finished)
}
