//! What a `tailmark.toml` holds: shared keys, and a table for each command. All of it is checked, whatever is run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Arg, Command, ValueHint};

use super::document::{self, ConfigError, Entry, Table};
use super::layers::{Setting, Settings, find, keys, takes};

/// These say what one call reads, writes or does, and would be wrong for the next.
const OF_ONE_CALL: [&str; 6] = ["dry-run", "output", "json", "resume", "rescore", "file"];

#[derive(Default)]
pub struct File {
    /// Flags of `run`.
    pub shared: Settings,
    /// By command, as in `corpus.stats`.
    pub tables: BTreeMap<String, Settings>,
}

pub fn may_set(arg: &Arg) -> bool {
    !arg.is_global_set() && arg.get_long().is_some_and(|flag| !OF_ONE_CALL.contains(&flag))
}

/// The command whose flags the shared keys are.
pub fn run_of(cli: &Command) -> &Command {
    cli.find_subcommand("run").expect("`run` is a command")
}

impl File {
    /// Paths in it start from `folder`.
    pub fn parse(text: &str, folder: &Path, cli: &Command) -> Result<Self, ConfigError> {
        let table = document::parse(&text.replace("\r\n", "\n").replace('\r', "\n"))?;
        let mut file = Self::default();
        file.shared = file.read(&table, "", cli, run_of(cli), folder)?;
        file.require_sound_removals(cli)?;
        Ok(file)
    }

    /// `warmup = false` would leave the usual warm-up on, which is the opposite of what it seems to say.
    fn require_sound_removals(&self, cli: &Command) -> Result<(), ConfigError> {
        let command_of = |name: &str| name.split('.').try_fold(cli, |parent, name| parent.find_subcommand(name));
        let tables = self.tables.iter().filter_map(|(name, own)| Some((own, command_of(name)?)));
        for (settings, command) in [(&self.shared, run_of(cli))].into_iter().chain(tables) {
            let is_idle = |setting: &&Setting| {
                setting.is_off()
                    && find(command, &setting.flag).is_some_and(|arg| arg.get_action().takes_values())
                    && self.shared.get(&setting.flag).is_none_or(Setting::is_off)
            };
            if let Some(setting) = settings.0.iter().find(is_idle) {
                let advice = "it would leave the default on; give a value, or remove the line";
                let message = format!("{}: there is no shared key to take away, so {advice}", setting.key());
                return Err(ConfigError::at(setting.line, message));
            }
        }
        Ok(())
    }

    /// Gives `table`'s flags of `command`, and keeps the tables that it has for the commands of `parent`.
    fn read(
        &mut self,
        table: &Table,
        prefix: &str,
        parent: &Command,
        command: &Command,
        folder: &Path,
    ) -> Result<Settings, ConfigError> {
        let mut settings = Settings::default();
        for entry in table.rest() {
            // `corpus`, `compare` and `sim` are flags too.
            if let Some(inner) = parent.find_subcommand(&entry.key).filter(|_| entry.value.is_table()) {
                let name = format!("{prefix}{}", entry.key);
                let own = self.read(&entry.table()?, &format!("{name}."), inner, inner, folder)?;
                self.tables.insert(name, own);
                continue;
            }
            let setting = Setting::of(entry, command)?.ok_or_else(|| unknown(table, entry, prefix, parent, command))?;
            let arg = find(command, &setting.flag).filter(|arg| may_set(arg));
            let arg =
                arg.ok_or_else(|| entry.problem(format!("this is for the command line, as --{}", setting.flag)))?;
            if let Some(earlier) = settings.get(&setting.flag) {
                return Err(entry.problem(format!("line {} sets --{} too; keep one", earlier.line, setting.flag)));
            }
            let values = setting.values.map(|values| values.into_iter().map(|it| placed(it, arg, folder)).collect());
            settings.0.push(Setting { values, ..setting });
        }
        let words = settings.words();
        match (!words.is_empty()).then(|| command.clone().no_binary_name(true).try_get_matches_from(words)) {
            Some(Err(error)) if !super::is_incomplete(&error) => Err(settings.explain(&error)),
            _ => Ok(settings),
        }
    }
}

fn unknown(table: &Table, entry: &Entry, prefix: &str, parent: &Command, command: &Command) -> ConfigError {
    let owners = tables_with(&entry.key.replace('_', "-"), prefix, parent);
    if !owners.is_empty() {
        return entry.problem(format!("put this under {}", owners.join(" or ")));
    }
    let tables = parent.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name().to_string());
    let known: Vec<_> = if entry.value.is_table() { tables.chain(keys(command)).collect() } else { keys(command) };
    let advice = match prefix.trim_end_matches('.').replace('.', " ") {
        name if name.is_empty() => "the keys here are the flags of `run`, and a table for each command".into(),
        name => format!("the keys here are the flags of `tailmark {name}`"),
    };
    table.unknown(entry, &known, &advice)
}

fn tables_with(flag: &str, prefix: &str, parent: &Command) -> Vec<String> {
    let of_command = |command: &Command| {
        let name = format!("{prefix}{}", command.get_name());
        let below = tables_with(flag, &format!("{name}."), command);
        takes(command, flag).then(|| format!("[{name}]")).into_iter().chain(below)
    };
    parent.get_subcommands().flat_map(of_command).collect()
}

/// A path as the working folder sees it. No shell has read it, so `~/` is expanded here.
fn placed(value: String, arg: &Arg, folder: &Path) -> String {
    let at_home = value.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path: PathBuf = at_home.unwrap_or_else(|| folder.join(&value));
    let is_path = match arg.get_long() {
        Some("corpus") => value != "-" && !value.contains("://"),
        // These take names too.
        Some("tokenizer" | "sim") => path.exists(),
        _ => arg.get_value_hint() == ValueHint::AnyPath,
    };
    if is_path && !value.is_empty() { path.to_string_lossy().into_owned() } else { value }
}
