//! A study's keys as flags of the commands that it runs.

use clap::{ArgMatches, Command};
use tailmark::spec::{GuardSpec, JUDGED, LauncherSpec, LoadSpec, NoteSpec, TargetSpec, VerdictSpec};
use tailmark_core::Slo;
use tailmark_util::shell::placeholders;
use tailmark_util::text::printable;

use super::document::{ConfigError, Table};
use crate::config::layers::find;
pub use crate::config::layers::{Setting, Settings, flags_of, keys, takes};

/// They may name what `setup` hands back.
pub const FILLED: [&str; 8] = ["url", "model", "header", "api-key", "proxy", "metrics-url", "dcgm-url", "gpu-command"];

tailmark::spec! {
    /// The flags of `run` that make sense for one run of a study.
    pub struct RunFlags {
        target: TargetSpec;
        load: LoadSpec;
        guards: GuardSpec;
        /// Limits that the runs must show to be met, as in ttft_p99:2s,tpot_p99:50ms
        slo: Option<Slo> = key(Own, Harmless).value("LIMITS").group(JUDGED).heading("Outcome").table_joint(":");
        notes: NoteSpec;
        verdict: VerdictSpec;
        launcher: LauncherSpec;
    }
}

impl RunFlags {
    pub fn command() -> Command {
        flags_of::<Self>()
    }
}

impl Settings {
    /// All that is left of `table`, and of its own `run` table.
    pub fn of(mut table: Table, command: &Command) -> Result<Self, ConfigError> {
        let mut settings = table.get("run", |run| Self::of(run.table()?, command))?.unwrap_or_default();
        let advice = "the keys here are this table's own, and the flags of the command that it runs";
        for entry in table.rest() {
            settings.0.push(Setting::of(entry, command)?.ok_or_else(|| table.unknown(entry, &keys(command), advice))?);
        }
        Ok(settings)
    }

    /// From the words of a command line.
    pub fn of_words(words: &[String], line: usize, command: &Command) -> Result<Self, ConfigError> {
        let (mut settings, mut words) = (Vec::new(), words.iter());
        while let Some(word) = words.next() {
            let (name, value) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
            let arg = name.strip_prefix("--").and_then(|flag| find(command, flag));
            let arg =
                arg.ok_or_else(|| ConfigError::at(line, format!("command: it has no flag '{}'", printable(name, 60))))?;
            let value =
                arg.get_action().takes_values().then(|| value.or_else(|| Some(words.next()?)).unwrap_or("").into());
            settings.push(Setting { flag: name[2..].into(), values: value.map(|value| vec![value]), line });
        }
        Ok(Self(settings))
    }

    pub fn arguments(&self, value_of: &dyn Fn(&str) -> String) -> Vec<String> {
        self.words_with(&|flag, value| match flag {
            "gpu-command" => placeholders::fill_command(value, value_of),
            flag if FILLED.contains(&flag) => placeholders::fill(value, value_of),
            _ => value.into(),
        })
    }

    pub fn matches(&self, command: Command, value_of: &dyn Fn(&str) -> String) -> Result<ArgMatches, ConfigError> {
        command
            .no_binary_name(true)
            .try_get_matches_from(self.arguments(value_of))
            .map_err(|error| self.explain(&error))
    }

    pub fn run_flags(&self, value_of: &dyn Fn(&str) -> String) -> Result<RunFlags, ConfigError> {
        let matches = self.matches(RunFlags::command(), value_of)?;
        clap::FromArgMatches::from_arg_matches(&matches)
            .map(|flags: crate::flags::Flags<_>| flags.spec)
            .map_err(|error| self.explain(&error))
    }
}
