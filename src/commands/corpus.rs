//! `tailmark corpus`

use tailmark::{CorpusExportSpec, CorpusStatsSpec};
use tailmark_report::{self as view, text};

use crate::console;
use crate::exit::{CliError, Outcome};

pub fn stats(spec: &CorpusStatsSpec) -> Outcome {
    let stats = spec.run()?;
    console::answer(spec.json, &stats, || view::corpus::stats(&stats), &stats.origin.warnings);
    Ok(())
}

pub fn export(spec: &CorpusExportSpec) -> Outcome {
    if spec.json && spec.output_file().is_none() {
        return Err(CliError::usage("--json uses standard output, so the rows need --output FILE"));
    }
    let exported = spec.run(std::io::stdout())?;
    let (summary, warnings) = (view::corpus::export(&exported), &exported.origin.warnings);
    match spec.output_file() {
        Some(_) => console::answer(spec.json, &exported, || summary, warnings),
        None => console::note(text!("{}\n{}", summary, view::warnings(warnings))),
    }
    Ok(())
}
