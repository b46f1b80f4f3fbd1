//! Lists and objects that a cell holds as text.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// A list or an object in JSON, or as Python or NumPy prints it.
pub fn parse_literal(text: &str) -> Option<Value> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[0-9]+|[()\]]|None"#).expect("a fixed pattern")
    });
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
    text.parse().or_else(|_| TOKEN.replace_all(text, as_json).parse()).ok()
}
