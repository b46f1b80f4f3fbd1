//! One server of a study, from its start until it has gone.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tailmark::experiment::{ServerShutdown, StartError};
use tailmark::{Connected, UnresolvedPlan};
use tailmark_core::{Budget, ErrorKind, Nanos, Plan};
use tailmark_host::process::{Hook, Job, ProcessExit, Server, free_port, log_tail, scrub};
use tailmark_host::telemetry::{KvPattern, kv_pool_in_log, kv_pool_in_metrics};
use tailmark_http::Client;
use tailmark_util::redact;
use tailmark_util::shell::placeholders::{self, PORT, Values};

use super::arms::ServerSpec;
use super::file::HostSpec;
use super::host::{Host, fill_command};
use super::settings::{RunFlags, Settings};
use crate::exit::{CliError, Exit};

const POLL: Duration = Duration::from_millis(50);
/// Between requests to a server that lists its model and does not generate yet.
const RETRY: Duration = Duration::from_millis(500);
const TAIL_LINES: usize = 20;
const STOP_TIMEOUT: Nanos = Nanos::from_secs(600);
/// A server that has nothing else to do gives a token in this time, or has hung.
const SIGN_OF_LIFE: Nanos = Nanos::from_secs(60);

pub struct ManagedServer {
    pub flags: Arc<RunFlags>,
    pub values: Values,
    /// For questions beside the load. `None` for the simulator.
    pub client: Option<Arc<Client>>,
    pub process: Option<Process>,
}

pub struct Process {
    server: Server,
    pub command: String,
    pub env: Values,
    has_stop: bool,
    log: PathBuf,
    secrets: Vec<String>,
}

/// `None` if `must_end` first. The work is then left to end by itself, as it does when its server is stopped.
fn unless<T: Send + 'static>(
    mut must_end: impl FnMut() -> bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = std::sync::mpsc::channel();
    thread::spawn(move || sender.send(work()).is_ok());
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(outcome) => return Some(outcome),
            Err(std::sync::mpsc::RecvTimeoutError::Timeout) if !must_end() => {}
            Err(_) => return None,
        }
    }
}

impl ManagedServer {
    /// Starts nothing.
    pub fn new(settings: &Settings, spec: Option<&ServerSpec>, host: &Host) -> Result<Self, String> {
        let mut values = host.values.clone();
        if let Some(spec) = spec.filter(|spec| spec.port.is_some() || !values.contains_key(PORT)) {
            values.insert(PORT.into(), spec.port.map_or_else(free_port, Ok).map_err(|error| error.0)?.to_string());
        }
        let flags =
            settings.run_flags(&|name| values.get(name).cloned().unwrap_or_default()).map_err(|it| it.message)?;
        let client = flags.target.client().map_err(|fault| fault.to_string())?.map(Arc::new);
        Ok(Self { flags: flags.into(), values, client, process: None })
    }

    pub fn launch(&mut self, spec: &ServerSpec, host: &mut Host, log: &Path, secrets: &[String]) -> Result<(), String> {
        if let Some(client) = self.client.as_ref().filter(|client| client.is_listening()) {
            return Err(format!(
                "something already answers at {}, and would be measured in its place",
                client.endpoint()
            ));
        }
        let job = |command: &str, values: &Values| {
            let filled = |text: &String| placeholders::fill(text, |name| values.get(name).cloned().unwrap_or_default());
            let env = spec.env.iter().map(|(name, value)| (name.clone(), filled(value))).collect();
            Job { env, known_secrets: secrets.into(), ..Job::new(fill_command(command, values), log) }
        };
        let values: Values = self.values.clone().into_iter().chain(spec.values.clone()).collect();
        let start = job(&spec.command, &values);
        let stop = spec.stop.as_ref().map(|stop| Hook { job: job(stop, &values), limit: STOP_TIMEOUT });
        // As it is recorded, where a new port must not pass for a change.
        let of_matrix = spec.values.iter().map(|(name, value)| (name.clone(), redact::hide(value, secrets)));
        let public =
            host.public_values.clone().into_iter().chain(of_matrix).chain([(PORT.into(), PORT.to_uppercase())]);
        let (Job { command, env, .. }, secrets) = (job(&spec.command, &public.collect()), start.secrets());
        let server = host.launcher.start(start, stop).map_err(|error| error.0)?;
        self.process = Some(Process { server, command, env, has_stop: spec.stop.is_some(), log: log.into(), secrets });
        Ok(())
    }

    /// How its command ended, unless that was the end of one that leaves its server running.
    pub fn exit(&mut self) -> Option<ProcessExit> {
        let process = self.process.as_mut()?;
        process.server.ending().filter(|ending| !ending.is_success() || !process.has_stop).cloned()
    }

    /// Waits for up to `patience` until it generates.
    pub fn connect(
        &mut self,
        patience: Nanos,
        budget: Budget,
        salt: u64,
        must_end: &dyn Fn() -> bool,
    ) -> Result<Connected, StartError> {
        let (began, mut last) = (Instant::now(), "nothing answered".to_string());
        let is_late = || !patience.is_zero() && began.elapsed() >= patience.into();
        loop {
            let (flags, client) = (self.flags.clone(), self.client.clone().filter(|_| !patience.is_zero()));
            let attempt = move || {
                if client.is_some_and(|client| !client.is_listening() || client.is_loading()) {
                    thread::sleep(POLL);
                    return None;
                }
                let draft = || Ok::<_, CliError>(UnresolvedPlan::new(flags.plan()?, flags.load.content.rows()?));
                let connected = draft().and_then(|draft| {
                    let launcher = flags.launcher.launcher(&draft.plan, &flags.load.content)?;
                    Ok(flags.target.connect_through(launcher, draft, budget, salt, None)?)
                });
                thread::sleep(if connected.is_err() { RETRY } else { Duration::ZERO });
                Some(connected)
            };
            match unless(|| must_end() || is_late() || self.exit().is_some(), attempt).flatten() {
                Some(Ok(connected)) => return Ok(connected),
                Some(Err(CliError { exit: Exit::Usage, message })) => return Err(StartError::Unfit(message)),
                Some(Err(fault)) => last = fault.message,
                None => {}
            }
            match self.exit() {
                _ if must_end() => return Err(StartError::Ended),
                Some(ending) if ending.is_success() => {
                    return Err(StartError::Failed(format!(
                        "it {ending}; a command that leaves its server running needs a stop command"
                    )));
                }
                Some(ending) => return Err(StartError::Failed(format!("it {ending}"))),
                None if patience.is_zero() => return Err(StartError::Failed(last)),
                None if is_late() => {
                    return Err(StartError::Failed(format!("it did not generate within {patience} ({last})")));
                }
                None => {}
            }
        }
    }

    pub fn kv_tokens(&self, pattern: Option<&KvPattern>) -> Option<u64> {
        let in_log = kv_pool_in_log(&self.process.as_ref()?.log, pattern).ok().flatten();
        in_log.or_else(|| kv_pool_in_metrics(&self.client.as_ref().filter(|_| pattern.is_none())?.metrics()?))
    }

    /// Why it is no longer fit to generate, after a run in which requests failed.
    pub fn ailment(&self, plan: &Plan, must_end: &dyn Fn() -> bool) -> Option<String> {
        let (client, target, patience) = (self.client.clone()?, plan.target.clone(), plan.timeout.min(SIGN_OF_LIFE));
        let record = unless(must_end, move || client.check(&target, "Are you there?", 1, patience))?;
        let failure = record.failure()?;
        match failure.kind {
            ErrorKind::Timeout => Some(format!("the server hung: after the run it gave no token within {patience}")),
            ErrorKind::Connect | ErrorKind::Disconnected => {
                Some(format!("the server was gone after the run ({failure})"))
            }
            // An engine that has died behind its HTTP server says so on this route, and one that is only flaky does not.
            _ => self
                .client
                .as_ref()?
                .is_loading()
                .then(|| format!("the server no longer generated after the run ({failure})")),
        }
    }

    /// Returns when its processes have gone, its port is free and the GPUs are idle, or says why not.
    pub fn stop(self, host: &Host, spec: &HostSpec, must_end: &dyn Fn() -> bool) -> ServerShutdown {
        let Some(Process { server, log, secrets, .. }) = self.process else { return ServerShutdown::default() };
        // Before the stop, whose own lines would push the cause out of sight.
        let mut departure =
            ServerShutdown { log_tail: log_tail(&log, TAIL_LINES, &secrets), ..ServerShutdown::default() };
        match server.stop() {
            Ok(stopped) => {
                departure.leaked = stopped.leaks.iter().map(ToString::to_string).collect();
                departure.trouble =
                    stopped.last_command.filter(|it| !it.is_success()).map(|it| format!("the stop command {it}"));
            }
            Err(error) => departure.trouble = Some(error.0),
        }
        // A log that can't be rewritten stays, readable by its owner alone.
        let _ = scrub(&log, &secrets);
        let began = Instant::now();
        while let Some(client) = self.client.as_ref().filter(|client| !must_end() && client.is_listening()) {
            if began.elapsed() >= spec.idle_timeout.into() {
                departure.still_busy = Some(format!("something still answers at {}", client.endpoint()));
                return departure;
            }
            thread::sleep(POLL);
        }
        departure.still_busy = host.wait_for_idle(spec.idle_timeout, must_end).filter(|_| !must_end());
        departure
    }
}
