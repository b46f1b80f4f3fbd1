//! `tune`: the server settings with the most capacity per GPU within an SLO, in the time that is given.
//!
//! [`tailmark_analysis::tune`] decides what is tried. This starts the servers, sends the windows and saves the result.

mod grid;
mod servers;
mod settings;
mod trials;
mod windows;

use std::num::NonZeroU32;

use tailmark_analysis::result::experiment::ServerLog;
use tailmark_analysis::result::tune::{TuneFindings, TunePlan, TuneResult, TuneSearch};
use tailmark_analysis::result::{ResultHeader, ResultKind};
use tailmark_analysis::tune::{deadline, forecast, reopen};
use tailmark_core::{Arrivals, Budget, Environment, LoadModel, Plan, Warning, WarningCode};
use tailmark_sim::{Profile, ProfileError};
use tailmark_store::files::{Store, read_result};
use tailmark_util::file::shown;
use tailmark_util::hash::sha256;
use tailmark_util::shell::quote;

use self::servers::{RealServers, SimulatedServers};
pub use self::settings::TuneSpec;
use self::trials::Trials;
pub(crate) use self::windows::{send_windows, simulate};
use crate::error::{Error, refuse_if};
use crate::event::{Event, Events};
use crate::experiment::Arms;
use crate::output::Destination;
use crate::preflight::{PreparedRun, UnresolvedPlan, with_provenance};
use crate::runner::{Finished, Protocol, Validated};
use crate::spec::{RunSpec, Spec};

/// Stands for `{port}` in a command that is to be pasted.
const USUAL_PORT: &str = "8000";

enum Subject {
    Real(Box<Arms>),
    /// With each setting's profile, or why an engine would refuse it.
    Simulated(Box<PreparedRun>, Vec<Result<Profile, String>>),
}

/// A spec that has passed every check that needs no server.
struct Prepared {
    subject: Subject,
    /// With no trial.
    search: TuneSearch,
    /// By setting: what starts it.
    commands: Vec<String>,
    plan: Plan,
    definition: String,
    warnings: Vec<Warning>,
}

impl TuneSpec {
    fn prepare(&self) -> Result<Prepared, Error> {
        self.require_sound()?;
        let search = TuneSearch {
            grid: self.grid.clone(),
            max_time: self.guards.max_time.ok_or_else(|| Error::usage("give --max-time, as in 2h"))?,
            window_s: self.search_window.map(|window| window.secs()),
            has_accuracy_gate: self.accuracy_gate.is_some(),
            ..TuneSearch::default()
        };
        let sets: Vec<_> = (0..search.settings()).map(|setting| search.set(setting)).collect();
        let mut prepared = if self.command.is_some() { self.of_servers(search)? } else { self.of_simulator(search)? };
        let settings: Vec<_> = sets.into_iter().zip(prepared.commands.iter().cloned()).collect();
        prepared.search.gpus = grid::gpus(&settings, &self.gpu_keys, self.target.telemetry.gpus.map(NonZeroU32::get))?;
        if self.lacks_bursts(&prepared.plan) {
            prepared.warnings.insert(0, bursts_warning());
        }
        let order: Vec<_> = prepared.search.grid.iter().map(|key| (&key.key, &key.values)).collect();
        prepared.definition = sha256(serde_json::json!([prepared.definition, order, prepared.search.gpus]).to_string());
        Ok(prepared)
    }

    /// Whether gamma arrivals stand in for a corpus's own.
    fn lacks_bursts(&self, plan: &Plan) -> bool {
        self.arrivals.is_none() && matches!(plan.shape, LoadModel::Open { arrivals: Arrivals::Gamma(_), .. })
    }

    fn of_servers(&self, mut search: TuneSearch) -> Result<Prepared, Error> {
        let sets: Vec<_> = (0..search.settings()).map(|setting| search.set(setting)).collect();
        let mut arms = Arms::resolve(&self.experiment(None)?, &sets)?;
        if let Some(flags) = &self.accuracy_gate {
            let gate = self.experiment(Some(flags))?;
            arms.add_gate(&gate).map_err(|why| Error::usage(format!("--accuracy-gate: {why}")))?;
        }
        for key in &mut search.grid {
            let secret = key.values.iter_mut().zip(1..).filter(|(value, _)| !arms.is_public(&key.key, value));
            secret.for_each(|(value, number)| *value = format!("#{number}"));
        }
        let commands = (0..search.settings()).map(|setting| arms.command(setting, USUAL_PORT)).collect();
        let (plan, definition, warnings) = (arms.plan().clone(), arms.definition(), arms.warnings().to_vec());
        Ok(Prepared { subject: Subject::Real(arms.into()), search, commands, plan, definition, warnings })
    }

    fn of_simulator(&self, search: TuneSearch) -> Result<Prepared, Error> {
        let (name, mut profiles, mut commands) =
            (self.target.sim.as_deref().unwrap_or("default"), Vec::new(), Vec::new());
        for setting in 0..search.settings() {
            let own = search.set(setting).into_iter().map(|(key, value)| format!("{key}={value}"));
            let changes: Vec<_> = self.target.set.iter().cloned().chain(own).collect();
            commands.push(format!("tailmark sim serve --sim {} --set {}", quote(name), quote(&changes.join(","))));
            profiles.push(match Profile::open(name, &changes) {
                Ok(profile) => profile.vllm_refusal().map_or(Ok(profile), Err),
                Err(ProfileError::Invalid(why)) => Err(why),
                Err(error) => return Err(Error::usage(error.to_string().replacen("--set", "--grid or --set", 1))),
            });
        }
        let run = RunSpec::from_settings(&self.load()?)?;
        let unresolved = UnresolvedPlan::new(run.plan()?, run.load.content.rows()?);
        let ready = run.target.offline(unresolved, Budget::default())?;
        let (plan, warnings) = (ready.plan.clone(), ready.warnings.clone());
        let definition = serde_json::json!([plan, ready.environment.server]).to_string();
        Ok(Prepared {
            subject: Subject::Simulated(ready.into(), profiles),
            search,
            commands,
            plan,
            definition,
            warnings,
        })
    }

    fn begin(&self, prepared: &Prepared, events: &Events) -> Result<TuneResult, Error> {
        let (simulated, environment) = match &prepared.subject {
            Subject::Real(_) => (false, Environment::default()),
            Subject::Simulated(ready, _) => (true, ready.environment.clone()),
        };
        let mut plan = prepared.plan.clone();
        // Each server has an address of its own.
        plan.target.url = None;
        let environment = Environment { command: events.command.clone(), ..environment };
        let environment = with_provenance(environment, &plan.target, &self.notes.notes()?);
        Ok(TuneResult {
            kind: ResultKind::Tune,
            header: ResultHeader {
                warnings: prepared.warnings.clone(),
                ..ResultHeader::new(environment, jiff::Timestamp::now())
            },
            simulated,
            lacks_bursts: self.lacks_bursts(&plan),
            plan,
            salt: self.draws.salt(!simulated),
            definition: prepared.definition.clone(),
            search: prepared.search.clone(),
            findings: TuneFindings::default(),
            servers: ServerLog::default(),
        })
    }
}

/// For settings that were ranked without a bursty corpus's own arrivals.
pub(crate) fn bursts_warning() -> Warning {
    let message = "the corpus is bursty, and its settings are ranked under gamma arrivals, so their rates may be several \
                   times too high and their order may differ; check with `tailmark capacity --replay`";
    Warning::new(WarningCode::Unconfirmed, message)
}

fn resume(store: &Store, prepared: &Prepared) -> Result<TuneResult, Error> {
    let mut result: TuneResult = read_result(store.path(), ResultKind::Tune)?;
    let advice = "give the flags that began it, or another --output";
    refuse_if!(
        result.definition != prepared.definition,
        "{} has another command, grid or load; {advice}",
        shown(store.path())
    );
    if prepared.search.max_time > result.search.max_time && !result.partial {
        reopen(&mut result.search);
    }
    result.search.max_time = prepared.search.max_time;
    result.plan.telemetry.gpu_price = prepared.plan.telemetry.gpu_price;
    result.warnings.retain(|warning| warning.code != WarningCode::CannotSave);
    Ok(result)
}

impl Protocol for TuneSpec {
    type Result = TuneResult;
    /// With the warnings that need no server.
    type DryRun = (TunePlan, Vec<Warning>);

    fn dry_run(&self) -> Result<Self::DryRun, Error> {
        let Prepared { search, commands, warnings, .. } = self.prepare()?;
        Ok((forecast(&search, self.start_time, &commands), warnings))
    }

    fn execute(&self, output: Destination, events: &Events, _: Validated) -> Result<Finished<TuneResult>, Error> {
        let mut prepared = self.prepare()?;
        // Servers need a place for their logs.
        let output =
            if self.command.is_some() && matches!(output, Destination::OfSpec) { Destination::Always } else { output };
        let output = output.reserve(self.output.as_deref(), ResultKind::Tune)?;
        let store = output.map(if self.resume { Store::reopen } else { Store::begin }).transpose()?;
        let mut result = match store.as_ref().filter(|_| self.resume) {
            Some(store) => resume(store, &prepared)?,
            None => self.begin(&prepared, events)?,
        };
        let warnings_emitted = events.announce(Event::TunePlanned(&result), &result.warnings);
        let (max_time, elapsed, salt) = (deadline(result.search.max_time), result.search.elapsed, result.salt);
        let (log, is_described) =
            (result.servers.clone(), result.search.trials.iter().any(|it| !it.windows.is_empty()));
        let mut trials = Trials { result: &mut result, store: store.as_ref(), events, commands: &prepared.commands };
        match (&mut prepared.subject, &store) {
            (Subject::Simulated(ready, profiles), _) => {
                let (start_time, running) = (self.start_time, None);
                trials.run(&mut SimulatedServers { ready, profiles, events, start_time, max_time, elapsed, running });
            }
            (Subject::Real(arms), Some(store)) => {
                let (log, warnings) = arms.serve((store.path(), events), (log, max_time), &mut |restarts| {
                    trials.run(&mut RealServers {
                        restarts,
                        salt,
                        is_described,
                        first_warmup: self.first_warmup(max_time),
                        is_fresh: true,
                    });
                })?;
                result.servers = log;
                // Every setting's server would repeat it.
                warnings.into_iter().for_each(|warning| result.warn(warning));
            }
            (Subject::Real(_), None) => return Err(Error::usage("give --output, for the servers' logs")),
        }
        let outcome = result.outcome();
        let may_replace = outcome.fault().is_none();
        Ok(Finished { warnings_emitted, ..Finished::save(result, outcome, store, may_replace) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Settings;

    #[test]
    fn each_setting_starts_its_own_values_in_whatever_order_the_keys_come() {
        let flags = ["--command=serve {port} {b} {a} {c}", "--grid=b=3,1,2", "--grid=c=,x", "--grid=a=5,4"];
        let words: Vec<_> = flags.into_iter().chain(["--slo=ttft_p99:1s", "--max-time=1h"]).map(String::from).collect();
        let spec = TuneSpec::from_settings(&Settings::of_words(&words, 0, TuneSpec::keys()).unwrap()).unwrap();
        let Prepared { search, commands, .. } = spec.prepare().unwrap();
        assert_eq!(commands.len(), 12);
        for (setting, command) in commands.iter().enumerate() {
            let set = search.set(setting);
            assert_eq!(command, format!("serve 8000 {} {} {}", set["b"], set["a"], set["c"]).trim_end());
        }
    }
}
