//! The real world, as a study sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tailmark::eval::EvalOrDrift;
use tailmark::experiment::{
    CommandOutput, Event, ExperimentEnv, JobContext, JobOutput, ProvisionedHost, ServerReady, ServerShutdown,
    StartError,
};
use tailmark::{Connected, EventSink, Limits, RepeatRunner, RunOutput, RunParams, later_salt};
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::{ResultKind, Run};
use tailmark_core::{Budget, CacheMode, Nanos, Progress, StopReason, TokenUsage, Warning, WarningCode, metric};
use tailmark_host::process::{Hook, Job, ProcessExit};
use tailmark_host::system::{LaunchInfo, ProvenanceInputs};
use tailmark_http::Identity;
use tailmark_store::files::{Output, RecordLog, ReplyLog, Store, raw_folder, records_path, samples_path};
use tailmark_util::file::{FileError, read_text, write_json};
use tailmark_util::redact;
use tailmark_util::shell::quote;

use super::arms::ArmSpec;
use super::host::Host;
use super::resolve::ResolvedExperiment;
use super::server::ManagedServer;
use crate::commands::saving::STAGE_OUTPUT;
use crate::console::{self, ProgressBar};
use crate::signals::Signals;

pub struct LocalEnv<'a> {
    design: &'a ResolvedExperiment,
    signals: &'a Signals,
    output: &'a Path,
    raw: PathBuf,
    began: Instant,
    host: Option<Host>,
    serving: Option<ManagedServer>,
    connected: Option<Connected>,
    /// Of the servers that stay up between runs, as each job first found them on this host.
    identities: BTreeMap<(usize, usize), Identity>,
    /// Known so far, to be hidden wherever a server or a hook repeats them.
    secrets: Vec<String>,
}

impl<'a> LocalEnv<'a> {
    pub fn new(design: &'a ResolvedExperiment, signals: &'a Signals, output: &'a Path, secrets: Vec<String>) -> Self {
        let (raw, began, identities) = (raw_folder(output), Instant::now(), BTreeMap::new());
        Self { design, signals, output, raw, began, host: None, serving: None, connected: None, identities, secrets }
    }

    fn must_end(&self, deadline: Nanos) -> impl Fn() -> bool + use<'a> {
        let (signals, began) = (self.signals, self.began);
        move || signals.were_received() || Nanos::from(began.elapsed()) >= deadline
    }

    fn arm(&self, errand: &JobContext) -> &'a ArmSpec {
        &self.design.file.arms[self.design.study.stages[errand.stage].jobs[errand.job].arm]
    }

    fn budget(&self, serving: &ManagedServer, spent: TokenUsage) -> Budget {
        let own = serving.flags.guards.guards().budget;
        Budget { spent, max_cost: own.max_cost.into_iter().chain(self.design.study.max_cost).reduce(f64::min), ..own }
    }

    fn result_path(&self, file: &str) -> PathBuf {
        self.raw.join(format!("{}.json", file.replace(['/', '\\'], "-")))
    }

    fn hidden(&self, text: String) -> String {
        redact::hide(&text, &self.secrets)
    }
}

/// The records and samples of a run that was cut short stay, under another name.
fn make_room(records: &Path) {
    // What fails here fails again, with a message, when the file is created.
    let _ = records.parent().map(std::fs::create_dir_all);
    let unused = (1..).map(|number| records.with_extension(format!("cut-{number}.jsonl"))).find(|path| !path.exists());
    if let Some(unused) = unused {
        let _ = std::fs::rename(samples_path(records), samples_path(&unused));
        let _ = std::fs::rename(records, unused);
    }
}

/// Follows a run, and ends it when its server has exited or hung.
struct Watcher<'a> {
    follower: ProgressBar<'a>,
    serving: &'a mut ManagedServer,
    timeout: Nanos,
    /// How many requests had ended without an error, and since when.
    successes: (u64, Nanos),
    errors_then: u64,
    has_hung: bool,
}

impl EventSink for Watcher<'_> {
    fn is_interrupted(&self) -> bool {
        self.follower.is_interrupted()
    }

    fn has_lost_server(&mut self) -> bool {
        self.has_hung || self.serving.exit().is_some()
    }

    fn progress(&mut self, progress: &Progress) {
        let successes = progress.finished - progress.errors;
        if successes > self.successes.0 || progress.in_flight == 0 {
            (self.successes, self.errors_then) = ((successes, progress.now), progress.errors);
        }
        self.has_hung |=
            progress.errors > self.errors_then && progress.now - self.successes.1 > self.timeout + self.timeout;
        self.follower.progress(progress);
    }

    fn run_ended(&mut self, _: u32, _: &Run) {
        self.follower.clear();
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
        self.signals.were_received()
    }

    fn pause(&mut self, span: Nanos) {
        let must_end = self.must_end(self.elapsed() + span);
        while !must_end() {
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn rent(&mut self, number: usize, deadline: Nanos) -> ProvisionedHost {
        let (file, must_end) = (&self.design.file, self.must_end(deadline));
        let prepared =
            Host::new(file, &self.raw, number).and_then(|host| self.host.insert(host).prepare(file, number, &must_end));
        self.secrets.extend(self.host.iter().flat_map(|host| host.secrets.clone()));
        ProvisionedHost {
            values: self.host.as_ref().map(|host| host.public_values.clone()).unwrap_or_default(),
            price_per_hour: self.host.as_ref().and_then(Host::price_per_hour),
            refusal: prepared.err().map(|why| self.hidden(why)),
        }
    }

    fn release(&mut self) -> Option<String> {
        self.identities.clear();
        self.host.take()?.release(&self.secrets).map(|trouble| self.hidden(trouble))
    }

    fn start(&mut self, errand: &JobContext, log: Option<&str>) -> Result<ServerReady, StartError> {
        let (arm, must_end) = (self.arm(errand), self.must_end(errand.deadline));
        let settings = &self.design.recipes[errand.stage][errand.job].settings;
        let host = self.host.as_ref().ok_or(StartError::Ended)?;
        let serving = ManagedServer::new(settings, arm.server.as_ref(), host).map_err(StartError::Unfit)?;
        let budget = self.budget(&serving, errand.spent);
        let serving = self.serving.insert(serving);
        if let (Some(spec), Some(host), Some(log)) = (&arm.server, &mut self.host, log) {
            serving.launch(spec, host, &self.raw.join(log), &self.secrets).map_err(StartError::Failed)?;
        }
        // A server that was there before has only the time that its own `wait` gives it.
        let patience = if log.is_some() || self.design.study.rents { arm.checks.ready_timeout } else { Nanos::ZERO };
        let Connected { ready, .. } =
            self.connected.insert(serving.connect(patience, budget, errand.salt, &must_end)?);
        let registered = &self.design.study.stages[errand.stage].jobs[errand.job].plan.corpus;
        if ready.plan.corpus.as_ref().zip(registered.as_ref()).is_some_and(|(now, then)| now.sha256 != then.sha256) {
            return Err(StartError::Unfit("the corpus was changed while the study ran".into()));
        }
        Ok(ServerReady { kv_tokens: serving.kv_tokens(arm.checks.kv_pattern.as_ref()), spent: ready.budget.spent })
    }

    fn measure(&mut self, errand: &JobContext) -> Result<JobOutput, String> {
        let (Some(Connected { mut backend, ready }), Some(mut serving)) = (self.connected.take(), self.serving.take())
        else {
            return Err("there is no server".into());
        };
        let (flags, plan, mut environment) = (serving.flags.clone(), &ready.plan, ready.environment.clone());
        let survey = ProvenanceInputs {
            url: plan.target.url.as_deref(),
            model: Some(&plan.target.model),
            notes: &flags.notes.notes().unwrap_or_default(),
            launch: serving.process.as_ref().map(|process| LaunchInfo { command: &process.command, env: &process.env }),
            on: self.host.as_ref().map(|host| &host.shell).filter(|shell| !shell.is_here()),
            image: self.arm(errand).server.as_ref().and_then(|server| server.image.as_deref()),
        };
        // A host that passed its preflight and now gives no answer is left out of the record, and the run goes on.
        let _ = survey.fill(&mut environment);

        let max_time = flags.target.is_real_server().then(|| backend.elapsed() + (errand.deadline - self.elapsed()));
        let guards = Limits { budget: self.budget(&serving, errand.spent), max_time, ..flags.guards.guards() };
        let protocol = RepeatRunner { guards, extra: &self.design.percentiles, ..RepeatRunner::plain(&ready) };
        let records = records_path(&self.result_path(&errand.folder), errand.round as usize);
        make_room(&records);
        let follower = ProgressBar::new(self.signals, plan.repeat.get(), false);
        let mut watcher = Watcher {
            follower,
            serving: &mut serving,
            timeout: plan.timeout,
            successes: <_>::default(),
            errors_then: 0,
            has_hung: false,
        };
        let unbegun = |error| Ok(RunOutput { run: Run::default(), spent: errand.spent, unsaved: Some(error) });
        let taken = RecordLog::create(records).map_or_else(unbegun, |log| {
            let tag = format!("tailmark-{:x}-{}", self.now().as_millisecond(), errand.round + 1);
            let (index, template_tokens) = (errand.round, environment.template_tokens);
            // Another arm may lead to the engine behind a gateway, and leave the same text in its cache.
            let has_own_text = plan.cache == CacheMode::Cold && environment.server.engine.capabilities().is_gateway;
            let salt = if has_own_text { later_salt(errand.salt, errand.job as u32 + 1) } else { errand.salt };
            let turn = RunParams { index, salt, tag, spent: errand.spent, template_tokens, log: Some(log) };
            protocol.run_once(backend.as_mut(), turn, &mut watcher).map_err(|error| error.0)
        });
        let (has_hung, must_end) = (watcher.has_hung, self.must_end(errand.deadline));
        let serving = self.serving.insert(serving);
        let RunOutput { mut run, spent, unsaved } = taken?;
        if let Some(error) = unsaved {
            run.stopped = Some(StopReason::CannotSave);
            run.warnings.push(Warning::new(WarningCode::CannotSave, error.to_string()));
        }
        if let Some(client) = serving.client.as_ref().filter(|_| serving.process.is_none() && run.is_whole()) {
            let first = self.identities.entry((errand.stage, errand.job));
            if let Some(change) = client.change_since(first.or_insert_with(|| client.identity(&plan.target.model))) {
                run.invalidate(Warning::server_changed(&change));
            }
        }
        let has_failures = run.warns(WarningCode::Errors) || run.metrics.count(metric::UNFINISHED) > 0;
        let ailment = (has_failures && !must_end() && serving.exit().is_none())
            .then(|| serving.ailment(plan, &must_end))
            .flatten();
        let signs = [
            serving.exit().map(|ending| format!("the server {ending} during the run")),
            ailment,
            has_hung.then(|| format!("the server hung: no request succeeded for {}", plan.timeout + plan.timeout)),
            run.warns(WarningCode::ServerLost).then(|| "the server stopped taking connections during the run".into()),
        ];
        let loss = signs.into_iter().flatten().next();
        Ok(JobOutput { plan: ready.plan, environment, warnings: ready.warnings, run, spent, loss })
    }

    fn command(&mut self, errand: &JobContext) -> CommandOutput {
        let (result, must_end) = (self.result_path(&errand.folder), self.must_end(errand.deadline));
        let mut run = || {
            let ((name, settings), values) =
                (self.design.recipes[errand.stage][errand.job].command.as_ref()?, &self.serving.as_ref()?.values);
            let mut words = vec![std::env::current_exe().ok()?.to_string_lossy().into_owned(), name.clone()];
            words.extend(settings.arguments(&|name| values.get(name).cloned().unwrap_or_default()));
            // The study's file is its whole record.
            words.extend(["--no-config".into(), format!("--output={}", result.to_string_lossy())]);
            let line = words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
            let env = [(STAGE_OUTPUT.into(), result.to_string_lossy().into())].into();
            let job = Job { env, ..Job::new(format!("exec {line}"), result.with_extension("log")) };
            let hook = Hook { job: Job { known_secrets: self.secrets.clone(), ..job }, limit: Nanos::MAX };
            match self.host.as_mut()?.launcher.run_hook(hook, &must_end).ok()?.ending {
                ProcessExit::Code(code) => Some(code),
                _ => None,
            }
        };
        let exit_code = run();
        let document = read_text(&result).ok().and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
        let spent = document.and_then(|mut it| serde_json::from_value(it["spent"].take()).ok()).unwrap_or_default();
        let loss = self
            .serving
            .as_mut()
            .and_then(ManagedServer::exit)
            .map(|ending| format!("the server {ending} during the command"));
        CommandOutput { exit_code, spent, loss }
    }

    fn stop(&mut self) -> ServerShutdown {
        self.connected = None;
        let must_end = self.must_end(Nanos::MAX);
        let stopping = self.serving.take().zip(self.host.as_ref());
        stopping.map(|(serving, host)| serving.stop(host, &self.design.file.host, &must_end)).unwrap_or_default()
    }

    fn read_answers(&mut self, file: &str, kind: ResultKind) -> Result<EvalOrDrift, FileError> {
        EvalOrDrift::read(&self.result_path(file), kind)
    }

    fn save_answers(&mut self, file: &str, answers: &EvalOrDrift) -> Result<(), FileError> {
        let path = self.result_path(file);
        let mut store = Store::begin(Output::reserve(&path, answers.inquiry().kind)?)?;
        if let EvalOrDrift::Drift(_, replies) = answers {
            ReplyLog::open(store.path())?.append_all(replies)?;
        }
        store.save(answers).and_then(|()| store.publish())
    }

    fn save(&mut self, result: &Experiment) -> Result<(), FileError> {
        write_json(self.output, result)
    }

    fn tell(&mut self, event: Event) {
        console::note(&match event {
            Event::Renting { attempt } if self.design.study.rents => format!("Setting up a host (attempt {attempt})\n"),
            Event::Renting { .. } => return,
            Event::Refused(why) => tailmark_report::refusal_line(why),
            Event::Beginning { label, round, done, planned } => tailmark_report::turn_line(label, round, done, planned),
            Event::Stopped(boot) => tailmark_report::boot_lines(boot),
            Event::Ran(run) => tailmark_report::result_line(run),
            Event::StageEnded(stage) => tailmark_report::stage_line(stage),
        });
    }
}
