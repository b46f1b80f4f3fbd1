//! `tailmark import`

use std::path::{Path, PathBuf};

use tailmark_analysis::Side;
use tailmark_record::redact;
use tailmark_record::store::{Store, raw_folder};
use tailmark_record::text::printable;

use super::saving::{is_same_file, unused_name};
use crate::console;
use crate::exit::{Exit, Fault, Outcome};
use crate::flags::NoteFlags;

#[derive(clap::Args)]
pub struct Args {
    /// Results of vllm bench serve, SGLang's bench_serving, GuideLLM or AIPerf, or folders of them. FILE:N is one run of a file of several
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The result's file; its records go in NAME.raw/ [default: tailmark-DATE-TIME.json]
    #[arg(long, short, value_name = "NAME.json", help_heading = "Outcome")]
    output: Option<PathBuf>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long, help_heading = "Outcome")]
    json: bool,
    #[command(flatten)]
    notes: NoteFlags,
}

pub fn run(args: &Args) -> Outcome {
    let (notes, output) = (args.notes.notes()?, args.output.clone().unwrap_or_else(unused_name));
    let shown = |path: &Path| printable(&path.to_string_lossy(), 400);
    let mut imported = tailmark_lab::import(&args.files)?;
    if imported.files.iter().any(|file| is_same_file(file, &output)) {
        return Err(Fault::usage(format!("{} is a file that is read; give --output another name", shown(&output))));
    }
    let environment = &mut imported.measurement.environment;
    environment.command = Some(tailmark_probe::own_command());
    environment.notes = notes.iter().map(|(key, value)| (key.clone(), redact::variable(key, value).text)).collect();

    let (measurement, mut store) = (&imported.measurement, Store::create(&output)?);
    let is_valid = !measurement.counted_runs().is_empty();
    imported.write_records(&store)?;
    store.save(measurement)?;
    if is_valid {
        store.publish()?;
    }
    // It goes only if it is empty, as it is for summaries.
    let has_records = std::fs::remove_dir(raw_folder(store.path())).is_err();

    if args.json {
        console::json(measurement);
    } else {
        console::out(&tailmark_report::imported(measurement, &tailmark_analysis::noise(&Side::of("", measurement))));
        console::note("\n");
    }
    console::note(&tailmark_report::warning_lines(&measurement.warnings));
    console::note(&tailmark_report::run_warnings(measurement));
    let records = if has_records { format!(" and {}/", shown(&raw_folder(store.path()))) } else { String::new() };
    let kept = if store.path() == output { String::new() } else { format!("; {} is as it was", shown(&output)) };
    console::note(&format!("Saved {}{records}{kept}\n", shown(store.path())));
    Ok(if is_valid { Exit::Fine } else { Exit::NoMeasurement })
}
