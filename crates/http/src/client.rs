//! A real server behind the seam.

use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tailmark_core::{
    Backend, BackendError, Engine, Failure, Nanos, Observer, Prompt, PromptBody, RequestRecord, RequestSource, RunEnd,
    RunInput, ServerInfo, Target, TimestampSource,
};

use crate::net::Connector;
use crate::request::{Details, Template};
use crate::{ConnectionConfig, Endpoint, Identity, Model, SetupError, discover, readiness, reset, run};

const POLL_PERIOD: Nanos = Nanos::from_millis(250);

/// How many threads send and read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Threads {
    /// As many as the load looks to need, and more when one gets busy.
    #[default]
    AsNeeded,
    Exactly(NonZeroUsize),
}

pub struct Client {
    pub(crate) route: Connector,
    threads: Threads,
    server: ServerInfo,
    identity: Identity,
    made: Instant,
    wait: Nanos,
    /// Further replicas, which share the load.
    others: Vec<Client>,
}

impl Client {
    /// Sends nothing.
    pub fn new(access: ConnectionConfig, threads: Threads) -> Result<Self, SetupError> {
        let (route, server) = (Connector::new(access)?, ServerInfo::default());
        Ok(Self {
            route,
            threads,
            server,
            identity: Identity::default(),
            made: Instant::now(),
            wait: Nanos::ZERO,
            others: Vec::new(),
        })
    }

    /// Requests name it by its place, after this client's own server.
    pub fn add_replica(&mut self, access: ConnectionConfig) -> Result<(), SetupError> {
        Self::new(access, self.threads).map(|other| self.others.push(other))
    }

    pub fn other_replicas(&mut self) -> &mut [Self] {
        &mut self.others
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.route.endpoint
    }

    pub fn proxy(&self) -> Option<String> {
        self.route.proxy()
    }

    pub fn clock(&self) -> TimestampSource {
        if self.route.stamping.is_some() { TimestampSource::Kernel } else { TimestampSource::Portable }
    }

    pub fn models(&self) -> Result<Vec<Model>, Failure> {
        discover::models(&self.route)
    }

    /// The models once the server is ready with `wanted`, or as they are after `wait`.
    pub fn models_when_ready(&mut self, wanted: &str, wait: Nanos) -> Result<Vec<Model>, Failure> {
        let deadline = self.elapsed() + wait;
        self.wait = self.wait.max(wait);
        loop {
            let listed = self.models();
            if self.elapsed() >= deadline || readiness::is_ready(&self.route, &listed, wanted) {
                return listed;
            }
            self.pause(POLL_PERIOD);
        }
    }

    /// The longest that the server was given to get ready.
    pub fn wait(&self) -> Nanos {
        self.wait
    }

    pub fn is_loading(&self) -> bool {
        readiness::is_loading(&self.route)
    }

    /// Whether it is a front end with which no worker has registered yet.
    pub fn awaits_workers(&self) -> bool {
        readiness::awaits_workers(&self.route)
    }

    /// Whether anything listens there, whatever it answers.
    pub fn is_listening(&self) -> bool {
        readiness::is_listening(&self.route)
    }

    /// In Prometheus's text form.
    pub fn metrics(&self) -> Option<String> {
        let body = self.route.fetch("GET", &self.route.endpoint.root_path("/metrics"), Nanos::from_secs(5));
        body.ok().map(|body| String::from_utf8_lossy(&body).into())
    }

    /// Asks the engine that serves `model` for its version and settings, and speaks its dialect from then on.
    pub fn identify(&mut self, model: &Model) -> &ServerInfo {
        self.server = discover::server_info(&self.route, model);
        self.identity = Identity::new(model, &self.server);
        &self.server
    }

    /// What the server that has `model` tells of itself now.
    pub fn identity(&self, model: &str) -> Identity {
        Identity::read(&self.route, model, 1).pop().unwrap_or_default()
    }

    /// How the server differs from what it was, in words.
    pub fn change_since(&self, earlier: &Identity) -> Option<String> {
        earlier.change(&self.route)
    }

    /// Takes another client's word for the engine, and sees that every replica can be reached from here too.
    pub fn adopt(&mut self, server: ServerInfo) -> Result<(), BackendError> {
        self.server = server;
        self.all().try_for_each(|client| client.replica().map(drop))
    }

    /// Sends one small request.
    pub fn check(&self, target: &Target, prompt: &str, output_tokens: u32, patience: Nanos) -> RequestRecord {
        let prompt = Prompt { wording: PromptBody::Text(prompt.into()), fields: <_>::default(), tokens: None };
        let details = Details { id: None, model: None, output_tokens, may_end_early: false, stream: target.stream };
        self.route.generate(target.api, &Template::new(&self.route, target).fill(prompt, &details), patience)
    }

    fn replica(&self) -> Result<run::Replica<'_>, BackendError> {
        if self.route.address.get().is_none() {
            // Any answer will do: it settles which of the host's addresses takes connections.
            let _ = self.models();
        }
        let replica = self.route.address.get().map(|address| run::Replica { route: &self.route, address: *address });
        replica.ok_or_else(|| BackendError(format!("{} can't be reached", self.route.endpoint)))
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.others)
    }
}

impl Backend for Client {
    fn run(
        &mut self,
        order: &RunInput,
        source: &dyn RequestSource,
        observer: &mut dyn Observer,
    ) -> Result<RunEnd, BackendError> {
        let replicas = &self.all().map(Self::replica).collect::<Result<Vec<_>, _>>()?;
        let closes_after_reply = self.server.engine == Engine::LlamaCpp && order.plan.target.stream;
        run::run(run::Setting { replicas, threads: self.threads, closes_after_reply }, order, source, observer)
    }

    fn pause(&mut self, span: Nanos) {
        thread::sleep(span.into());
    }

    fn reset_cache(&mut self) -> Result<(), BackendError> {
        self.all().try_for_each(|replica| reset::reset_cache(&replica.route, &replica.server)).map_err(BackendError)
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
