//! `tailmark compare`, with a file for each kind of result.

pub mod answers;
pub mod capacities;
pub mod runs;
pub mod sweeps;

use std::path::{Path, PathBuf};

use tailmark::spec::VerdictSpec;
use tailmark_analysis::result::ResultKind;
use tailmark_core::{Slo, Warning};
use tailmark_store::files::kind_of;
use tailmark_util::text::printable;

use crate::exit::{CliError, Outcome};

tailmark::spec! {
    pub struct Args {
        /// A result (also of eval, drift or another tool), a CSV table with a row for each run, a folder of them from several boots or days, or STUDY.json:ARM. A study by itself sets its arms against its first
        baseline: PathBuf = key(CommandLine, Harmless).positional().value("BASE");
        /// The same; each is set against the baseline
        currents: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("CURRENT");
        /// Rank the sides by their goodput under these limits, as in ttft_p99:2s,tpot_p99:50ms
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").table_joint(":");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
        verdict: VerdictSpec;
    }
}

impl Args {
    /// For a kind of result that is compared two at a time, as it was measured.
    fn only_current(&self, kind: ResultKind) -> Result<&Path, CliError> {
        let noun = kind.noun();
        match &self.currents[..] {
            _ if self.slo.is_some() => {
                Err(CliError::usage(format!("{noun} is compared under its own SLO; leave --slo out")))
            }
            [only] => Ok(only),
            _ => {
                Err(CliError::usage(format!("{} is {noun}; give one more to set against it", name_of(&self.baseline))))
            }
        }
    }
}

pub fn name_of(path: &Path) -> String {
    printable(&path.to_string_lossy(), 400)
}

pub fn run(args: &Args) -> Outcome {
    match kind_of(&args.baseline) {
        Some(kind @ (ResultKind::Eval | ResultKind::Drift)) => answers::run(args, kind),
        None | Some(ResultKind::Experiment | ResultKind::SimSweep) => runs::run(args),
        Some(ResultKind::Sweep) => sweeps::run(args),
        Some(ResultKind::Capacity) => capacities::run(args),
    }
}

fn distinct<'a>(all: impl Iterator<Item = &'a Warning>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for warning in all {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    warnings
}
