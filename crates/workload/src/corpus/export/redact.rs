//! Replaces personal data and keys with look-alikes.
//!
//! A replacement follows from the original and a secret, and has its length and punctuation. So equal text stays equal
//! and lengths survive, with no table of originals in memory.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};
use serde::Serialize;
use serde_json::{Map, Value};
use tailmark_core::random::mix;

use crate::corpus::{CorpusRow, Input};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PiiKind {
    Email,
    Phone,
    Card,
    IpAddress,
    Key,
}

pub(super) type Found = BTreeMap<PiiKind, u64>;

const MAX_LABELLED_BYTES: usize = 200;

struct Rule {
    kind: PiiKind,
    /// Its group, if it has one, is the part to replace.
    pattern: Regex,
    confirms: fn(&str) -> bool,
}

/// Where two match the same text, the earlier holds.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    use PiiKind::{Card, Email, IpAddress, Key, Phone};
    let rule = |kind, pattern: &str, confirms| {
        // Words of other scripts stand beside an address without a space, and ASCII boundaries are also far quicker.
        let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"\B", r"(?-u:\B)").replace(r"\d", "[0-9]");
        // Word processors put no-break spaces and hyphens into numbers.
        let pattern =
            pattern.replace("[ .-]", r"[ .\x{a0}\x{202f}\x{2011}-]").replace("[ -]", r"[ \x{a0}\x{202f}\x{2011}-]");
        let pattern = pattern.replace("LETTERS", r"\p{Latin}\p{Cyrillic}\p{Greek}");
        Rule { kind, pattern: Regex::new(&pattern).expect("a fixed pattern"), confirms }
    };
    let always: fn(&str) -> bool = |_| true;
    vec![
        rule(Key, r"-----BEGIN [A-Z ]*PRIVATE KEY-----([A-Za-z0-9+/=\s]+)", always),
        rule(Key, r"://[^\s/:@]+:([^\s/@]+)@", always),
        rule(Email, r"[LETTERS0-9._%+'-]*[LETTERS0-9_](?:@|%40)(?:[LETTERS0-9-]+\.)+[LETTERS]{2,}", always),
        rule(Key, r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*", always),
        rule(
            Key,
            r"\b(?:sk-|[srp]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza)[A-Za-z0-9_-]{8,}",
            is_no_phrase,
        ),
        rule(Key, r"\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:hf|gsk|npm)_[A-Za-z0-9]{20,})", always),
        rule(Key, r"\b(?:[Bb]earer|Basic) +([A-Za-z0-9._~+/=-]{8,})", is_no_word),
        rule(
            Key,
            concat!(
                r"(?i-u:(?:api|access|secret|private)[_ -]?key|secret|token|passw(?:or)?d)",
                r#"(?:\\?["'])?(?: *[:=] *| is )(?:\\?["'])?([^\s"'\\,;()\[\]{}<>]{6,})"#
            ),
            is_no_word,
        ),
        rule(
            Key,
            r#"(?:(?i-u:passw(?:or)?d)(?:\\?["'])?: *|_PASS(?:WORD)?=)(?:\\?["'])?([^\s"'\\,;()\[\]{}<>]{8,})"#,
            always,
        ),
        rule(Key, r"[A-Za-z0-9_+/-]{32,}", looks_random),
        rule(Card, r"\b\d{4}(?:[ -]\d{4}){3}\b", always),
        rule(Card, r"\b(?:[2-6]\d{12,18}|\d{4}[ -]\d{6}[ -]\d{4,5})\b", passes_luhn),
        rule(IpAddress, r"(?:\b|_)(\d{1,3}(?:\.\d{1,3}){3})\b", |text| text.parse::<Ipv4Addr>().is_ok()),
        rule(IpAddress, r"\b[0-9A-Fa-f]{4}(?::[0-9A-Fa-f]{0,4}){1,6}:[0-9A-Fa-f]{1,4}\b", |text| {
            text.parse::<Ipv6Addr>().is_ok() && text.contains(|c: char| c.is_ascii_digit())
        }),
        rule(Phone, r"\B\+\d(?:[ .-]?\(?\d\)?){7,14}\b", always),
        rule(Phone, r"(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b", always),
        rule(Phone, r"(?:\(0\d{1,4}\) ?|\b0[1-9]\d{0,3}[ /-])\d(?:[ -]?\d){5,8}\b", |text| {
            (10..=12).contains(&digits(text).count())
                && text.split([' ', '/', '-']).nth(2).is_none_or(|it| !is_year(it))
        }),
        rule(
            Phone,
            r"\b(?i-u:phone|tel|mobile|cell|fax|call|whatsapp)[A-Za-z .:#=\x22]{1,16}(\d(?:[ .-]?\d){6,13})\b",
            always,
        ),
    ]
});

fn digits(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

fn is_year(text: &str) -> bool {
    text.len() == 4 && text.starts_with("20")
}

fn passes_luhn(text: &str) -> bool {
    let weighed = |(place, digit): (usize, u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    digits(text).rev().enumerate().map(weighed).sum::<u32>() % 10 == 0
}

/// Such as `sk-learn-style`.
fn is_no_phrase(text: &str) -> bool {
    is_no_word(text) || text.split(['-', '_']).any(|word| word.len() >= 12)
}

/// Prose and the names in code are letters in one case.
fn is_no_word(text: &str) -> bool {
    text.len() >= 24 || text.contains(|c: char| c.is_ascii_digit() || "!@#$%".contains(c)) || changes(text) >= 4
}

/// How often letter case changes, or letters and digits take turns.
fn changes(text: &str) -> usize {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_change = |pair: &&[u8]| pair.iter().all(u8::is_ascii_alphanumeric) && class(&pair[0]) != class(&pair[1]);
    text.as_bytes().windows(2).filter(is_change).count()
}

fn looks_random(text: &str) -> bool {
    digits(text).count() >= 2 && 4 * changes(text) >= text.len()
}

fn is_encoded_medium(part: &Map<String, Value>) -> bool {
    let data = part.get("data").and_then(Value::as_str);
    (part.contains_key("media_type") || part.contains_key("format")) && data.is_some_and(|it| !it.contains([' ', '@']))
}

pub(super) struct Redactor {
    pub secret: u64,
    pub found: Found,
}

impl Redactor {
    pub fn row(&mut self, row: &mut CorpusRow) {
        row.route.iter_mut().chain(&mut row.model).for_each(|name| self.text(name));
        row.all_fields_mut().flat_map(|fields| fields.values_mut()).for_each(|value| self.value(value));
        for turn in &mut row.turns {
            match &mut turn.input {
                Input::Text(text) => self.text(text),
                Input::Messages(messages) => messages.iter_mut().for_each(|message| self.value(message)),
                Input::Tokens(_) => {}
            }
            turn.reply.iter_mut().for_each(|message| self.value(message));
        }
    }

    fn value(&mut self, value: &mut Value) {
        match value {
            // The bytes of images and sound would pass for keys, and be ruined.
            Value::String(text) if text.starts_with("data:") && text.contains(";base64,") && !text.contains(' ') => {}
            Value::Object(part) if is_encoded_medium(part) => {}
            // Escapes hide letters and word boundaries, and a stand-in must not fall on one.
            Value::String(text) if text.contains("\\u") && text.starts_with(['{', '[']) => {
                match serde_json::from_str::<Value>(text) {
                    Ok(inner) => {
                        let mut redacted = inner.clone();
                        self.value(&mut redacted);
                        *text = if redacted == inner { std::mem::take(text) } else { redacted.to_string() };
                    }
                    Err(_) => self.text(text),
                }
            }
            Value::String(text) => self.text(text),
            Value::Array(values) => values.iter_mut().for_each(|value| self.value(value)),
            Value::Object(fields) => {
                for (mut name, mut value) in std::mem::take(fields) {
                    self.labelled(&name, &mut value);
                    self.text(&mut name);
                    fields.insert(name, value);
                }
            }
            Value::Number(number) => {
                let mut text = number.to_string();
                self.text(&mut text);
                *value = text.parse().unwrap_or(text.into());
            }
            _ => {}
        }
    }

    /// Some things are known only by what stands before them, which here is their field's name.
    fn labelled(&mut self, name: &str, value: &mut Value) {
        let is_structured = |text: &str| text.starts_with(['{', '[']) || text.starts_with("data:");
        let plain = match &*value {
            Value::String(text) if text.len() <= MAX_LABELLED_BYTES && !is_structured(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return self.value(value),
        };
        let label: String =
            name.chars().filter(|c| c.is_ascii_alphabetic() || *c == '_').take(24).chain(": ".chars()).collect();
        let mut text = format!("{label}{plain}");
        self.text(&mut text);
        let text: String = text.chars().skip(label.len()).collect();
        *value = if value.is_number() { text.parse().unwrap_or(text.into()) } else { text.into() };
    }

    fn text(&mut self, text: &mut String) {
        // The arguments of calls are JSON inside a string, where a line break is a letter that touches the next word.
        let plain = text.replace("\\\\", "  ").replace("\\n", "  ").replace("\\t", "  ").replace("\\r", "  ");
        let plain = regex!(r"\\u[0-9a-fA-F]{4}").replace_all(&plain, "      ");
        let mut places = BTreeMap::<usize, (usize, PiiKind)>::new();
        for rule in RULES.iter().filter(|rule| rule.pattern.is_match(&plain)) {
            for found in rule.pattern.captures_iter(&plain).filter_map(|groups| groups.get(1).or(groups.get(0))) {
                let is_free = places.range(..found.end()).next_back().is_none_or(|(_, (end, _))| *end <= found.start());
                // A chain of subtractions has the form of a phone number in it.
                let goes_on = matches!(plain.as_bytes()[found.end()..], [b'-', b'0'..=b'9', ..]);
                if is_free && !(rule.kind == PiiKind::Phone && goes_on) && (rule.confirms)(found.as_str()) {
                    let quotes = found.as_str().len() - found.as_str().trim_start_matches(['\'', '.']).len();
                    places.insert(found.start() + quotes, (found.end(), rule.kind));
                }
            }
        }
        if places.is_empty() {
            return;
        }
        let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
        for (start, (end, kind)) in places {
            *self.found.entry(kind).or_default() += 1;
            redacted += &text[done..start];
            redacted += &self.stand_in(&text[start..end], &plain[start..end], kind);
            done = end;
        }
        *text = redacted + &text[done..];
    }

    /// `plain` is `original` with its escapes blanked.
    fn stand_in(&self, original: &str, plain: &str, kind: PiiKind) -> String {
        let significant = plain.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
        let mut state = significant.fold(self.secret, |state, c| mix(state, c.into()));
        let mut draw = |range: Range<u64>| {
            state = mix(state, self.secret);
            range.start + state % (range.end - range.start)
        };
        if kind == PiiKind::IpAddress && original.contains('.') {
            let octet = |old: &str| draw([1..10, 10..100, 100..255][old.len() - 1].clone()).to_string();
            return original.split('.').map(octet).collect::<Vec<_>>().join(".");
        }
        let mut is_first_digit = true;
        let replace = |(place, (old, shown)): (usize, (char, char))| {
            let choices: &[u8] = match shown {
                '0'..='9' if std::mem::take(&mut is_first_digit) => b"123456789",
                '0'..='9' => b"0123456789",
                _ if !shown.is_alphabetic() => return old,
                _ if kind == PiiKind::IpAddress => b"abcdef",
                // Syllables cost fewer tokens than any letters would, as the names that they replace do.
                _ if kind == PiiKind::Email => [&b"bdlmnrst"[..], b"aeio"][place % 2],
                _ => b"abcdefghijklmnopqrstuvwxyz",
            };
            let new = char::from(choices[draw(0..choices.len() as u64) as usize]);
            if old.is_uppercase() { new.to_ascii_uppercase() } else { new }
        };
        original.chars().zip(plain.chars()).enumerate().map(replace).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(text: &str) -> (String, Found) {
        let (mut redactor, mut text) = (Redactor { secret: 1, found: Found::new() }, text.to_string());
        redactor.text(&mut text);
        (text, redactor.found)
    }

    #[test]
    fn each_kind_is_replaced_in_place_and_alike_everywhere() {
        let (key, token) = (format!("sk-{}", "a1B2".repeat(8)), "q7Zx".repeat(10));
        for (kind, before, secret) in [
            (PiiKind::Email, "写信给", "jane.o'neil+x@mail.example.org"),
            (PiiKind::Email, r"to:\n", "bob@example.com"),
            (PiiKind::Phone, "at ", "+44 20 7946 0958"),
            (PiiKind::Phone, "at ", "(415) 555-0132"),
            (PiiKind::Phone, "at ", "030 1234 5678"),
            (PiiKind::Phone, "call me on ", "4155550132"),
            (PiiKind::Card, "pay ", "4111 1111 1111 1111"),
            (PiiKind::Card, "pay ", "378282246310005"),
            (PiiKind::IpAddress, "from ", "192.0.2.147"),
            (PiiKind::IpAddress, "from ", "2001:db8::8a2e:370:7334"),
            (PiiKind::Key, "use ", &key),
            (PiiKind::Key, "use ", &token),
            (PiiKind::Key, "password: ", "hunter22"),
            (PiiKind::Key, "password: ", "correcthorse"),
            (PiiKind::Key, "DB_PASS=", "hunter22"),
            (PiiKind::Email, "?to=", "bob%40example.com"),
            (PiiKind::Phone, r"\u8bdd", "415\u{2011}555\u{2011}0132"),
            (PiiKind::IpAddress, "ip_", "10.1.2.3"),
            (PiiKind::Key, "postgres://app:", "opensesame"),
        ] {
            let after = if before.ends_with("app:") { "@db now" } else { ", now" };
            let (text, found) = redacted(&format!("{before}{secret}{after}"));
            let new = text.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).expect(&text);
            assert!(new != secret && new.len() == secret.len() && found == Found::from([(kind, 1)]), "{text}");
            assert!(redacted(&format!("Other words. {before}{secret}{after}")).0.contains(new), "{text}");
        }
    }

    #[test]
    fn a_call_loses_its_secrets_and_stays_json() {
        let arguments = r#"{"a": "\u53f74111111111111111", "b": "jos\u00e9@example.com"}"#;
        let mut call =
            serde_json::json!({ "input": { "password": "hunter22!", "phone": 4155550132u64 }, "arguments": arguments });
        Redactor { secret: 1, found: Found::new() }.value(&mut call);
        assert!(
            !["hunter22", "4155550132", "41111111", "example"].iter().any(|secret| call.to_string().contains(secret)),
            "{call}"
        );
        assert!(serde_json::from_str::<Value>(call["arguments"].as_str().unwrap()).is_ok());
    }

    #[test]
    fn numbers_dates_and_code_are_left_alone() {
        let text = "On 2024-03-01 12:30:45 (01-03-2024 12), 16+20000000 = 20000016 and 1700000000000 ms; \
                    std::vector, sk-learn-style, the token: expired, /usr/lib/x86_64-linux-gnu/libexample.so, \
                    3.14159265358979, 6000-600-150-1200-2000";
        assert_eq!(redacted(text), (text.into(), Found::new()));
    }
}
