//! `tailmark call`: runs the command that a JSON request on standard input describes, for the Python package.
//!
//! The request becomes a command line inside this process. So it is checked and recorded as flags are, and no other
//! process can see its secrets. Standard output has the answer and its warnings, and standard error the progress.

#[cfg(test)]
mod python;

use std::ffi::OsString;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Command;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use signal_hook::consts::SIGTERM;
use tailmark::ReportSpec;
use tailmark::spec::{Keys, Setting, Settings, Spec};
use tailmark_util::file::write_text;
use tailmark_util::redact;
use tailmark_util::text::printable;

use crate::config;
use crate::exit::{self, CliError, Outcome};
use crate::reply::{self, Reply};
use crate::subcommand::Subcommand;

pub const COMMAND: &str = "call";

/// These read the results that they are given, and `report` draws the same.
const DRAWN_FROM_INPUTS: [&str; 4] = ["compare", "recover", "report", "show"];
const PARENT_CHECK_PERIOD: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    /// As in `corpus.stats`.
    command: String,
    settings: Map<String, Value>,
    /// Flags that every command takes, such as `--verbose`.
    #[serde(default)]
    flags: Vec<String>,
    /// Standard error is to get the live view, in place of a log's lines.
    #[serde(default)]
    frames: bool,
    /// The file that gets the [`Response`].
    response: PathBuf,
}

#[derive(Serialize)]
struct Response {
    exit_code: u8,
    /// Why it is not 0.
    reason: Option<String>,
    /// Those two are of a stored result, and the command itself succeeded.
    is_stored: bool,
    /// Those that standard output lacks.
    warnings: Vec<String>,
    /// What `--json` prints.
    data: Option<Box<RawValue>>,
    /// The file that the command wrote or showed.
    path: Option<String>,
    /// The settings with which `report` draws the result.
    report: Option<toml::Table>,
}

/// Ends with 0 if it could respond, whatever the command's own exit code.
pub fn serve(cli: &Command, all: &[Subcommand]) -> Outcome {
    stop_with_parent();
    let request: Request = serde_json::from_reader(std::io::stdin().lock())
        .map_err(|why| CliError::usage(format!("standard input has no request: {why}")))?;
    let command = all.iter().find(|it| it.name == request.command);
    let command =
        command.ok_or_else(|| CliError::usage(format!("no command '{}'", printable(&request.command, 60))))?;
    let (outcome, reply) = reply::collect(|| {
        reply::with(|reply| reply.wants_frames = request.frames);
        let settings = Settings::of_json(&request.settings, command.keys)?;
        let turned_off = Settings(settings.0.iter().filter(|it| it.is_off()).cloned().collect());
        config::dispatch(cli, all, &words(command, &settings, &request.flags), &turned_off)
    });
    let response = redact::json(&respond(command, outcome, reply)).map_err(CliError::usage)?;
    Ok(write_text(&request.response, &response)?)
}

/// A notebook's kernel may be killed, and load must not go on without it.
fn stop_with_parent() {
    let parent = parent_id();
    std::thread::spawn(move || {
        while parent_id() == parent {
            std::thread::sleep(PARENT_CHECK_PERIOD);
        }
        let _ = signal_hook::low_level::raise(SIGTERM);
    });
}

/// The values of the arguments that have no flag, in their order.
fn arguments(keys: &Keys, settings: &Settings) -> Vec<String> {
    let given = keys.iter().filter(|key| key.syntax.is_positional).filter_map(|key| settings.get(key.flag));
    given.flat_map(Setting::values).cloned().collect()
}

fn words(command: &Subcommand, settings: &Settings, flags: &[String]) -> Vec<OsString> {
    let arguments = arguments(command.keys, settings);
    let mut words: Vec<_> = ["tailmark"].into_iter().chain(command.name.split('.')).map(String::from).collect();
    words.extend(settings.only(|flag| command.keys.has(flag)).words());
    words.extend_from_slice(flags);
    words.extend(arguments.iter().any(|it| it.starts_with('-')).then(|| "--".into()));
    words.into_iter().chain(arguments).map(OsString::from).collect()
}

fn respond(command: &Subcommand, outcome: Outcome, reply: Reply) -> Response {
    let Reply { data, saved, stored_outcome, warnings, settings, .. } = reply;
    let stored = stored_outcome.as_ref().filter(|_| outcome.is_ok()).map(exit::conclude);
    let (exit_code, reason) = stored.as_ref().unwrap_or(&outcome).as_ref().err().map(CliError::code_and_reason).unzip();
    let saved = saved.map(|path| path.to_string_lossy().into_owned());
    let inputs = arguments(command.keys, &settings);
    let report = match &saved {
        Some(path) => Some(report_settings(vec![path.clone()], &Settings::default())),
        None => DRAWN_FROM_INPUTS.contains(&command.name).then(|| report_settings(inputs.clone(), &settings)),
    };
    let other_file = match command.keys.get("output") {
        Some(key) => settings.value("output").or(key.default),
        None => inputs.first().map(String::as_str).filter(|_| command.name != "compare" && report.is_some()),
    };
    // After a dry run or an error, a file of that name is an older one.
    let other_file =
        other_file.filter(|path| outcome.is_ok() && !settings.sets("dry-run") && Path::new(path).is_file());
    Response {
        exit_code: exit_code.unwrap_or(0),
        reason: reason.map(String::from),
        is_stored: stored.is_some(),
        warnings: warnings.into_iter().map(|warning| warning.message).collect(),
        data: data.and_then(|text| RawValue::from_string(text).ok()),
        path: saved.or(other_file.map(String::from)),
        report,
    }
}

fn report_settings(files: Vec<String>, settings: &Settings) -> toml::Table {
    let shared = settings.only(|flag| ReportSpec::keys().has(flag) && !["output", "format"].contains(&flag));
    let mut table = Settings(shared.active().cloned().collect()).to_table();
    table.insert("files".into(), files.into());
    table
}
