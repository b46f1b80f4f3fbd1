//! The [`ExperimentEnv`] of real processes, files and time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::Drift;
use tailmark_analysis::result::experiment::{self, Experiment};
use tailmark_core::eval::Replies;
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{Backend, BackendError, Budget, CacheMode, Environment, Nanos, Plan, TokenUsage, Warning, metric};
use tailmark_host::system::{LaunchInfo, ProvenanceInputs};
use tailmark_http::Identity;
use tailmark_store::files::{Output, ReplyLog, Store, raw_folder, records_path};
use tailmark_util::file::{FileError, write_json};

use super::host::{Host, HostSetup, value_in};
use super::run::{run_watched, server_loss};
use super::server::{JobSetup, ManagedServer};
use crate::driver::{DrainState, Driver, RunParams, Watch, later_salt, run_tag};
use crate::event::{Event, Events};
use crate::experiment::background::POLL_PERIOD;
use crate::experiment::config::ExperimentConfig;
use crate::experiment::env::{
    CommandOutput, ExperimentEnv, JobContext, JobOutput, ServerReady, ServerShutdown, StartError, StoredAnswers,
};
use crate::experiment::secrets::Secrets;
use crate::{Connected, Limits, PreparedRun};

/// How the jobs of an [`ExperimentConfig`] are carried out.
pub struct LocalSetup {
    pub host: HostSetup,
    /// By stage and job.
    pub jobs: Vec<Vec<JobSetup>>,
    /// Those that each run must work out, beside the default ones.
    pub percentiles: Vec<LatencyMetric>,
    pub secrets: Secrets,
}

pub struct LocalEnv<'a> {
    config: &'a ExperimentConfig,
    setup: &'a LocalSetup,
    events: &'a Events<'a>,
    output: &'a Path,
    began: Instant,
    host: Option<Host<'a>>,
    server: Option<ManagedServer>,
    connected: Option<Connected>,
    /// Of the servers that stay up between runs, as each job first found them on this host.
    identities: BTreeMap<(usize, usize), Identity>,
    secrets: Secrets,
    /// Between the runs on one server.
    drain: DrainState,
    saves: bool,
}

impl<'a> LocalEnv<'a> {
    pub fn new(config: &'a ExperimentConfig, setup: &'a LocalSetup, events: &'a Events<'a>, output: &'a Path) -> Self {
        let (began, secrets, (host, server, connected, identities)) =
            (Instant::now(), setup.secrets.clone(), <_>::default());
        Self {
            config,
            setup,
            events,
            output,
            began,
            host,
            server,
            connected,
            identities,
            secrets,
            drain: DrainState::default(),
            saves: true,
        }
    }

    /// For a protocol that saves a result of its own.
    pub fn unsaved(self) -> Self {
        Self { saves: false, ..self }
    }

    fn must_end(&self, deadline: Nanos) -> impl Fn() -> bool + use<> {
        let (cancel, began) = (self.events.cancel_handle(), self.began);
        move || cancel.is_cancelled() || Nanos::from(began.elapsed()) >= deadline
    }

    fn job(&self, context: &JobContext) -> &'a JobSetup {
        &self.setup.jobs[context.stage][context.job]
    }

    fn budget(&self, server: &ManagedServer, spent: TokenUsage) -> Budget {
        let own = server.spec.guards.guards().budget;
        Budget { spent, max_cost: own.max_cost.into_iter().chain(self.config.max_cost).reduce(f64::min), ..own }
    }

    fn result_path(&self, file: &str) -> PathBuf {
        raw_folder(self.output).join(format!("{}.json", file.replace(['/', '\\'], "-")))
    }

    fn environment(&self, server: &ManagedServer, ready: &PreparedRun, context: &JobContext) -> Environment {
        let (spec, plan, mut environment) = (&server.spec, &ready.plan, ready.environment.clone());
        let provenance = ProvenanceInputs {
            url: plan.target.url.as_deref(),
            model: Some(&plan.target.model),
            notes: &spec.notes.notes().unwrap_or_default(),
            launch: server.public_job().map(|job| LaunchInfo { command: &job.command, env: &job.env }),
            on: self.host.as_ref().map(|host| &host.shell).filter(|shell| !shell.is_here()),
            image: self.job(context).server.as_ref().and_then(|server| server.image.as_deref()),
        };
        // A host that passed its preflight and now gives no answer is left out of the record, and the run goes on.
        let _ = provenance.fill(&mut environment);
        environment
    }

    fn limits(&self, server: &ManagedServer, backend: &dyn Backend, context: &JobContext) -> Limits {
        let max_time =
            server.spec.target.is_real_server().then(|| backend.elapsed() + (context.deadline - self.elapsed()));
        Limits { budget: self.budget(server, context.spent), max_time, ..server.spec.guards.guards() }
    }

    /// `context.round` counts the runs that the server has had.
    fn measure_load_on(
        &mut self,
        (server, Connected { backend, ready }): (&mut ManagedServer, &mut Connected),
        context: &JobContext,
        params: RunParams,
    ) -> Result<JobOutput, BackendError> {
        let (plan, is_first) = (params.plan, context.round == 0);
        let environment = if is_first { self.environment(server, ready, context) } else { ready.environment.clone() };
        let (limits, mut warnings) = (self.limits(server, backend.as_ref(), context), ready.warnings.clone());
        let mut driver = Driver { limits, ..Driver::new(ready, backend.as_mut(), self.events) };
        // Whatever would stop the wait stops the run at its first tick.
        driver.drain(&mut self.drain, plan.cooldown, &mut |warning| warnings.push(warning));
        let records = records_path(&self.result_path(&context.folder), context.round as usize);
        let (run, spent, has_hung) = run_watched(driver, params, records, server)?;
        self.drain.follow(plan, &run, run.metrics.count(metric::UNFINISHED), Nanos::ZERO);
        let server_loss = server_loss(server, &run, plan, has_hung, &self.must_end(context.deadline));
        Ok(JobOutput { plan: plan.clone(), environment, warnings, run, spent, server_loss })
    }

    fn measure_on(
        &mut self,
        server: &mut ManagedServer,
        connected: Connected,
        context: &JobContext,
    ) -> Result<JobOutput, BackendError> {
        let Connected { mut backend, mut ready } = connected;
        ready.plan.auto_length = self.config.stages[context.stage].jobs[context.job].plan.auto_length;
        let plan = &context.extent.map_or_else(|| ready.plan.clone(), |extent| ready.plan.with_extent(extent));
        let (environment, limits) =
            (self.environment(server, &ready, context), self.limits(server, backend.as_ref(), context));
        let percentiles = &self.setup.percentiles;
        let mut driver = Driver { limits, percentiles, ..Driver::new(&ready, backend.as_mut(), self.events) };
        // Another arm may lead to the engine behind a gateway, and leave the same text in its cache.
        let has_own_text = plan.cache == CacheMode::Cold && environment.server.engine.capabilities().is_gateway;
        let salt = if has_own_text { later_salt(context.salt, context.job as u32 + 1) } else { context.salt };
        let (runs, mut spent) = (self.config.run_jobs().map(|job| job.plan.repeat.get()).sum(), context.spent);
        let plan = &driver.choose_length(plan, runs, salt, &mut spent);
        let tag = run_tag(self.now(), context.round + 1);
        let params = RunParams { tag, spent, ..RunParams::new(plan, context.round, salt) };
        let records = records_path(&self.result_path(&context.folder), context.round as usize);
        let (mut run, spent, has_hung) = run_watched(driver, params, records, server)?;
        if let Some(client) = server.client.as_ref().filter(|_| server.public_job().is_none() && run.is_whole()) {
            let first = self.identities.entry((context.stage, context.job));
            if let Some(change) = client.change_since(first.or_insert_with(|| client.identity(&plan.target.model))) {
                run.invalidate(Warning::server_changed(&change));
            }
        }
        let server_loss = server_loss(server, &run, plan, has_hung, &self.must_end(context.deadline));
        Ok(JobOutput { plan: plan.clone(), environment, warnings: ready.warnings, run, spent, server_loss })
    }
}

impl ExperimentEnv for LocalEnv<'_> {
    fn elapsed(&self) -> Nanos {
        self.began.elapsed().into()
    }

    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }

    fn is_interrupted(&self) -> bool {
        self.events.is_cancelled()
    }

    fn pause(&mut self, span: Nanos) {
        let must_end = self.must_end(self.elapsed() + span);
        while !must_end() {
            std::thread::sleep(POLL_PERIOD);
        }
    }

    fn provision_host(&mut self, number: usize, deadline: Nanos) -> experiment::Host {
        let (host, must_end) = (Host::new(&self.setup.host, raw_folder(self.output), number), self.must_end(deadline));
        let prepared = host.and_then(|host| self.host.insert(host).prepare(&mut self.secrets, &must_end));
        experiment::Host {
            values: self.host.as_ref().map(|host| host.public_values.clone()).unwrap_or_default(),
            price_per_hour: self.host.as_ref().and_then(Host::price_per_hour),
            refused: prepared.err().map(|error| self.secrets.hide(&error.to_string())),
            ..<_>::default()
        }
    }

    fn release_host(&mut self) -> Option<String> {
        self.identities.clear();
        self.host.take()?.release(&self.secrets.known).map(|problem| self.secrets.hide(&problem))
    }

    fn start_server(&mut self, context: &JobContext, log: Option<&str>) -> Result<ServerReady, StartError> {
        let (job, must_end) = (self.job(context), self.must_end(context.deadline));
        let server = ManagedServer::new(job, self.host.as_ref().ok_or(StartError::Stopped)?);
        let server = server.map_err(|error| StartError::Unsuitable(error.to_string()))?;
        let budget = self.budget(&server, context.spent);
        let server = self.server.insert(server);
        if let (Some(spec), Some(host), Some(log)) = (&job.server, &mut self.host, log) {
            server.launch(spec, host, &raw_folder(self.output).join(log), &self.secrets.known)?;
        }
        // A server that was there before has only the time that its own `wait` gives it.
        let timeout = (log.is_some() || self.config.host_attempts.is_some()).then_some(job.checks.ready_timeout);
        let Connected { ready, .. } =
            self.connected.insert(server.connect(timeout, budget, context.salt, &must_end)?);
        ready.environment.shards.iter().for_each(|count| self.events.emit(Event::ShardsLaunched(*count)));
        let registered = &self.config.stages[context.stage].jobs[context.job].plan.corpus;
        if ready.plan.corpus.as_ref().zip(registered.as_ref()).is_some_and(|(now, then)| now.sha256 != then.sha256) {
            return Err(StartError::Unsuitable("the corpus was changed while the experiment ran".into()));
        }
        Ok(ServerReady { kv_tokens: server.kv_tokens(job.checks.kv_pattern.as_ref()), spent: ready.budget.spent })
    }

    fn measure(&mut self, context: &JobContext) -> Result<JobOutput, BackendError> {
        let (mut server, connected) =
            self.server.take().zip(self.connected.take()).ok_or(BackendError("there is no server".into()))?;
        let output = self.measure_on(&mut server, connected, context);
        self.server = Some(server);
        output
    }

    fn measure_load(
        &mut self,
        context: &JobContext,
        load: &dyn Fn(&Plan) -> Plan,
        index: u32,
        watch: Watch,
    ) -> Result<JobOutput, BackendError> {
        let (mut server, mut connected) =
            self.server.take().zip(self.connected.take()).ok_or(BackendError("there is no server".into()))?;
        let (plan, tag) = (load(&connected.ready.plan), run_tag(self.now(), context.round + 1));
        let own = RunParams::new(&plan, index, later_salt(context.salt, context.round));
        let params = RunParams { tag, spent: context.spent, place: (0, 1), watch: Some(watch), ..own };
        let output = self.measure_load_on((&mut server, &mut connected), context, params);
        (self.server, self.connected) = (Some(server), Some(connected));
        output
    }

    fn run_command(&mut self, context: &JobContext) -> CommandOutput {
        let (path, must_end) = (self.result_path(&context.folder), self.must_end(context.deadline));
        let Some(((command, settings), server)) = self.job(context).command.as_ref().zip(self.server.as_mut()) else {
            return CommandOutput::default();
        };
        let settings = settings.filled(command.keys(), &value_in(&server.values));
        let output = command.run(settings, &path, &self.secrets, self.setup.host.spec.stop_grace, &must_end);
        let server_loss = server.exit().map(|exit| format!("the server {exit} during the command"));
        CommandOutput { server_loss, ..output }
    }

    fn stop_server(&mut self) -> ServerShutdown {
        (self.connected, self.drain) = (None, DrainState::default());
        let (must_end, both) = (self.must_end(Nanos::MAX), self.server.take().zip(self.host.as_ref()));
        both.map(|(server, host)| server.stop(host, &must_end)).unwrap_or_default()
    }

    fn read_answers(&mut self, file: &str, kind: ResultKind) -> Result<StoredAnswers, FileError> {
        StoredAnswers::read(&self.result_path(file), kind)
    }

    fn save_drift(&mut self, file: &str, drift: &Drift, replies: &Replies) -> Result<(), FileError> {
        let mut store = Store::begin(Output::reserve(&self.result_path(file), ResultKind::Drift)?)?;
        ReplyLog::open(store.path())?.append_all(replies)?;
        store.save(drift).and_then(|()| store.publish())
    }

    fn save(&mut self, result: &Experiment) -> Result<(), FileError> {
        if self.saves { write_json(self.output, result) } else { Ok(()) }
    }

    fn emit(&mut self, event: Event) {
        self.events.emit(event);
    }
}
