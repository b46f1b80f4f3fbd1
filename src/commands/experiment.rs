//! `tailmark experiment`

use std::io::Write;
use std::path::{Path, PathBuf};

use tailmark::experiment::JobKeys;
use tailmark::spec::{Key, Settings, Spec};
use tailmark::{Error, ExperimentSpec, Runner};
use tailmark_report as view;
use tailmark_util::file::{FileError, shown};

use crate::exit::{self, CliError, Outcome};
use crate::{console, progress};

tailmark::spec! {
    pub struct Args with adjusted {
        /// The experiment's file
        file: Option<PathBuf> = key(CommandLine, Harmless).positional().value("FILE.toml").required_unless(&["arm"]);
        /// An arm, instead of a file: a running server's URL, or a command containing {port}. The first is the baseline; the flags of `run` apply to all
        arm: Vec<String> = key(Own, StartsProgram).value("NAME=COMMAND|URL").conflicts(&["file"]);
        /// The result's file; its records and logs go in NAME.raw/ [default: the experiment's name, with .json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json");
        /// Continue the result at --output from its first missing run
        resume: bool = key(OneCall, Harmless);
        /// Run only this stage
        stage: Vec<String> = key(Own, Harmless).value("NAME");
        /// Print the schedule, the time and the cost, and start nothing
        dry_run: bool = key(CommandLine, Harmless);
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
        run: JobKeys;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        // Arms say where their servers are.
        "url" | "sim" => key.optional().hidden(),
        _ => key,
    }
}

tailmark::spec! {
    pub struct InitArgs {
        /// The file to write, or - for standard output
        file: PathBuf = key(CommandLine, Harmless).positional().value("FILE.toml").default("experiment.toml");
    }
}

pub fn init(InitArgs { file: path }: &InitArgs) -> Outcome {
    if path == Path::new("-") {
        console::out(ExperimentSpec::TEMPLATE);
        return Ok(());
    }
    let written =
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(ExperimentSpec::TEMPLATE.as_bytes()));
    written.map_err(|error| FileError::new(path, format!("can't be written: {error}; give another name")))?;
    console::note(format!("Wrote {0}. Edit it, then try: tailmark experiment {0} --dry-run\n", shown(path)));
    Ok(())
}

pub fn run(args: &Args, given: &Settings) -> Outcome {
    let events = progress::events();
    let runner = Runner::new(spec(args, given)?).with_events(events);
    if args.dry_run {
        let dry_run = runner.dry_run()?;
        let text = || view::experiment::dry_run(&dry_run.plan, progress::experiment_notes(&dry_run));
        console::answer(args.json, &dry_run.plan, text, &dry_run.warnings);
        return Ok(());
    }
    let finished = runner.finish()?;
    let result = &finished.result;
    let text = || view::experiment::result(result, args.run.verdict.all_metrics);
    console::result(args.json, result, text, view::experiment::warnings(result));
    if let Some(saved) = finished.saved {
        let saved =
            saved.map_err(|error| Error::no_measurement(format!("{}; then continue with --resume", error.cause)))?;
        console::saved(&saved, if result.partial { "; --resume continues it" } else { "" });
    }
    exit::conclude(&finished.outcome)
}

fn spec(args: &Args, given: &Settings) -> Result<ExperimentSpec, CliError> {
    let of_run = given.only(|flag| flag != "dry-run" && JobKeys::keys().has(flag));
    let spec = match (&args.file, of_run.0.first()) {
        (None, _) => ExperimentSpec::from_arms(&args.arm, &of_run)?,
        (Some(file), None) => ExperimentSpec::from_file(file)?,
        (Some(_), Some(setting)) => {
            let advice =
                format!("an experiment's file holds all its settings, so put {} under [run] there", setting.key());
            return Err(CliError::usage(format!("--{}: {advice}", setting.flag)));
        }
    };
    let spec = spec.resume(args.resume).only_stages(args.stage.clone());
    Ok(args.output.iter().fold(spec, ExperimentSpec::output))
}
