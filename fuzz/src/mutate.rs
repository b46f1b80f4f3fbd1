//! Mutations that leave a file readable, and so reach what lies behind its parser.

use serde_json::Value;

use crate::Rng;

/// At the edges of the types that hold counts, times and figures.
const NUMBERS: [&str; 22] = [
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "255",
    "256",
    "65536",
    "10000000",
    "4294967295",
    "4294967296",
    "999999999999999",
    "9223372036854775807",
    "18446744073709551615",
    "1e9",
    "1e18",
    "1e99",
    "1e308",
    "-1e308",
    "1e-9",
    "1e-99",
    "5e-324",
];
const OTHERS: [&str; 8] = ["null", "true", "false", "[]", "{}", r#""""#, r#""é\u001b[2J<b>""#, r#""0""#];

/// For `fuzz_mutator!`: changes a value of some JSON, a number of any text, or bytes as libFuzzer would.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::of(&seed.to_le_bytes());
    let text = str::from_utf8(&data[..size]).ok();
    let changed = text.and_then(|text| match rng.below(4) {
        0 => with_number(text, &mut rng),
        1 | 2 => with_value(text, &mut rng).or_else(|| with_line(text, &mut rng)),
        _ => None,
    });
    match changed.filter(|text| text.len() <= max_size.min(data.len())) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn with_number(text: &str, rng: &mut Rng) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_digit();
    let start = text.floor_char_boundary(rng.below(text.len() + 1));
    let inside = start + text[start..].find(is_digit)?;
    let (before, after) = text.split_at(inside);
    Some([before.trim_end_matches(is_digit), rng.pick(&NUMBERS), after.trim_start_matches(is_digit)].concat())
}

/// Of JSON Lines, or of a stream's events.
fn with_line(text: &str, rng: &mut Rng) -> Option<String> {
    let mut lines: Vec<_> = text.split('\n').map(String::from).collect();
    let at = rng.below(lines.len());
    let (before, json) = lines[at].split_at(lines[at].find('{')?);
    lines[at] = before.to_string() + &with_value(json, rng)?;
    Some(lines.join("\n"))
}

fn with_value(text: &str, rng: &mut Rng) -> Option<String> {
    let mut document: Value = serde_json::from_str(text).ok()?;
    for _ in 0..=rng.below(3) {
        change(&mut document, rng);
    }
    Some(document.to_string())
}

fn change(value: &mut Value, rng: &mut Rng) {
    let parse = |text| serde_json::from_str(text).expect("the replacements are JSON");
    match (value, rng.below(16)) {
        (Value::Object(fields), roll) if !fields.is_empty() => {
            let key = fields.keys().nth(rng.below(fields.len())).cloned().unwrap_or_default();
            if roll == 0 { drop(fields.shift_remove(&key)) } else { change(&mut fields[&key], rng) }
        }
        (Value::Array(items), roll) if !items.is_empty() => {
            let at = rng.below(items.len());
            match roll {
                0 | 1 => items.truncate(at),
                2 => items.push(items[at].clone()),
                3 => items.rotate_left(at),
                // The same change in each, as in every run of a result.
                4..8 => items.iter_mut().for_each(|item| change(item, &mut Rng(rng.0))),
                _ => change(&mut items[at], rng),
            }
        }
        (Value::Bool(flag), _) => *flag = !*flag,
        (Value::String(text), 4..) if text.contains(|c: char| c.is_ascii_digit()) => {
            *text = with_number(text, rng).unwrap_or_default();
        }
        (value @ Value::Number(_), 1..) | (value @ Value::Null, 8..) => *value = parse(rng.pick(&NUMBERS)),
        (value, _) => *value = parse(rng.pick(&OTHERS)),
    }
}
