//! The secrets in an experiment's file, which is recorded without them, and among the values that fill its placeholders.

use std::collections::BTreeMap;

use tailmark_util::redact::{self, HIDDEN, MIN_HIDDEN_BYTES, Redacted};
use tailmark_util::shell::placeholders;
use toml::Value;

/// A shorter value of a header is hidden only beside the header's name, since it may be an ordinary word too.
const MIN_HEADER_SECRET_LEN: usize = 8;

struct Secret {
    text: String,
    /// The name of the header that it is in.
    header: Option<String>,
}

impl Secret {
    /// Any other header may hold a key, but also a route or a model's name.
    fn is_credential(&self) -> bool {
        self.header.as_deref().is_none_or(redact::is_secret_name)
    }

    fn is_short_header(&self) -> bool {
        self.header.is_some() && self.text.len() < MIN_HEADER_SECRET_LEN
    }

    /// As it is, and as TOML escapes it.
    fn forms(&self) -> [String; 2] {
        [self.text.clone(), self.text.replace('\\', "\\\\").replace('"', "\\\"")]
    }
}

/// What must be hidden in an experiment's result, logs and messages.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Those found so far, to be hidden wherever a server or a hook repeats them.
    pub known: Vec<String>,
    /// The placeholders that stand where a secret does, as in `--api-key {k}`, and whether that is surely a credential.
    placeholders: BTreeMap<String, bool>,
}

impl Secrets {
    /// The secrets in a file's `text`, and that text as it may be stored.
    pub fn extract(text: &str) -> (Self, String) {
        let (mut found, document) = (Vec::new(), Value::from(text.parse::<toml::Table>().unwrap_or_default()));
        let mut secrets = Self { known: Vec::new(), placeholders: secret_placeholders(text, &document) };
        collect("", &document, &str::to_string, &mut found);
        let credentials = found.iter().filter(|it| it.is_credential() && placeholders::names(&it.text).is_empty());
        redact::remember(credentials.map(|it| &it.text));
        for (name, list) in document.get("matrix").and_then(Value::as_table).into_iter().flatten() {
            for value in list.as_array().into_iter().flatten() {
                let value = value.as_str().map_or(value.to_string(), String::from);
                let texts = secrets.redact(name, &value).secrets;
                found.extend(texts.into_iter().map(|text| Secret { text, header: None }));
            }
        }
        // A comment may hold an earlier key.
        for comment in text.lines().filter_map(|line| Some(line.split_once('#')?.1)) {
            let comment = comment.parse::<toml::Table>().map_or_else(|_| comment.into(), Value::from);
            collect("", &comment, &str::to_string, &mut found);
        }
        secrets.known = found.iter().filter(|it| !it.is_short_header()).flat_map(Secret::forms).collect();
        let without_headers = |line: &str| {
            let beside = found.iter().filter(|it| it.header.as_ref().is_some_and(|name| line.contains(name)));
            redact::hide(line, &beside.flat_map(Secret::forms).collect::<Vec<_>>())
        };
        let public_text = secrets.hide(text).split_inclusive('\n').map(without_headers).collect();
        (secrets, public_text)
    }

    pub fn hide(&self, text: &str) -> String {
        redact::hide(text, &self.known)
    }

    /// A value of the matrix or of a hook. Any credential in it is hidden in all output from here on.
    pub fn redact(&self, name: &str, value: &str) -> Redacted {
        let mut found = redact::variable(name, value);
        found.secrets.retain(|secret| secret.len() >= MIN_HIDDEN_BYTES);
        redact::remember(&found.secrets);
        match self.placeholders.get(name) {
            Some(true) if value.len() >= MIN_HIDDEN_BYTES => redact::remember([value]),
            Some(false) if value.len() >= MIN_HEADER_SECRET_LEN => {}
            _ => return found,
        }
        found.secrets.push(value.into());
        Redacted { text: HIDDEN.into(), ..found }
    }
}

fn secret_placeholders(text: &str, document: &Value) -> BTreeMap<String, bool> {
    let (mark, mut found) = (|name: &str| format!("PLACEHOLDER0{name}0END"), Vec::new());
    collect("", document, &|text| placeholders::fill(text, mark), &mut found);
    let with_kind = |name: String| {
        let around = found.iter().filter(|secret| secret.text.contains(&mark(&name)));
        Some((name.clone(), around.map(Secret::is_credential).max()?))
    };
    placeholders::names(text).into_iter().filter_map(with_kind).collect()
}

/// Each string goes through `fill` first.
fn collect(key: &str, value: &Value, fill: &dyn Fn(&str) -> String, found: &mut Vec<Secret>) {
    let (flag, is_header) = (format!("--{}", key.replace('_', "-")), key.starts_with("header"));
    match value {
        Value::Table(table) if is_header => {
            let lines = table.iter().map(|(name, it)| format!("{name}: {}", it.as_str().unwrap_or("")));
            lines.for_each(|line| collect(key, &line.into(), fill, found));
        }
        Value::Table(table) if flag == "--extra-body" => {
            collect(key, &serde_json::to_string(table).unwrap_or_default().into(), fill, found);
        }
        Value::Table(table) => table.iter().for_each(|(key, value)| collect(key, value, fill, found)),
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, fill, found)),
        Value::String(text) => {
            let text = &fill(text);
            let all = [redact::arguments([&flag, text]), redact::command(text), redact::variable(key, text)];
            let header = text.split_once(':').filter(|_| is_header).map(|(name, _)| name.to_string());
            let secrets = all.into_iter().flat_map(|it| it.secrets).filter(|secret| !secret.starts_with('{'));
            found.extend(secrets.map(|text| Secret { text, header: header.clone() }));
        }
        _ => {}
    }
}
