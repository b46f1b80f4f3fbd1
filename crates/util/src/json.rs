//! Reading other programs' JSON, which moves its fields and is not always JSON.

use std::borrow::Cow;

use regex::{Captures, regex};
use serde_json::Value;

/// The first of these places that holds anything. Tools move their fields from release to release.
pub fn first_of<'a>(value: &'a Value, pointers: &[&str]) -> &'a Value {
    pointers.iter().filter_map(|pointer| value.pointer(pointer)).find(|found| !found.is_null()).unwrap_or(&Value::Null)
}

/// Empty for anything but a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A list's items, or else the value itself.
pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A string without its quotes, and anything else as JSON.
pub fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The error's words without its line and column, which mislead where only a part of a file was parsed.
pub fn cause_of(error: &serde_json::Error) -> String {
    error.to_string().trim_end_matches(&format!(" at line {} column {}", error.line(), error.column())).into()
}

/// With `null` for the bare `Infinity` and `NaN` that Python writes. `replacement` may change any number or keyword
/// first; it is also given the text before it.
pub fn repaired<'a>(text: &'a str, replacement: impl Fn(&str, &'a str) -> Option<Cow<'a, str>>) -> Cow<'a, str> {
    let (mut repaired, mut copied_to) = (String::new(), 0);
    for (at, word) in bare_words(text) {
        let null = || matches!(word, "Infinity" | "-Infinity" | "NaN").then_some("null".into());
        if let Some(plain) = replacement(&text[..at], word).or_else(null) {
            repaired.extend([&text[copied_to..at], &plain]);
            copied_to = at + word.len();
        }
    }
    if copied_to == 0 { text.into() } else { (repaired + &text[copied_to..]).into() }
}

/// A list or an object in JSON, or as Python or NumPy prints it.
pub fn parse_literal(text: &str) -> Option<Value> {
    let tokens = regex!(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[0-9]+|[()\]]|None"#);
    let text = Some(text.trim()).filter(|text| text.starts_with(['[', '{']))?;
    let as_json = |found: &Captures| {
        let token = match &found[0] {
            "(" => return "[".into(),
            ")" => "]".into(),
            "None" => "null".into(),
            quoted if quoted.starts_with(['\'', '"']) => {
                let inside = quoted[1..quoted.len() - 1].replace("\\'", "'").replace("\\\"", "\"");
                format!("\"{}\"", inside.replace('"', "\\\""))
            }
            other => other.to_string(),
        };
        // NumPy writes no commas.
        let after = text[found.get(0).map_or(0, |it| it.end())..].trim_start();
        if after.starts_with(|c: char| c.is_ascii_digit() || "'\"[".contains(c)) { token + "," } else { token }
    };
    text.parse().or_else(|_| tokens.replace_all(text, as_json).parse()).ok()
}

/// The numbers and keywords outside strings, each with its offset.
fn bare_words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (mut bytes, mut is_in_string) = (text.bytes().enumerate().peekable(), false);
    std::iter::from_fn(move || {
        loop {
            match bytes.next()? {
                (_, b'\\') if is_in_string => drop(bytes.next()),
                (_, b'"') => is_in_string = !is_in_string,
                (at, byte) if !is_in_string && is_in_word(&byte) => {
                    let rest = std::iter::from_fn(|| bytes.next_if(|(_, byte)| is_in_word(byte))).count();
                    return Some((at, &text[at..=at + rest]));
                }
                _ => {}
            }
        }
    })
}
