//! `tailmark noise`

use tailmark::NoiseSpec;
use tailmark_report::{self as view, Document};

use crate::console;
use crate::exit::Outcome;

pub fn run(spec: &NoiseSpec) -> Outcome {
    let found = spec.run()?;
    let sections = found.each.iter().map(|it| view::noise::result(&it.name, &it.noise));
    console::answer(spec.json, &found, || Document::spaced(sections), &found.warnings);
    Ok(())
}
