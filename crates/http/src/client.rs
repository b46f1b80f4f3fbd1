//! A real server as a backend.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tailmark_core::{
    Backend, BackendError, Failure, Nanos, Observer, RequestSource, RunEnd, RunInput, ServerInfo, TimestampSource,
};

use crate::net::Connector;
use crate::{ConnectionConfig, Endpoint, Identity, Model, SetupError, Threads, describe_server, discover, reset, run};

pub struct Client {
    pub(crate) connector: Connector,
    threads: Threads,
    server: ServerInfo,
    identity: Identity,
    made: Instant,
    pub(crate) wait: Nanos,
    /// Further replicas, which share the load.
    others: Vec<Client>,
}

impl Client {
    /// Sends nothing.
    pub fn new(config: ConnectionConfig, threads: Threads) -> Result<Self, SetupError> {
        let (connector, server) = (Connector::new(config)?, ServerInfo::default());
        Ok(Self {
            connector,
            threads,
            server,
            identity: Identity::default(),
            made: Instant::now(),
            wait: Nanos::ZERO,
            others: Vec::new(),
        })
    }

    /// Requests name it by its place, after this client's own server.
    pub fn add_replica(&mut self, config: ConnectionConfig) -> Result<(), SetupError> {
        Self::new(config, self.threads).map(|other| self.others.push(other))
    }

    pub fn other_replicas(&mut self) -> &mut [Self] {
        &mut self.others
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.connector.endpoint
    }

    pub fn proxy(&self) -> Option<String> {
        self.connector.proxy()
    }

    pub fn clock(&self) -> TimestampSource {
        if self.connector.stamping.is_some() { TimestampSource::Kernel } else { TimestampSource::Portable }
    }

    pub fn models(&self) -> Result<Vec<Model>, Failure> {
        discover::models(&self.connector)
    }

    /// In Prometheus's text form.
    pub fn metrics(&self) -> Option<String> {
        let body = self.connector.fetch("GET", &self.connector.endpoint.root_path("/metrics"), Nanos::from_secs(5));
        body.ok().map(|body| String::from_utf8_lossy(&body).into())
    }

    /// Asks the engine that serves `model` for its version and settings, and speaks its dialect from then on.
    pub fn identify(&mut self, model: &Model) -> &ServerInfo {
        self.server =
            describe_server(model, |path| discover::optional(&self.connector, path), |text| self.connector.tidy(text));
        self.identity = Identity::new(model, &self.server);
        &self.server
    }

    /// What the server that has `model` reports of itself now.
    pub fn identity(&self, model: &str) -> Identity {
        Identity::read(&self.connector, model, 1).pop().unwrap_or_default()
    }

    /// How the server differs from what it was, in words.
    pub fn change_since(&self, earlier: &Identity) -> Option<String> {
        earlier.change(&self.connector)
    }

    /// Takes another client's word for the engine, and sees that every replica can be reached from here too.
    pub fn adopt(&mut self, server: ServerInfo) -> Result<(), BackendError> {
        self.server = server;
        self.all().try_for_each(|client| client.replica().map(drop))
    }

    fn replica(&self) -> Result<run::Replica<'_>, BackendError> {
        if self.connector.address.get().is_none() {
            // Any answer will do: it settles which of the host's addresses takes connections.
            let _ = self.models();
        }
        let replica =
            self.connector.address.get().map(|address| run::Replica { connector: &self.connector, address: *address });
        replica.ok_or_else(|| BackendError(format!("{} can't be reached", self.connector.endpoint)))
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.others)
    }
}

impl Backend for Client {
    fn run(
        &mut self,
        input: &RunInput,
        source: &dyn RequestSource,
        observer: &mut dyn Observer,
    ) -> Result<RunEnd, BackendError> {
        let replicas = &self.all().map(Self::replica).collect::<Result<Vec<_>, _>>()?;
        let closes_after_reply = self.server.engine.capabilities().closes_after_stream && input.plan.target.stream;
        run::run(run::RunTarget { replicas, threads: self.threads, closes_after_reply }, input, source, observer)
    }

    fn pause(&mut self, span: Nanos) {
        thread::sleep(span.into());
    }

    fn reset_cache(&mut self) -> Result<(), BackendError> {
        self.all().try_for_each(|replica| reset::reset_cache(&replica.connector, &replica.server))
    }

    fn server_change(&self) -> Option<String> {
        self.all().find_map(|replica| {
            let change = replica.change_since(&replica.identity)?;
            Some(if self.others.is_empty() { change } else { format!("at {}, {change}", replica.endpoint()) })
        })
    }

    fn elapsed(&self) -> Nanos {
        self.made.elapsed().into()
    }

    fn time_until(&self, time: Timestamp) -> Nanos {
        Duration::try_from(time.duration_since(Timestamp::now())).map_or(Nanos::ZERO, Nanos::from)
    }
}
