//! `tailmark recover`

use std::path::PathBuf;

use tailmark::Error;
use tailmark_util::file::shown;

use super::run::{Style, show};
use crate::console;
use crate::exit::{Outcome, conclude};

tailmark::spec! {
    pub struct Args {
        /// The result, with its NAME.raw/ beside it
        result: PathBuf = key(CommandLine, Harmless).positional().value("NAME.json");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

pub fn run(args: &Args) -> Outcome {
    let recovered = tailmark::recover(&args.result)?;
    show(&recovered.result, &recovered.noise, 0, Style { as_json: args.json, all_metrics: false });
    recovered.unsaved.as_ref().map_or(Ok(()), |error| Err(Error::no_measurement(error)))?;
    console::note(match recovered.rebuilt_runs {
        0 => "No run was missing.\n".into(),
        1 => "The last run was rebuilt from its records.\n".into(),
        count => format!("The last {count} runs were rebuilt from their records.\n"),
    });
    for path in &recovered.later_results {
        console::note(format!("A later measurement left {}; give that to recover it.\n", shown(path)));
    }
    conclude(&recovered.outcome())
}
