//! Between settings as text and typed specs.

use std::ffi::{OsStr, OsString};

use tailmark_util::ParseResult;

use super::key::{Key, Keys, PathKind};
use super::settings::{Setting, Settings};
use super::value::{Field, Value};
use crate::error::Error;

/// A struct of settings, as [`spec!`](crate::spec!) declares it.
pub trait Spec: Sized {
    /// Its keys, with those of the specs inside it.
    fn keys() -> &'static Keys;

    #[doc(hidden)]
    fn read(reader: &Reader) -> ParseResult<Self>;

    #[doc(hidden)]
    fn write(&self, writer: &mut Writer);

    /// From each key's values, which are `true` for a switch that is on. No rule between keys is checked.
    fn from_values(values: &dyn Fn(&Key) -> Vec<OsString>) -> ParseResult<Self> {
        Self::read(&Reader { keys: Self::keys(), values })
    }

    /// From `settings`, which must be sound and complete. Those of other specs are ignored.
    fn from_settings(settings: &Settings) -> ParseResult<Self> {
        settings.validate(Self::keys())?;
        Self::from_values(&|key| settings.values_of(key))
    }

    /// The settings that differ from their defaults, secrets included.
    fn to_settings(&self) -> Settings {
        let mut writer = Writer { keys: Self::keys(), settings: Settings::default() };
        self.write(&mut writer);
        writer.settings
    }

    /// Holds a spec that was built in Rust to the rules of the flags.
    fn validate(&self) -> Result<(), Error> {
        Ok(self.to_settings().validate(Self::keys())?)
    }
}

impl Settings {
    /// What [`Spec::from_values`] takes for `key`.
    pub fn values_of(&self, key: &Key) -> Vec<OsString> {
        let own = self.0.iter().filter(|setting| setting.flag == key.flag);
        own.flat_map(|setting| match &setting.values {
            Some(values) => values.iter().flat_map(|value| key.items(value)).map(Into::into).collect(),
            None => vec!["true".into()],
        })
        .collect()
    }
}

/// Completes `key` with what its field says: the name, the help, the struct's heading and the type.
pub fn declared<F: Field>(
    mut key: Key,
    (field, help, heading): (&str, &'static str, Option<&'static str>),
    check: fn(&OsStr) -> ParseResult<String>,
) -> Key {
    (key.syntax.arity, key.syntax.choices) = (F::ARITY, F::Item::CHOICES);
    if F::Item::IS_PATH {
        key.path = Some(PathKind::Always);
    }
    if F::IS_REQUIRED && key.default.is_none() {
        key = key.required();
    }
    // Each table is built once, and lasts as long as the process.
    if key.syntax.value_name.is_empty() {
        key.syntax.value_name = field.to_uppercase().leak();
    }
    Key { flag: field.replace('_', "-").leak(), help: help.trim(), heading: key.heading.or(heading), check, ..key }
}

fn key_of<'a>(keys: &'a Keys, field: &str) -> &'a Key {
    keys.get(&field.replace('_', "-")).expect("every field declares its key")
}

/// Gives a spec the values of its fields.
pub struct Reader<'a> {
    /// Of the outermost spec, which may have changed a default.
    keys: &'a Keys,
    values: &'a dyn Fn(&Key) -> Vec<OsString>,
}

impl Reader<'_> {
    /// One field's value, or its default.
    pub fn field<F: Field>(&self, field: &str, parse: fn(&OsStr) -> ParseResult<F::Item>) -> ParseResult<F> {
        let key = key_of(self.keys, field);
        let given = (self.values)(key);
        let texts =
            given.iter().map(OsString::as_os_str).chain(key.default.filter(|_| given.is_empty()).map(OsStr::new));
        let items = texts.map(parse).collect::<Result<_, _>>().map_err(|why| format!("--{}: {why}", key.flag))?;
        F::of_items(items).ok_or_else(|| format!("{} is missing", key.usage()).into())
    }
}

/// Collects a spec's fields as settings.
pub struct Writer {
    keys: &'static Keys,
    settings: Settings,
}

impl Writer {
    /// Adds one field, unless it has its default.
    pub fn field<F: Field>(&mut self, field: &str, value: &F) {
        let (key, texts) = (key_of(self.keys, field), Vec::from_iter(value.items().iter().map(Value::text)));
        let default = match key.is_switch() {
            true => Some(false.text()),
            false => key.default.and_then(|text| (key.check)(text.as_ref()).ok()),
        };
        if !texts.is_empty() && texts != default.as_slice() && !self.settings.sets(key.flag) {
            let values = (!key.is_switch()).then_some(texts);
            self.settings.0.push(Setting { flag: key.flag.into(), values, line: Setting::NO_LINE });
        }
    }
}
