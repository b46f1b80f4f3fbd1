//! A real server behind the seam.

use std::num::NonZeroUsize;
use std::thread;
use std::time::Instant;

use tailmark_record::{
    Backend, BackendError, Clock, Engine, Failure, Nanos, Observer, Record, RunEnd, RunOrder, ServerInfo, Source,
    Target,
};

use crate::net::Route;
use crate::request::Template;
use crate::{Access, Endpoint, Model, SetupError, discover, run};

/// How many threads send and read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Threads {
    /// As many as the load looks to need, and more when one gets busy.
    #[default]
    AsNeeded,
    Exactly(NonZeroUsize),
}

pub struct Client {
    route: Route,
    threads: Threads,
    server: ServerInfo,
    made: Instant,
}

impl Client {
    /// Sends nothing.
    pub fn new(access: Access, threads: Threads) -> Result<Self, SetupError> {
        Ok(Self { route: Route::new(access)?, threads, server: ServerInfo::default(), made: Instant::now() })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.route.endpoint
    }

    pub fn proxy(&self) -> Option<String> {
        self.route.proxy()
    }

    pub fn clock(&self) -> Clock {
        if self.route.stamping.is_some() { Clock::Kernel } else { Clock::Portable }
    }

    pub fn models(&self) -> Result<Vec<Model>, Failure> {
        discover::models(&self.route)
    }

    /// Engines that are still loading answer 503 here, some while they already list their models.
    pub fn is_loading(&self) -> bool {
        let health = self.route.fetch("GET", &self.route.endpoint.root_path("/health"), Nanos::from_secs(5));
        health.is_err_and(|failure| failure.status == Some(503))
    }

    /// Asks the engine that serves `model` for its version and settings, and speaks its dialect from then on.
    pub fn identify(&mut self, model: &Model) -> &ServerInfo {
        self.server = discover::server_info(&self.route, model);
        &self.server
    }

    /// Sends one request for one token.
    pub fn check(&self, target: &Target, prompt: &str, patience: Nanos) -> Record {
        self.route.generate(target.api, &Template::new(&self.route, target).fill(None, prompt, 1), patience)
    }
}

impl Backend for Client {
    fn run(
        &mut self,
        order: &RunOrder,
        source: &dyn Source,
        observer: &mut dyn Observer,
    ) -> Result<RunEnd, BackendError> {
        if self.route.address.get().is_none() {
            // Any answer will do: it settles which of the host's addresses takes connections.
            let _ = self.models();
        }
        let address = self.route.address.get().copied();
        let address = address.ok_or_else(|| BackendError(format!("{} can't be reached", self.route.endpoint)))?;
        let closes_after_reply = self.server.engine == Engine::LlamaCpp && order.plan.target.stream;
        let setting = run::Setting { route: &self.route, address, threads: self.threads, closes_after_reply };
        run::run(setting, order, source, observer)
            .map_err(|error| BackendError(format!("the client can't start: {error}")))
    }

    fn pause(&mut self, span: Nanos) {
        thread::sleep(span.into());
    }

    fn reset_cache(&mut self) -> Result<(), BackendError> {
        discover::reset_cache(&self.route, &self.server).map_err(BackendError)
    }

    fn elapsed(&self) -> Nanos {
        self.made.elapsed().into()
    }
}
