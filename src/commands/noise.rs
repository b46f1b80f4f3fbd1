//! `tailmark noise`

use tailmark::NoiseSpec;

use crate::console;
use crate::exit::{Exit, Outcome};

pub fn run(spec: &NoiseSpec) -> Outcome {
    let found = spec.run()?;
    let sections = found.each.iter().map(|it| tailmark_report::noise(&it.name, &it.noise));
    console::answer(spec.json, &found, || sections.collect::<Vec<_>>().join("\n"), &found.warnings);
    Ok(Exit::Fine)
}
