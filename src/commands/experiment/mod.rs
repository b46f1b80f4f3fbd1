//! `tailmark experiment`

mod answers;
mod arms;
mod file;
mod host;
mod inline;
mod local_env;
mod outcome;
mod predictions;
mod registration;
mod resolve;
pub mod schema;
mod secrets;
mod server;
mod settings;
mod stages;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tailmark::experiment::{amend, conduct, itinerary, judge, register};
use tailmark::spec::Key;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::experiment::Experiment;
use tailmark_core::{Environment, Warning, WarningCode};
use tailmark_host::process::DirLock;
use tailmark_host::system::ProvenanceInputs;
use tailmark_store::files::{AnyResult, parse_result, raw_folder};
use tailmark_util::file::{FileError, read_text, write_json};
use tailmark_util::text::printable;
use tailmark_util::{hash, redact};

use self::file::File;
use self::local_env::LocalEnv;
use self::resolve::ResolvedExperiment;
use crate::config::document::{self, ConfigError};
use crate::console;
use crate::exit::{CliError, Exit, Outcome};
use crate::flags::Flags;
use crate::signals::Signals;

const TEMPLATE: &str = include_str!("../../../examples/experiment.toml");
/// For the servers and the teardown of a study that was killed.
const REAP_TIMEOUT: Duration = Duration::from_secs(15 * 60);

tailmark::spec! {
    pub struct Args with adjusted {
        /// The study
        file: Option<PathBuf> = key(CommandLine, Harmless).positional().value("FILE.toml").required_unless(&["arm"]);
        /// In place of a file, with the flags of `run`: a running server's URL, or a command with {port} in it. The first is the baseline
        arm: Vec<String> = key(Own, StartsProgram).value("NAME=COMMAND|URL").conflicts(&["file"]);
        /// The result's file; its records and logs go in NAME.raw/ [default: the study's name, with .json]
        output: Option<PathBuf> = key(CommandLine, Harmless).short('o').value("NAME.json");
        /// Go on with the result at --output, from its first missing run
        resume: bool = key(OneCall, Harmless);
        /// Run only this stage
        stage: Vec<String> = key(Own, Harmless).value("NAME");
        /// Print the schedule, the time and the cost, and start nothing
        dry_run: bool = key(CommandLine, Harmless);
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
        run: settings::RunFlags;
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
        /// - for standard output
        file: PathBuf = key(CommandLine, Harmless).positional().value("FILE.toml").default("experiment.toml");
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 400)
}

pub fn init(InitArgs { file: path }: &InitArgs) -> Outcome {
    if path == Path::new("-") {
        console::out(TEMPLATE);
        return Ok(Exit::Fine);
    }
    let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(TEMPLATE.as_bytes()));
    written.map_err(|error| FileError::new(path, format!("can't be written: {error}; give another name")))?;
    console::note(&format!("Wrote {0}. Edit it, then try: tailmark experiment {0} --dry-run\n", shown(path)));
    Ok(Exit::Fine)
}

/// The text, and the hash of the file's bytes.
fn read(path: &Path) -> Result<(String, String), CliError> {
    let text = read_text(path)?;
    let of_bytes = path.is_file().then(|| tailmark_host::system::hash_file(path)).transpose()?;
    let sha256 = of_bytes.map_or_else(|| hash::sha256(&text), |file| file.sha256);
    Ok((text.replace("\r\n", "\n").replace('\r', "\n"), sha256))
}

/// The schedule of the study in `text`, without its sealed predictions.
pub fn vet(text: &str) -> Result<String, ConfigError> {
    let design = ResolvedExperiment::new(File::parse(text)?, secrets::take(text).0, hash::sha256(text), &[])?;
    Ok(tailmark_report::itinerary(&itinerary(&design.study, design.file.boot_time), true))
}

pub fn run(args: &Flags<Args>) -> Outcome {
    let passed = inline::run_table(&args.given);
    let signals = Signals::listen();
    let absolute = |path: &Path| std::path::absolute(path).map_err(|error| FileError::new(path, error));
    let (path, name) =
        (args.file.as_deref().map(absolute).transpose()?, args.file.as_deref().map_or("--arm".into(), shown));
    let (text, sha256) = match (&args.file, passed.keys().next()) {
        (Some(_), Some(key)) => {
            let flag = key.replace('_', "-");
            return Err(CliError::usage(format!(
                "--{flag}: the file is the study's whole record, so put {key} under [run] there"
            )));
        }
        (Some(file), None) => read(file)?,
        (None, _) => inline::file(&args.arm, &passed).map(|text| (text.clone(), hash::sha256(text)))?,
    };
    let stem = path.as_deref().and_then(Path::file_name).map_or("experiment".into(), PathBuf::from);
    let given = args.output.clone().unwrap_or_else(|| stem.with_extension("json"));
    let output = absolute(&given)?;
    // Paths in the file, and its commands, start from its own folder.
    if let Some(folder) = path.as_deref().filter(|path| path.is_file()).and_then(Path::parent) {
        std::env::set_current_dir(folder).map_err(|error| FileError::new(folder, error))?;
    }
    let (public_text, secrets) = secrets::take(&text);
    let locate = |ConfigError { line, message }| {
        let place = line.filter(|_| path.is_some()).map(|line| format!(", line {line}")).unwrap_or_default();
        CliError::usage(redact::hide(&format!("{name}{place}: {message}"), &secrets))
    };
    let mut design = File::parse(&text)
        .and_then(|file| ResolvedExperiment::new(file, public_text, sha256, &args.stage))
        .map_err(locate)?;
    let begun = (args.resume && output.exists()).then(|| stored(&output)).transpose()?;
    predictions::seal(&mut design, begun.as_ref()).map_err(locate)?;
    let plan = itinerary(&design.study, design.file.boot_time);
    if args.dry_run {
        console::answer(
            args.json,
            &plan,
            || design.outlook.clone() + &tailmark_report::itinerary(&plan, true),
            &design.warnings,
        );
        return Ok(Exit::Fine);
    }

    let reserved = super::saving::reserve(Some(&output), ResultKind::Experiment)?;
    if reserved.is_taken() != args.resume {
        return Err(CliError::usage(match args.resume {
            true => format!("--resume: there is no {}; give the study's --output", shown(&given)),
            false => format!("{} exists; go on with it by --resume, or give another --output", shown(&given)),
        }));
    }
    let _claim = claim(&output)?;
    let mut result = if args.resume { resume(&output, &design)? } else { begin(&design) };
    console::note(&(tailmark_report::itinerary(&plan, false) + &design.outlook));
    signals.defer();
    conduct(&design.study, &mut LocalEnv::new(&design, &signals, &output, secrets), &mut result);
    if path
        .filter(|path| path.is_file())
        .is_some_and(|path| read(&path).is_ok_and(|(_, now)| now != design.study.registration.sha256))
    {
        let message =
            "the file was changed while the study ran, which had no effect; --resume records that as an amendment";
        result.warnings.push(Warning::new(WarningCode::Amended, message));
    }
    judge(&design.study, &mut result, Some(&output));
    let saved = write_json(&output, &result);
    console::note("\n");
    console::answer(args.json, &result, || tailmark_report::experiment(&result, args.run.verdict.all_metrics), &[]);
    console::note(&format!("\n{}", tailmark_report::experiment_warnings(&result)));
    saved.map_err(|error| CliError::no_measurement(format!("{error}; then go on with --resume")))?;
    let rest = if result.partial { "; --resume goes on with it" } else { "" };
    console::note(&format!("Saved {} and {}/{rest}\n", shown(&given), shown(&raw_folder(&given))));
    outcome::of(&result, design.when_undecided)
}

fn claim(output: &Path) -> Result<DirLock, CliError> {
    let (began, mut has_told) = (Instant::now(), false);
    let goes_on = || {
        if !std::mem::replace(&mut has_told, true) {
            console::note("Waiting for the end of what the study had started before\n");
        }
        began.elapsed() < REAP_TIMEOUT
    };
    DirLock::take(&raw_folder(output), goes_on).map_err(CliError::usage)
}

fn begin(design: &ResolvedExperiment) -> Experiment {
    let mut environment = Environment::default();
    // Only another machine can fail to answer, and none is asked.
    let _ = ProvenanceInputs::default().fill(&mut environment);
    let first = design.recipes.iter().flatten().next().and_then(|recipe| recipe.settings.get("salt"));
    let fixed = first.and_then(|setting| setting.values.as_ref()?.first()?.parse().ok());
    register(&design.study, environment, fixed.unwrap_or_else(tailmark::spec::fresh_salt))
}

fn resume(output: &Path, design: &ResolvedExperiment) -> Result<Experiment, CliError> {
    let mut result = stored(output)?;
    amend(&mut result, &design.study.registration);
    Ok(result)
}

fn stored(output: &Path) -> Result<Experiment, CliError> {
    match parse_result(&read_text(output)?).map_err(|problem| FileError::new(output, problem))? {
        AnyResult::Experiment(result) => Ok(*result),
        _ => Err(FileError::new(output, "is no study, so there is nothing to resume").into()),
    }
}
