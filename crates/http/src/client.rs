//! A real server as a backend, and single requests to it, each on a connection of its own.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tailmark_core::eval::EvalResponse;
use tailmark_core::{
    Backend, BackendError, BackendResult, ErrorKind, Failure, Nanos, Observer, Prompt, Request, RequestRecord,
    RequestSource, RunInput, ServerInfo, Target, TimestampSource,
};

use crate::decode::ResponseDecoder;
use crate::net::Connector;
use crate::request::{Template, without_echo};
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
        let (connector, (server, identity, others)) = (Connector::new(config)?, Default::default());
        Ok(Self { connector, threads, server, identity, made: Instant::now(), wait: Nanos::ZERO, others })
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
        let list = discover::model_list(&self.connector)?;
        let models = discover::recognised_models(&list, |path| discover::optional(&self.connector, path));
        models.ok_or_else(|| Failure::new(ErrorKind::Protocol, "the reply is not a list of models"))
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
    pub fn adopt(&mut self, server: ServerInfo) -> BackendResult<()> {
        self.server = server;
        self.all().try_for_each(|client| client.replica().map(drop))
    }

    /// Sends one small request. The record has its outcome and counts; its times mean nothing.
    pub fn check(&self, target: &Target, prompt: impl Into<Prompt>, tokens: u32, timeout: Nanos) -> RequestRecord {
        let request = Request { output_tokens: tokens, stream: target.stream, ..Request::default() };
        let request = Template::new(&self.connector, target).fill(prompt.into(), &request, None);
        let (mut reply, mut record) = (ResponseDecoder::new(target.api, 1, false), RequestRecord::default());
        reply.expect_scores(target.documents);
        self.connector.exchange(&request, timeout, &mut reply);
        reply.conclude(&mut record);
        self.connector.tidy_record(&mut record);
        record
    }

    /// Waits for the reply, which the server may end before `output_tokens`.
    pub fn ask(&self, target: &Target, prompt: Prompt, output_tokens: u32, timeout: Nanos) -> EvalResponse {
        let request = Request { output_tokens, may_end_early: true, stream: target.stream, ..Request::default() };
        let request = Template::new(&self.connector, target).fill(prompt, &request, None);
        let mut reply = ResponseDecoder::transcribed(target.api, output_tokens);
        self.connector.exchange(&request, timeout, &mut reply);
        let mut said = reply.into_response();
        let length = said.reasoning.len() + said.answer.len();
        let of_calls = said.tool_calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.arguments]);
        [&mut said.reasoning, &mut said.answer]
            .into_iter()
            .chain(of_calls)
            .for_each(|text| self.connector.hide_keys(text));
        if said.reasoning.len() + said.answer.len() != length {
            // They would spell the key out.
            said.tokens.clear();
        }
        if let Some(error) = &mut said.error {
            error.message = without_echo(&self.connector.tidy(&error.message), &request);
        }
        said
    }

    fn replica(&self) -> BackendResult<run::Replica<'_>> {
        if self.connector.address.get().is_none() {
            // Any answer will do: it settles which of the host's addresses takes connections.
            let _ = self.models();
        }
        let unreachable = || BackendError(format!("{} can't be reached", self.endpoint()));
        Ok(run::Replica { connector: &self.connector, address: *self.connector.address.get().ok_or_else(unreachable)? })
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.others)
    }
}

impl Backend for Client {
    fn run(&mut self, input: &RunInput, source: &dyn RequestSource, observer: &mut dyn Observer) -> BackendResult {
        let replicas = &self.all().map(Self::replica).collect::<Result<Vec<_>, _>>()?;
        let closes_after_reply = self.server.engine.capabilities().closes_after_stream && input.plan.target.stream;
        run::run(run::RunTarget { replicas, threads: self.threads, closes_after_reply }, input, source, observer)
    }

    fn pause(&mut self, span: Nanos) {
        thread::sleep(span.into());
    }

    fn reset_cache(&mut self) -> BackendResult<()> {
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
