//! A request header of the user's.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

const CREDENTIALS: [&str; 8] = ["auth", "key", "token", "secret", "cookie", "pass", "sig", "code"];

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

    /// What a server's message must not be allowed to repeat.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        let parts = [&self.value, self.value.rsplit(' ').next().unwrap_or("")];
        parts.into_iter().filter(|part| may_be_secret(&self.name, part))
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
    let is_credential = CREDENTIALS.iter().any(|word| name.to_lowercase().contains(word));
    value.len() >= if is_credential { 4 } else { 8 }
}
