//! A spec's keys as clap's arguments.

use std::ffi::{OsStr, OsString};

use clap::builder::{PossibleValue, PossibleValuesParser, StringValueParser, TypedValueParser, ValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use tailmark::spec::{Arity, Key, Keys, PathKind, Setting, Settings, Spec, Syntax};
use tailmark_util::ParseError;

/// The command line's settings after those `of_file`: as a spec, and as text without any default.
pub fn read<S: Spec>(matches: &ArgMatches, of_file: &Settings) -> Result<(S, Settings), ParseError> {
    let values = |key: &Key| [of_file.values_of(key), values(key, matches)].concat();
    Ok((S::from_values(&values)?, as_text(S::keys(), &values)))
}

/// What the command line gave `key`. A path need not be UTF-8.
fn values(key: &Key, matches: &ArgMatches) -> Vec<OsString> {
    let is_given = matches.value_source(key.flag) == Some(ValueSource::CommandLine);
    matches.get_raw(key.flag).filter(|_| is_given).into_iter().flatten().map(Into::into).collect()
}

/// What the command line gave, in the order of `keys`.
pub fn given(keys: &Keys, matches: &ArgMatches) -> Settings {
    as_text(keys, &|key| values(key, matches))
}

fn as_text(keys: &Keys, values: &dyn Fn(&Key) -> Vec<OsString>) -> Settings {
    let setting = |key: &Key| {
        let texts: Vec<_> = values(key).iter().map(|value| value.to_string_lossy().into_owned()).collect();
        let values = (!texts.is_empty()).then(|| (!key.is_switch()).then_some(texts))?;
        Some(Setting { flag: key.flag.into(), values, line: Setting::NO_LINE })
    };
    Settings(keys.iter().filter_map(setting).collect())
}

pub fn with_keys(command: Command, keys: &Keys) -> Command {
    let groups: std::collections::BTreeSet<_> = keys.iter().filter_map(|key| key.group).collect();
    let groups = groups.into_iter().map(|name| ArgGroup::new(name).multiple(true));
    command.groups(groups).args(keys.iter().map(|key| arg(key, keys)))
}

fn arg(key: &Key, keys: &Keys) -> Arg {
    let Syntax { arity, value_name, short, alias, is_positional, implied, is_delimited, allows_dashes, .. } =
        key.syntax;
    // A group's rules may name keys that this command lacks.
    let known =
        |names: &[&'static str]| names.iter().copied().filter(|it| !keys.named(it).is_empty()).collect::<Vec<_>>();
    let mut arg = Arg::new(key.flag)
        .help(key.help)
        .help_heading(key.heading)
        .hide(key.is_hidden)
        .long((!is_positional).then_some(key.flag))
        .short(short)
        .aliases(alias)
        .groups(key.group)
        .conflicts_with_all(known(&key.conflicts))
        .requires_all(known(key.requires));
    arg = match key.required_unless.map(known) {
        Some(others) if others.is_empty() => arg.required(true),
        others => arg.required_unless_present_any(others.unwrap_or_default()),
    };
    arg = match arity {
        Arity::Switch => return arg.action(ArgAction::SetTrue),
        Arity::One => arg.action(ArgAction::Set),
        Arity::Many if is_positional => arg.action(ArgAction::Append).num_args(1..),
        Arity::Many => arg.action(ArgAction::Append),
    };
    if let Some(text) = implied {
        arg = arg.num_args(0..=1).default_missing_value(text);
    }
    arg.value_name(value_name)
        .default_value(key.default)
        .value_delimiter(is_delimited.then_some(','))
        .allow_hyphen_values(allows_dashes)
        .hide_possible_values(value_name.contains('|'))
        .value_parser(match key.path {
            Some(PathKind::Always) => ValueParser::path_buf(),
            _ => ValueParser::new(Checked(key.clone())),
        })
}

/// Lets clap report a value that its key refuses.
#[derive(Clone)]
struct Checked(Key);

impl TypedValueParser for Checked {
    type Value = String;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        let (check, choices) = (self.0.check, self.0.syntax.choices);
        if !choices.is_empty() && check(value).is_err() {
            return PossibleValuesParser::new(choices.iter().copied()).parse_ref(command, arg, value);
        }
        StringValueParser::new().try_map(move |text| check(text.as_ref())).parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let choices = self.0.syntax.choices;
        (!choices.is_empty()).then(|| Box::new(choices.iter().copied().map(PossibleValue::new)) as _)
    }
}
