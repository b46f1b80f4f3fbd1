//! A request header of the user's.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tailmark_util::redact;

const CREDENTIALS: [&str; 8] = ["auth", "key", "token", "secret", "cookie", "pass", "sig", "code"];
/// A shorter value of a cookie with a plain name, as in `theme=dark`, may be a word of a message too.
const SHORTEST_COOKIE: usize = 6;

/// Has no `Debug` or `Display`, and no error quotes it: its value may be a secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    name: String,
    value: String,
}

impl Header {
    pub fn new(name: &str, value: &str) -> Result<Self, String> {
        let name = http::HeaderName::from_str(name.trim()).map_err(|_| "expected NAME: VALUE, with a plain name")?;
        if matches!(name.as_str(), "content-length" | "transfer-encoding") {
            return Err(format!("{name} follows from the request, and can't be set"));
        }
        let value = value.trim();
        http::HeaderValue::from_str(value).map_err(|_| "the value holds a line break or another control character")?;
        Ok(Self { name: name.as_str().into(), value: value.into() })
    }

    pub fn bearer(key: &str) -> Result<Self, String> {
        Self::new("authorization", &format!("Bearer {}", key.trim().trim_start_matches("Bearer ")))
    }

    pub(crate) fn basic(name: &str, login: &str) -> Self {
        let login = if login.contains(':') { login.into() } else { format!("{login}:") };
        Self { name: name.into(), value: format!("Basic {}", BASE64_STANDARD.encode(login)) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn line(&self) -> String {
        format!("{}: {}\r\n", self.name, self.value)
    }

    pub(crate) fn is_credential(&self) -> bool {
        is_credential(&self.name)
    }

    /// What a server's message must not be allowed to repeat: the value, and the parts that a server takes it into.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let last_word = self.value.rsplit(' ').next().unwrap_or("");
        let login = self.value.strip_prefix("Basic ").and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        let login = String::from_utf8_lossy(login.as_deref().unwrap_or_default());
        let password = login.split_once(':').map_or("", |(_, password)| password);
        let whole = [&self.value, last_word, &login, password].into_iter().filter(|it| may_be_secret(&self.name, it));
        let pairs = self.value.split([';', ',', ' ']).filter_map(|pair| pair.split_once('='));
        let pairs = pairs.map(|(name, value)| (name, value.trim_matches('"')));
        let is_secret = |(name, value): &(&str, &str)| {
            may_be_secret(name, value) || (self.is_credential() && value.len() >= SHORTEST_COOKIE)
        };
        let parts = whole.chain(pairs.filter(is_secret).map(|(_, value)| value)).map(String::from);
        parts.chain(redact::variable("", &self.value).secrets).collect()
    }
}

/// Takes `Name: value` or `Name=value`.
impl FromStr for Header {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once([':', '=']).ok_or("expected NAME: VALUE")?;
        Self::new(name, value)
    }
}

/// Hiding every short value, such as `1`, would garble a server's message.
pub(super) fn may_be_secret(name: &str, value: &str) -> bool {
    value.len() >= if is_credential(name) { 4 } else { 8 }
}

fn is_credential(name: &str) -> bool {
    CREDENTIALS.iter().any(|word| name.to_lowercase().contains(word))
}
