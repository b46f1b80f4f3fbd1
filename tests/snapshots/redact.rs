//! Removes what differs between machines and runs, and shortens what is too long to review.

use serde_json::Value;

/// Patterns and their replacements, for every snapshot.
pub fn filters() -> Vec<(&'static str, &'static str)> {
    vec![
        (r"\d{4}-\d\d-\d\d(T| | at )\d\d:\d\d(:\d\d(\.\d+)?)?", "[date]${1}[time]"),
        (r"It took [\d.,]+ \w+", "It took [duration]"),
        (r#""hours": [\d.e-]+"#, r#""hours": "[duration]""#),
        (r"tailmark-[0-9a-f]{8,}", "tailmark-[tag]"),
        (concat!(r"\b", env!("CARGO_PKG_VERSION"), r"\b|\b0\.1\.0\b"), "[version]"),
    ]
}

pub fn document(text: &str) -> String {
    if text.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("<!doctype")) {
        return html(text);
    }
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let Ok(values) = values else { return text.to_string() };
    let indented = values.len() < text.lines().count();
    let print = |mut value: Value| {
        json(&mut value);
        if indented { format!("{value:#}\n") } else { format!("{value}\n") }
    };
    values.into_iter().map(print).collect()
}

/// Rounds floats to six digits, and hides the values that describe the client's machine.
fn json(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap();
            *value = if float.abs() < 1e-9 { 0.0 } else { format!("{float:.5e}").parse().unwrap() }.into();
        }
        Value::Array(items) => items.iter_mut().for_each(json),
        Value::Object(fields) => {
            let is_host = fields.contains_key("cores");
            for field in fields.values_mut() {
                if is_host { *field = "[host]".into() } else { json(field) }
            }
        }
        _ => {}
    }
}

/// Keeps the first chart whole. Of the others, keeps the words and a checksum of the drawing.
fn html(page: &str) -> String {
    let page = replace_between(page, "<style>", "</style>", |_| "[stylesheet]".into());
    let page = replace_between(&page, "<script>", "</script>", |_| "[script]".into());
    let mut first = true;
    let page = replace_between(&page, "<svg", "</svg>", |chart| {
        if std::mem::take(&mut first) {
            return chart.to_string();
        }
        let (attributes, body) = chart.split_once('>').unwrap();
        let parts = body.split('<').filter_map(|part| part.split_once('>'));
        let (tags, mut words): (String, Vec<_>) = parts.unzip();
        words.retain(|word| !word.is_empty());
        let checksum = tags.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        format!("{attributes}>[drawing {checksum:08x}] {}", words.join(" | "))
    });
    let blocks = ["<section", "<h1", "<h2", "<h3", "<p>", "<table", "<tr", "<li", "<dt", "<svg", "<text", "<details"];
    blocks.iter().fold(page, |page, tag| page.replace(tag, &format!("\n{tag}")))
}

fn replace_between(text: &str, open: &str, close: &str, mut replace: impl FnMut(&str) -> String) -> String {
    let mut parts = text.split(open);
    let start = parts.next().unwrap().to_string();
    parts.fold(start, |done, part| {
        let (inside, after) = part.split_once(close).unwrap();
        done + open + &replace(inside) + close + after
    })
}
