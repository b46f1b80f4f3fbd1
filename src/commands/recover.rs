//! `tailmark recover`

use std::path::{Path, PathBuf};

use tailmark_analysis::result::ResultKind;
use tailmark_core::StopReason;
use tailmark_store::files::{Lock, kind_of, partial_results, raw_folder};
use tailmark_util::file::{FileError, write_json};
use tailmark_util::text::printable;

use crate::console;
use crate::exit::{CliError, Exit, Outcome};

tailmark::spec! {
    pub struct Args {
        /// The result, with its NAME.raw/ beside it
        result: PathBuf = key(CommandLine, Harmless).positional().value("NAME.json");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

pub fn run(args: &Args) -> Outcome {
    // A run that is still going looks like one that was killed.
    let _lock = Lock::take(&args.result)?;
    if let Some(problem) = other_way(&args.result) {
        return Err(FileError::new(&args.result, problem).into());
    }
    let (measurement, was_open) = tailmark::recover(&args.result)?;
    let noise = tailmark_analysis::noise(&tailmark_analysis::RunSet::of("", &measurement));
    super::run::show(&measurement, &noise, 0, super::run::Style { as_json: args.json, all_metrics: false });
    if was_open {
        write_json(&args.result, &measurement).map_err(CliError::no_measurement)?;
    }
    let has_grown = was_open && measurement.runs.last().is_some_and(|run| run.stopped == Some(StopReason::Killed));
    console::note(if has_grown { "The last run was rebuilt from its records.\n" } else { "No run was missing.\n" });
    for beside in partial_results(&args.result) {
        let name = shown(&beside);
        console::note(&format!("A later measurement left {name}; give that to recover it.\n"));
    }
    let of_errors = measurement.too_many_errors().map(CliError::no_measurement);
    super::run::no_valid_run(&measurement).or(of_errors).map_or(Ok(Exit::Fine), Err)
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 400)
}

/// For what is no measurement that this command could complete.
fn other_way(path: &Path) -> Option<String> {
    if !path.exists() {
        let too_soon = "is not there: its process ended before the first run, so there is nothing to recover";
        return match partial_results(path).last() {
            Some(left) => {
                Some(format!("is not there, but a measurement left {}; give that to recover it", shown(&left)))
            }
            None => raw_folder(path).read_dir().ok()?.next().is_none().then(|| too_soon.into()),
        };
    }
    let kind = kind_of(path)?;
    let way = match kind {
        ResultKind::Sweep => "which already holds every run that ended; `tailmark report` shows them",
        ResultKind::Capacity | ResultKind::Experiment | ResultKind::Eval => {
            "which goes on by its own command with --resume"
        }
        ResultKind::Drift | ResultKind::SimSweep => return None,
    };
    Some(format!("is {}, {way}", kind.noun()))
}
