//! The secrets in a study's file, which is recorded without them, and among the values that fill its placeholders.

use std::collections::BTreeMap;

use tailmark_util::redact::{self, HIDDEN, Redacted, SHORTEST_HIDDEN};
use tailmark_util::shell::placeholders;
use toml::Value;

/// A shorter value of a header is hidden only beside the header's name, since it may be an ordinary word too.
const SHORTEST_OF_A_HEADER: usize = 8;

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
        self.header.is_some() && self.text.len() < SHORTEST_OF_A_HEADER
    }

    /// As it is, and as TOML escapes it.
    fn forms(&self) -> [String; 2] {
        [self.text.clone(), self.text.replace('\\', "\\\\").replace('"', "\\\"")]
    }
}

/// The placeholders that stand where a secret does, as in `--api-key {k}`, and whether that is surely a credential.
pub struct SecretPlaces(BTreeMap<String, bool>);

impl SecretPlaces {
    pub fn of(text: &str) -> Self {
        let mark = |name: &str| format!("PLACEHOLDER0{name}0END");
        let mut found = Vec::new();
        collect("", &document(text), &|text| placeholders::fill(text, mark), &mut found);
        let place = |name: String| {
            let around = found.iter().filter(|secret| secret.text.contains(&mark(&name)));
            Some((name.clone(), around.map(Secret::is_credential).max()?))
        };
        Self(placeholders::names(text).into_iter().filter_map(place).collect())
    }

    /// A value of the matrix or of a hook. Any credential in it is hidden in all output from here on.
    pub fn redact(&self, name: &str, value: &str) -> Redacted {
        let mut found = redact::variable(name, value);
        found.secrets.retain(|secret| secret.len() >= SHORTEST_HIDDEN);
        redact::remember(&found.secrets);
        match self.0.get(name) {
            Some(true) if value.len() >= SHORTEST_HIDDEN => redact::remember([value]),
            Some(false) if value.len() >= SHORTEST_OF_A_HEADER => {}
            _ => return found,
        }
        found.secrets.push(value.into());
        Redacted { text: HIDDEN.into(), ..found }
    }
}

fn document(text: &str) -> Value {
    text.parse::<toml::Table>().unwrap_or_default().into()
}

/// The text as it may be stored, and the secrets that it held.
pub fn take(text: &str) -> (String, Vec<String>) {
    let (mut found, document, places) = (Vec::new(), document(text), SecretPlaces::of(text));
    collect("", &document, &str::to_string, &mut found);
    let credentials = found.iter().filter(|it| it.is_credential() && placeholders::names(&it.text).is_empty());
    redact::remember(credentials.map(|it| &it.text));
    for (name, list) in document.get("matrix").and_then(Value::as_table).into_iter().flatten() {
        let values = list.as_array().into_iter().flatten().map(|it| it.as_str().map_or(it.to_string(), String::from));
        let secrets = values.flat_map(|value| places.redact(name, &value).secrets);
        found.extend(secrets.map(|text| Secret { text, header: None }));
    }
    // A comment may hold an earlier key.
    for comment in text.lines().filter_map(|line| Some(line.split_once('#')?.1)) {
        let comment = comment.parse::<toml::Table>().map_or_else(|_| comment.into(), Value::from);
        collect("", &comment, &str::to_string, &mut found);
    }
    let secrets: Vec<_> = found.iter().filter(|it| !it.is_short_header()).flat_map(Secret::forms).collect();
    let hidden = |line: &str| {
        let beside = found.iter().filter(|it| it.header.as_ref().is_some_and(|name| line.contains(name)));
        redact::hide(line, &beside.flat_map(Secret::forms).collect::<Vec<_>>())
    };
    (redact::hide(text, &secrets).split_inclusive('\n').map(hidden).collect(), secrets)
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
