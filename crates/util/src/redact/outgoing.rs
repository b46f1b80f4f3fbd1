//! The filter on all that leaves the process. It sees tailmark's own text too, so it hides only what can't be a word.

use std::borrow::Cow;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::{Captures, Regex};
use serde_json::Value;

use super::HIDDEN;
use super::patterns::{KEY, KEY_START, MIN_LONG_VALUE, is_plain_word};

/// The answers of an eval, which must score the same when they are read again.
const GRADED_FIELD: &str = "items";
/// The shortest length of a key's random part. A model may be named `sk-llama-3-8b-instruct`.
const MIN_KEY_PART: usize = 12;

static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let login = r#"://(?<login>[^ \t\n/?"',;<>:]*:[^ \t\n/?"',;<>]+)@"#;
    let shapes = format!("{login}|Bearer +(?<token>[-_.~+/=A-Za-z0-9]{{8,}})|{KEY_START}(?<key>{KEY})");
    Regex::new(&shapes).expect("the pattern is sound")
});

/// Has these credentials hidden in all later output, except any that ordinary text may hold, as `test` or `1234`.
pub fn remember(secrets: impl IntoIterator<Item = impl AsRef<str>>) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for secret in secrets.into_iter().filter(|secret| is_distinctive(secret.as_ref())) {
        known.extend([secret.as_ref().into(), in_json(secret.as_ref())]);
    }
    sort_longest_first(&mut known);
}

pub(super) fn known_and(others: impl Iterator<Item = String>) -> Vec<String> {
    let mut all = KNOWN.read().unwrap_or_else(PoisonError::into_inner).iter().cloned().chain(others).collect();
    sort_longest_first(&mut all);
    all
}

/// So that none is left half hidden.
fn sort_longest_first(secrets: &mut Vec<String>) {
    secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    secrets.dedup();
}

fn is_distinctive(secret: &str) -> bool {
    let is_no_number = secret.contains(|c: char| c.is_alphabetic() && !c.is_ascii_hexdigit());
    let is_no_word = secret.chars().skip(1).any(|c| !c.is_lowercase() && !"-_./ ".contains(c));
    secret.len() >= 16 || (secret.len() >= 6 && is_no_number && is_no_word)
}

pub(super) fn in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// Without the credentials that were remembered, a URL's password, a bearer token or what is shaped like a key.
pub fn outgoing(text: &str) -> Cow<'_, str> {
    without(text, &KNOWN.read().unwrap_or_else(PoisonError::into_inner))
}

pub(super) fn without<'a>(text: &'a str, known: &[String]) -> Cow<'a, str> {
    if !known.iter().any(|secret| text.contains(secret)) {
        return SHAPES.replace_all(text, without_shape);
    }
    let replaced = |text: &str, all: &[String]| all.iter().fold(text.to_string(), |text, it| text.replace(it, HIDDEN));
    // A short one, such as `test`, may be a part of another key, and would spoil its shape.
    let (long, short) = known.split_at(known.partition_point(|secret| secret.len() >= MIN_LONG_VALUE));
    replaced(&SHAPES.replace_all(&replaced(text, long), without_shape), short).into()
}

fn without_shape(found: &Captures) -> String {
    let token = found.name("token").filter(|token| !is_plain_word(token.as_str()));
    let key = found.name("key").filter(|key| key.as_str().split(['-', '.']).any(|part| part.len() >= MIN_KEY_PART));
    match found.name("login").or(token).or(key) {
        Some(secret) => found[0].replacen(secret.as_str(), HIDDEN, 1),
        None => found[0].into(),
    }
}

/// A document as indented JSON, with [`outgoing`] applied to its strings.
pub fn json(document: &impl serde::Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string_pretty(document)?;
    if outgoing(&text) == text {
        return Ok(text);
    }
    serde_json::to_string_pretty(&cleaned(serde_json::from_str(&text)?))
}

fn cleaned(value: Value) -> Value {
    let field = |(name, value): (String, Value)| {
        (outgoing(&name).into_owned(), if name == GRADED_FIELD && value.is_array() { value } else { cleaned(value) })
    };
    match value {
        Value::String(text) => outgoing(&text).into(),
        Value::Array(items) => items.into_iter().map(cleaned).collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        other => other,
    }
}
