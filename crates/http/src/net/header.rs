//! A request header of the user's.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tailmark_core::Api;
use tailmark_util::{ParseError, redact};

use super::Endpoint;
use super::endpoint::{is_credential, may_be_secret};
use crate::api::{Wire, wire};

/// A shorter value of a cookie with a plain name, as in `theme=dark`, may be a word of a message too.
const SHORTEST_COOKIE: usize = 6;

/// Has no `Debug` or `Display`, and no error quotes it: its value may be a secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    name: String,
    value: String,
}

impl Header {
    pub fn new(name: &str, value: &str) -> Result<Self, ParseError> {
        let name = http::HeaderName::from_str(name.trim()).map_err(|_| "expected NAME: VALUE, with a plain name")?;
        if matches!(name.as_str(), "content-length" | "transfer-encoding") {
            return Err(format!("{name} is derived from the request, and can't be set").into());
        }
        let value = value.trim();
        http::HeaderValue::from_str(value).map_err(|_| "the value holds a line break or another control character")?;
        Ok(Self { name: name.as_str().into(), value: value.into() })
    }

    pub fn bearer(key: &str) -> Result<Self, ParseError> {
        Self::new("authorization", &format!("Bearer {}", key.trim().trim_start_matches("Bearer ")))
    }

    /// Those that `api` needs, and those that carry the key.
    pub fn for_api(api: Api, endpoint: &Endpoint, key: Option<&str>) -> Result<Vec<Self>, ParseError> {
        let Wire { headers, key_header, .. } = wire(api);
        // Engines look for the key in either header; the API's maker, only in its own.
        let is_maker = key_header.is_some_and(|(_, host)| endpoint.host() == host);
        // Azure takes a key as `api-key`, and only an Entra ID token, which is a JWT, as a bearer token.
        let is_jwt = |key: &str| key.trim().trim_start_matches("Bearer ").starts_with("eyJ");
        let azure_key = key.filter(|key| endpoint.is_azure_api() && !is_jwt(key));
        let is_bearer = !is_maker && (azure_key.is_none() || !endpoint.is_azure_host());
        let keys = [
            key.filter(|_| is_bearer).map(Self::bearer),
            azure_key.map(|key| Self::new("api-key", key)),
            key.zip(*key_header).map(|(key, (name, _))| Self::new(name, key)),
        ];
        keys.into_iter().flatten().chain(headers.iter().map(|(name, value)| Self::new(name, value))).collect()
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
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, value) = text.split_once([':', '=']).ok_or("expected NAME: VALUE")?;
        Self::new(name, value)
    }
}
