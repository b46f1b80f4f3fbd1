//! A TOML file in which every key knows its line.

use std::fmt::Display;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use tailmark_util::redact::HIDDEN;
use tailmark_util::text::printable;
use tailmark_util::{ParseError, ParseResult};
use toml::de::{DeTable, DeValue, Error};
use toml::{Spanned, Value};

/// How alike a key must be to a known one to be taken for a slip of it.
const NEAR: f64 = 0.8;

/// A key and its value.
#[derive(Clone)]
pub struct Entry {
    /// An item of a list has the list's.
    pub key: String,
    /// From 1.
    pub line: u64,
    /// Whole, with any parts.
    pub value: Value,
    /// Of a table or a list, in the file's order.
    parts: Vec<Entry>,
    /// Of a number with a point, which may be a version such as 0.10.
    digits: Option<String>,
}

/// Entries that have not been taken yet.
#[derive(Clone, Default)]
pub struct Table {
    entries: Vec<Entry>,
    /// The keys that were asked for.
    known: Vec<String>,
}

/// Reads a file.
pub fn parse(text: &str) -> ParseResult<Table> {
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset: usize| breaks.partition_point(|at| *at < offset) as u64 + 1;
    let unreadable = |error: Error| ParseError {
        line: error.span().map(|span| line_of(span.start)),
        message: format!("this is not TOML: {}", error.message()),
    };
    let root = DeTable::parse(text).map_err(unreadable)?;
    let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
    Ok(Table { entries: entry("", 0, &root, &line_of).map_err(unreadable)?.parts, known: Vec::new() })
}

/// Reads a spec that was serialized, which may have lost its secrets on the way.
pub(crate) fn parse_serialized(text: &str) -> ParseResult<Table> {
    fn hidden(entry: &Entry) -> Option<&Entry> {
        let is_hidden = entry.value.as_str().is_some_and(|text| text.contains(HIDDEN));
        if is_hidden { Some(entry) } else { entry.parts.iter().find_map(hidden) }
    }
    let table = parse(text)?;
    match table.entries.iter().find_map(hidden) {
        Some(entry) => Err(entry.problem(format!("{HIDDEN} marks a removed secret; put the secret back"))),
        None => Ok(table),
    }
}

fn entry(key: &str, offset: usize, value: &Spanned<DeValue>, line_of: &dyn Fn(usize) -> u64) -> Result<Entry, Error> {
    let mut parts: Vec<_> = match value.get_ref() {
        DeValue::Table(table) => table.iter().map(|(key, value)| (key.span().start, &**key.get_ref(), value)).collect(),
        DeValue::Array(items) => items.iter().map(|item| (item.span().start, key, item)).collect(),
        _ => Vec::new(),
    };
    parts.sort_by_key(|(offset, ..)| *offset);
    let parts = parts.into_iter().map(|(offset, key, value)| entry(key, offset, value, line_of));
    Ok(Entry {
        key: key.into(),
        line: line_of(offset),
        digits: value.get_ref().as_float().map(|number| number.as_str().into()),
        value: Value::deserialize(value.clone().into_deserializer())?,
        parts: parts.collect::<Result<_, _>>()?,
    })
}

impl Entry {
    /// It has no line. Numbers are kept as text, since TOML has none above 2^63.
    pub(super) fn of_json(key: &str, value: &serde_json::Value) -> ParseResult<Self> {
        use serde_json::Value as Json;
        let parts: Vec<Self> = match value {
            Json::Array(items) => items.iter().map(|item| Self::of_json(key, item)).collect::<ParseResult<_>>()?,
            Json::Object(table) => table.iter().map(|(key, it)| Self::of_json(key, it)).collect::<ParseResult<_>>()?,
            _ => Vec::new(),
        };
        let value = match value {
            Json::Null => {
                return Err(format!("{}: null is not allowed in a list or a table", printable(key, 60)).into());
            }
            Json::Bool(switch) => (*switch).into(),
            Json::Number(number) => number.to_string().into(),
            Json::String(text) => text.as_str().into(),
            Json::Array(_) => Value::Array(parts.iter().map(|part| part.value.clone()).collect()),
            Json::Object(_) => Value::Table(parts.iter().map(|part| (part.key.clone(), part.value.clone())).collect()),
        };
        Ok(Self { key: key.into(), line: 0, value, parts, digits: None })
    }

    /// An error at its line, which names its key.
    pub fn problem(&self, message: impl Display) -> ParseError {
        ParseError::at(self.line, format!("{}: {message}", printable(&self.key, 60)))
    }

    /// A string, a number or a truth value, as a flag would take it.
    pub fn text(&self) -> ParseResult<String> {
        match &self.value {
            Value::String(text) if text.contains('\0') => Err(self.problem("holds a zero byte")),
            Value::String(text) => Ok(text.clone()),
            Value::Array(_) | Value::Table(_) => Err(self.problem("expected one value, not a list or a table")),
            other => Ok(self.digits.clone().unwrap_or_else(|| other.to_string())),
        }
    }

    /// The value, by this parser.
    pub fn read<T, E: Display>(&self, read: impl Fn(&str) -> Result<T, E>) -> ParseResult<T> {
        read(&self.text()?).map_err(|why| self.problem(why))
    }

    /// The value, which must be true or false.
    pub fn switch(&self) -> ParseResult<bool> {
        self.value.as_bool().ok_or_else(|| self.problem("expected true or false"))
    }

    /// A value by itself is a list of one.
    pub fn items(&self) -> &[Entry] {
        if self.value.is_array() { &self.parts } else { std::slice::from_ref(self) }
    }

    /// The value, which must be a table.
    pub fn table(&self) -> ParseResult<Table> {
        let table = self.value.is_table().then(|| Table { entries: self.parts.clone(), known: Vec::new() });
        table.ok_or_else(|| self.problem("expected a table, as in { name = \"value\" }"))
    }

    /// With `change` applied to every string in it, and given its key.
    pub fn rewritten(&self, change: &dyn Fn(&str, &str) -> String) -> Self {
        let parts: Vec<_> = self.parts.iter().map(|part| part.rewritten(change)).collect();
        let mut value = self.value.clone();
        match &mut value {
            Value::String(text) => *text = change(&self.key, text),
            Value::Array(items) => *items = parts.iter().map(|part| part.value.clone()).collect(),
            Value::Table(table) => table.extend(parts.iter().map(|part| (part.key.clone(), part.value.clone()))),
            _ => {}
        }
        Self { value, parts, ..self.clone() }
    }

    /// Drops the parts of a table that are not wanted.
    pub fn keep(&mut self, applies: impl Fn(&Entry) -> bool) {
        self.parts.retain(&applies);
        if let Value::Table(table) = &mut self.value {
            table.retain(|key, _| self.parts.iter().any(|part| part.key == key));
        }
    }
}

impl Table {
    /// Dashes and underscores in a key are the same.
    pub fn take(&mut self, key: &str) -> Option<Entry> {
        self.known.push(key.into());
        self.entries.iter().position(|entry| entry.key.replace('-', "_") == key).map(|at| self.entries.remove(at))
    }

    /// Takes a key, and reads it.
    pub fn get<T>(&mut self, key: &str, read: impl FnOnce(&Entry) -> ParseResult<T>) -> ParseResult<Option<T>> {
        self.take(key).as_ref().map(read).transpose()
    }

    /// What has not been taken.
    pub fn rest(&self) -> &[Entry] {
        &self.entries
    }

    /// For an entry that nothing took. `others` are keys that would have done, beside those that were asked for.
    pub fn unknown(&self, entry: &Entry, others: &[String], advice: &str) -> ParseError {
        let keys = self.known.iter().chain(others).map(String::as_str);
        let advice = nearest(&entry.key, keys).map_or(advice.into(), |key| format!("did you mean {key}?"));
        ParseError::at(entry.line, format!("unknown key '{}'; {advice}", printable(&entry.key, 60)))
    }
}

/// The known word that `word` may be a slip of.
pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = printable(word, 60).to_lowercase();
    let scored = known.map(|key| (strsim::jaro_winkler(&word, key), key)).filter(|(score, _)| *score >= NEAR);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, key)| key)
}
