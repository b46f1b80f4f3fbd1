//! A row's values by their roles, whether it was a JSON object or a line of a table.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use tailmark_util::json::parse_literal;
use tailmark_util::table::{ByteRecord, is_missing, trim_cell};
use tailmark_util::text::{decode_piece, is_among};
use tailmark_util::{ParseResult, ensure};

use super::Column;
use super::column_roles::{Key, Role, fold, key_of};

const TYPICAL_IDS: usize = 120;
const MAX_LABEL_BYTES: usize = 100;
const TEXT_FIELDS: &str =
    "stop tool_choice function_call guided_regex guided_grammar reasoning_effort verbosity encoding_format";

#[derive(Clone, Default)]
pub(super) struct Cells {
    /// One for each role.
    values: Vec<(Key, Value)>,
    pub fields: Map<String, Value>,
    /// The ids of blocks, where they could be read without making a value of each.
    pub ids: Option<Vec<u64>>,
    /// The names of what has no role, or lost it to another cell.
    unused: Vec<String>,
}

impl Cells {
    pub fn of_object(object: Map<String, Value>, columns: &[Column]) -> Self {
        let mut cells = Self::default();
        for column in columns.iter().filter(|column| column.name.contains('.')) {
            let (first, rest) = column.name.split_once('.').unwrap_or_default();
            let found = object.get(first).and_then(|value| value.pointer(&format!("/{}", rest.replace('.', "/"))));
            cells.set(column.key(), found.cloned().unwrap_or_default());
        }
        for (name, value) in object {
            let is_on_path = |column: &Column| column.name.split_once('.').is_some_and(|(first, _)| first == name);
            match key_of(&name, columns) {
                Some(key) => cells.set(key, value),
                None if is_blank(&value) || columns.iter().any(is_on_path) => {}
                None => cells.unused.push(name),
            }
        }
        cells
    }

    pub fn of_table(record: &ByteRecord, names: &[String], keys: &[Option<Key>]) -> ParseResult<Self> {
        let (own, named) = (record.len(), names.len());
        let fits = record.iter().skip(named).all(|cell| cell.trim_ascii().is_empty());
        ensure!(fits, "{own} cells under a header of {named}; quote any value that contains the separator");
        // A file that was cut short may end in the middle of a count.
        let is_count = |key: &Key| matches!(key.role, Role::PromptTokens | Role::OutputTokens);
        ensure!(!keys.iter().skip(own).flatten().any(is_count), "has {own} of the header's {named} cells");
        let mut cells = Self::default();
        for ((key, name), cell) in keys.iter().zip(names).zip(record) {
            let Some(key) = *key else {
                cells.unused.extend((!name.is_empty() && !cell.trim_ascii().is_empty()).then(|| name.clone()));
                continue;
            };
            let text = decode_piece(cell);
            let value = match key.role {
                Role::Prompt | Role::Input | Role::Reply => text.trim().into(),
                _ if is_missing(trim_cell(&text)) => Value::Null,
                Role::Context | Role::Prefix | Role::System => text.trim().into(),
                Role::Field => setting(text.trim()),
                _ => trim_cell(&text).into(),
            };
            cells.set(key, value);
        }
        Ok(cells)
    }

    fn set(&mut self, key: Key, value: Value) {
        let value = with_json_parsed(key, value);
        let held = self.values.iter_mut().find(|(held, _)| held.role == key.role);
        match (key.role, held) {
            _ if value.is_null() => {}
            (Role::Field, _) if !is_setting(key.name, &value) => self.unused.extend(label_if_filled(&(key, value))),
            (Role::Field, _) => drop(self.fields.insert(key.name.into(), value)),
            // The Responses API has its format of output under this name.
            (Role::Prompt, _) if key.name == "text" && value.is_object() => {
                self.fields.insert(key.name.into(), value);
            }
            (_, Some(held)) if is_blank(&held.1) || (key.outranks(&held.0) && !is_blank(&value)) => {
                self.unused.extend(label_if_filled(&std::mem::replace(held, (key, value))));
            }
            (_, Some(held)) if held.1 == value => {}
            (_, Some(_)) => self.unused.extend(label_if_filled(&(key, value))),
            (_, None) => self.values.push((key, value)),
        }
    }

    /// Takes from `other` the roles that pass `is_wanted` and are not filled here, and its fields.
    pub fn fill_from(&mut self, other: Self, is_wanted: impl Fn(Role) -> bool) {
        self.unused.extend(other.unused);
        for (key, value) in other.values {
            match is_wanted(key.role) {
                true => self.set(Key { rank: u8::MAX, ..key }, value),
                false => self.unused.extend(label_if_filled(&(key, value))),
            }
        }
        for (name, value) in other.fields {
            self.fields.entry(name).or_insert(value);
        }
    }

    pub fn get(&self, role: Role) -> Option<&(Key, Value)> {
        self.values.iter().find(|(key, _)| key.role == role)
    }

    pub fn has(&self, role: Role) -> bool {
        self.get(role).is_some()
    }

    /// Whether `prefix_len` is in addition to the prompt's length, as in TraceLab. Other tools count it as part of the
    /// prompt, and call that length something else.
    pub fn adds_prefix(&self) -> bool {
        let is_tracelab = self.name(Role::PromptTokens) == Some("input_len");
        self.get(Role::PrefixTokens).is_some_and(|(key, _)| key.rank == 0 || is_tracelab)
    }

    /// One of its cells, as the time of a row that has nothing else.
    pub fn as_time(&self, role: Role) -> Self {
        let time = self.get(role).map(|(key, value)| (Key { role: Role::Time, ..*key }, value.clone()));
        Self { values: Vec::from_iter(time), ..Self::default() }
    }

    pub fn name(&self, role: Role) -> Option<&'static str> {
        self.get(role).map(|(key, _)| key.name)
    }

    /// Unless it is blank.
    pub fn take(&mut self, role: Role) -> Option<Value> {
        let at = self.values.iter().position(|(key, value)| key.role == role && !is_blank(value))?;
        Some(self.values.swap_remove(at).1)
    }

    /// Leaves a value that `read` can't use, so that it is named as unused.
    pub fn take_as<T>(&mut self, role: Role, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let read = read(self.get(role).map(|(_, value)| value).filter(|value| !is_blank(value))?)?;
        self.take(role);
        Some(read)
    }

    /// Removes a cell, and names it as unused.
    pub fn discard(&mut self, role: Role) {
        self.unused.extend(self.get(role).and_then(label_if_filled));
        self.take(role);
    }

    fn discard_if(&mut self, role: Role, is_misfit: impl Fn(&Key, &Value) -> bool) {
        if self.get(role).is_some_and(|(key, value)| is_misfit(key, value)) {
            self.discard(role);
        }
    }

    pub fn note_unused(&mut self, names: impl IntoIterator<Item = String>) {
        self.unused.extend(names);
    }

    /// The names of all that was not taken.
    pub fn into_unused(self) -> impl Iterator<Item = String> {
        let left = self.values.into_iter().filter(|(key, _)| !key.role.is_read_in_place());
        let ids = self.ids.filter(|ids| !ids.is_empty()).map(|_| "hash_ids".into());
        let settings = self.fields.into_iter().map(|(name, _)| name);
        self.unused.into_iter().chain(left.filter_map(|cell| label_if_filled(&cell))).chain(ids).chain(settings)
    }

    pub fn put(&mut self, role: Role, value: Value) {
        self.set(Key { role, rank: u8::MAX, name: "", unit: None }, value);
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.values.iter().map(|(key, _)| key)
    }
}

/// A cell that holds a list or an object as text, as that value.
fn with_json_parsed(key: Key, value: Value) -> Value {
    use Role::{Blocks, Fields, Image, Messages, Request, Settings, Span, Turns, Usage};
    let is_texts = |it: &Value| is_blank(it) || it.as_array().is_some_and(|it| it.iter().all(Value::is_string));
    let is_body = |it: &Value| it.get("choices").or(it.get("usage")).is_some() || *it == Value::from(Map::new());
    let Some(text) = value.as_str() else { return value };
    let parsed = match key.role {
        role if role == Role::History || key.is_token_ids() => parse_literal(text),
        // Other JSON may well be the document that the question is about.
        Role::Context | Role::Prefix => parse_literal(text).filter(is_texts),
        Messages | Turns | Request | Blocks | Usage | Settings | Fields | Span | Image => parse_nested(text),
        _ if key.name.ends_with("_ids") || matches!(key.name, "tools" | "functions" | "response_format") => {
            parse_nested(text)
        }
        // It may be the body of a response, or an answer that happens to be JSON.
        Role::Reply if key.name.starts_with("response") => parse_nested(text).filter(is_body),
        _ => None,
    };
    parsed.unwrap_or(value)
}

fn label_if_filled((key, value): &(Key, Value)) -> Option<String> {
    (!is_blank(value)).then(|| key.label())
}

/// A table's cell, as the number, flag or list that it spells.
fn setting(text: &str) -> Value {
    let scalar =
        text.to_lowercase().replace(',', ".").parse().ok().filter(|it: &Value| it.is_boolean() || it.is_number());
    scalar.unwrap_or_else(|| unquoted(text.into()))
}

/// Data sets use some of these names for other things, such as the text that a question was grown from as its `seed`.
fn is_setting(name: &str, value: &Value) -> bool {
    match (name, value) {
        ("reasoning" | "thinking", _) => value.is_object(),
        ("tools" | "functions", _) => unquoted(value[0].clone()).is_object(),
        (_, Value::String(text)) => !text.is_empty() && is_among(TEXT_FIELDS, name),
        _ => !is_blank(value),
    }
}

pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim_start().is_empty(),
        Value::Array(values) => values.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// Tables and logs often hold JSON as text.
pub(super) fn unquoted(value: Value) -> Value {
    value.as_str().and_then(parse_nested).unwrap_or(value)
}

fn parse_nested(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['[', '{']).then(|| text.parse().ok())?
}

/// The first of `names` that `object` has, however it is spelled there.
pub(super) fn spelled<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let object = object.as_object()?;
    names.iter().find_map(|name| object.iter().find(|(own, _)| fold(own) == fold(name))).map(|(_, value)| value)
}

/// Skips what has no role, and so reads a long trace or a wordy log several times as fast as a whole value would.
impl<'de> Deserialize<'de> for Cells {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Cells {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<&str>()? {
            match key_of(name, &[]) {
                None => self.unused.extend(map.next_value::<Option<IgnoredAny>>()?.map(|_| name.into())),
                Some(key) if key.role == Role::Blocks => self.ids = Some(map.next_value::<Ids>()?.0),
                Some(key) => self.set(key, map.next_value()?),
            }
        }
        Ok(self)
    }
}

/// Starts with room for a typical prompt's ids, for which a plain vector would grow four times.
struct Ids(Vec<u64>);

impl<'de> Deserialize<'de> for Ids {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::with_capacity(TYPICAL_IDS)))
    }
}

impl<'de> Visitor<'de> for Ids {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of ids")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut ids: A) -> Result<Self, A::Error> {
        while let Some(id) = ids.next_element()? {
            self.0.push(id);
        }
        Ok(self)
    }
}

/// Drops the cells whose values show that their names mean something else: a number of turns, a class as the answer,
/// a server's own delay.
pub(super) fn discard_misfits(cells: &mut Cells) {
    cells.discard_if(Role::Turns, |_, turns| !turns.is_array());
    cells.discard_if(Role::Reply, |_, reply| reply.is_number() || reply.is_boolean());
    let has_turns = cells.has(Role::Turns) || cells.has(Role::Messages);
    cells.discard_if(Role::Think, |key, delay| key.name == "delay" && !(has_turns && delay.is_number()));
    discard_misfits_of_prompt(cells);
}

pub(super) fn discard_misfits_of_prompt(cells: &mut Cells) {
    // An instruction works on its context, however short that is.
    let is_instruction = cells.name(Role::Prompt) == Some("instruction");
    for role in [Role::Prefix, Role::History].into_iter().chain((!is_instruction).then_some(Role::Context)) {
        cells.discard_if(role, |key, value| key.rank > 0 && value.as_str().is_some_and(is_label));
    }
    if cells.get(Role::Prompt).is_some_and(|(key, ids)| key.is_token_ids() && !are_best_prompt(key, ids, cells)) {
        cells.discard(Role::Prompt);
    }
}

/// One word, as a log's flag, path or file name is.
fn is_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Token ids are the prompt only if the row has no text, and any recorded length is theirs.
fn are_best_prompt(key: &Key, ids: &Value, cells: &Cells) -> bool {
    let filled = |role| cells.get(role).map(|(_, value)| value).filter(|value| !is_blank(value));
    let texts = [Role::Input, Role::Messages, Role::Turns].map(filled);
    let length = filled(Role::PromptTokens).or(filled(Role::Usage).and_then(|usage| usage.get("prompt_tokens")));
    let is_their_length = |length: &Value| {
        let length = length.as_f64().or_else(|| length.as_str()?.parse().ok());
        // vLLM's `token_ids` are those of the output.
        key.name != "token_ids" && ids.as_array().is_some_and(|ids| length == Some(ids.len() as f64))
    };
    !texts.into_iter().flatten().any(|it| it.is_string() || it.is_array()) && length.is_none_or(is_their_length)
}
