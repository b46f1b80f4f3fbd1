//! A study given on the command line, turned into the file that it stands for.

use tailmark::spec::{Settings, Spec};
use toml::{Table, Value};

use super::settings::RunFlags;
use crate::exit::CliError;

/// The flags of `run` that were given, as the keys of `[run]`.
pub fn run_table(given: &Settings) -> Table {
    given.only(|flag| flag != "dry-run" && RunFlags::keys().has(flag)).to_table()
}

pub fn file(arms: &[String], passed: &Table) -> Result<String, CliError> {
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
    Ok(Table::from_iter([("run".into(), passed.clone().into()), ("arm".into(), arms.into())]).to_string())
}
