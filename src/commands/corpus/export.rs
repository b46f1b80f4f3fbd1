//! `tailmark corpus export`

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark_workload::corpus::{Export, Privacy, Sink, Strata};

use super::Source;
use crate::commands::saving::require_no_measurement;
use crate::console;
use crate::exit::{CliError, Exit, Outcome};
use crate::flags::count;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Take this many rows at random [default: all]
    #[arg(long, value_name = "N", value_parser = count::<1_000_000_000>)]
    sample: Option<NonZeroU32>,
    /// Make the sample match its source in prompt_tokens, output_tokens, route or model
    #[arg(long, value_name = "WHAT", requires = "sample")]
    stratify_by: Option<Strata>,
    /// Another seed draws another sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Replace e-mail addresses, phone and card numbers, IP addresses and keys. Names are not found
    #[arg(long)]
    redact: bool,
    /// Keep lengths, times and what the prompts share, and no text
    #[arg(long)]
    shape_only: bool,
    /// JSON Lines, compressed if the name ends in .gz or .zst [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the summary as one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let output = args.output.as_deref().filter(|output| *output != Path::new("-"));
    if args.json && output.is_none() {
        return Err(CliError::usage("--json takes standard output, so the rows need --output FILE"));
    }
    let privacy = match (args.shape_only, args.redact) {
        (true, _) => Privacy::ShapeOnly,
        (false, true) => Privacy::Redacted,
        (false, false) => Privacy::None,
    };
    let place = args.source.place();
    output.iter().try_for_each(|output| require_no_measurement(output, &args.source.other_inputs()))?;
    let sink = output.map_or_else(|| Ok(Sink::standard_output()), |output| Sink::file(output, place.as_ref()))?;
    let (counter, reading) = (args.source.counter()?, args.source.flags.reading(place)?);
    let export = Export { size: args.sample, strata: args.stratify_by, seed: args.seed, privacy };
    let exported = export.write(&reading, &*counter, sink)?;
    let (summary, warnings) = (tailmark_report::export(&exported), &exported.origin.warnings);
    match output {
        Some(_) => console::answer(args.json, &exported, || summary, warnings),
        None => console::note(&format!("{summary}\n{}", tailmark_report::warning_lines(warnings))),
    }
    Ok(Exit::Fine)
}
