//! JSON as Python writes it, read one field at a time, so that prompts and replies are never copied.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tailmark_util::json::{cause_of, repaired};
use tailmark_util::{ParseError, ParseResult};

pub(super) struct Object<'a>(BTreeMap<String, &'a RawValue>);

/// With the line on which it begins.
pub(super) type Document<'a> = (u64, Object<'a>);

impl<'a> Object<'a> {
    pub fn of(raw: &'a RawValue) -> Option<Self> {
        serde_json::from_str(raw.get()).ok().map(Self)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// `None` where it is absent or null.
    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> ParseResult<Option<T>> {
        let damaged = |error| format!("'{key}' is damaged: {}", cause_of(&error)).into();
        self.0.get(key).map_or(Ok(None), |raw| serde_json::from_str(raw.get()).map_err(damaged))
    }

    /// For a field whose absence costs nothing.
    pub fn value(&self, key: &str) -> Value {
        self.get(key).ok().flatten().unwrap_or_default()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        text_of(&self.value(key))
    }

    pub fn numbers(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().filter_map(|(key, raw)| Some((key.as_str(), raw.get().parse().ok()?)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

pub(super) fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(super::clean).filter(|text| !text.is_empty())
}

/// The objects of a file that has one, one after another, or a list of them.
pub(super) fn documents(text: &str) -> impl Iterator<Item = ParseResult<Document<'_>>> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let unlisted = values.flat_map(|value| match value.as_ref().map(|raw| serde_json::from_str::<Vec<_>>(raw.get())) {
        Ok(Ok(items)) => items.into_iter().map(Ok).collect(),
        _ => vec![value],
    });
    let (mut counted_to, mut line) = (0, 1);
    unlisted.map(move |value| {
        let raw = value.map_err(|error| match error.is_eof() {
            true => format!("is cut off in line {}; copy it again, or remove that line", error.line()),
            false => format!("is damaged: {error}"),
        })?;
        let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted_to..start].matches('\n').count() as u64;
        counted_to = start;
        Ok((line, Object::of(raw).ok_or_else(|| ParseError::at(line, "is not a JSON object"))?))
    })
}

/// With `null` for the bare `Infinity` and `NaN` that Python writes and JSON lacks, and `46` for `46.0`, as pandas saves
/// a count. An endless setting of the load becomes `"inf"`, since null there says that it is unknown.
pub(super) fn with_plain_numbers(text: &str) -> Cow<'_, str> {
    const MAY_BE_ENDLESS: [&str; 2] = ["\"request_rate\"", "\"burstiness\""];
    let is_setting = |before: &str| {
        MAY_BE_ENDLESS.iter().any(|key| before.trim_end().trim_end_matches(':').trim_end().ends_with(key))
    };
    let endless = |before: &str, word| (word == "Infinity" && is_setting(before)).then_some("\"inf\"".into());
    repaired(text, |before, word| endless(before, word).or_else(|| as_digits(word)))
}

/// A whole number that is written with a point or an exponent.
fn as_digits(word: &str) -> Option<Cow<'_, str>> {
    if word.contains(['e', 'E']) {
        let whole = word.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && number.abs() < u64::MAX as f64);
        return whole.map(|number| number.to_string().into());
    }
    // Nanoseconds since 1970 have more digits than a float keeps.
    let (whole, fraction) = word.split_once('.')?;
    (!fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0')).then(|| whole.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn only_bare_words_are_repaired(text in r#"(NaN|-Infinity|4\.0|["\\ é])*"#) {
            let quoted = serde_json::to_string(&text).unwrap();
            let line = format!("[{quoted}, -Infinity, -1,NaN, {quoted}, Infinity, 46.00, 4.6e1, 1.05, 1e-3]");
            let read: Value = serde_json::from_str(&with_plain_numbers(&line)).unwrap();
            prop_assert_eq!(read, serde_json::json!([text, null, -1, null, text, null, 46, 46, 1.05, 0.001]));
        }
    }
}
