//! One server of an experiment, from its start until it has gone.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use tailmark_core::{Budget, ErrorKind, Nanos, Plan};
use tailmark_host::process::{Job, ProcessExit, Server, free_port, log_tail, scrub};
use tailmark_host::telemetry::{KvPattern, kv_pool_in_log, kv_pool_in_metrics};
use tailmark_http::Client;
use tailmark_util::redact;
use tailmark_util::shell::placeholders::{self, PORT, Values};

use super::host::{Host, value_in};
use crate::error::Error;
use crate::experiment::background::{POLL_PERIOD, run_unless};
use crate::experiment::command::StageCommand;
use crate::experiment::env::{ServerShutdown, StartError};
use crate::spec::parse::share;
use crate::spec::{RunSpec, Settings, Spec, Value};
use crate::{Cancel, Connected, Limits, UnresolvedPlan};

/// Between requests to a server that lists its model and does not generate yet.
const RETRY_PERIOD: Nanos = Nanos::from_millis(500);
const TAIL_LINES: usize = 20;
const STOP_TIMEOUT: Nanos = Nanos::from_secs(600);
/// An idle server that gives no token in this time has hung.
const HEALTH_TIMEOUT: Nanos = Nanos::from_secs(60);

crate::spec! {
    /// What a server start must achieve.
    pub struct StartChecks {
        /// How long a server may take to generate, as in "30m"
        ready_timeout: Nanos as Nanos::positive = key(Own, Harmless).default("30m");
        /// The share by which a KV pool may differ, as in "1%"
        kv_tolerance: f64 as share = key(Own, Harmless).default("0%");
        /// A regular expression that finds the KV pool in an engine's log
        kv_pattern: Option<KvPattern> = key(Own, Harmless);
    }
}

impl Value for KvPattern {
    fn text(&self) -> String {
        self.clone().into()
    }
}

/// A server that tailmark starts. Its commands and variables still have their placeholders.
#[derive(Clone)]
pub struct ServerSpec {
    /// For those placeholders, beside the host's.
    pub values: Values,
    pub command: String,
    pub stop: Option<String>,
    pub env: Values,
    /// `None` for a free one at each start.
    pub port: Option<NonZeroU32>,
    pub image: Option<String>,
}

impl ServerSpec {
    /// With its own values filled in.
    pub fn own_command(&self) -> String {
        placeholders::fill_some_of_command(&self.command, &self.values)
    }
}

/// How one job is carried out. Its settings still have their placeholders.
#[derive(Clone)]
pub struct JobSetup {
    /// `None` for a server that is already running, and for the simulator.
    pub server: Option<ServerSpec>,
    pub checks: StartChecks,
    /// Of a [`RunSpec`]: for the run, or for seeing that the server of a command generates.
    pub settings: Settings,
    /// In place of a run.
    pub command: Option<(StageCommand, Settings)>,
}

pub struct ManagedServer {
    pub spec: Arc<RunSpec>,
    /// The host's, with the port.
    pub values: Values,
    /// For requests beside the load. `None` for the simulator.
    pub client: Option<Arc<Client>>,
    process: Option<Process>,
}

struct Process {
    server: Server,
    public_job: Job,
    has_stop_command: bool,
    log: PathBuf,
    secrets: Vec<String>,
}

impl ManagedServer {
    /// Starts nothing.
    pub fn new(job: &JobSetup, host: &Host) -> Result<Self, Error> {
        let mut values = host.values.clone();
        match job.server.as_ref().map(|server| server.port) {
            Some(Some(port)) => values.insert(PORT.into(), port.to_string()),
            Some(None) if !values.contains_key(PORT) => {
                values.insert(PORT.into(), free_port().map_err(Error::usage)?.to_string())
            }
            Some(None) | None => None,
        };
        let spec = RunSpec::from_settings(&job.settings.filled(RunSpec::keys(), &value_in(&values)));
        let spec = Arc::new(spec.map_err(|error| Error::usage(error.message))?);
        Ok(Self { client: spec.target.client()?.map(Arc::new), spec, values, process: None })
    }

    pub fn launch(
        &mut self,
        spec: &ServerSpec,
        host: &mut Host,
        log: &Path,
        secrets: &[String],
    ) -> Result<(), StartError> {
        if let Some(endpoint) = self.listening_at() {
            let why = format!("something already answers at {endpoint}, and would be measured in its place");
            return Err(StartError::Failed(why));
        }
        let job = |command: &str, values: &Values| {
            let env = spec.env.iter().map(|(name, text)| (name.clone(), placeholders::fill(text, value_in(values))));
            let job = Job::new(placeholders::fill_command(command, value_in(values)), log);
            Job { env: env.collect(), known_secrets: secrets.into(), ..job }
        };
        let values: Values = self.values.clone().into_iter().chain(spec.values.clone()).collect();
        let start = job(&spec.command, &values);
        let stop = spec.stop.as_ref().map(|stop| job(stop, &values).within(STOP_TIMEOUT));
        let mut public = host.public_values.clone();
        public.extend(spec.values.iter().map(|(name, value)| (name.clone(), redact::hide(value, secrets))));
        // A new port must not pass for a change.
        public.insert(PORT.into(), PORT.to_uppercase());
        let (public_job, secrets, has_stop_command) = (job(&spec.command, &public), start.secrets(), stop.is_some());
        let server = host.supervisor.start(start, stop).map_err(|error| StartError::Failed(error.to_string()))?;
        self.process = Some(Process { server, public_job, has_stop_command, log: log.into(), secrets });
        Ok(())
    }

    /// Its command and variables as they are recorded. `None` for a server that was already running.
    pub fn public_job(&self) -> Option<&Job> {
        self.process.as_ref().map(|process| &process.public_job)
    }

    fn listening_at(&self) -> Option<String> {
        self.client.as_ref().filter(|client| client.is_listening()).map(|client| client.endpoint().to_string())
    }

    /// How its command ended, unless that was the end of one that leaves its server running.
    pub fn exit(&mut self) -> Option<ProcessExit> {
        let process = self.process.as_mut()?;
        process.server.ending().filter(|exit| !exit.is_success() || !process.has_stop_command).cloned()
    }

    /// Tries until it generates, for up to `timeout`; without one, it tries once.
    pub fn connect(
        &mut self,
        timeout: Option<Nanos>,
        budget: Budget,
        salt: u64,
        must_end: &dyn Fn() -> bool,
    ) -> Result<Connected, StartError> {
        let (began, mut last_error) = (Instant::now(), "nothing answered".to_string());
        let is_late = || timeout.is_some_and(|timeout| began.elapsed() >= timeout.into());
        loop {
            let (spec, client) = (self.spec.clone(), self.client.clone().filter(|_| timeout.is_some()));
            let cancel = Cancel::default();
            let own_cancel = cancel.clone();
            let attempt = move || {
                if client.is_some_and(|client| !client.is_listening() || client.is_loading()) {
                    thread::sleep(POLL_PERIOD);
                    return None;
                }
                Some(connect(&spec, budget, salt, &own_cancel).inspect_err(|_| thread::sleep(RETRY_PERIOD.into())))
            };
            match run_unless(|| must_end() || is_late() || self.exit().is_some(), attempt).flatten() {
                Some(Ok(connected)) => return Ok(connected),
                Some(Err(Error::Usage(why))) => return Err(StartError::Unsuitable(why)),
                Some(Err(Error::NoMeasurement(why) | Error::Interrupted(why))) => last_error = why,
                // An attempt that was left behind must send no more checks.
                None => cancel.cancel(),
            }
            return Err(StartError::Failed(match (self.exit(), timeout) {
                _ if must_end() => return Err(StartError::Stopped),
                (Some(exit), _) if exit.is_success() => {
                    format!("it {exit}; a command that leaves its server running needs a stop command")
                }
                (Some(exit), _) => format!("it {exit}"),
                (None, None) => last_error,
                (None, Some(timeout)) if is_late() => format!("it did not generate within {timeout} ({last_error})"),
                (None, Some(_)) => continue,
            }));
        }
    }

    pub fn kv_tokens(&self, pattern: Option<&KvPattern>) -> Option<u64> {
        let in_log = kv_pool_in_log(&self.process.as_ref()?.log, pattern).ok().flatten();
        in_log.or_else(|| kv_pool_in_metrics(&self.client.as_ref().filter(|_| pattern.is_none())?.metrics()?))
    }

    /// Why it no longer generates, after a run in which requests failed.
    pub fn health_problem(&self, plan: &Plan, must_end: &dyn Fn() -> bool) -> Option<String> {
        let (client, target, timeout) = (self.client.clone()?, plan.target.clone(), plan.timeout.min(HEALTH_TIMEOUT));
        let record = run_unless(must_end, move || client.check(&target, "Are you there?", 1, timeout))?;
        let failure = record.failure()?;
        Some(match failure.kind {
            ErrorKind::Timeout => format!("the server hung: after the run it gave no token within {timeout}"),
            ErrorKind::Connect | ErrorKind::Disconnected => format!("the server was gone after the run ({failure})"),
            // An engine that has died behind its HTTP server says so on this route, and one that is only flaky does not.
            _ if self.client.as_ref()?.is_loading() => {
                format!("the server no longer generated after the run ({failure})")
            }
            _ => return None,
        })
    }

    /// Returns when its processes have gone, its port is free and the GPUs are idle, or says why not.
    pub fn stop(mut self, host: &Host, must_end: &dyn Fn() -> bool) -> ServerShutdown {
        let Some(Process { server, log, secrets, .. }) = self.process.take() else { return ServerShutdown::default() };
        // Before the stop, whose own lines would push the cause out of sight.
        let log_tail = log_tail(&log, TAIL_LINES, &secrets);
        let (leaked, problem) = match server.stop() {
            Ok(report) => (
                report.leaks.iter().map(ToString::to_string).collect(),
                report.last_command.filter(|exit| !exit.is_success()).map(|exit| format!("the stop command {exit}")),
            ),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        // A log that can't be rewritten stays, readable by its owner alone.
        let _ = scrub(&log, &secrets);
        ServerShutdown { leaked, log_tail, problem, still_busy: self.wait_for_idle(host, must_end) }
    }

    /// What is still in use after `idle_timeout`.
    fn wait_for_idle(&self, host: &Host, must_end: &dyn Fn() -> bool) -> Option<String> {
        let began = Instant::now();
        while !must_end()
            && let Some(endpoint) = self.listening_at()
        {
            if began.elapsed() >= host.setup.spec.idle_timeout.into() {
                return Some(format!("something still answers at {endpoint}"));
            }
            thread::sleep(POLL_PERIOD);
        }
        host.wait_for_idle(must_end).filter(|_| !must_end())
    }
}

fn connect(spec: &RunSpec, budget: Budget, salt: u64, cancel: &Cancel) -> Result<Connected, Error> {
    let unresolved = UnresolvedPlan::new(spec.plan()?, spec.load.content.rows()?);
    let launcher = spec.launcher.launcher(&unresolved.plan, &spec.load.content)?;
    spec.target.connect(launcher, unresolved, Limits { budget, max_time: None, max_error_rate: None }, salt, cancel)
}
