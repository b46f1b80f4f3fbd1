//! `tailmark corpus stats`

use std::num::NonZeroU32;

use tailmark::spec::parse::count;

use super::Source;
use crate::console;
use crate::exit::{Exit, Outcome};

tailmark::spec! {
    pub struct Args {
        source: Source;
        /// The tokens in a block of the server's prefix cache; only whole blocks are reused
        block_size: NonZeroU32 as count::<1_000_000> = key(Own, Harmless).value("N").default("16");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
    }
}

pub fn run(args: &Args) -> Outcome {
    let counter = args.source.counter()?;
    let corpus = args.source.flags.load(args.source.place())?.measure(&*counter, usize::MAX)?;
    let description = corpus.describe(&*counter, args.block_size)?;
    console::answer(args.json, &description, || tailmark_report::corpus(&description), &description.origin.warnings);
    Ok(Exit::Fine)
}
