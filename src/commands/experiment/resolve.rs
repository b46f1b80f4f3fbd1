//! From a study's file to its jobs, each checked as far as that can be done without a server.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use serde_json::json;
use tailmark::UnresolvedPlan;
use tailmark::experiment::{Arm, ExperimentConfig, Job, Stage};
use tailmark::spec::{GuardSpec, NoteSpec, TargetSpec, VerdictSpec};
use tailmark_analysis::result::experiment::StageLoad as Place;
use tailmark_core::metric::LatencyMetric;
use tailmark_core::{Budget, Plan, Threshold, Warning};
use tailmark_util::hash::sha256;
use tailmark_util::redact;
use tailmark_util::shell::placeholders::{PORT, fill_some};

use super::answers::{self, EvalStagePlan, GATE};
use super::arms::ArmSpec;
use super::document::ConfigError;
use super::file::File;
use super::registration;
use super::settings::{RunFlags, Setting, Settings, flags_of, takes};
use super::stages::{LoadSpec, StageSpec, chosen};
use crate::commands::run::require_measurable;
use crate::exit::{CliError, Exit, VerdictExit};
use crate::flags::Flags;

const DEFAULT_REPEATS: u32 = 5;
const WARMUP_AFTER_A_BOOT: &str = "60s";
const OF_THE_WHOLE: [&str; 3] = ["max-time", "margin", "on-inconclusive"];
const MAX_RUNS: usize = 100_000;

pub struct ResolvedExperiment {
    pub file: File,
    pub study: ExperimentConfig,
    /// By stage and job.
    pub recipes: Vec<Vec<JobArgs>>,
    /// Percentiles that the study names.
    pub percentiles: Vec<LatencyMetric>,
    pub when_undecided: Exit,
    /// What its evals can resolve and what it seals, in words.
    pub outlook: String,
    pub warnings: Vec<Warning>,
}

pub struct JobArgs {
    /// For a run, or for seeing that the server of a stage's command generates.
    pub settings: Settings,
    /// A stage's own command, with its flags.
    pub command: Option<(String, Settings)>,
}

/// For what only a boot or the setup will tell.
fn stand_in(name: &str) -> String {
    if name.to_lowercase().ends_with(PORT) { "1".into() } else { name.replace('_', "-") }
}

/// The flags under [run] that bound and judge the whole study, whatever its stages are.
fn flags_of_the_whole(file: &File) -> Result<RunFlags, ConfigError> {
    let own =
        file.settings.clone().under(&<_>::default(), &Flags::<VerdictSpec>::augment_args(flags_of::<GuardSpec>()));
    // Flags that the others can't be parsed without.
    let needed = Settings(vec![Setting::new("sim", "default", 0), Setting::new(GATE, "errors:0", 0)]);
    needed.under(&own, &RunFlags::command()).run_flags(&stand_in)
}

impl RunFlags {
    pub fn plan(&self) -> Result<Plan, CliError> {
        let mut plan = self.target.apply(Plan { slo: self.slo.clone().unwrap_or_default(), ..self.load.plan()? })?;
        plan.telemetry.token_prices = self.guards.prices();
        plan.error_limit = self.guards.error_limit(&self.verdict.fail_on_regression);
        self.launcher.launcher(&plan, &self.load.content)?;
        Ok(plan)
    }
}

/// Without secrets, so that a new key is no new server.
fn shape(arm: &ArmSpec) -> Option<String> {
    let server = arm.server.as_ref()?;
    let public = |name, value| redact::variable(name, &fill_some(value, &server.values)).text;
    let variables: Vec<_> = server.env.iter().map(|(name, value)| (name, public(name, value))).collect();
    Some(sha256(json!([redact::command(&server.own_command()).text, variables]).to_string())[..16].into())
}

struct Builder<'a> {
    file: &'a File,
    /// By the flags that gave them, since a corpus takes long to count.
    plans: BTreeMap<Vec<String>, Plan>,
    /// Of the first job that is a run.
    first_flags: Option<RunFlags>,
    /// Limits that a stage was given and left to another, with their lines.
    passed_on: Vec<(Threshold, usize)>,
    outlooks: BTreeSet<String>,
    warnings: Vec<Warning>,
}

impl ResolvedExperiment {
    /// `text` is the file as it will be recorded, and `only` names the stages that are wanted now.
    pub fn new(file: File, text: String, sha256: String, only: &[String]) -> Result<Self, ConfigError> {
        let (plans, first_flags, passed_on, outlooks, warnings) = <_>::default();
        let mut builder = Builder { file: &file, plans, first_flags, passed_on, outlooks, warnings };
        if let Some(name) = only.iter().find(|name| file.stages.iter().all(|stage| stage.name.as_ref() != Some(name))) {
            return Err(ConfigError { line: None, message: format!("--stage: there is no stage named '{name}'") });
        }
        let built = file.stages.iter().map(|stage| builder.stage(stage, only));
        let (mut stages, recipes): (Vec<_>, Vec<_>) = built.collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
        let runs: usize = stages.iter().map(|stage| stage.jobs.len() * stage.repeats as usize).sum();
        let (Builder { warnings, first_flags, passed_on, outlooks, .. }, 1..=MAX_RUNS) = (builder, runs) else {
            return Err(ConfigError {
                line: None,
                message: format!("a study has 1 to 100,000 runs, and this one has {runs}"),
            });
        };
        answers::add_needs(&file.stages, &mut stages);
        answers::require_tested(&passed_on, &stages)?;
        let flags = flags_of_the_whole(&file)?;
        let guards = &first_flags.as_ref().unwrap_or(&flags).guards;
        let jobs = || stages.iter().flat_map(|stage| &stage.jobs);
        registration::require_baselines(&file, &stages)?;
        let registration = registration::of(&file, &stages, &recipes, text, sha256);
        let percentiles = registration::percentiles(&registration, &stages);
        let place = |arm: &ArmSpec| {
            arm.settings.get("url").or(file.settings.get("url")).and_then(|it| Some(it.values.as_ref()?.join(" ")))
        };
        let arm = |arm: &ArmSpec| Arm {
            name: arm.name.clone(),
            shape: shape(arm),
            kv_tokens: arm.kv_tokens,
            kv_tolerance: arm.checks.kv_tolerance,
            place: place(arm)
                .filter(|_| arm.server.is_none())
                .map(|url| url.trim_end_matches('/').trim_end_matches("/v1").replace("localhost", "127.0.0.1")),
        };
        let when_undecided = flags.verdict.when_undecided();
        let study = ExperimentConfig {
            registration,
            seed: jobs().next().map_or(0, |job| job.plan.seed),
            arms: file.arms.iter().map(arm).collect(),
            discard_first_boot: file.discard_first_boot,
            boot_attempts: file.boot_attempts,
            host_attempts: file.host.attempts,
            rents: file.host.setup.is_some(),
            price_per_hour: file.host.price_per_hour,
            token_prices: guards.prices(),
            max_time: file.max_time.into_iter().chain(guards.max_time).min(),
            max_cost: file.max_cost,
            margin: flags.verdict.margin,
            inconclusive_fails: when_undecided == Exit::Failed,
            stages,
        };
        Ok(Self {
            file,
            study,
            recipes,
            percentiles,
            when_undecided,
            outlook: outlooks.into_iter().collect(),
            warnings,
        })
    }
}

impl Builder<'_> {
    fn stage(&mut self, stage: &StageSpec, only: &[String]) -> Result<(Stage, Vec<JobArgs>), ConfigError> {
        let file = self.file;
        let of_flag = stage
            .settings
            .get("repeat")
            .or(file.settings.get("repeat"))
            .and_then(|it| it.values.as_ref()?.first()?.parse().ok());
        let repeats = stage.repeats.or(file.repeats).or(of_flag).unwrap_or(DEFAULT_REPEATS);
        let load_names: Vec<_> = file.loads.iter().map(|load| load.name.as_deref().unwrap_or("")).collect();
        let arms = chosen(stage.arms.as_ref(), &file.arms.iter().map(|arm| arm.name.as_str()).collect::<Vec<_>>())?;
        let (mut jobs, mut recipes, no_load) = (Vec::new(), Vec::new(), LoadSpec::default());
        let loads = match (&stage.command, &stage.loads) {
            (Some(_), None) => vec![None],
            (_, loads) => chosen(loads.as_ref(), &load_names)?.into_iter().map(Some).collect(),
        };
        for (load, arm) in loads.into_iter().flat_map(|load| arms.iter().map(move |arm| (load, *arm))) {
            let own_loads = chosen(file.arms[arm].loads.as_ref(), &load_names)?;
            if load.is_none_or(|load| own_loads.contains(&load)) {
                let (job, recipe) = self.job(stage, load.map_or(&no_load, |load| &file.loads[load]), arm, repeats)?;
                jobs.push(job);
                recipes.push(recipe);
            }
        }
        let is_wanted = only.is_empty() || stage.name.as_ref().is_some_and(|name| only.contains(name));
        let (name, needs, is_command) = (stage.name.clone(), stage.needs.clone(), stage.command.is_some());
        let answers = stage.command.as_ref().and_then(answers::kind);
        Ok((Stage { name, needs, is_wanted, repeats, jobs, is_command, answers }, recipes))
    }

    fn job(
        &mut self,
        stage: &StageSpec,
        load: &LoadSpec,
        at: usize,
        repeats: u32,
    ) -> Result<(Job, JobArgs), ConfigError> {
        let (file, arm, run) = (self.file, &self.file.arms[at], RunFlags::command());
        let command = stage.command.as_ref().unwrap_or(&run);
        // A running server gets the same warm-up as a rival that has just started, or the two would not be alike.
        let has_boots = file.arms.iter().any(|arm| arm.server.is_some());
        let usual =
            Settings(has_boots.then(|| Setting::new("warmup", WARMUP_AFTER_A_BOOT, arm.line)).into_iter().collect());
        let (mut inherited, of_verdict) = (file.settings.clone(), flags_of::<VerdictSpec>());
        // A command's gate needs a baseline of its own.
        inherited
            .0
            .retain(|it| it.flag != "on-inconclusive" && (stage.command.is_none() || !takes(&of_verdict, &it.flag)));
        let kind = stage.command.as_ref().and_then(answers::kind);
        let [inherited, of_load, of_arm] = [&inherited, &load.settings, &arm.settings]
            .map(|layer| kind.map_or_else(|| layer.clone(), |kind| answers::inherited(layer, kind)));
        let layers = [&inherited, &of_load, &stage.settings, &of_arm];
        // Without a baseline of their own, answers are gated against the first arm's, by the study.
        let is_judged_here = kind.is_some() && stage.settings.get("compare").is_none();
        // Only a server that is started anew shows what a restart does.
        let repeats = if kind.is_some() && arm.server.is_none() { 1 } else { repeats };
        let mut of_parts = layers[1..]
            .iter()
            .flat_map(|layer| &layer.0)
            .filter(|it| stage.command.is_none() || (is_judged_here && takes(&of_verdict, &it.flag)));
        if let Some(Setting { flag, line, .. }) = of_parts.find(|it| OF_THE_WHOLE.contains(&&*it.flag)) {
            return Err(ConfigError::at(*line, format!("--{flag} holds for the whole study, so it goes under [run]")));
        }
        let mut all = layers.into_iter().fold(usual, |all, layer| all.under(layer, command));
        if all.get("url").is_none() && all.get("sim").is_none() {
            return Err(ConfigError::at(arm.line, format!("the arm {} needs a command, a url or a sim", arm.name)));
        }
        if let Some(corpus) = all.get("corpus").filter(|it| it.values.as_deref() == Some(&["-".into()])) {
            return Err(ConfigError::at(
                corpus.line,
                "corpus: a study reads it for every run, so give a file, not standard input",
            ));
        }
        all.0.retain(|it| !is_judged_here || it.flag != GATE);
        let mut asked = None;
        let mut recipe = match &stage.command {
            Some(command) => {
                let matches = all.matches(command.clone(), &stand_in)?;
                let locate = |fault: CliError| all.problem(fault.message);
                asked = kind.map(|kind| EvalStagePlan::of(kind, &matches)).transpose().map_err(locate)?;
                let settings = all.clone().under(&Settings::default(), &flags_of::<TargetSpec>());
                JobArgs { settings, command: Some((command.get_name().into(), all.clone())) }
            }
            None => JobArgs { settings: all.clone(), command: None },
        };
        recipe.settings.run_flags(&stand_in)?;
        recipe.settings =
            recipe.settings.under(&Settings(vec![Setting::new("repeat", repeats.to_string(), arm.line)]), &run);
        let flags = recipe.settings.run_flags(&stand_in)?;
        let plan = self.plan(&recipe.settings, &flags).map_err(|fault| recipe.settings.problem(fault.message))?;
        if is_judged_here {
            let given = [&file.settings, &stage.settings, &arm.settings];
            let given = given.into_iter().fold(Settings::default(), |all, layer| all.under(layer, &run));
            recipe.settings.0.extend(given.get(GATE).cloned());
        }
        let limits = recipe.settings.run_flags(&stand_in)?.verdict.fail_on_regression;
        let (gate, line) = (answers::suited(&limits, kind), recipe.settings.get(GATE).map_or(arm.line, |it| it.line));
        self.passed_on.extend(limits.into_iter().filter(|limit| !gate.contains(limit)).map(|limit| (limit, line)));
        let outlook = asked.as_ref().filter(|_| at > 0).and_then(|asked| asked.outlook(&gate));
        self.outlooks.extend(outlook.map(|words| format!("Stage {}: {words}", stage.name.as_deref().unwrap_or(""))));
        // What judges or bounds a run is no part of what it measures.
        let outside = Flags::<VerdictSpec>::augment_args(Flags::<NoteSpec>::augment_args(flags_of::<GuardSpec>()));
        let is_outside = |flag: &str| takes(&outside, flag) || ["cooldown", "wait"].contains(&flag);
        all.0.retain(|it| stage.command.is_some() || (!is_outside(&it.flag) && it.flag != "repeat"));
        all.0.sort_by(|a, b| a.flag.cmp(&b.flag));
        let corpus = plan.corpus.as_ref().map(|corpus| &corpus.sha256).or(asked.as_ref().map(|it| &it.identity));
        let measured =
            (shape(arm), arm.kv_tokens, corpus, command.get_name(), redact::arguments(all.arguments(&stand_in)).text);
        // A header may choose a route as well as hold a key, and the setup may choose the machine.
        let headers =
            all.get("header").into_iter().flat_map(|it| it.values.iter().flatten()).filter_map(|it| it.split_once(':'));
        let headers: Vec<_> = headers.map(|(name, value)| redact::variable(name, value.trim()).text).collect();
        let image = arm.server.as_ref().and_then(|server| server.image.as_ref());
        let host = [&file.host.setup, &file.host.on].map(|text| Some(redact::command(text.as_ref()?).text));
        let setting = Place { stage: stage.name.clone(), load: load.name.clone() };
        let definition =
            sha256(json!([setting.label(&arm.name), measured, headers, image, host]).to_string())[..16].into();
        let job = Job { arm: at, setting, definition, plan, gate };
        if stage.command.is_none() {
            self.first_flags.get_or_insert(flags);
        }
        Ok((job, recipe))
    }

    fn plan(&mut self, settings: &Settings, flags: &RunFlags) -> Result<Plan, CliError> {
        let plan = flags.plan()?;
        flags.notes.notes()?;
        plan.slo.0.iter().try_for_each(|limit| require_measurable("--slo", &limit.metric.key(), &plan))?;
        flags.verdict.fail_on_regression.iter().try_for_each(|limit| registration::require_testable(limit, &plan))?;
        let mut key = settings.arguments(&stand_in);
        key.retain(|argument| !argument.starts_with("--url"));
        if let Some(known) = self.plans.get(&key) {
            return Ok(Plan { target: plan.target, ..known.clone() });
        }
        let ready = flags.target.offline(UnresolvedPlan::new(plan, flags.load.content.rows()?), Budget::default())?;
        self.warnings.extend(ready.warnings.into_iter().filter(|new| !self.warnings.contains(new)).collect::<Vec<_>>());
        self.plans.insert(key, ready.plan.clone());
        Ok(ready.plan)
    }
}
