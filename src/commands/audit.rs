//! `tailmark audit`

use std::path::PathBuf;

use tailmark_util::file::{FileError, read_text};

use crate::console;
use crate::exit::{Exit, Outcome};

tailmark::spec! {
    pub struct Args {
        /// CSV or TOML: for each claim a metric, a baseline and a current value (or a change), and a conclusion
        claims: PathBuf = key(CommandLine, Harmless).positional().value("CLAIMS");
        /// Repeated runs of one setting: a result (also of another tool), a CSV table, or a folder of them
        noise: Vec<PathBuf> = key(Own, Harmless).value("FILE").required();
        /// The noise of performance between server starts, assumed where the runs don't show it
        restart_noise: f64 as tailmark::spec::parse::share = key(Own, Harmless).value("SHARE").default("3%");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

pub fn run(args: &Args) -> Outcome {
    let in_claims = |problem| FileError::new(&args.claims, problem);
    let claims = tailmark_store::tables::parse_claims(&read_text(&args.claims)?).map_err(in_claims)?;
    let side = super::load_valid(&args.noise, false)?;
    let audit =
        tailmark_analysis::audit(claims, &side, args.restart_noise).map_err(|error| in_claims(error.to_string()))?;
    console::answer(args.json, &audit, || tailmark_report::audit(&audit), &audit.warnings);
    Ok(Exit::Fine)
}
