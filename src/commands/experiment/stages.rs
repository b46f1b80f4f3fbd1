//! The loads and stages of a study's file.

use clap::{Command, CommandFactory};
use tailmark::spec::parse::count;
use tailmark_analysis::result::ResultKind;
use tailmark_util::shell::words;
use tailmark_util::text::printable;

use super::answers;
use super::arms::name;
use super::document::{ConfigError, Entry, Table, nearest};
use super::settings::{RunFlags, Settings};

/// Of loads, and of stages.
const MAX: usize = 100;
/// The fewest that show what a restart does.
const DRIFT_BOOTS: u32 = 2;

#[derive(Default)]
pub struct LoadSpec {
    pub name: Option<String>,
    pub settings: Settings,
}

#[derive(Default)]
pub struct StageSpec {
    pub name: Option<String>,
    /// Places of earlier stages.
    pub needs: Vec<usize>,
    /// It says that it needs nothing, not even the gates on answers.
    pub is_free: bool,
    pub repeats: Option<u32>,
    /// `None` for all.
    pub arms: Option<Entry>,
    pub loads: Option<Entry>,
    /// `None` where the arms take turns at the study's own runs.
    pub command: Option<Command>,
    pub settings: Settings,
}

pub fn repeats(entry: &Entry) -> Result<u32, ConfigError> {
    entry.read(count::<10_000>).map(u32::from)
}

/// From `[[KEY]]` tables with a `name` each, or from `[KEY.NAME]` tables.
fn named_tables(entry: &Entry) -> Result<Vec<(String, Table)>, ConfigError> {
    let is_keyed = entry.value.as_table().is_some_and(|table| table.values().all(toml::Value::is_table));
    let parts = if is_keyed { entry.table()?.rest().to_vec() } else { entry.items().to_vec() };
    let mut tables: Vec<(String, Table)> = Vec::new();
    for part in &parts {
        let mut table = part.table()?;
        let own = table.get("name", name)?.or(is_keyed.then(|| printable(&part.key, 100)));
        let own = own.ok_or_else(|| part.problem("each needs a name"))?;
        if tables.iter().any(|(other, _)| *other == own) || tables.len() == MAX {
            return Err(part.problem(format!("a study has at most {MAX} of these, and no two of one name")));
        }
        tables.push((own, table));
    }
    Ok(tables)
}

/// The places among `known` of the names in `list`, in the order of `known`. All without a list.
pub fn chosen(list: Option<&Entry>, known: &[&str]) -> Result<Vec<usize>, ConfigError> {
    let Some(list) = list else { return Ok((0..known.len()).collect()) };
    let mut places = Vec::new();
    for item in list.items() {
        let wanted = item.text()?;
        // The arms that a matrix made go by the name that they began with, too.
        let is_meant =
            |name: &str| name.strip_prefix(&wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(','));
        let found: Vec<_> = (0..known.len()).filter(|at| is_meant(known[*at])).collect();
        if found.is_empty() {
            let hint = nearest(&wanted, known.iter().copied()).map(|name| format!("; did you mean {name}?"));
            return Err(item.problem(format!(
                "none is named '{}'{}",
                printable(&wanted, 100),
                hint.unwrap_or_default()
            )));
        }
        places.extend(found);
    }
    places.sort_unstable();
    places.dedup();
    Ok(places)
}

pub fn loads(file: &mut Table) -> Result<Vec<LoadSpec>, ConfigError> {
    let load = |(name, table)| Ok(LoadSpec { name: Some(name), settings: Settings::of(table, &RunFlags::command())? });
    let loads = file.get("load", |entry| named_tables(entry)?.into_iter().map(load).collect::<Result<Vec<_>, _>>())?;
    Ok(loads.filter(|loads| !loads.is_empty()).unwrap_or_else(|| vec![LoadSpec::default()]))
}

/// In the file's order, but each after those that it needs.
pub fn stages(file: &mut Table) -> Result<Vec<StageSpec>, ConfigError> {
    let tables = file.get("stage", named_tables)?.unwrap_or_default();
    let names: Vec<_> = tables.iter().map(|(name, _)| name.as_str()).collect();
    let mut waiting = Vec::new();
    for (at, (name, table)) in tables.iter().enumerate() {
        let mut table = table.clone();
        let entry = table.take("needs");
        let needs = entry.as_ref().map(|entry| chosen(Some(entry), &names)).transpose()?.unwrap_or_default();
        let is_free = entry.is_some() && needs.is_empty();
        let spec = StageSpec { name: Some(name.clone()), needs, is_free, ..stage(table)? };
        waiting.push((at, entry, spec));
    }
    let (mut order, mut stages) = (Vec::new(), Vec::new());
    while let Some(next) = waiting.iter().position(|(.., stage)| stage.needs.iter().all(|need| order.contains(need))) {
        let (at, _, mut stage) = waiting.remove(next);
        stage.needs = (0..order.len()).filter(|place| stage.needs.contains(&order[*place])).collect();
        order.push(at);
        stages.push(stage);
    }
    match waiting.iter().find_map(|(_, entry, _)| entry.as_ref()) {
        Some(entry) => Err(entry.problem("these stages need each other, so none could begin")),
        None if stages.is_empty() => Ok(vec![StageSpec::default()]),
        None => Ok(stages),
    }
}

/// Those that a stage may run.
pub fn measuring_commands() -> Vec<Command> {
    let measures = |it: &&Command| {
        it.get_name() != "experiment"
            && ["url", "output"].iter().all(|id| it.get_arguments().any(|arg| arg.get_id() == id))
    };
    crate::Cli::command().get_subcommands().filter(measures).cloned().collect()
}

fn stage(mut table: Table) -> Result<StageSpec, ConfigError> {
    let (arms, loads, own_repeats) = (table.take("arms"), table.take("loads"), table.take("repeats"));
    let Some(entry) = table.take("command") else {
        let repeats = own_repeats.as_ref().map(repeats).transpose()?;
        return Ok(StageSpec {
            repeats,
            arms,
            loads,
            settings: Settings::of(table, &RunFlags::command())?,
            ..<_>::default()
        });
    };
    let words: Vec<_> =
        words(&entry.text()?).into_iter().map(|word| word.text).skip_while(|word| word == "tailmark").collect();
    let commands = measuring_commands();
    let Some(command) = commands.iter().find(|it| words.first().is_some_and(|name| name == it.get_name())) else {
        let names: Vec<_> = commands.iter().map(Command::get_name).collect();
        return Err(entry.problem(format!("expected one of tailmark's measuring commands: {}", names.join(", "))));
    };
    let is_drift = answers::kind(command) == Some(ResultKind::Drift);
    let several = own_repeats.as_ref().filter(|_| !is_drift).or(loads.as_ref().filter(|loads| loads.items().len() > 1));
    if let Some(entry) = several {
        return Err(entry.problem(
            "a stage with a command runs it once for each arm, under one load; `repeat` is the command's own",
        ));
    }
    let boots = own_repeats.as_ref().map(|entry| entry.read(count::<20>).map(u32::from)).transpose()?;
    let repeats = boots.or(Some(if is_drift { DRIFT_BOOTS } else { 1 }));
    let mut settings = Settings::of_words(&words[1..], entry.line, command)?;
    settings.0.extend(Settings::of(table, command)?.0);
    Ok(StageSpec { repeats, arms, loads, command: Some(command.clone()), settings, ..<_>::default() })
}
