//! All that it takes to reach one server: its address, proxy, TLS settings and headers.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};
use serde::{Deserialize, Serialize};
use tailmark_core::{Failure, TimestampSource};
use tailmark_util::redact;
use tailmark_util::text::printable;

use super::proxy::Proxy;
use super::{Endpoint, Header, ProxyChoice, SetupError, Stamping, tls};
use crate::decode::FinishSeen;

const MESSAGE_LIMIT: usize = 400;
const SHORTEST_KEY: usize = 16;

/// How the user wants a server reached. Serialized it holds every secret, and is only for a launcher's shards.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConnectionConfig {
    pub endpoint: Endpoint,
    /// A later one replaces an earlier one of its name.
    pub headers: Vec<Header>,
    /// Others than those in the URL and the headers, to be hidden in what the server says.
    pub secrets: Vec<String>,
    pub proxy: ProxyChoice,
    pub ca_file: Option<PathBuf>,
    pub insecure: bool,
    /// By ALPN over TLS, and by prior knowledge without.
    pub http2: bool,
    /// Kernel timestamps are used only where they are asked for and work.
    pub clock: TimestampSource,
}

impl ConnectionConfig {
    pub fn to(endpoint: Endpoint) -> Self {
        let (headers, secrets, proxy, ca_file) = Default::default();
        Self {
            endpoint,
            headers,
            secrets,
            proxy,
            ca_file,
            insecure: false,
            http2: false,
            clock: TimestampSource::Kernel,
        }
    }
}

pub(crate) struct Connector {
    pub endpoint: Endpoint,
    pub http2: bool,
    pub stamping: Option<Stamping>,
    /// The first of the host's addresses that took a connection. All load goes there.
    pub address: OnceLock<SocketAddr>,
    pub finish_seen: FinishSeen,
    proxy: Option<Proxy>,
    tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
    header_lines: String,
    /// Longest first, so that none is left half hidden.
    secrets: Vec<String>,
}

impl Connector {
    pub fn new(config: ConnectionConfig) -> Result<Self, SetupError> {
        let ConnectionConfig { endpoint, headers: own_headers, mut secrets, proxy, ca_file, insecure, http2, clock } =
            config;
        let proxy = proxy.for_server(&endpoint)?;
        let tls = endpoint.tls.then(|| {
            let name = ServerName::try_from(endpoint.host.clone());
            let name = name.map_err(|_| SetupError(format!("{} is not a valid TLS server name", endpoint.host)))?;
            Ok::<_, SetupError>((tls::config(ca_file.as_deref(), insecure, http2)?, name))
        });
        let defaults = [
            ("host", endpoint.authority()),
            ("user-agent", concat!("tailmark/", env!("CARGO_PKG_VERSION")).into()),
            ("accept", "text/event-stream, application/json".into()),
            // Compression would bunch chunks.
            ("accept-encoding", "identity".into()),
            ("content-type", "application/json".into()),
        ];
        let defaults = defaults.map(|(name, value)| Header::new(name, &value));
        let proxy_login = proxy.as_ref().and_then(|proxy| proxy.login.clone());
        let mut private: Vec<_> = endpoint.login.iter().map(|login| Header::basic("authorization", login)).collect();
        private.extend(own_headers);
        let (credentials, others): (Vec<&Header>, _) =
            private.iter().chain(&proxy_login).partition(|header| header.is_credential());
        secrets.extend(credentials.into_iter().flat_map(Header::secrets));
        // The others may well be a model's name, which a result must keep.
        redact::remember(&secrets);
        secrets.extend(others.into_iter().flat_map(Header::secrets).chain(endpoint.query_secrets()));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));

        let mut headers = defaults.into_iter().collect::<Result<Vec<_>, _>>()?;
        // Inside a tunnel, the proxy's login would reach the server.
        for header in private.into_iter().chain(proxy_login.filter(|_| !endpoint.tls && !http2)) {
            headers.retain(|earlier| earlier.name() != header.name());
            headers.push(header);
        }
        Ok(Self {
            stamping: if clock == TimestampSource::Kernel { Stamping::start() } else { None },
            address: OnceLock::new(),
            finish_seen: FinishSeen::default(),
            tls: tls.transpose()?,
            header_lines: headers.iter().map(Header::line).collect(),
            endpoint,
            http2,
            proxy,
            secrets,
        })
    }

    /// The proxy, or without one the server.
    pub fn first_hop(&self) -> &Endpoint {
        self.proxy.as_ref().map_or(&self.endpoint, |proxy| &proxy.at)
    }

    pub fn proxy(&self) -> Option<String> {
        self.proxy.as_ref().map(|proxy| proxy.at.origin())
    }

    /// A request's head, up to the value of its `content-length`.
    pub fn head(&self, method: &str, path: &str) -> String {
        let origin = if self.proxy.is_some() && !self.needs_tunnel() { self.endpoint.origin() } else { String::new() };
        format!("{method} {origin}{path} HTTP/1.1\r\n{}content-length: ", self.header_lines)
    }

    /// A proxy reads only plain HTTP/1.1.
    fn needs_tunnel(&self) -> bool {
        self.tls.is_some() || self.http2
    }

    pub(super) fn tunnel_request(&self) -> Option<String> {
        let proxy = self.proxy.as_ref().filter(|_| self.needs_tunnel())?;
        let (to, login) = (self.endpoint.host_and_port(), proxy.login.as_ref().map(Header::line).unwrap_or_default());
        Some(format!("CONNECT {to} HTTP/1.1\r\nhost: {to}\r\n{login}\r\n"))
    }

    pub(super) fn tls_session(&self) -> Result<Option<ClientConnection>, Failure> {
        let session = self.tls.as_ref().map(|(config, name)| ClientConnection::new(config.clone(), name.clone()));
        session.transpose().map_err(|error| tls::failure(&error, self.http2, true))
    }

    /// A server's text without the secrets that it may repeat, short and fit for a terminal.
    pub fn tidy(&self, text: &str) -> String {
        printable(&redact::hide(text, &self.secrets), MESSAGE_LIMIT)
    }

    /// For text that is to be graded, in which a short header value may be a word like any other.
    pub fn hide_keys(&self, text: &mut String) {
        for key in self.secrets.iter().filter(|secret| secret.len() >= SHORTEST_KEY) {
            *text = text.replace(key, redact::HIDDEN);
        }
    }
}
