//! Secrets among a request's own fields.

use serde_json::{Map, Value};

const ENDINGS: [&str; 7] = ["key", "token", "secret", "password", "authorization", "credential", "credentials"];

/// Replaces the text of every field that is named like a secret, at any depth, and gives those texts.
pub fn take_secrets(fields: &mut Map<String, Value>) -> Vec<String> {
    let mut secrets = Vec::new();
    fields.iter_mut().for_each(|(name, value)| take_from(name, value, &mut secrets));
    secrets
}

fn take_from(name: &str, value: &mut Value, secrets: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| take_from(name, value, secrets)),
        Value::Array(values) => values.iter_mut().for_each(|value| take_from(name, value, secrets)),
        Value::String(text) if !text.is_empty() && ENDINGS.iter().any(|it| name.to_lowercase().ends_with(it)) => {
            secrets.push(std::mem::replace(text, "[secret]".into()));
        }
        _ => {}
    }
}
