//! A study given on the command line, turned into the file that it stands for.

use clap::builder::Resettable;
use clap::{ArgMatches, Command, CommandFactory};
use toml::{Table, Value};

use super::settings::RunFlags;
use crate::config::layers::given_value;
use crate::exit::CliError;

/// The flags of `run` that were given, as the keys of `[run]`.
pub struct InlineRunArgs(pub Table);

fn passed_on() -> Vec<clap::Arg> {
    let run = RunFlags::command();
    run.get_arguments().filter(|arg| arg.get_id() != "dry_run").cloned().collect()
}

impl clap::Args for InlineRunArgs {
    fn augment_args(command: Command) -> Command {
        // Arms say where their servers are.
        let optional = |arg: clap::Arg| {
            let is_of_arms = ["url", "sim"].contains(&arg.get_id().as_str());
            arg.required_unless_present(Resettable::<clap::Id>::Reset).hide(is_of_arms)
        };
        command.args(passed_on().into_iter().map(optional))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for InlineRunArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let entry = |arg: &clap::Arg| Some((arg.get_long()?.replace('-', "_"), given_value(arg, matches)?));
        Ok(Self(passed_on().iter().filter_map(entry).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|passed| *self = passed)
    }
}

pub fn file(arms: &[String], passed: &InlineRunArgs) -> Result<String, CliError> {
    let arm = |text: &String| {
        let is_name = |name: &str| !name.is_empty() && !name.contains([' ', '/']);
        let (name, server) =
            text.split_once('=').filter(|(name, server)| is_name(name) && !server.trim().is_empty())?;
        let is_url = ["http://", "https://"].iter().any(|scheme| server.to_lowercase().starts_with(scheme));
        let entries = [("name", name), (if is_url { "url" } else { "command" }, server)];
        Some(Value::Table(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    };
    let advice = "--arm takes NAME=URL, or NAME=COMMAND with {port} in it";
    let arms = arms.iter().map(arm).collect::<Option<Vec<_>>>().ok_or_else(|| CliError::usage(advice))?;
    Ok(Table::from_iter([("run".into(), passed.0.clone().into()), ("arm".into(), arms.into())]).to_string())
}
