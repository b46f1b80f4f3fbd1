//! The loads and stages of an experiment's file.

use std::num::NonZeroU32;

use tailmark_util::shell::words;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, ParseResult};

use super::section::{JobKeys, MAX_NAME_CHARS, Section, name, remaining_settings};
use crate::experiment::command::StageCommand;
use crate::spec::document::{Entry, Table, nearest};
use crate::spec::parse::count;
use crate::spec::{Settings, Spec};

/// Of loads, and of stages.
const MAX_TABLES: usize = 100;
/// The fewest server starts that show what a restart does.
const DEFAULT_DRIFT_STARTS: u32 = 2;

crate::spec! {
    /// A stage's own keys.
    pub struct StageOptions {
        /// The stages that must pass before this one runs
        needs: Vec<String> = key(Own, Harmless);
        /// The arms that take part; by default, all
        arms: Vec<String> = key(Own, Harmless);
        /// The loads that it sends; by default, all
        loads: Vec<String> = key(Own, Harmless);
        /// Runs for each arm and load
        repeats: Option<NonZeroU32> as count::<10_000> = key(Own, Harmless).value("N");
        /// A tailmark command to run for each arm, as in "eval --task gsm8k"
        command: Option<String> = key(Own, Harmless);
    }
}

#[derive(Clone, Default)]
pub struct NamedLoad {
    pub name: Option<String>,
    pub settings: Settings,
}

#[derive(Clone, Default)]
pub struct StageSpec {
    pub name: Option<String>,
    pub options: Section<StageOptions>,
    /// Indices of earlier stages.
    pub needs: Vec<usize>,
    pub repeats: Option<u32>,
    /// `None` where the arms take turns at the experiment's own runs.
    pub command: Option<StageCommand>,
    pub settings: Settings,
}

impl StageSpec {
    /// Whether it says that it needs nothing, not even the gates on answers.
    pub fn is_independent(&self) -> bool {
        self.options.entry("needs").is_some() && self.needs.is_empty()
    }
}

/// From `[[KEY]]` tables with a `name` each, or from `[KEY.NAME]` tables.
fn named_tables(entry: &Entry) -> ParseResult<Vec<(String, Table)>> {
    let is_keyed = entry.value.as_table().is_some_and(|table| table.values().all(toml::Value::is_table));
    let parts = if is_keyed { entry.table()?.rest().to_vec() } else { entry.items().to_vec() };
    let mut tables: Vec<(String, Table)> = Vec::new();
    for part in &parts {
        let mut table = part.table()?;
        let own = table.get("name", |entry| entry.read(name))?;
        let own = own.or(is_keyed.then(|| printable(&part.key, MAX_NAME_CHARS)));
        let own = own.ok_or_else(|| part.problem("each needs a name"))?;
        if tables.iter().any(|(other, _)| *other == own) || tables.len() == MAX_TABLES {
            let rule = format!("an experiment has at most {MAX_TABLES} of these, each with a unique name");
            return Err(part.problem(rule));
        }
        tables.push((own, table));
    }
    Ok(tables)
}

/// The indices among `known` of the names in `list`, in ascending order. All without a list.
pub fn chosen(list: Option<&Entry>, known: &[&str]) -> ParseResult<Vec<usize>> {
    let Some(list) = list else { return Ok((0..known.len()).collect()) };
    let mut indices = std::collections::BTreeSet::new();
    for item in list.items() {
        let wanted = item.text()?;
        // The arms that a matrix made also go by the name that they began with.
        let is_meant = |name: &str| name.strip_prefix(&wanted).is_some_and(|it| it.is_empty() || it.starts_with(','));
        if !known.iter().any(|name| is_meant(name)) {
            let hint = nearest(&wanted, known.iter().copied()).map(|name| format!("; did you mean {name}?"));
            let wanted = printable(&wanted, MAX_NAME_CHARS);
            return Err(item.problem(format!("none is named '{wanted}'{}", hint.unwrap_or_default())));
        }
        indices.extend((0..known.len()).filter(|at| is_meant(known[*at])));
    }
    Ok(indices.into_iter().collect())
}

pub fn loads(file: &mut Table) -> ParseResult<Vec<NamedLoad>> {
    let load =
        |(name, table)| Ok(NamedLoad { name: Some(name), settings: remaining_settings(table, JobKeys::keys())? });
    let tables = file.get("load", named_tables)?.unwrap_or_default();
    if tables.is_empty() { Ok(vec![NamedLoad::default()]) } else { tables.into_iter().map(load).collect() }
}

/// In the file's order, but each after those that it needs.
pub fn stages(file: &mut Table) -> ParseResult<Vec<StageSpec>> {
    let tables = file.get("stage", named_tables)?.unwrap_or_default();
    let names: Vec<_> = tables.iter().map(|(name, _)| name.as_str()).collect();
    let mut waiting = Vec::new();
    for (at, (name, table)) in tables.iter().enumerate() {
        waiting.push((at, stage(name, table.clone(), &names)?));
    }
    let (mut order, mut stages) = (Vec::new(), Vec::new());
    while let Some(next) = waiting.iter().position(|(_, stage)| stage.needs.iter().all(|need| order.contains(need))) {
        let (at, mut stage) = waiting.remove(next);
        stage.needs = (0..order.len()).filter(|index| stage.needs.contains(&order[*index])).collect();
        order.push(at);
        stages.push(stage);
    }
    match waiting.iter().find_map(|(_, stage)| stage.options.entry("needs")) {
        Some(entry) => Err(entry.problem("these stages depend on each other in a cycle")),
        None if stages.is_empty() => Ok(vec![StageSpec::default()]),
        None => Ok(stages),
    }
}

/// Its `needs` are still indices among `names`.
fn stage(name: &str, mut table: Table, names: &[&str]) -> ParseResult<StageSpec> {
    let options = Section::<StageOptions>::take(&mut table)?;
    let needs = options.entry("needs").map_or(Ok(Vec::new()), |needs| chosen(Some(needs), names))?;
    let (command, settings) = options.entry("command").map(command_line).transpose()?.unzip();
    let repeats = match (command, options.entry("repeats")) {
        (None, _) => options.repeats.map(u32::from),
        (Some(StageCommand::Drift), None) => Some(DEFAULT_DRIFT_STARTS),
        (Some(StageCommand::Drift), Some(entry)) => Some(entry.read(count::<20>)?.get()),
        (Some(_), None) => Some(1),
        (Some(_), Some(entry)) => return Err(runs_once(entry)),
    };
    if let Some(loads) = options.entry("loads").filter(|_| command.is_some() && options.loads.len() > 1) {
        return Err(runs_once(loads));
    }
    let mut settings = settings.unwrap_or_default();
    settings.0.extend(remaining_settings(table, command.map_or(JobKeys::keys(), StageCommand::keys))?.0);
    Ok(StageSpec { name: Some(name.into()), options, needs, repeats, command, settings })
}

fn runs_once(entry: &Entry) -> ParseError {
    entry.problem("a stage with a command runs it once for each arm, under one load; use the command's own `repeat`")
}

fn command_line(entry: &Entry) -> ParseResult<(StageCommand, Settings)> {
    let mut words = words(&entry.text()?).into_iter().map(|word| word.text).skip_while(|word| word == "tailmark");
    let (name, names) = (words.next(), StageCommand::ALL.map(StageCommand::name).join(", "));
    let command = StageCommand::ALL.into_iter().find(|command| name.as_deref() == Some(command.name()));
    let command =
        command.ok_or_else(|| entry.problem(format!("expected one of tailmark's measuring commands: {names}")))?;
    let settings = Settings::of_words(&words.collect::<Vec<_>>(), entry.line, command.keys());
    let settings = settings.map_err(|error| entry.problem(error.message))?;
    match ["output", "dry-run"].into_iter().find(|flag| settings.sets(flag)) {
        Some(flag) => Err(entry.problem(format!("--{flag} is for the experiment's own command line"))),
        None => Ok((command, settings)),
    }
}
