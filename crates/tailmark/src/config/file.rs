//! Reads a `tailmark.toml`. All of it is checked, whichever command is run.

use std::collections::BTreeMap;
use std::path::Path;

use tailmark_util::{ParseError, ParseResult};

use crate::spec::document::{self, Entry, Table};
use crate::spec::{Key, Keys, PathKind, RunSpec, Setting, Settings, Spec};

/// The file that is read from the working folder without being named.
pub const FILE_NAME: &str = "tailmark.toml";

/// A command's name, as in `corpus.stats`, and its keys. A command that only has others under it has none.
pub type CommandKeys<'a> = (&'a str, &'a Keys);

/// The settings of a file.
#[derive(Default)]
pub struct ConfigFile {
    /// Keys of `run`.
    pub(super) shared: Settings,
    /// By command.
    pub(super) tables: BTreeMap<String, Settings>,
}

impl ConfigFile {
    /// Paths in `text` start from `folder`, and its tables are for `commands`.
    pub fn parse(text: &str, folder: &Path, commands: &[CommandKeys]) -> ParseResult<Self> {
        let table = document::parse(&text.replace("\r\n", "\n").replace('\r', "\n"))?;
        let mut reader = Reader { folder, commands, tables: BTreeMap::new() };
        let file = Self { shared: reader.read(&table, "", RunSpec::keys())?, tables: reader.tables };
        let tables = commands.iter().filter_map(|(name, keys)| Some((file.tables.get(*name)?, *keys)));
        for (settings, keys) in [(&file.shared, RunSpec::keys())].into_iter().chain(tables) {
            file.require_sound_removals(settings, keys)?;
        }
        Ok(file)
    }

    /// `warmup = false` would leave the default warm-up on, which is the opposite of what it seems to say.
    fn require_sound_removals(&self, settings: &Settings, keys: &Keys) -> ParseResult<()> {
        let removes_nothing = |it: &&Setting| {
            it.is_off() && !keys.get(&it.flag).is_some_and(Key::is_switch) && !self.shared.sets(&it.flag)
        };
        let Some(setting) = settings.0.iter().find(removes_nothing) else { return Ok(()) };
        let advice = "false would not turn off the default; give a value, or remove the line";
        Err(setting.problem(format!("{}: there is no shared key to unset, and {advice}", setting.key())))
    }
}

struct Reader<'a> {
    folder: &'a Path,
    commands: &'a [CommandKeys<'a>],
    tables: BTreeMap<String, Settings>,
}

impl<'a> Reader<'a> {
    /// Gives the settings of `table`, and keeps its inner tables. `prefix` is as in `corpus.`, or empty at the top.
    fn read(&mut self, table: &Table, prefix: &str, keys: &Keys) -> ParseResult<Settings> {
        let mut settings = Settings::default();
        for entry in table.rest() {
            // `corpus`, `compare` and `sim` are flags too.
            let inner = self.children(prefix).find(|(name, _)| *name == entry.key && entry.value.is_table());
            if let Some((name, keys)) = inner {
                let own = self.read(&entry.table()?, &format!("{prefix}{name}."), keys)?;
                self.tables.insert(format!("{prefix}{name}"), own);
                continue;
            }
            let key = keys.of_entry(entry).ok_or_else(|| self.unknown(table, entry, prefix, keys))?;
            let mut setting = Setting::of_key(entry, key, key.scope.is_configurable())?;
            if let Some(earlier) = settings.get(key.flag) {
                return Err(entry.problem(format!("line {} sets --{} too; keep one", earlier.line, key.flag)));
            }
            setting.values.iter_mut().flatten().for_each(|value| resolve_path(value, key, self.folder));
            settings.0.push(setting);
        }
        settings.check(keys).map(|()| settings)
    }

    /// The commands right under `prefix`, by their last names.
    fn children(&self, prefix: &str) -> impl Iterator<Item = CommandKeys<'a>> {
        let below = self.commands.iter().filter_map(move |(name, keys)| Some((name.strip_prefix(prefix)?, *keys)));
        below.filter(|(name, _)| !name.contains('.'))
    }

    fn unknown(&self, table: &Table, entry: &Entry, prefix: &str, keys: &Keys) -> ParseError {
        let flag = entry.key.replace('_', "-");
        let owners = self.commands.iter().filter(|(name, keys)| name.starts_with(prefix) && keys.has(&flag));
        let owners: Vec<_> = owners.map(|(name, _)| format!("[{name}]")).collect();
        if !owners.is_empty() {
            return entry.problem(format!("put this under {}", owners.join(" or ")));
        }
        let tables = self.children(prefix).filter(|_| entry.value.is_table()).map(|(name, _)| name.to_string());
        let advice = match prefix.trim_end_matches('.').replace('.', " ") {
            name if name.is_empty() => "the keys here are the flags of `run`, and a table for each command".into(),
            name => format!("the keys here are the flags of `tailmark {name}`"),
        };
        table.unknown(entry, &tables.chain(keys.names()).collect::<Vec<_>>(), &advice)
    }
}

/// Makes a path as the working folder sees it. No shell has read it, so `~/` is expanded here.
fn resolve_path(value: &mut String, key: &Key, folder: &Path) {
    let at_home = value.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path = at_home.unwrap_or_else(|| folder.join(&value));
    let is_path = key.path.is_some_and(|kind| match kind {
        PathKind::Always => true,
        PathKind::UnlessUrl => value != "-" && !value.contains("://"),
        PathKind::IfExists => path.exists(),
    });
    if is_path && !value.is_empty() {
        *value = path.to_string_lossy().into();
    }
}
