//! The machine that an experiment's servers run on, from its setup to its teardown.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tailmark_core::Nanos;
use tailmark_host::process::{Hook, Job, LaunchError, ProcessExit, Supervisor, log_tail, scrub};
use tailmark_host::system::HostRequirements;
use tailmark_host::telemetry::{self, Gpu};
use tailmark_host::{ProbeError, Shell};
use tailmark_util::shell::placeholders::{self, Values};

use crate::experiment::secrets::Secrets;
use crate::spec::parse::{amount, count};

/// The hidden command of `tailmark` under which servers and hooks run.
pub const SUPERVISOR_COMMAND: &str = "keep";
const PRICE: &str = "price_per_hour";
const TAIL_LINES: usize = 3;

crate::spec! {
    /// The machine that the servers run on.
    pub struct HostSpec {
        /// A command that rents a host, and outputs values through $TAILMARK_OUTPUT
        setup: Option<String> = key(Own, StartsProgram);
        /// A command that releases the host, whatever happens
        teardown: Option<String> = key(Own, StartsProgram);
        /// A command prefix that reaches the host, as in "ssh {host}"
        on: Option<String> = key(Own, StartsProgram);
        /// Hosts to try, until one passes its preflight
        host_attempts: NonZeroU32 as count::<100> = key(Own, Harmless).value("N").default("3");
        /// The host's price, in dollars an hour
        price_per_hour: Option<f64> as amount = key(Own, Harmless);
        /// How long the setup or the teardown may take
        hook_timeout: Nanos = key(Own, Harmless).default("1h");
        /// The time between SIGTERM and SIGKILL
        stop_grace: Nanos = key(Own, Harmless).default("10s");
        /// How long the port and the GPUs may take to be free after a stop
        idle_timeout: Nanos = key(Own, Harmless).default("2m");
    }
}

/// How a host is set up, and what it must then have.
pub struct HostSetup {
    pub spec: HostSpec,
    pub requirements: HostRequirements,
    /// The names of the values that the setup must hand back.
    pub values: Vec<String>,
    /// Whether it must hand back a price too.
    pub needs_price: bool,
}

/// Why a host won't do.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("its setup {0}")]
    SetupFailed(String),
    #[error("its setup did not output {0}; end it with: echo {0}=VALUE >> \"$TAILMARK_OUTPUT\"")]
    MissingValue(String),
    #[error("max_cost can't be enforced: neither the file nor its setup gives {PRICE}")]
    NoPrice,
    #[error("it can't be checked: {0}")]
    Unreachable(#[from] ProbeError),
    #[error("it failed its preflight: {}", .0.join("; "))]
    Unmet(Vec<String>),
}

pub struct Host<'a> {
    pub setup: &'a HostSetup,
    pub supervisor: Supervisor,
    /// What its setup handed back.
    pub values: Values,
    /// The same, as they may be recorded.
    pub public_values: Values,
    pub shell: Shell,
    /// Before any server ran.
    idle_gpus: Vec<Gpu>,
    /// From 1.
    number: usize,
    raw: PathBuf,
}

/// Looks a placeholder up.
pub fn value_in(values: &Values) -> impl Fn(&str) -> String {
    |name| values.get(name).cloned().unwrap_or_default()
}

/// How a hook ended, with the end of its log.
fn failure(exit: &ProcessExit, log: &Path, secrets: &[String]) -> String {
    match log_tail(log, TAIL_LINES, secrets).join(" | ") {
        tail if tail.is_empty() => exit.to_string(),
        tail => format!("{exit}, after saying: {tail}"),
    }
}

impl<'a> Host<'a> {
    /// Starts nothing. Its logs will go in `raw`.
    pub fn new(setup: &'a HostSetup, raw: PathBuf, number: usize) -> Result<Self, HostError> {
        let (supervisor, (values, public_values, idle_gpus)) =
            (Supervisor::new(SUPERVISOR_COMMAND, setup.spec.stop_grace)?, <_>::default());
        Ok(Self { setup, supervisor, values, public_values, shell: Shell::here(), idle_gpus, number, raw })
    }

    fn log(&self, hook: &str) -> PathBuf {
        self.raw.join(format!("hosts/{:03}-{hook}.log", self.number))
    }

    fn hook(&self, name: &str, command: &str) -> Hook {
        let env = [("TAILMARK_HOST_NUMBER".into(), self.number.to_string())].into();
        Job { env, ..Job::new(command, self.log(name)) }.within(self.setup.spec.hook_timeout)
    }

    /// Sets it up and checks it. `secrets` gains those that the setup hands back.
    pub fn prepare(&mut self, secrets: &mut Secrets, must_end: &dyn Fn() -> bool) -> Result<(), HostError> {
        let HostSetup { spec, requirements, values, needs_price } = self.setup;
        if let Some(mut teardown) = spec.teardown.as_ref().map(|command| self.hook("teardown", command)) {
            // The supervisor fills it in, since tailmark may be dead by the time that the setup has handed values back.
            teardown.job.is_template = true;
            self.supervisor.set_teardown(teardown)?;
        }
        if let Some(setup) = spec.setup.as_ref().map(|command| self.hook("setup", command)) {
            let outcome = self.supervisor.run_hook(setup, must_end)?;
            self.values = outcome.values;
            for (name, value) in &self.values {
                let found = secrets.redact(name, value);
                self.public_values.insert(name.clone(), found.text);
                secrets.known.extend(found.secrets);
            }
            if !outcome.ending.is_success() {
                return Err(HostError::SetupFailed(failure(&outcome.ending, &self.log("setup"), &secrets.known)));
            }
        }
        if let Some(name) = values.iter().find(|name| !self.values.contains_key(*name)) {
            return Err(HostError::MissingValue(name.clone()));
        }
        if *needs_price && self.price_per_hour().is_none() {
            return Err(HostError::NoPrice);
        }
        if let Some(prefix) = &spec.on {
            self.shell = Shell::through(&placeholders::fill_command(prefix, value_in(&self.values)));
        }
        let unmet = requirements.unmet(&self.shell)?;
        if !unmet.is_empty() {
            return Err(HostError::Unmet(unmet));
        }
        // A host whose GPUs can't be asked has none that could be waited for.
        self.idle_gpus = telemetry::gpus(&self.shell).unwrap_or_default();
        Ok(())
    }

    pub fn price_per_hour(&self) -> Option<f64> {
        amount(self.values.get(PRICE)?).ok()
    }

    /// What the GPUs still have in use after `idle_timeout`.
    pub fn wait_for_idle(&self, must_end: &dyn Fn() -> bool) -> Option<String> {
        let busy = telemetry::wait_for_idle(&self.shell, &self.idle_gpus, self.setup.spec.idle_timeout, must_end);
        Some(busy.map_or_else(|error| error.to_string(), |busy| busy.join("; "))).filter(|busy| !busy.is_empty())
    }

    /// Returns what went wrong.
    pub fn release(self, secrets: &[String]) -> Option<String> {
        let logs @ [_, teardown_log] = &["setup", "teardown"].map(|hook| self.log(hook));
        let finished = self.supervisor.finish();
        // A log that can't be rewritten stays, readable by its owner alone.
        logs.iter().for_each(|log| drop(scrub(log, secrets)));
        let problem = match finished.map(|report| report.last_command) {
            Ok(exit) => {
                format!("the teardown {}", failure(&exit.filter(|it| !it.is_success())?, teardown_log, secrets))
            }
            Err(error) => error.to_string(),
        };
        Some(format!("{problem}; check that the host is released, or it may keep costing money"))
    }
}
