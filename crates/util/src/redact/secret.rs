//! Secrets among a request's own fields.

use serde_json::{Map, Value};

use crate::redact::{self, HIDDEN, is_secret_name};

/// In a JSON Schema, the names under these describe a reply and hold no secret.
const SCHEMA_NAMES: [&str; 3] = ["properties", "$defs", "definitions"];

/// A smaller number under a name such as `max_token` is a setting.
const MIN_SECRET_NUMBER: u64 = 1_000_000;

/// Replaces all text under a field that is named like a secret, at any depth, and any secret that shows in other text,
/// such as a URL's login. Gives what it took out.
pub fn take_secrets(fields: &mut Map<String, Value>) -> Vec<String> {
    let mut secrets = Vec::new();
    fields.iter_mut().for_each(|(name, value)| take_from(name, value, holds_secrets(name), &mut secrets));
    secrets
}

fn holds_secrets(name: &str) -> bool {
    is_secret_name(name) || name.to_lowercase().ends_with("headers")
}

fn take_from(name: &str, value: &mut Value, is_secret: bool, secrets: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            let is_schema = SCHEMA_NAMES.contains(&name);
            for (name, value) in fields {
                take_from(name, value, is_secret || (!is_schema && holds_secrets(name)), secrets);
            }
        }
        Value::Array(values) => values.iter_mut().for_each(|value| take_from(name, value, is_secret, secrets)),
        Value::String(text) if text.is_empty() || text == HIDDEN => {}
        Value::String(text) if is_secret => {
            secrets.extend(redact::prose(text).secrets);
            secrets.push(std::mem::replace(text, HIDDEN.into()));
        }
        Value::String(text) => {
            let found = redact::prose(text);
            *text = found.text;
            secrets.extend(found.secrets);
        }
        Value::Number(number)
            if is_secret_name(name)
                && (name.to_lowercase().contains("passw") || number.as_u64() >= Some(MIN_SECRET_NUMBER)) =>
        {
            secrets.push(number.to_string());
            *value = HIDDEN.into();
        }
        _ => {}
    }
}
