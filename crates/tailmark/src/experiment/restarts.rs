//! An experiment's arms for a protocol that chooses which to start next, as `tune` does.
//!
//! It has the experiment's hosts, hooks, checked server starts, limits and gates on answers, and none of its schedule.
//! The protocol saves its own result, and keeps the [`ServerLog`] in it.

use std::collections::BTreeMap;
use std::path::Path;

use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::experiment::{ArmEvalResult, BootOutcome, Experiment, ExperimentStop, ServerLog};
use tailmark_core::{Environment, Nanos, Plan, Warning};
use tailmark_util::hash::sha256;
use tailmark_util::redact;
use tailmark_util::shell::placeholders::{Values, fill_command};
use tailmark_util::shell::words;

use super::config::{Arm, Job, Stage};
use super::env::{JobContext, JobOutput, StoredAnswers};
use super::eval_stage::{MissingReason, judge};
use super::file::spec::ExperimentSpec;
use super::local::env::LocalEnv;
use super::local::server::JobSetup;
use super::protocol::{lock, require_supervisor};
use super::resolve::Resolved;
use super::server_start::NoServer;
use super::session::Session;
use crate::driver::Watch;
use crate::error::Error;
use crate::event::Events;

/// The places of the stage of load, and of the one that judges answers.
const LOAD: usize = 0;
const ANSWERS: usize = 1;

/// Arms that have passed every check that needs no server.
pub(crate) struct Arms(Resolved);

/// Why a server gave no measurement.
pub(crate) enum Trouble {
    /// It did not start, or crashed. The next arm may do better.
    Failed(String),
    /// Nothing more can be started.
    Stopped(ExperimentStop),
}

impl Arms {
    /// `spec` has one load, no stages, and a matrix whose combinations are numbered as in `order`.
    /// An empty value of its matrix leaves its word out of the command.
    pub fn resolve(spec: &ExperimentSpec, order: &[Values]) -> Result<Self, Error> {
        let mut resolved = Resolved::new(spec).map_err(|error| spec.source.unlocated(error))?;
        for server in resolved.setup.jobs[LOAD].iter_mut().filter_map(|job| job.server.as_mut()) {
            for (name, _) in server.values.iter().filter(|(_, value)| value.is_empty()) {
                server.command = without_word(&server.command, &format!("{{{name}}}"));
            }
        }
        let (config, setups) = (&mut resolved.config, &mut resolved.setup.jobs[LOAD]);
        let places: BTreeMap<_, _> =
            setups.iter().zip(0usize..).filter_map(|(job, at)| Some((&job.server.as_ref()?.values, at))).collect();
        let places: Option<Vec<usize>> = order.iter().map(|values| places.get(values).copied()).collect();
        let places = places.ok_or_else(|| Error::usage("a value of the grid can't be put into the command"))?;
        let jobs = places.iter().enumerate().map(|(arm, at)| Job { arm, ..config.stages[LOAD].jobs[*at].clone() });
        config.stages[LOAD].jobs = jobs.collect();
        config.arms = places.iter().map(|at| config.arms[*at].clone()).collect();
        *setups = places.iter().map(|at| setups[*at].clone()).collect();
        Ok(Self(resolved))
    }

    /// Lets every arm take the gate on answers that is the only stage of `spec`.
    pub fn add_gate(&mut self, spec: &ExperimentSpec) -> Result<(), Error> {
        let Resolved { mut config, setup, .. } = Resolved::new(spec).map_err(|error| spec.source.unlocated(error))?;
        let (stage, own) = (config.stages.swap_remove(0), &setup.jobs[0][0]);
        if !stage.gates_answers() {
            return Err(Error::usage("it needs a limit, as in --fail-on-regression accuracy:-2"));
        }
        let of_arm = |load: &JobSetup| JobSetup { server: load.server.clone(), ..own.clone() };
        let setups: Vec<_> = self.0.setup.jobs[LOAD].iter().map(of_arm).collect();
        let jobs = (0..setups.len()).map(|arm| Job { arm, ..stage.jobs[0].clone() }).collect();
        self.0.config.stages.push(Stage { jobs, ..stage });
        self.0.setup.jobs.push(setups);
        Ok(())
    }

    /// As far as it is known without a server.
    pub fn plan(&self) -> &Plan {
        &self.0.config.stages[LOAD].jobs[0].plan
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// A hash of every arm's server, load and gate.
    pub fn definition(&self) -> String {
        sha256(self.0.config.jobs().map(|job| job.definition.as_str()).collect::<String>())
    }

    /// An arm's command without secrets, on the `port` that a user would give it.
    pub fn command(&self, arm: usize, port: &str) -> String {
        let Some(server) = &self.0.setup.jobs[LOAD][arm].server else { return String::new() };
        let value = |name: &str| match server.values.get(name) {
            Some(value) => value.clone(),
            None if name == "port" => port.into(),
            None => name.to_uppercase(),
        };
        self.0.setup.secrets.hide(&redact::command(&fill_command(&server.command, value)).text)
    }

    /// Whether a value of the matrix may be stored and shown.
    pub fn is_public(&self, name: &str, value: &str) -> bool {
        self.0.setup.secrets.redact(name, value).secrets.is_empty()
    }

    /// Lets `work` start servers for `max_time` in all, with that of `log`. Logs and records go beside `output`. Returns
    /// the log with the host released, and what was found wrong with servers and hosts.
    pub fn serve(
        &mut self,
        (output, events): (&Path, &Events),
        (log, max_time): (ServerLog, Nanos),
        work: &mut dyn FnMut(&mut Restarts),
    ) -> Result<(ServerLog, Vec<Warning>), Error> {
        require_supervisor()?;
        let _lock = lock(output, events)?;
        self.0.config.max_time = Some(max_time);
        let Resolved { config, setup, .. } = &self.0;
        let (mut env, begun) = (LocalEnv::new(config, setup, events, output).unsaved(), config.registration.clone());
        let mut experiment = Experiment::new(begun, Environment::default(), 0).with_log(log);
        let mut restarts = Restarts { session: Session::begin(config, &mut env, &mut experiment), running: None };
        work(&mut restarts);
        restarts.stop(None);
        restarts.session.end(false);
        Ok((experiment.log(), experiment.header.warnings))
    }
}

/// `command` without the words that are `word` alone, unquoted.
fn without_word(command: &str, word: &str) -> String {
    let mut rest = command.to_string();
    for found in words(command).iter().rev().filter(|found| command[found.span.clone()] == *word) {
        rest.replace_range(command[..found.span.start].trim_end_matches(' ').len()..found.span.end, "");
    }
    rest
}

/// One server at a time.
pub(crate) struct Restarts<'a> {
    session: Session<'a>,
    running: Option<(Arm, JobContext)>,
}

impl Restarts<'_> {
    /// Over all invocations.
    pub fn elapsed(&mut self) -> Nanos {
        Nanos::from_secs_f64(self.log().cost.hours * 3600.0)
    }

    pub fn log(&mut self) -> ServerLog {
        self.session.save();
        self.session.result.log()
    }

    /// A `screening` start is used even where it is the first of its kind, and whatever its KV pool. Other starts of an
    /// arm must be alike. `folder` names its records.
    pub fn start(&mut self, arm: usize, is_screening: bool, folder: String, salt: u64) -> Result<(), Trouble> {
        self.start_for(LOAD, arm, is_screening, folder, salt)
    }

    fn start_for(
        &mut self,
        stage: usize,
        at: usize,
        is_screening: bool,
        folder: String,
        salt: u64,
    ) -> Result<(), Trouble> {
        let session = &mut self.session;
        if !session.ensure_host() {
            return Err(Trouble::Stopped(session.check_limits().unwrap_or(ExperimentStop::NoHost)));
        }
        let own = &session.config.arms[at];
        // Pools are compared among the starts of one name.
        let name = if is_screening { own.name.clone() } else { format!("{}, confirming", own.name) };
        let (arm, spent, deadline) =
            (Arm { name, is_screening, ..own.clone() }, session.result.cost.tokens, session.deadline());
        let mut context = JobContext { stage, job: at, round: 0, salt, folder, spent, deadline, extent: None };
        session.start_server(&mut context, &arm).map_err(|why| match why {
            NoServer::Failed(warning) => Trouble::Failed(warning.message),
            NoServer::Unsuitable(why) => Trouble::Failed(why),
            NoServer::Stopped(stop) => Trouble::Stopped(stop),
        })?;
        self.running = Some((arm, context));
        Ok(())
    }

    /// Sends `load` of the checked plan to the running server, with the traffic of run `index`. A server that is lost is
    /// stopped.
    pub fn measure(&mut self, load: &dyn Fn(&Plan) -> Plan, index: u32, watch: Watch) -> Result<JobOutput, Trouble> {
        let (_, context) = self.running.as_mut().ok_or_else(|| Trouble::Failed("there is no server".into()))?;
        let output = self.session.env.measure_load(context, load, index, watch);
        let output = output.map_err(|error| Trouble::Failed(error.to_string()))?;
        (context.round, context.spent, self.session.result.cost.tokens) =
            (context.round + 1, output.spent, output.spent);
        if let Some(stop) = output.run.stopped.and_then(|reason| self.session.stop_for(reason)) {
            self.session.result.stopped = Some(stop);
            self.running
                .take()
                .iter()
                .for_each(|(arm, _)| self.session.stop_server(arm, BootOutcome::Interrupted, None));
            return Err(Trouble::Stopped(stop));
        }
        match output.server_loss.clone() {
            None => Ok(output),
            Some(loss) => {
                self.stop(Some(loss.clone()));
                Err(Trouble::Failed(loss))
            }
        }
    }

    /// Does nothing where no server runs.
    pub fn stop(&mut self, loss: Option<String>) {
        if let Some((arm, _)) = self.running.take() {
            self.session.stop_after_use(&arm, loss);
        }
    }

    /// Starts an arm for the gate on answers, and sets them against the first arm's, which must have been asked before.
    pub fn judge_answers(&mut self, arm: usize) -> Result<ArmEvalResult, Trouble> {
        let file = |arm: usize| format!("accuracy-{arm}");
        self.start_for(ANSWERS, arm, true, file(arm), 0)?;
        let (_, context) = self.running.as_ref().ok_or_else(|| Trouble::Failed("there is no server".into()))?;
        let output = self.session.env.run_command(context);
        self.session.result.cost.tokens = self.session.result.cost.tokens.plus(output.spent);
        self.stop(output.server_loss.clone());
        if let Some(stop) = self.session.check_limits().filter(|_| output.exit_code.is_none_or(|code| code > 128)) {
            return Err(Trouble::Stopped(stop));
        }
        let mut read = |arm| self.session.env.read_answers(&file(arm), ResultKind::Eval);
        let baseline = read(0).ok().filter(|answers| arm > 0 && StoredAnswers::is_valid(answers));
        let found = match read(arm) {
            _ if output.server_loss.is_some() => Err(MissingReason::Crash),
            Ok(answers) => Ok((file(arm), answers)),
            Err(_) => Err(MissingReason::Other(format!("see {}.log", file(arm)))),
        };
        let config = self.session.config;
        Ok(judge(config, &config.stages[ANSWERS].jobs[arm], &found, baseline.as_ref()))
    }
}

#[cfg(test)]
mod tests {
    use super::without_word;

    #[test]
    fn only_a_whole_unquoted_word_is_left_out() {
        assert_eq!(without_word("serve {a} --x={a} '{a}' {a}", "{a}"), "serve --x={a} '{a}'");
    }
}
