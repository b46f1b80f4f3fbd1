//! Settings from `tailmark.toml`, which become flags of the command line.

pub mod document;
mod file;
pub mod layers;
mod merge;
#[cfg(test)]
mod tests;
mod trust;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, FromArgMatches};
use tailmark_util::file::read_text;
use tailmark_util::redact;
use tailmark_util::text::printable;

use self::document::ConfigError;
use self::file::File;
use self::layers::{Setting, Settings};
use self::merge::Merged;
use crate::console;
use crate::exit::CliError;

const DEFAULT_NAME: &str = "tailmark.toml";
const HEADING: &str = "Settings file";

#[derive(clap::Args)]
pub struct ConfigFlags {
    /// Take settings from this file; flags win over them [default: tailmark.toml, if the working folder has one]
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    config: Option<PathBuf>,
    /// Take settings from no file
    #[arg(long, global = true, conflicts_with = "config", help_heading = HEADING)]
    no_config: bool,
}

/// The command that was asked for.
struct Asked<'a> {
    /// As in `corpus stats`.
    path: Vec<&'a str>,
    command: &'a Command,
    matches: &'a ArgMatches,
}

/// A command line, with a file's settings. Help and bad usage end the process, as they do in clap.
pub fn parse<T: FromArgMatches>(cli: Command, words: &[OsString]) -> Result<T, CliError> {
    let alone = match cli.clone().try_get_matches_from(words) {
        Err(error) if !is_incomplete(&error) => error.exit(),
        alone => alone,
    };
    let partial = alone.as_ref().cloned().or_else(|_| cli.clone().ignore_errors(true).try_get_matches_from(words));
    let partial = partial.unwrap_or_else(|error| error.exit());
    let (flags, asked) = (ConfigFlags::from_arg_matches(&partial).map_err(CliError::usage)?, Asked::of(&cli, &partial));
    let matches = match flags.file_for(&asked)? {
        Some(path) => with_file(&cli, words, &asked, path, flags.config.is_some())?,
        None => alone.unwrap_or_else(|error| error.exit()),
    };
    T::from_arg_matches(&matches).map_err(CliError::usage)
}

/// Checks all of a file's `text`.
pub fn vet(text: &str, cli: &Command) -> Result<(), ConfigError> {
    File::parse(text, Path::new(""), cli).map(drop)
}

/// Another layer may have what is missing.
fn is_incomplete(error: &clap::Error) -> bool {
    error.kind() == ErrorKind::MissingRequiredArgument
}

fn with_file(
    cli: &Command,
    words: &[OsString],
    asked: &Asked,
    path: &Path,
    is_named: bool,
) -> Result<ArgMatches, CliError> {
    let name = printable(&path.to_string_lossy(), 400);
    let locate = |ConfigError { line, message }| {
        let place = line.map(|line| format!(", line {line}")).unwrap_or_default();
        CliError::usage(format!("{name}{place}: {message}"))
    };
    let file = File::parse(&read_text(path)?, path.parent().unwrap_or(Path::new("")), cli).map_err(locate)?;
    let given = asked.given();
    let Merged { taken, left_out } = merge::merge(&file, &given, asked, cli);
    if !is_named {
        trust::require_harmless(&taken, &given).map_err(locate)?;
    }

    if !taken.0.is_empty() {
        let flags = printable(&redact::arguments(taken.words()).text, 4000);
        console::note(&format!("Settings from {name}: {flags}\n"));
    } else if is_named {
        console::note(&format!("{name} adds no setting to this command.\n"));
    }
    if !left_out.is_empty() {
        console::note(&format!("Left out of {name}: {}\n", left_out.join("; ")));
    }

    let words = spelled_out(words, asked.path.len(), &taken);
    tailmark_host::system::record_arguments(
        words[1..].iter().map(|word| word.to_string_lossy().into_owned()).collect(),
    );
    cli.clone().try_get_matches_from(words).map_err(|error| match is_incomplete(&error) {
        true => error.exit(),
        false => locate(taken.explain(&error)),
    })
}

/// A command line that does the same in any folder. `depth` words name the command.
fn spelled_out(words: &[OsString], depth: usize, taken: &Settings) -> Vec<OsString> {
    let (mut kept, mut words) = (Vec::new(), words.iter().cloned());
    while let Some(word) = words.next() {
        if word == "--config" {
            words.next();
        } else if word == "--" {
            kept.extend([word].into_iter().chain(words.by_ref()));
        } else if !word.as_encoded_bytes().starts_with(b"--config=") {
            kept.push(word);
        }
    }
    let after_command = (1 + depth).min(kept.len());
    let added = taken.words().into_iter().chain(["--no-config".into()]).map(OsString::from);
    kept.splice(after_command..after_command, added);
    kept
}

impl ConfigFlags {
    fn file_for(&self, asked: &Asked) -> Result<Option<&Path>, CliError> {
        let is_study = asked.path == ["experiment"] && asked.matches.contains_id("file");
        let usual = Path::new(DEFAULT_NAME);
        match self.config.as_deref() {
            _ if self.no_config => Ok(None),
            Some(_) if is_study => Err(CliError::usage(
                "--config: a study's file is its whole record, so put the settings under [run] there",
            )),
            _ if is_study || !asked.command.get_arguments().any(file::may_set) => Ok(None),
            named => Ok(named.or((usual.exists() || usual.is_symlink()).then_some(usual))),
        }
    }
}

impl<'a> Asked<'a> {
    fn of(cli: &'a Command, matches: &'a ArgMatches) -> Self {
        let mut asked = Self { path: Vec::new(), command: cli, matches };
        while let Some((name, matches)) = asked.matches.subcommand()
            && let Some(command) = asked.command.find_subcommand(name)
        {
            asked.path.push(command.get_name());
            (asked.command, asked.matches) = (command, matches);
        }
        asked
    }

    /// The flags of the command line.
    fn given(&self) -> Settings {
        let setting = |arg: &Arg| {
            let id = arg.get_id().as_str();
            let is_given = self.matches.value_source(id) == Some(ValueSource::CommandLine);
            let raw = self.matches.get_raw(id).filter(|_| is_given)?.map(|value| value.to_string_lossy().into_owned());
            let values = arg.get_action().takes_values().then(|| raw.collect());
            Some(Setting { flag: arg.get_long()?.into(), values, line: merge::NO_LINE })
        };
        Settings(self.command.get_arguments().filter_map(setting).collect())
    }
}
