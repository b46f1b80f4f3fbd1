//! `tailmark noise`

use std::path::PathBuf;

use serde::Serialize;
use tailmark_analysis::RunSet;
use tailmark_analysis::result::Noise;
use tailmark_core::{Warning, WarningCode};

use crate::console;
use crate::exit::{CliError, Exit, Outcome};

tailmark::spec! {
    pub struct Args {
        /// Runs of one setting: results (also of other tools), CSV tables with a row for each run, folders of them, or STUDY.json:ARM. A study by itself gives each of its arms
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// Go on even where the results' workloads differ
        allow_different_workloads: bool = key(Own, Harmless);
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

#[derive(Serialize)]
struct OfArm<'a> {
    name: &'a str,
    #[serde(flatten)]
    noise: &'a Noise,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    first: &'a Noise,
    /// Of a study.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    arms: Vec<OfArm<'a>>,
}

fn noise_of(side: &RunSet) -> Noise {
    let mut noise = tailmark_store::noise_with_records(side);
    let message = "each run had its own traffic, which hides the server's own noise, its modes and the requests behind \
                   them; to see those, measure with `run --same-trace`";
    noise.warnings.splice(..0, side.draws_traffic().then(|| Warning::new(WarningCode::DifferentTrace, message)));
    noise
}

pub fn run(args: &Args) -> Outcome {
    let study = if let [only] = &args.files[..] { tailmark_store::load_arms(only)? } else { None };
    let is_study = study.is_some();
    let mut sides = match study {
        Some(arms) => arms.groups.concat(),
        None => vec![super::load_valid(&args.files, args.allow_different_workloads)?],
    };
    let left_out: Vec<_> = sides.extract_if(.., |side| side.counted().next().is_none()).collect();
    if sides.is_empty() {
        return Err(CliError::no_measurement("no arm of the study has a valid run"));
    }
    let noises: Vec<_> = sides.iter().map(noise_of).collect();
    let arms = || sides.iter().zip(&noises).map(|(side, noise)| OfArm { name: &side.name, noise });
    let named = |name: &str, warning: &Warning| match is_study {
        true => Warning { message: format!("{name}: {}", warning.message), ..warning.clone() },
        false => warning.clone(),
    };
    let lacking =
        left_out.iter().map(|side| named(&side.name, &Warning::new(WarningCode::RunsLeftOut, "it has no valid run")));
    let warnings: Vec<_> =
        arms().flat_map(|arm| arm.noise.warnings.iter().map(|it| named(arm.name, it))).chain(lacking).collect();
    let text = || arms().map(|arm| tailmark_report::noise(arm.name, arm.noise)).collect::<Vec<_>>().join("\n");
    let document = Document { first: &noises[0], arms: arms().filter(|_| is_study).collect() };
    console::answer(args.json, &document, text, &warnings);
    Ok(Exit::Fine)
}
