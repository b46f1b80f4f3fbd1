//! Settings as the keys of a TOML table, which is also how serde and JSON Schema see a spec.

use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use tailmark_util::{ParseResult, redact};
use toml::Value;

use super::convert::Spec;
use super::document::{self, Entry};
use super::key::{Arity, Key, Keys};
use super::scope::Scope;
use super::settings::{Setting, Settings};

impl Keys {
    /// The key of a file's entry, which may have dashes or underscores, and be a plural.
    pub fn of_entry(&self, entry: &Entry) -> Option<&Key> {
        let flag = entry.key.replace('_', "-");
        [&flag, flag.trim_end_matches('s')].into_iter().find_map(|flag| self.flags().find(|key| key.flag == flag))
    }
}

impl Setting {
    /// What a file's `entry` says. `None` where `keys` has no such key.
    pub fn of(entry: &Entry, keys: &Keys) -> ParseResult<Option<Self>> {
        keys.of_entry(entry).map(|key| Self::of_key(entry, key, key.scope != Scope::CommandLine)).transpose()
    }

    pub(crate) fn of_key(entry: &Entry, key: &Key, is_allowed: bool) -> ParseResult<Self> {
        if !is_allowed {
            return Err(entry.problem(format!("this is for the command line, as --{}", key.flag)));
        }
        let setting = |values| Self { flag: key.flag.into(), values, line: entry.line };
        let values: ParseResult<Vec<_>> = match (&entry.value, key.syntax.table_joint) {
            _ if key.is_switch() => return Ok(setting((!entry.switch()?).then(Vec::new))),
            (Value::Boolean(false), _) => Ok(Vec::new()),
            (Value::Table(fields), None) => Ok(vec![json!(fields).to_string()]),
            (Value::Table(_), Some(joint)) => {
                entry.table()?.rest().iter().map(|it| Ok(format!("{}{joint}{}", it.key, it.text()?))).collect()
            }
            _ => entry.items().iter().map(Entry::text).collect(),
        };
        let values = values?;
        if key.syntax.arity == Arity::Many || values.is_empty() {
            return Ok(setting(Some(values)));
        }
        // With the space, [1, 500] is not taken for 1,500.
        let are_numbers = key.syntax.lists_numbers && values.iter().all(|value| value.parse::<f64>().is_ok());
        Ok(setting(Some(vec![values.join(if are_numbers { ", " } else { "," })])))
    }
}

impl Settings {
    /// As a file would hold them, secrets included.
    pub fn to_table(&self) -> toml::Table {
        let value = |setting: &Setting| match setting.values.as_deref() {
            None => true.into(),
            Some([value]) => value.as_str().into(),
            Some(values) => values.to_vec().into(),
        };
        self.0.iter().map(|setting| (setting.key(), value(setting))).collect()
    }

    /// A value with a secret anywhere in it is hidden whole.
    fn without_secrets(&self, keys: &Keys) -> Self {
        let mut public = self.clone();
        for Setting { flag, values, .. } in &mut public.0 {
            let is_secret = keys.get(flag).is_some_and(|key| key.is_secret);
            for value in values.iter_mut().flatten() {
                if is_secret || !redact::arguments([format!("--{flag}={value}")]).secrets.is_empty() {
                    *value = redact::HIDDEN.into();
                }
            }
        }
        public
    }
}

/// A spec's `Debug`.
pub fn debug(name: &str, keys: &Keys, settings: &Settings, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.debug_tuple(name).field(&settings.without_secrets(keys).words()).finish()
}

/// A spec's `Serialize`.
pub fn serialize<T: Spec, S: Serializer>(spec: &T, serializer: S) -> Result<S::Ok, S::Error> {
    spec.to_settings().without_secrets(T::keys()).to_table().serialize(serializer)
}

/// A spec's `Deserialize`.
pub fn deserialize<'de, T: Spec, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    of_toml(&toml::Table::deserialize(deserializer)?.to_string()).map_err(|error| D::Error::custom(error.message))
}

fn of_toml<T: Spec>(text: &str) -> ParseResult<T> {
    let (table, keys) = (document::parse_serialized(text)?, T::keys());
    let setting = |entry: &Entry| match keys.of_entry(entry).or_else(|| keys.get(&entry.key)) {
        Some(key) if !key.is_switch() && entry.value.as_bool() == Some(false) => {
            Err(entry.problem("false would not turn off the default; give a value, or remove the key"))
        }
        Some(key) => Setting::of_key(entry, key, true),
        None => Err(table.unknown(entry, &keys.names(), "the keys are the command's flags")),
    };
    T::from_settings(&Settings(table.rest().iter().map(setting).collect::<Result<_, _>>()?))
}

/// A spec's `JsonSchema`. Whether a value makes sense is for its parser to say.
pub fn schema(keys: &Keys) -> schemars::Schema {
    let property = |key: &Key| {
        let types = match key.is_switch() {
            true => json!("boolean"),
            false => json!(["string", "number", "boolean", "array", "object"]),
        };
        let mut property = json!({ "description": key.help, "type": types });
        if let Some(default) = key.default {
            property["default"] = default.into();
        }
        (key.name(), property)
    };
    let properties: serde_json::Map<_, _> = keys.iter().map(property).collect();
    schemars::json_schema!({ "type": "object", "properties": properties, "additionalProperties": false })
}
