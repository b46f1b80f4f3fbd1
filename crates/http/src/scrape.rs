//! Scrapes of `/metrics`, on connections apart from the load's.

use tailmark_core::{Failure, Nanos, TimestampSource};

use crate::net::Connector;
use crate::{ConnectionConfig, Endpoint, Header, SetupError};

const DEFAULT_PATH: &str = "/metrics";

pub struct MetricsEndpoint {
    connector: Connector,
    /// With its query, which may be secret.
    path: String,
}

impl MetricsEndpoint {
    /// One of a server's own routes.
    pub fn of_server(server: &ConnectionConfig, route: &str) -> Result<Self, SetupError> {
        Self::new(server.clone(), server.endpoint.root_path(route))
    }

    /// At a user's `url`. Only on a server's own origin does it get that server's key and headers.
    pub fn at(url: &str, servers: &[ConnectionConfig]) -> Result<Self, SetupError> {
        let mut endpoint: Endpoint = url.parse()?;
        let after_scheme = url.trim().split_once("://").map_or(url.trim(), |(_, rest)| rest);
        let uri: Option<http::Uri> = format!("http://{after_scheme}").parse().ok();
        let path = uri.as_ref().map(http::Uri::path).filter(|path| path.len() > 1).unwrap_or(DEFAULT_PATH);
        let path = endpoint.with_query(path.into());
        let config = match (servers.iter().find(|it| it.endpoint.origin() == endpoint.origin()), servers.first()) {
            (Some(server), _) if endpoint.login.is_none() => {
                endpoint.login = server.endpoint.login.clone();
                ConnectionConfig { endpoint, ..server.clone() }
            }
            (_, Some(first)) => {
                let ConnectionConfig { proxy, ca_file, insecure, .. } = first.clone();
                ConnectionConfig { proxy, ca_file, insecure, ..ConnectionConfig::to(endpoint) }
            }
            (_, None) => ConnectionConfig::to(endpoint),
        };
        Self::new(config, path)
    }

    fn new(mut config: ConnectionConfig, path: String) -> Result<Self, SetupError> {
        config.headers.push(Header::new("accept", "text/plain, */*;q=0.1")?);
        Ok(Self { connector: Connector::new(ConnectionConfig { clock: TimestampSource::Portable, ..config })?, path })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.origin() == other.origin() && self.path == other.path
    }

    /// All of its URL that is surely no secret.
    pub fn origin(&self) -> String {
        self.connector.endpoint.origin()
    }

    pub fn fetch(&self, timeout: Nanos) -> Result<String, Failure> {
        self.connector.fetch("GET", &self.path, timeout).map(|body| String::from_utf8_lossy(&body).into())
    }
}
