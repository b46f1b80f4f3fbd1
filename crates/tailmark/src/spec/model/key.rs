//! All that is declared of one setting, and the table of a spec's keys.

use std::ffi::OsStr;

use tailmark_util::ParseResult;

use super::scope::{Scope, Trust};
use super::settings::Settings;

/// A setting's name, help and rules. Other keys are named as their flags are, without the leading dashes.
#[derive(Clone)]
pub struct Key {
    /// As in `max-time`.
    pub flag: &'static str,
    /// One line.
    pub help: &'static str,
    /// The part of the help that it is listed in.
    pub heading: Option<&'static str>,
    /// It is left out of the help, and inherits nothing.
    pub is_hidden: bool,
    /// Where it applies.
    pub scope: Scope,
    /// What it can do.
    pub trust: Trust,
    /// How it is written.
    pub syntax: Syntax,
    /// The text that is taken where none is given.
    pub default: Option<&'static str>,
    /// Reads one value, and gives it in its standard form.
    pub check: fn(&OsStr) -> ParseResult<String>,
    /// Keys that can't be set with it.
    pub conflicts: Vec<&'static str>,
    /// Keys, or groups, that must all be set with it.
    pub requires: &'static [&'static str],
    /// Beside a key that rules out what it requires, it has no effect and is no mistake.
    pub may_be_unused: bool,
    /// A name by which another key requires any one of several.
    pub group: Option<&'static str>,
    /// It must be set, unless one of these is.
    pub required_unless: Option<&'static [&'static str]>,
    /// Whether a later layer takes it away, beside by setting it or a key in conflict.
    pub is_reset_by: fn(&Settings) -> bool,
    /// The same, but only between the layers of `tailmark.toml` and the flags.
    pub yields_to: fn(&Settings) -> bool,
    /// The values of all layers add up. Each is `NAME=VALUE`.
    pub accumulates: bool,
    /// Without any of these it has no effect, so `tailmark.toml`'s value is left out.
    pub refines: &'static [&'static str],
    /// What `tailmark.toml`'s value is only good for.
    pub binding: Option<Binding>,
    /// Whether a file's value starts from that file's folder.
    pub path: Option<PathKind>,
    /// It is never serialized or shown. Other values are hidden only if they look like a secret.
    pub is_secret: bool,
    /// In an experiment, it may name what the setup hands back, as in `{host}`.
    pub has_placeholders: bool,
    /// In an experiment, it holds for all stages and arms alike.
    pub is_per_experiment: bool,
}

/// How a setting is written as a flag, and in TOML.
#[derive(Clone, Default)]
pub struct Syntax {
    /// How many values it takes.
    pub arity: Arity,
    /// What the help calls its value.
    pub value_name: &'static str,
    /// The values, where there are only a few.
    pub choices: &'static [&'static str],
    /// Its flag of one letter.
    pub short: Option<char>,
    /// Another name of its flag.
    pub alias: Option<&'static str>,
    /// It is an argument without a flag.
    pub is_positional: bool,
    /// The text that the flag alone stands for.
    pub implied: Option<&'static str>,
    /// One value may be a list, with commas.
    pub is_delimited: bool,
    /// Its value may begin with a dash.
    pub allows_dashes: bool,
    /// What joins each name and value of a TOML table; `None` where the table is taken whole, as JSON.
    pub table_joint: Option<&'static str>,
    /// Its value lists numbers, in which a bare comma could be a thousands separator.
    pub lists_numbers: bool,
}

/// How many values a setting takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arity {
    /// None: it is on or off.
    Switch,
    /// One.
    #[default]
    One,
    /// Any number.
    Many,
}

/// What ties a setting to the `url` of its own file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// It is for that machine.
    Host,
    /// It is for that very server.
    Server,
}

/// When a setting's value is a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind {
    /// It always is.
    Always,
    /// Unless it is `-` or a URL.
    UnlessUrl,
    /// Where such a file exists; otherwise it is a name.
    IfExists,
}

/// Begins a setting's declaration.
pub fn key(scope: Scope, trust: Trust) -> Key {
    Key {
        flag: "",
        help: "",
        heading: None,
        is_hidden: false,
        scope,
        trust,
        syntax: Syntax { table_joint: Some("="), ..Syntax::default() },
        default: None,
        check: |text| Ok(text.to_string_lossy().into()),
        conflicts: Vec::new(),
        requires: &[],
        may_be_unused: false,
        group: None,
        required_unless: None,
        is_reset_by: |_| false,
        yields_to: |_| false,
        accumulates: false,
        refines: &[],
        binding: None,
        path: None,
        is_secret: false,
        has_placeholders: false,
        is_per_experiment: false,
    }
}

macro_rules! setters {
    ($($name:ident($($argument:ident: $type:ty)?) => $($field:ident).+ = $value:expr;)*) => {$(
        #[doc = concat!("Sets `", stringify!($($field).+), "`.")]
        pub fn $name(mut self $(, $argument: $type)?) -> Self {
            self.$($field).+ = $value;
            self
        }
    )*};
}

impl Key {
    setters! {
        help(text: &'static str) => help = text;
        heading(text: &'static str) => heading = Some(text);
        hidden() => is_hidden = true;
        value(name: &'static str) => syntax.value_name = name;
        short(letter: char) => syntax.short = Some(letter);
        alias(flag: &'static str) => syntax.alias = Some(flag);
        positional() => syntax.is_positional = true;
        implied(text: &'static str) => syntax.implied = Some(text);
        delimited() => syntax.is_delimited = true;
        allows_dashes() => syntax.allows_dashes = true;
        table_joint(joint: &'static str) => syntax.table_joint = Some(joint);
        json_table() => syntax.table_joint = None;
        lists_numbers() => syntax.lists_numbers = true;
        default(text: &'static str) => default = Some(text);
        conflicts(flags: &[&'static str]) => conflicts = flags.to_vec();
        requires(flags: &'static [&'static str]) => requires = flags;
        may_be_unused() => may_be_unused = true;
        group(name: &'static str) => group = Some(name);
        required() => required_unless = Some(&[]);
        required_unless(flags: &'static [&'static str]) => required_unless = Some(flags);
        optional() => required_unless = None;
        reset_by(later: fn(&Settings) -> bool) => is_reset_by = later;
        yields_to(later: fn(&Settings) -> bool) => yields_to = later;
        accumulates() => accumulates = true;
        refines(flags: &'static [&'static str]) => refines = flags;
        of_host() => binding = Some(Binding::Host);
        of_server() => binding = Some(Binding::Server);
        path_unless_url() => path = Some(PathKind::UnlessUrl);
        path_if_exists() => path = Some(PathKind::IfExists);
        secret() => is_secret = true;
        placeholders() => has_placeholders = true;
        per_experiment() => is_per_experiment = true;
    }

    /// As a file spells it, as in `max_time`.
    pub fn name(&self) -> String {
        self.flag.replace('-', "_")
    }

    /// Whether it takes no value.
    pub fn is_switch(&self) -> bool {
        self.syntax.arity == Arity::Switch
    }

    /// The items of one value.
    pub(super) fn items<'a>(&self, value: &'a str) -> Vec<&'a str> {
        if self.syntax.is_delimited { value.split(',').collect() } else { vec![value] }
    }

    /// As the help shows it, as in `--max-time <T>`.
    pub fn usage(&self) -> String {
        let (flag, Syntax { value_name, implied, is_positional, .. }) = (self.flag, &self.syntax);
        match implied {
            _ if *is_positional => format!("<{value_name}>"),
            _ if self.is_switch() => format!("--{flag}"),
            Some(_) => format!("--{flag} [<{value_name}>]"),
            None => format!("--{flag} <{value_name}>"),
        }
    }
}

/// Keys in the order of the help. Of two with one name, the first counts.
#[derive(Clone, Default)]
pub struct Keys(Vec<Key>);

impl Keys {
    /// The key of a flag, named without its leading dashes.
    pub fn get(&self, flag: &str) -> Option<&Key> {
        self.iter().find(|key| key.flag == flag)
    }

    /// Whether there is such a flag. A positional argument is none.
    pub fn has(&self, flag: &str) -> bool {
        self.flags().any(|key| key.flag == flag)
    }

    /// All but the positional arguments.
    pub fn flags(&self) -> impl Iterator<Item = &Key> {
        self.iter().filter(|key| !key.syntax.is_positional)
    }

    /// The flags, as a file spells them.
    pub fn names(&self) -> Vec<String> {
        self.flags().map(Key::name).collect()
    }

    /// The key that `name` is, or those of the group that it is.
    pub fn named(&self, name: &str) -> Vec<&Key> {
        self.iter().filter(|key| key.flag == name || key.group == Some(name)).collect()
    }

    /// Whether two of its keys can't be set together.
    pub fn conflict(&self, a: &str, b: &str) -> bool {
        let (a, b) = (self.get(a), self.get(b));
        a.zip(b).is_some_and(|(a, b)| a.conflicts.contains(&b.flag) || b.conflicts.contains(&a.flag))
    }
}

impl std::ops::Deref for Keys {
    type Target = [Key];

    fn deref(&self) -> &[Key] {
        &self.0
    }
}

impl FromIterator<Key> for Keys {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        let mut seen = std::collections::HashSet::new();
        Self(keys.into_iter().filter(|key| seen.insert(key.flag)).collect())
    }
}
