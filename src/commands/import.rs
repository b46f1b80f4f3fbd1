//! `tailmark import`

use std::path::PathBuf;

use tailmark::spec::NoteSpec;
use tailmark_analysis::RunSet;
use tailmark_store::files::{OutputKind, Store};
use tailmark_util::redact;

use super::run::fault_of_runs;
use super::saving::{reserve, save};
use crate::console;
use crate::exit::{Exit, Outcome};

tailmark::spec! {
    pub struct Args {
        /// Results of vllm bench serve, SGLang's bench_serving, GuideLLM or AIPerf, or folders of them. FILE:N is one run of a file of several
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE").required();
        /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json").heading("Outcome");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless).heading("Outcome");
        notes: NoteSpec;
    }
}

pub fn run(args: &Args) -> Outcome {
    let notes = args.notes.notes()?;
    let mut imported = tailmark_store::import(&args.files)?;
    let output = reserve(args.output.as_deref(), OutputKind::Measurement)?;
    let environment = &mut imported.measurement.environment;
    environment.command = Some(tailmark_host::system::own_command());
    environment.notes = notes.iter().map(|(key, value)| (key.clone(), redact::variable(key, value).text)).collect();

    let (measurement, mut store) = (&imported.measurement, Store::begin(output)?);
    let failure = fault_of_runs(measurement);
    imported.write_records(&store)?;
    let saved = save(&mut store, measurement, failure.is_none());

    if args.json {
        console::json(measurement);
    } else {
        console::out(&tailmark_report::imported(measurement, &tailmark_analysis::noise(&RunSet::of("", measurement))));
        console::note("\n");
    }
    console::note(&tailmark_report::warning_lines(&measurement.warnings));
    console::note(&tailmark_report::run_warnings(measurement));
    console::note(&saved?);
    // Another tool's errors fail no import, unless they kept it from replacing an older result.
    let is_done = !measurement.counted_runs().is_empty() && store.path() == store.wanted();
    failure.filter(|_| !is_done).map_or(Ok(Exit::Fine), Err)
}
