//! `tailmark corpus export`

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark::spec::parse::count;
use tailmark_workload::corpus::{Export, Privacy, Sink, Strata};

use super::Source;
use crate::commands::saving::require_no_measurement;
use crate::console;
use crate::exit::{CliError, Exit, Outcome};

tailmark::spec! {
    pub struct Args {
        source: Source;
        /// Take this many rows at random [default: all]
        sample: Option<NonZeroU32> as count::<1_000_000_000> = key(Own, Harmless).value("N");
        /// Make the sample match its source in prompt_tokens, output_tokens, route or model
        stratify_by: Option<Strata> = key(Own, Harmless).value("WHAT").requires(&["sample"]);
        /// Another seed draws another sample
        seed: u64 = key(Own, Harmless).value("N").default("0");
        /// Replace e-mail addresses, phone and card numbers, IP addresses and keys. Names are not found
        redact: bool = key(Own, Harmless);
        /// Keep lengths, times and what the prompts share, and no text
        shape_only: bool = key(Own, Harmless);
        /// JSON Lines, compressed if the name ends in .gz or .zst [default: standard output]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("FILE");
        /// Print the summary as one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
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
