//! A file's keys as flags, in layers of which the later win.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command};

use super::document::{ConfigError, Entry};

/// A layer that sets one of these sets the whole shape.
pub const SHAPES: [&str; 4] = ["concurrency", "rate", "gated", "replay"];
pub const OF_THE_COMMAND_LINE: [&str; 3] = ["dry-run", "output", "json"];

#[derive(Clone)]
pub struct Setting {
    /// Without its dashes.
    pub flag: String,
    /// `None` for a switch. Empty to turn off what an earlier layer set.
    pub values: Option<Vec<String>>,
    pub line: usize,
}

#[derive(Clone, Default)]
pub struct Settings(pub Vec<Setting>);

pub fn find<'a>(command: &'a Command, flag: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| arg.get_long() == Some(flag))
}

pub fn takes(command: &Command, flag: &str) -> bool {
    find(command, flag).is_some()
}

pub fn flags_of<T: tailmark::spec::Spec>() -> Command {
    crate::flags::with_keys(Command::new("flags"), T::keys())
}

pub fn keys(command: &Command) -> Vec<String> {
    command.get_arguments().filter_map(Arg::get_long).map(|flag| flag.replace('-', "_")).collect()
}

impl Setting {
    pub fn new(flag: &str, value: impl Into<String>, line: usize) -> Self {
        Self { flag: flag.into(), values: Some(vec![value.into()]), line }
    }

    /// `None` where `command` has no such flag.
    pub fn of(entry: &Entry, command: &Command) -> Result<Option<Self>, ConfigError> {
        let flag = entry.key.replace('_', "-");
        let Some(arg) = [&flag, flag.trim_end_matches('s')].into_iter().find_map(|flag| find(command, flag)) else {
            return Ok(None);
        };
        let flag = arg.get_long().unwrap_or_default();
        if OF_THE_COMMAND_LINE.contains(&flag) {
            return Err(entry.problem(format!("this is for the command line, as --{flag}")));
        }
        let pairs = |joint: &str| {
            entry.table()?.rest().iter().map(|it| Ok(format!("{}{joint}{}", it.key, it.text()?))).collect()
        };
        let values: Result<Vec<_>, ConfigError> = match (flag, &entry.value) {
            _ if !arg.get_action().takes_values() => {
                return Ok(Some(Self {
                    flag: flag.into(),
                    values: (!entry.switch()?).then(Vec::new),
                    line: entry.line,
                }));
            }
            (_, toml::Value::Boolean(false)) => Ok(Vec::new()),
            ("extra-body", toml::Value::Table(fields)) => Ok(vec![serde_json::json!(fields).to_string()]),
            ("header", toml::Value::Table(_)) => pairs(": "),
            ("slo" | "fail-on-regression", toml::Value::Table(_)) => pairs(":"),
            (_, toml::Value::Table(_)) => pairs("="),
            _ => entry.items().iter().map(Entry::text).collect(),
        };
        let is_repeated = matches!(arg.get_action(), clap::ArgAction::Append);
        // With the space, [1, 500] is not taken for 1,500.
        let is_number = |value: &String| value.parse::<f64>().is_ok();
        let joined = |values: &[String]| match flag {
            "concurrency" | "rate" | "prompt-tokens" | "output-tokens" if values.iter().all(is_number) => {
                values.join(", ")
            }
            _ => values.join(","),
        };
        let values =
            values.map(|values| if is_repeated || values.is_empty() { values } else { vec![joined(&values)] })?;
        Ok(Some(Self { flag: flag.into(), values: Some(values), line: entry.line }))
    }

    pub fn is_off(&self) -> bool {
        self.values.as_ref().is_some_and(Vec::is_empty)
    }
}

impl Settings {
    /// With `later` in place of whatever it repeats or contradicts, and without what `command` does not take.
    pub fn under(mut self, later: &Self, command: &Command) -> Self {
        let clash = |a: &str, b: &str| {
            let conflicts = find(command, a).map(|arg| command.get_arg_conflicts_with(arg)).unwrap_or_default();
            conflicts.iter().any(|other| other.get_long() == Some(b))
        };
        let sets = |flags: &[&str]| later.0.iter().any(|new| !new.is_off() && flags.contains(&&*new.flag));
        let is_replaced = |old: &str| {
            let of_shape = SHAPES.contains(&old) || (old == "arrivals" && !sets(&["rate"])) || old == "speed";
            let by =
                |new: &Setting| new.flag == old || (!new.is_off() && (clash(old, &new.flag) || clash(&new.flag, old)));
            old != "note" && ((of_shape && sets(&SHAPES)) || later.0.iter().any(by))
        };
        self.0.retain(|old| !is_replaced(&old.flag));
        self.0.extend(later.0.iter().filter(|new| !new.is_off()).cloned());
        self.0.retain(|setting| find(command, &setting.flag).is_some());
        self
    }

    pub fn get(&self, flag: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.flag == flag)
    }

    /// As on a command line. `filled` is given each flag and value.
    pub fn words_with(&self, filled: &dyn Fn(&str, &str) -> String) -> Vec<String> {
        let words = |Setting { flag, values, .. }: &Setting| match values {
            Some(values) => values.iter().map(|value| format!("--{flag}={}", filled(flag, value))).collect(),
            None => vec![format!("--{flag}")],
        };
        self.0.iter().flat_map(words).collect()
    }

    /// At the line of the first flag that `message` names.
    pub fn problem(&self, message: String) -> ConfigError {
        let words = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let line = words.filter_map(|word| self.get(word.strip_prefix("--")?)).map(|setting| setting.line).next();
        ConfigError { line, message }
    }

    pub fn explain(&self, error: &clap::Error) -> ConfigError {
        let named = |kind| match error.get(kind) {
            Some(ContextValue::String(one)) => one.clone(),
            Some(ContextValue::Strings(several)) => several.join(" and "),
            _ => String::new(),
        };
        let flag = named(ContextKind::InvalidArg);
        self.problem(match (error.kind(), std::error::Error::source(error)) {
            (_, Some(why)) => format!("{}: {why}", flag.split(' ').next().unwrap_or("")),
            (ErrorKind::MissingRequiredArgument, _) => format!("another key of this run also needs {flag}"),
            _ => error.to_string().lines().next().unwrap_or("").trim_start_matches("error: ").into(),
        })
    }
}
