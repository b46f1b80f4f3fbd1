//! `tailmark sim fit`

mod calibrate;
mod inputs;

use std::path::{Path, PathBuf};

use tailmark::spec::{GuardSpec, Key, Keys, Spec, TargetSpec};
use tailmark_analysis::result::fit::{FitCheck, FitSplit};
use tailmark_core::WarningCode;
use tailmark_sim::{Profile, ProfileError};
use tailmark_store::files::{Output, OutputKind, PROFILE_HEADING};
use tailmark_util::text::counted;

use self::calibrate::CalibrationFlags;
use self::inputs::{observe, read, require_alike, started_at};
use crate::commands::compare::name_of;
use crate::commands::saving::reserve;
use crate::console;
use crate::exit::{CliError, Exit, Outcome};

const HOPELESS_ERROR: f64 = 0.5;

tailmark::spec! {
    pub struct Args with adjusted {
        /// Results of one model on one kind of machine: of `run`, `sweep` or `experiment`, folders of runs, or STUDY.json:ARM
        files: Vec<PathBuf> = key(CommandLine, Harmless).positional().value("FILE");
        /// A result that is not fitted, and shows the error on another load or setting; may be repeated
        check: Vec<PathBuf> = key(Own, Harmless).value("FILE");
        /// The profile's file; a calibration's results go in NAME.raw/
        output: PathBuf = key(CommandLine, Harmless).short('o').value("NAME.toml").default("profile.toml");
        /// Print one JSON document, and nothing else, on standard output
        json: bool = key(CommandLine, Harmless);
        calibration: CalibrationFlags;
        target: TargetSpec;
        guards: GuardSpec;
    }
}

fn adjusted(key: Key) -> Key {
    match key.flag {
        "url" => key
            .required_unless(&["sim", "files"])
            .help("Measure this server under seven short loads, in place of stored results"),
        "sim" => key.hidden(),
        "files" => {
            let of_calibration = [CalibrationFlags::keys(), TargetSpec::keys(), GuardSpec::keys()];
            let flags = of_calibration.into_iter().flat_map(Keys::flags).map(|key| key.flag);
            key.conflicts(&flags.filter(|flag| *flag != "set").collect::<Vec<_>>())
        }
        "set" => key
            .conflicts(&[])
            .help("A setting that the server has and does not show, as in max_num_seqs=32; or a cost to hold fixed"),
        _ => key,
    }
}

fn reserve_profile(output: &Path) -> Result<Output, CliError> {
    if !output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
        return Err(CliError::usage(format!("--output: a profile is TOML, so end {} in .toml", name_of(output))));
    }
    Ok(reserve(Some(output), OutputKind::Profile)?)
}

pub fn run(args: &Args) -> Outcome {
    let output = reserve_profile(&args.output)?;
    let given = &args.target.set;
    // Whether they suit each other depends on the server's own.
    if let Err(error @ ProfileError::Setting(..)) = Profile::open("default", given) {
        return Err(error.into());
    }
    let mut warnings = Vec::new();
    let (mut fitted, mut checks) = (read(&args.files, &mut warnings)?, read(&args.check, &mut warnings)?);
    if args.files.is_empty() {
        let Some(mut measured) = args.calibration.measure(args, &mut warnings)? else { return Ok(Exit::Fine) };
        checks.extend(measured.pop());
        fitted = measured;
    }
    require_alike(&fitted, &checks)?;
    let (observations, checks) = (observe(&fitted, given, &mut warnings)?, observe(&checks, given, &mut warnings)?);
    let began = match args.files.is_empty() {
        true => Some(jiff::Timestamp::now()),
        false => args.files.iter().filter_map(|path| started_at(path)).min(),
    };
    if !observations.is_empty() {
        let loads = counted(observations.len() as u64, "load");
        console::note(&format!("Fitting the simulator to {loads}.\n"));
    }
    let Some((profile, mut fit)) =
        tailmark::fit::fit(&observations, &checks, began.map(|it| it.strftime("%F").to_string()))
    else {
        let why = warnings
            .iter()
            .find(|it| matches!(it.code, WarningCode::Partial | WarningCode::RunsLeftOut))
            .map_or("", |it| &it.message);
        return Err(CliError::no_measurement(format!("there is nothing to fit: {why}")));
    };
    let is_lost =
        |it: &&FitCheck| it.role == FitSplit::Fitted && it.metrics.iter().all(|it| it.error.abs() > HOPELESS_ERROR);
    if let Some(trial) = fit.trials.iter().find(is_lost) {
        let load = &trial.load;
        return Err(CliError::no_measurement(format!(
            "no costs bring the simulator near {load}; add lighter loads, or leave it out"
        )));
    }
    fit.warnings.splice(..0, warnings);
    let saved = crate::commands::report::write(output.path(), &format!("{PROFILE_HEADING}\n{}", profile.to_toml()));
    console::answer(args.json, &fit, || tailmark_report::fit(&fit), &fit.warnings);
    console::note(&saved?);
    Ok(Exit::Fine)
}
