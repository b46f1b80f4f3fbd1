//! A server's base URL, in any of the forms in which people paste it.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tailmark_core::Api;
use tailmark_util::ParseError;

use crate::api::wire;

/// Parts of the names of headers and query values that are secret.
const CREDENTIALS: [&str; 8] = ["auth", "key", "token", "secret", "cookie", "pass", "sig", "code"];
const AZURE_HOSTS: [&str; 5] = [
    ".openai.azure.com",
    ".services.ai.azure.com",
    ".cognitiveservices.azure.com",
    ".openai.azure.us",
    ".openai.azure.cn",
];
/// Azure's deployments answer 404 without a version. This one has reasoning models and the Responses API.
const AZURE_VERSION: &str = "api-version=2025-04-01-preview";

/// Prints without its password or its query's values, which may be secret.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub(crate) tls: bool,
    /// An IPv6 address is without its brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// The path under which the API's routes lie, such as `/v1`.
    base: String,
    query: Option<String>,
    /// `user:password`.
    pub(crate) login: Option<String>,
}

impl Endpoint {
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn is_local(&self) -> bool {
        match self.host.parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address.is_unspecified(),
            Err(_) => self.host == "localhost" || self.host.ends_with(".localhost"),
        }
    }

    pub fn is_azure_host(&self) -> bool {
        is_azure_host(&self.host)
    }

    /// Azure itself, or a gateway with Azure's paths.
    pub fn is_azure_api(&self) -> bool {
        self.is_azure_host() || above_deployment(&self.base).is_some()
    }

    pub(crate) fn host_and_port(&self) -> String {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        format!("{open}{}{close}:{}", self.host, self.port)
    }

    /// As the `Host` header takes it.
    pub(crate) fn authority(&self) -> String {
        let full = self.host_and_port();
        full.strip_suffix(if self.tls { ":443" } else { ":80" }).unwrap_or(&full).into()
    }

    pub(crate) fn origin(&self) -> String {
        format!("http{}://{}", if self.tls { "s" } else { "" }, self.authority())
    }

    pub(crate) fn api_path(&self, route: &str) -> String {
        let Some(above) = above_deployment(&self.base) else { return self.with_query(format!("{}{route}", self.base)) };
        // Azure's Responses API takes the deployment from the request's `model`.
        let base = if route == "/responses" { above } else { &self.base };
        let has_version = self.query.as_ref().is_some_and(|query| query.contains("api-version="));
        self.with_query(if has_version { format!("{base}{route}") } else { format!("{base}{route}?{AZURE_VERSION}") })
    }

    /// Engines keep their own routes beside `/v1`, not under it.
    pub(crate) fn root_path(&self, route: &str) -> String {
        self.with_query(format!("{}{route}", self.base.strip_suffix("/v1").unwrap_or(&self.base)))
    }

    pub(crate) fn with_query(&self, path: String) -> String {
        match &self.query {
            Some(query) => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
            None => path,
        }
    }

    /// The query's values that may be secret, as they are sent and as a server would decode them.
    pub(crate) fn query_secrets(&self) -> impl Iterator<Item = String> {
        let pairs =
            self.query.iter().flat_map(|query| query.split('&')).map(|pair| pair.split_once('=').unwrap_or(("", pair)));
        let values = pairs.filter(|(name, value)| may_be_secret(name, value)).map(|(_, value)| value);
        values.flat_map(|value| [value.into(), percent_decode_str(value).decode_utf8_lossy().into()])
    }
}

/// Its errors never quote the text, which may hold a password.
impl FromStr for Endpoint {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let expected = || ParseError::from("expected a URL such as http://localhost:8000");
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let tls = match scheme.to_lowercase().as_str() {
            "http" => false,
            "https" => true,
            _ => return Err("expected a URL that starts with http:// or https://".into()),
        };
        let uri: http::Uri = format!("http://{rest}").parse().map_err(|_| expected())?;
        let authority = uri.authority().ok_or_else(expected)?;
        let (login, address) = authority.as_str().rsplit_once('@').unzip();
        let port = match address.unwrap_or(authority.as_str()).strip_prefix(authority.host()).unwrap_or("") {
            "" => Some(if tls { 443 } else { 80 }),
            port => port.strip_prefix(':').and_then(|port| port.parse().ok()).filter(|port| *port > 0),
        };
        let host = authority.host().trim_matches(['[', ']']).to_lowercase();
        if host.is_empty() {
            return Err(expected());
        }
        Ok(Self {
            tls,
            base: base_of(&host, uri.path().trim_end_matches('/')),
            host,
            port: port.ok_or("the port must be a number from 1 to 65535")?,
            query: uri.query().filter(|query| !query.is_empty()).map(String::from),
            login: login.map(|login| percent_decode_str(login).decode_utf8_lossy().into()),
        })
    }
}

fn is_azure_host(host: &str) -> bool {
    AZURE_HOSTS.iter().any(|ending| host.ends_with(ending))
}

/// Of a path that ends in `/openai/deployments/NAME`, the part up to `/openai`.
fn above_deployment(path: &str) -> Option<&str> {
    path.rsplit_once('/')?.0.strip_suffix("/deployments").filter(|above| above.ends_with("/openai"))
}

fn base_of(host: &str, path: &str) -> String {
    let is_version = |part: &str| matches!(part.as_bytes(), [b'v', b'0'..=b'9', ..]);
    let parts: Vec<_> = path.split('/').collect();
    let has_version = |parts: &[&str]| parts.iter().copied().any(is_version);
    let is_whole = match &parts[..] {
        // Gemini and Cloudflare; Vertex; Databricks.
        [before @ .., "openai" | "compat"] | [before @ .., "endpoints", _] if has_version(before) => true,
        [.., "serving-endpoints"] => true,
        [.., last] => is_version(last) || above_deployment(path).is_some(),
        [] => false,
    };
    let routes = Api::ALL.iter().map(|api| wire(*api).route).chain(["/models"]);
    let before_route = routes.filter_map(|route| path.strip_suffix(route)).min_by_key(|base| base.len());
    match before_route {
        _ if is_azure_host(host) && before_route.unwrap_or(path).is_empty() => "/openai/v1".into(),
        Some(base) => base.into(),
        None if is_whole => path.into(),
        None => format!("{path}/v1"),
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.origin(), self.base, if self.query.is_some() { "?…" } else { "" })
    }
}

/// Hiding every short value, such as `1`, would garble a server's message.
pub(super) fn may_be_secret(name: &str, value: &str) -> bool {
    value.len() >= if is_credential(name) { 4 } else { 8 }
}

pub(super) fn is_credential(name: &str) -> bool {
    CREDENTIALS.iter().any(|word| name.to_lowercase().contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chat_path(url: &str) -> String {
        url.parse::<Endpoint>().unwrap().api_path("/chat/completions")
    }

    #[test]
    fn every_spelling_of_a_base_gives_one_path() {
        for url in ["http://h", "http://h/", "http://h/v1", "HTTP://h/v1/", "h:8000", " http://h/v1/chat/completions "]
        {
            assert_eq!(chat_path(url), "/v1/chat/completions", "{url}");
        }
    }

    #[test]
    fn prefixes_other_versions_and_queries_are_kept() {
        assert_eq!(chat_path("http://h/team/a"), "/team/a/v1/chat/completions");
        assert_eq!(chat_path("http://h/v2/models/llama"), "/v2/models/llama/v1/chat/completions");
        assert_eq!(chat_path("https://h/v1beta/openai/"), "/v1beta/openai/chat/completions");
        assert_eq!(chat_path("https://h/d/x/chat/completions?api-version=1"), "/d/x/chat/completions?api-version=1");
        assert_eq!("http://h/team/v1".parse::<Endpoint>().unwrap().root_path("/metrics"), "/team/metrics");
    }

    #[test]
    fn hosted_apis_keep_their_own_paths() {
        let vertex = "/v1beta1/projects/p/locations/l/endpoints";
        for base in [&format!("{vertex}/openapi"), &format!("{vertex}/123"), "/v1/a/g/compat", "/serving-endpoints"] {
            assert_eq!(chat_path(&format!("https://h{base}")), format!("{base}/chat/completions"));
        }
        assert_eq!(chat_path("https://h/endpoints/mine"), "/endpoints/mine/v1/chat/completions");
        for url in ["r.openai.azure.com", "r.openai.azure.com/openai", "r.services.ai.azure.com/models"] {
            assert_eq!(chat_path(url), "/openai/v1/chat/completions", "{url}");
        }
    }

    #[test]
    fn an_azure_deployment_gets_a_version_unless_it_has_one() {
        let route = "/openai/deployments/d/chat/completions";
        assert_eq!(chat_path("h/openai/deployments/d"), format!("{route}?{AZURE_VERSION}"));
        assert_eq!(chat_path("h/openai/deployments/d/?api-version=1"), format!("{route}?api-version=1"));
        assert_eq!(chat_path(&format!("h{route}?a=b")), format!("{route}?{AZURE_VERSION}&a=b"));
        let endpoint: Endpoint = "h/openai/deployments/d?api-version=1".parse().unwrap();
        assert_eq!(endpoint.api_path("/responses"), "/openai/responses?api-version=1");
    }

    #[test]
    fn secrets_are_not_printed() {
        let endpoint: Endpoint = "https://me:p%40ss@[::1]:8443/v1?key=abc".parse().unwrap();
        assert_eq!(endpoint.to_string(), "https://[::1]:8443/v1?…");
        assert_eq!(endpoint.login.as_deref(), Some("me:p@ss"));
        assert!(endpoint.is_local());
    }

    #[test]
    fn what_is_no_url_is_refused() {
        for url in ["", "ftp://h", "http://", "http://h:0", "http://h:99999", "http://h:x", "http://a b", "http://:80"]
        {
            assert!(url.parse::<Endpoint>().is_err(), "{url}");
        }
    }
}
