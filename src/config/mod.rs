//! Calls the command that was asked for, with its flags and the settings of a `tailmark.toml`.

#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{ArgMatches, Command, FromArgMatches};
use tailmark::config::{ConfigFile, FILE_NAME, Merged};
use tailmark::spec::Settings;
use tailmark_util::file::read_text;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, redact};

use crate::exit::{CliError, Outcome};
use crate::subcommand::{Call, Subcommand};
use crate::{console, flags, progress, reply};

const HEADING: &str = "Settings file";

#[derive(clap::Args)]
pub struct ConfigFlags {
    /// Read settings from this file; flags override them [default: tailmark.toml, if the working folder has one]
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    config: Option<PathBuf>,
    /// Read no settings file
    #[arg(long, global = true, conflicts_with = "config", help_heading = HEADING)]
    no_config: bool,
    /// Print every table and warning, and a line for each run [env: TAILMARK_VERBOSE=1]
    #[arg(long, short, global = true, help_heading = "Output")]
    verbose: bool,
}

/// `turned_off` are switches that a file may not turn on, which no command line can say.
pub fn dispatch(cli: &Command, all: &[Subcommand], words: &[OsString], turned_off: &Settings) -> Outcome {
    let (matches, incomplete) = match cli.clone().try_get_matches_from(words) {
        // A file may have what is missing.
        Err(error) if error.kind() == ErrorKind::MissingRequiredArgument => {
            (cli.clone().ignore_errors(true).get_matches_from(words), Some(error))
        }
        parsed => (parsed.map_err(refuse)?, None),
    };
    let choice = ConfigFlags::from_arg_matches(&matches).map_err(CliError::usage)?;
    console::set_verbose(choice.verbose);
    let (command, matches) = asked(all, &matches).ok_or_else(|| CliError::usage("give a command"))?;
    let given = Settings([flags::given(command.keys, matches).0, turned_off.0.clone()].concat());
    let (mut of_file, mut recorded) = (Settings::default(), words.to_vec());
    if let Some(path) = choice.file_for(command, &given)? {
        of_file = take(path, choice.config.is_some(), (command, all), &given)?;
        recorded = spelled_out(words, command.name.split('.').count(), &of_file);
    }
    tailmark_host::system::record_arguments(recorded[1..].iter().map(|word| word.to_string_lossy().into()).collect());
    if let Some(error) = incomplete.filter(|_| of_file.0.is_empty()) {
        return Err(refuse(error));
    }
    let settings = Settings([of_file.0.clone(), given.0].concat());
    let missing = settings.missing(command.keys).join(", ");
    if !missing.is_empty() && !of_file.0.is_empty() {
        return Err(CliError::usage(format!("the following required arguments were not provided: {missing}")));
    }
    settings.value("max-time").and_then(|text| text.parse().ok()).into_iter().for_each(progress::set_max_time);
    reply::with(|reply| reply.settings = settings);
    (command.run)(&Call { cli, matches, of_file: &of_file })
}

/// Help and bad usage end the process, as they do in clap, unless a program waits for the reason.
fn refuse(error: clap::Error) -> CliError {
    reply::with(|_| ()).unwrap_or_else(|| error.exit());
    let text = error.to_string();
    CliError::usage(text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
}

/// The innermost command of a command line, and its arguments.
fn asked<'a>(all: &'a [Subcommand], matches: &'a ArgMatches) -> Option<(&'a Subcommand, &'a ArgMatches)> {
    let (names, matches): (Vec<_>, Vec<_>) =
        std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand()).unzip();
    all.iter().find(|it| it.name == names.join(".")).zip(matches.last().copied())
}

/// Paths in `text` start from `folder`.
pub fn parse_file(text: &str, folder: &Path, all: &[Subcommand]) -> Result<ConfigFile, ParseError> {
    ConfigFile::parse(text, folder, &all.iter().map(|it| (it.name, it.keys)).collect::<Vec<_>>())
}

/// What the file at `path` adds to the flags that were `given`. Says so on standard error.
fn take(
    path: &Path,
    is_named: bool,
    (command, all): (&Subcommand, &[Subcommand]),
    given: &Settings,
) -> Result<Settings, CliError> {
    let name = printable(&path.to_string_lossy(), 400);
    let locate = |error: ParseError| CliError::usage(format!("{name}{} {error}", error.line.map_or(':', |_| ',')));
    let file = parse_file(&read_text(path)?, path.parent().unwrap_or(Path::new("")), all).map_err(locate)?;
    let Merged { taken, left_out, distrust } = file.merge((command.name, command.keys), given);
    if let Some(error) = distrust.filter(|_| !is_named) {
        return Err(locate(error));
    }
    if !taken.0.is_empty() {
        let flags = printable(&redact::arguments(taken.words()).text, 4000);
        console::note(format!("Settings from {name}: {flags}\n"));
    } else if is_named {
        console::note(format!("{name} adds no setting to this command.\n"));
    }
    if !left_out.is_empty() {
        console::note(format!("Left out of {name}: {}\n", left_out.join("; ")));
    }
    // A shared key was checked only as `run`'s.
    taken.check(command.keys).map_err(locate)?;
    Ok(taken)
}

/// For the record: a command line that does the same in any folder. `depth` words name the command.
fn spelled_out(words: &[OsString], depth: usize, taken: &Settings) -> Vec<OsString> {
    let (mut kept, mut words) = (Vec::new(), words.iter().cloned());
    while let Some(word) = words.next() {
        if word == "--config" {
            words.next();
        } else if word == "--" {
            kept.extend([word].into_iter().chain(words.by_ref()));
        } else if !word.as_encoded_bytes().starts_with(b"--config=") && word != "--verbose" && word != "-v" {
            kept.push(word);
        }
    }
    let after_command = (1 + depth).min(kept.len());
    let added = taken.words().into_iter().chain(["--no-config".into()]).map(OsString::from);
    kept.splice(after_command..after_command, added);
    kept
}

impl ConfigFlags {
    fn file_for(&self, command: &Subcommand, given: &Settings) -> Result<Option<&Path>, CliError> {
        let has_own_file = command.name == "experiment" && given.sets("file");
        let default = Path::new(FILE_NAME);
        match self.config.as_deref() {
            _ if self.no_config => Ok(None),
            Some(_) if has_own_file => Err(CliError::usage(
                "--config: an experiment's file holds all its settings, so put these under [run] there",
            )),
            _ if has_own_file || !command.keys.iter().any(|key| key.scope.is_configurable()) => Ok(None),
            named => Ok(named.or((default.exists() || default.is_symlink()).then_some(default))),
        }
    }
}
