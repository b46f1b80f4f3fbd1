//! The machine that a study's servers run on, from its setup to its teardown.

use std::path::{Path, PathBuf};

use tailmark_core::Nanos;
use tailmark_host::Shell;
use tailmark_host::process::{Hook, HookOutcome, Job, ProcessExit, Supervisor, log_tail, scrub};
use tailmark_host::telemetry::Gpu;
use tailmark_util::shell::placeholders::{self, Values};

use super::file::File;
use crate::commands::supervise;

const PRICE: &str = "price_per_hour";
const TAIL_LINES: usize = 3;

pub struct Host {
    pub launcher: Supervisor,
    /// What setup handed back.
    pub values: Values,
    /// The same, as they may be recorded, and what was taken out of them.
    pub public_values: Values,
    pub secrets: Vec<String>,
    pub shell: Shell,
    /// Before any server ran.
    pub idle_gpus: Vec<Gpu>,
    setup_log: PathBuf,
    teardown_log: PathBuf,
}

pub fn fill_command(text: &str, values: &Values) -> String {
    placeholders::fill_command(text, |name| values.get(name).cloned().unwrap_or_default())
}

fn failure(what: &str, ending: &ProcessExit, log: &Path, secrets: &[String]) -> String {
    let tail = log_tail(log, TAIL_LINES, secrets);
    let said = if tail.is_empty() { String::new() } else { format!(", after saying: {}", tail.join(" | ")) };
    format!("{what} {ending}{said}")
}

impl Host {
    /// `number` counts the study's hosts, from 1.
    pub fn new(file: &File, raw: &Path, number: usize) -> Result<Self, String> {
        let launcher = Supervisor::new(supervise::NAME, file.host.stop_grace).map_err(|error| error.0)?;
        let [setup_log, teardown_log] = ["setup", "teardown"].map(|it| raw.join(format!("hosts/{number:03}-{it}.log")));
        let (values, public_values, secrets, idle_gpus) = <_>::default();
        Ok(Self { launcher, values, public_values, secrets, shell: Shell::here(), idle_gpus, setup_log, teardown_log })
    }

    /// Sets it up and checks it, or says why it won't do.
    pub fn prepare(&mut self, file: &File, number: usize, must_end: &dyn Fn() -> bool) -> Result<(), String> {
        let spec = &file.host;
        let hook = |command: String, log: &Path| {
            let env = [("TAILMARK_HOST_NUMBER".into(), number.to_string())].into();
            Hook { job: Job { env, ..Job::new(command, log) }, limit: spec.hook_timeout }
        };
        if let Some(teardown) = &spec.teardown {
            // Its keeper fills it in, since tailmark may be dead by the time that setup has handed its values back.
            let mut teardown = hook(teardown.clone(), &self.teardown_log);
            teardown.job.is_template = true;
            self.launcher.set_teardown(teardown).map_err(|error| error.0)?;
        }
        if let Some(setup) = &spec.setup {
            let outcome = self.launcher.run_hook(hook(setup.clone(), &self.setup_log), must_end);
            let HookOutcome { ending, values } = outcome.map_err(|error| error.0)?;
            for (name, value) in &values {
                let found = file.secret_places.redact(name, value);
                self.public_values.insert(name.clone(), found.text);
                self.secrets.extend(found.secrets);
            }
            self.values = values;
            if !ending.is_success() {
                return Err(failure("its setup", &ending, &self.setup_log, &self.secrets));
            }
        }
        if let Some(name) = file.placeholders().into_iter().find(|name| !self.values.contains_key(name)) {
            return Err(format!(
                "its setup did not hand back {name}; end it with: echo {name}=VALUE >> \"$TAILMARK_OUTPUT\""
            ));
        }
        if file.max_cost.is_some() && spec.setup.is_some() && spec.price_per_hour.or(self.price_per_hour()).is_none() {
            return Err(format!("max_cost can't hold: neither the file nor its setup gives {PRICE}"));
        }
        if let Some(prefix) = &spec.on {
            self.shell = Shell::through(&fill_command(prefix, &self.values));
        }
        let unmet = spec.needs.unmet(&self.shell).map_err(|error| format!("it can't be checked: {error}"))?;
        if !unmet.is_empty() {
            return Err(format!("it failed its preflight: {}", unmet.join("; ")));
        }
        // A host whose GPUs can't be asked has none that could be waited for.
        self.idle_gpus = tailmark_host::telemetry::gpus(&self.shell).unwrap_or_default();
        Ok(())
    }

    pub fn price_per_hour(&self) -> Option<f64> {
        self.values.get(PRICE).and_then(|price| tailmark::spec::parse::amount(price).ok())
    }

    /// What the GPUs still have in use after `limit`.
    pub fn wait_for_idle(&self, limit: Nanos, must_end: &dyn Fn() -> bool) -> Option<String> {
        let busy = tailmark_host::telemetry::wait_for_idle(&self.shell, &self.idle_gpus, limit, must_end);
        Some(busy.map_or_else(|error| error.0, |busy| busy.join("; "))).filter(|busy| !busy.is_empty())
    }

    /// Says what went wrong.
    pub fn release(self, secrets: &[String]) -> Option<String> {
        let finished = self.launcher.finish();
        // A log that can't be rewritten stays, readable by its owner alone.
        [&self.setup_log, &self.teardown_log].into_iter().for_each(|log| drop(scrub(log, secrets)));
        let trouble = match finished.map(|stopped| stopped.last_command) {
            Ok(ending) => failure("the teardown", &ending.filter(|it| !it.is_success())?, &self.teardown_log, secrets),
            Err(error) => error.0,
        };
        Some(format!("{trouble}; see that the host is released, or it may go on costing money"))
    }
}
