//! Secrets that show by what stands around them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Finder, HIDDEN, is_secret_name};
use crate::shell::placeholders;

/// What a key may follow: no part of a word, or else the end of a colour code or an escape.
pub(super) const KEY_START: &str = r"(?:^|[^-_A-Za-z0-9]|\x1b\[[0-9;]*m|\\[nt]|%[0-9A-F]{2})";
pub(super) const KEY: &str = concat!(
    r"(?:sk-|nvapi-|glpat-|xox[a-z]-|xai-|pplx-|github_pat_|AIza|eyJ)[-_.A-Za-z0-9]{16,}",
    r"|(?:hf_|gh[opsu]_|gsk_|rpa_|r8_)[A-Za-z0-9]{20,}|A[KS]IA[A-Z0-9]{16}"
);
const NAME: &str =
    r"(?:(?:api|access) )?[-_.a-z0-9]*(?:keys?|token|secret|pass(?:w(?:or)?d)?|credentials?|auth|authorization|cookie)";
/// Programs use these names for much else.
const VAGUE_NAMES: [&str; 6] = ["key", "keys", "token", "pass", "sig", "signature"];
pub(super) const MIN_LONG_VALUE: usize = 12;

/// In each, `value` is a secret, if any `name` is a secret's.
static PATTERNS: LazyLock<[Regex; 10]> = LazyLock::new(|| {
    compiled([
        // A password may hold a slash. A port, which may come before a path with an `@`, is all digits.
        r#"://(?<value>[^\s/?"':@\[]+:(?:[0-9]*[^\s/?"'@0-9{$][^\s"'@]*)?/[^\s"'@]*)@"#,
        r#"://(?<value>[^\s/?"']+)@"#,
        r#"^(?<value>[^\s/@:"']+:[^\s/"']+)@(?<host>[^\s:]*)"#,
        r#"(?:/|:[0-9]+)[^\s?"']*\?(?<query>(?<value>[^\s"']+))"#,
        r#""(?<name>[-_A-Za-z0-9]+)"\s*:\s*"(?<value>(?:\\.|[^"\\])+)"#,
        r"'(?<name>[-_A-Za-z0-9]+)'\s*:\s*'(?<value>[^']+)",
        r#"["'](?<name>[-_A-Za-z0-9]+)["']\s*:\s*\[\s*["'](?<value>[^\]]+)["']\s*\]"#,
        r#"[,(]\s*(?<name>[-_.A-Za-z0-9]+)=["']?(?<value>[^\s,"')]+)"#,
        r"(?<scheme>[Bb]earer|Basic) +(?<value>[-_.~+/=A-Za-z0-9]{8,})",
        &format!("{KEY_START}(?<value>{KEY})"),
    ])
});

/// For free text, which has no words to take apart.
static IN_PROSE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let (name, value) = (format!("(?<name>(?i-u:{NAME}))"), r#"(?:\\?["'`])?(?<value>[^\s,;&"'`\\()\[\]{}\x1b]+)"#);
    compiled([
        &format!(r#"{name}(?: provided)?(?:\\?["'])? ?[=:] ?{value}"#),
        &format!("{name}(?<space>(?: is| was)? +){value}"),
    ])
});

fn compiled<const N: usize>(patterns: [&str; N]) -> [Regex; N] {
    patterns.map(|pattern| Regex::new(pattern).expect("the patterns are sound"))
}

/// As after "Bearer" or "Basic" in a sentence.
pub(super) fn is_plain_word(text: &str) -> bool {
    text.len() < 20 && text.trim_end_matches('.').chars().skip(1).all(|c| c.is_ascii_lowercase())
}

/// Letters and digits that are neither a path, an attribute nor a number with its unit.
fn is_random(value: &str) -> bool {
    let value = value.trim_end_matches('.');
    let shortest = if value.starts_with(|c: char| c.is_ascii_digit()) { MIN_LONG_VALUE } else { 6 };
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    value.len() >= shortest && is_mixed && !value.contains('.') && !value.starts_with(['/', '<'])
}

fn is_secret_in_prose(found: &Captures, value: &str, is_quoted: bool) -> bool {
    let Some(name) = found.name("name").map(|name| name.as_str()) else {
        return found.name("scheme").is_none() || !is_plain_word(value);
    };
    let is_setting = name.starts_with("--") || (name == name.to_uppercase() && found[0].contains('='));
    let is_long = value.len() >= MIN_LONG_VALUE && !value.trim_end_matches('.').contains('.') && !is_plain_word(value);
    match () {
        () if value.starts_with('{') && !placeholders::names(value).is_empty() => false,
        () if found.name("space").is_some() => is_random(value) && (is_setting || is_long),
        () if VAGUE_NAMES.contains(&name.to_lowercase().as_str()) => is_random(value),
        () => is_quoted || is_setting || is_long || is_random(value),
    }
}

impl Finder {
    pub(super) fn patterns(&mut self, text: &str) -> String {
        let in_prose = if self.is_prose { &IN_PROSE[..] } else { &[] };
        let apply =
            |text: String, pattern: &Regex| pattern.replace_all(&text, |found: &Captures| self.replace(found)).into();
        PATTERNS.iter().chain(in_prose).fold(text.into(), apply)
    }

    fn replace(&mut self, found: &Captures) -> String {
        let is_digest = found.name("host").is_some_and(|host| host.as_str() == "sha256");
        let is_secret = !is_digest && found.name("name").is_none_or(|name| is_secret_name(name.as_str()));
        let (whole, Some(value)) = (found.get_match(), found.name("value").filter(|_| is_secret)) else {
            return found[0].into();
        };
        let [start, end] = [value.start(), value.end()].map(|at| at - whole.start());
        let (before, after) = (&found[0][..start], &found[0][end..]);
        let query = found.name("query").map(|query| self.query(query.as_str()));
        let clean = match query {
            Some(query) if self.is_prose => query,
            _ if self.is_prose && !is_secret_in_prose(found, value.as_str(), before.ends_with(['"', '\''])) => {
                value.as_str().into()
            }
            _ => self.take(value.as_str()),
        };
        format!("{before}{clean}{after}")
    }

    /// Without the values that are long, or named like a secret.
    fn query(&mut self, query: &str) -> String {
        let clean = |pair: &str| match pair.split_once('=') {
            Some((name, value)) if is_secret_name(name) || value.len() >= MIN_LONG_VALUE => {
                self.secrets.extend((value != HIDDEN).then(|| value.into()));
                format!("{name}={HIDDEN}")
            }
            _ => pair.into(),
        };
        query.split('&').map(clean).collect::<Vec<_>>().join("&")
    }
}
