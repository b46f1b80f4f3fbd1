//! Secrets, known by their name, their place or their shape.
//!
//! A command, a URL or a variable is taken apart, and a server's text goes through [`hide`]. Whatever then leaves the
//! process passes [`outgoing`] or [`json`], which also hide each credential that [`remember`] was given.

mod echo;
mod outgoing;
mod patterns;

use serde_json::{Map, Value};

pub use self::echo::without_prompt;
pub use self::outgoing::{json, outgoing, remember};
use crate::shell::{self, Word};

pub const HIDDEN: &str = "[secret]";
/// Hiding a shorter value wherever it stands would garble a log.
pub const MIN_HIDDEN_BYTES: usize = 4;
/// Text that nests deeper is hidden whole.
const MAX_DEPTH: usize = 12;
const ENDINGS: &str = "key keys token secret password passwd passphrase credential credentials authorization cookie";
const LAST_PARTS: [&str; 10] = ["auth", "bearer", "jwt", "pw", "pwd", "pass", "pat", "sig", "signature", "sshpass"];
/// Before `token`, these make it a model's token and no secret.
const MODEL_TOKENS: [&str; 10] = ["eos", "bos", "pad", "unk", "per", "next", "first", "stop", "special", "image"];
const HEADER_FLAGS: [&str; 2] = ["-H", "--header"];
/// After these, `NAME=a b` is one value, and no command.
const BEFORE_VALUES: [&str; 6] = ["-e", "--env", "env", "export", "--note", "--set"];
/// In a JSON Schema, the names under these describe a reply and hold no secret.
const SCHEMA_NAMES: [&str; 3] = ["properties", "$defs", "definitions"];
/// A smaller number under a name such as `max_token` is a setting.
const MIN_SECRET_NUMBER: u64 = 1_000_000;

/// Text without its secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Redacted {
    pub text: String,
    /// What was taken out, for [`hide`].
    pub secrets: Vec<String>,
}

/// A shell command, with any commands quoted inside it. A reference such as `$HF_TOKEN` stays.
pub fn command(command: &str) -> Redacted {
    Finder::run(|finder| finder.command(command, 0))
}

/// A program's arguments, as the shell command that would give them.
pub fn arguments(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Redacted {
    command(&arguments.into_iter().map(|word| shell::quote(word.as_ref())).collect::<Vec<_>>().join(" "))
}

/// Without its login and its query.
pub fn url(url: &str) -> Redacted {
    Finder::run(|finder| finder.patterns(url))
}

/// The value of a variable, or of anything else with a name.
pub fn variable(name: &str, value: &str) -> Redacted {
    Finder::run(|finder| if is_secret_name(name) { finder.take(value) } else { finder.word(value, false, 0) })
}

/// What a server or a hook wrote, without these secrets, even where escaped, or any that show by their name or shape.
pub fn hide(text: &str, secrets: &[String]) -> String {
    let known = outgoing::known_and(secrets.iter().filter(|secret| secret.len() >= MIN_HIDDEN_BYTES).cloned());
    prose(&echo::without_escaped(outgoing::without(text, &known).into(), &known)).text
}

/// Free text, which keeps what only sounds like a secret, such as `key=len` in a traceback.
pub(crate) fn prose(text: &str) -> Redacted {
    let mut finder = Finder { is_prose: true, ..Finder::default() };
    Redacted { text: finder.patterns(text), secrets: finder.secrets }
}

pub fn is_secret_name(name: &str) -> bool {
    // The shell's own, which holds a folder.
    if name == "PWD" {
        return false;
    }
    let name = name.to_lowercase();
    let parts: Vec<_> = name.split(['-', '_', '.']).collect();
    match parts[..] {
        [.., kind, "token"] if MODEL_TOKENS.contains(&kind) => false,
        [.., "env" | "file" | "path" | "dir" | "stdin"] | [] => false,
        [.., last] => {
            // `KEY_2` is as secret as `KEY`.
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
            ENDINGS.split(' ').any(|ending| stem.ends_with(ending))
                || LAST_PARTS.contains(&last)
                || parts.iter().any(|part| matches!(*part, "secret" | "password"))
        }
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_short_flag(text: &str) -> bool {
    text.starts_with('-') && text.len() <= 4
}

#[derive(Default)]
struct Finder {
    secrets: Vec<String>,
    is_prose: bool,
}

impl Finder {
    fn run(find: impl FnOnce(&mut Self) -> String) -> Redacted {
        let mut finder = Self::default();
        Redacted { text: find(&mut finder), secrets: finder.secrets }
    }

    fn take(&mut self, value: &str) -> String {
        let last_word = value.trim().rsplit(' ').next().unwrap_or("");
        let is_variable = |name: &str| shell::is_variable_name(name) && name == name.to_uppercase();
        let is_reference =
            |word: &str| word.strip_prefix('$').is_some_and(|it| is_variable(it.trim_matches(['{', '}'])));
        let is_switch = ["", "0", "1", "true", "false", "none"].contains(&value.to_lowercase().as_str());
        if is_switch || value.starts_with("$(") || value.trim() == HIDDEN || is_reference(value) {
            return value.into();
        }
        let password = last_word.split_once(':').map(|(_, password)| password);
        for secret in [value.trim(), last_word].into_iter().chain(password) {
            if secret != HIDDEN && !self.secrets.iter().any(|known| known == secret) {
                self.secrets.push(secret.into());
            }
        }
        HIDDEN.into()
    }

    fn command(&mut self, command: &str, depth: usize) -> String {
        let (mut clean, mut copied) = (String::new(), 0);
        let (mut previous, mut logs_in) = (String::new(), false);
        for Word { text, span, is_operator } in shell::words(command) {
            let raw = &command[span.clone()];
            let is_value =
                previous.starts_with('-') && !text.starts_with("--") && !is_short_flag(&text) && !is_operator;
            let is_login = text.contains(':') && text.contains(|c: char| c.is_alphabetic()) && !text.contains('$');
            let redacted = match previous.as_str() {
                flag if is_value && is_name(flag) && is_secret_name(flag) => self.take(&text),
                "-p" if is_value && logs_in => self.take(&text),
                "-u" | "--user" if is_login => self.take(&text),
                flag if HEADER_FLAGS.contains(&flag) => self.header(&text),
                before => self.word(&text, raw.starts_with(['\'', '"']) && !BEFORE_VALUES.contains(&before), depth),
            };
            if redacted != text {
                clean += &command[copied..span.start];
                clean += &if raw == text { redacted } else { shell::quote(&redacted) };
                copied = span.end;
            }
            logs_in = !is_operator && previous != "-p" && (logs_in || text == "login" || text.ends_with("sshpass"));
            // vLLM takes several keys after one flag.
            if !(is_value && previous == "--api-key" && !text.starts_with('-')) {
                previous = text;
            }
        }
        clean + &command[copied..]
    }

    fn word(&mut self, text: &str, may_be_command: bool, depth: usize) -> String {
        if depth > MAX_DEPTH {
            return self.take(text);
        }
        if let Some(clean) = self.object(text) {
            return clean;
        }
        let has_spaces = text.contains(|c: char| c.is_ascii_whitespace());
        let named = |separator| text.split_once(separator).filter(|(name, _)| is_name(name));
        match (named('='), named(':')) {
            _ if text.starts_with("-H") && text.len() > 2 => format!("-H{}", self.header(&text[2..])),
            (Some(("--header", header)), _) => format!("--header={}", self.header(header)),
            (Some((name, value)), _) if !is_secret_name(name) => {
                let may_be_command = may_be_command && !BEFORE_VALUES.contains(&name);
                format!("{name}={}", self.word(value, may_be_command, depth + 1))
            }
            (Some((name, value)), _) if !(has_spaces && may_be_command && !name.starts_with('-')) => {
                format!("{name}={}", self.take(value))
            }
            (_, Some((name, _))) if is_secret_name(name) => self.header(text),
            _ if has_spaces => {
                let text = if text.starts_with(['{', '[']) { self.patterns(text) } else { text.into() };
                let clean = self.command(&text, depth + 1);
                self.patterns(&clean)
            }
            _ => self.patterns(text),
        }
    }

    /// A JSON object that holds secrets, in its own layout.
    fn object(&mut self, text: &str) -> Option<String> {
        let mut fields = serde_json::from_str(text).ok()?;
        let mut secrets = Some(take_secrets(&mut fields)).filter(|secrets| !secrets.is_empty())?;
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let escaped = secrets.iter().map(|secret| outgoing::in_json(secret));
        let replaced = escaped.fold(text.to_string(), |text, secret| text.replace(&secret, HIDDEN));
        self.secrets.append(&mut secrets);
        let is_same = serde_json::from_str(&replaced).is_ok_and(|it: serde_json::Map<_, _>| it == fields);
        Some(if is_same { replaced } else { serde_json::Value::from(fields).to_string() })
    }

    /// Gateways take keys under any name, so every header's value is hidden.
    fn header(&mut self, text: &str) -> String {
        match text.find([':', '=']).map(|at| text.split_at(at + 1)) {
            // Docker's -H takes a URL.
            Some((_, rest)) if rest.starts_with("//") => self.patterns(text),
            Some((name, value)) => format!("{name}{}", self.take(value)),
            None => self.patterns(text),
        }
    }
}

/// Replaces all text under a field that is named like a secret, at any depth, and any secret that shows in other text,
/// such as a URL's login. Gives what it took out.
pub fn take_secrets(fields: &mut Map<String, Value>) -> Vec<String> {
    let mut secrets = Vec::new();
    fields.iter_mut().for_each(|(name, value)| take_from(name, value, holds_secrets(name), &mut secrets));
    secrets
}

fn holds_secrets(name: &str) -> bool {
    is_secret_name(name) || name.to_lowercase().ends_with("headers")
}

fn take_from(name: &str, value: &mut Value, is_secret: bool, secrets: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            let is_schema = SCHEMA_NAMES.contains(&name);
            for (name, value) in fields {
                take_from(name, value, is_secret || (!is_schema && holds_secrets(name)), secrets);
            }
        }
        Value::Array(values) => values.iter_mut().for_each(|value| take_from(name, value, is_secret, secrets)),
        Value::String(text) if text.is_empty() || text == HIDDEN => {}
        Value::String(text) if is_secret => {
            secrets.extend(prose(text).secrets);
            secrets.push(std::mem::replace(text, HIDDEN.into()));
        }
        Value::String(text) => {
            let found = prose(text);
            *text = found.text;
            secrets.extend(found.secrets);
        }
        Value::Number(number)
            if is_secret_name(name)
                && (name.to_lowercase().contains("passw") || number.as_u64() >= Some(MIN_SECRET_NUMBER)) =>
        {
            secrets.push(number.to_string());
            *value = HIDDEN.into();
        }
        _ => {}
    }
}
