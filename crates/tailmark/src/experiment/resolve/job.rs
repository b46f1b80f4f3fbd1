//! One job: its layers of settings, its plan, and the hash by which its stored runs are recognized.

use std::collections::BTreeMap;

use serde_json::json;
use tailmark_analysis::eval::power;
use tailmark_analysis::result::ResultKind;
use tailmark_analysis::result::eval::EvalPower;
use tailmark_analysis::result::experiment::StageLoad;
use tailmark_core::{Budget, Plan, Threshold, Warning};
use tailmark_util::hash::sha256;
use tailmark_util::shell::placeholders::{PORT, fill_some};
use tailmark_util::{ParseError, ParseResult, redact};

use super::gates::{self, GATE};
use crate::UnresolvedPlan;
use crate::error::Error;
use crate::experiment::command::StageCommand;
use crate::experiment::config::Job;
use crate::experiment::file::arms::ArmSpec;
use crate::experiment::file::section::JobKeys;
use crate::experiment::file::spec::File;
use crate::experiment::file::stages::{NamedLoad, StageSpec};
use crate::experiment::local::server::JobSetup;
use crate::spec::{GuardSpec, NoteSpec, RunSpec, Setting, Settings, Spec, TargetSpec, VerdictSpec};

const DEFAULT_REPEATS: u32 = 5;
const WARMUP_AFTER_START: &str = "60s";

/// Makes jobs, and collects what concerns the whole experiment.
#[derive(Default)]
pub struct JobBuilder {
    /// By the settings that gave them, since a corpus takes long to count.
    plans: BTreeMap<Vec<String>, Plan>,
    /// Of the first job that is a run.
    pub first_guards: Option<GuardSpec>,
    /// Limits that a stage was given and left to another, with their lines.
    pub deferred_limits: Vec<(Threshold, u64)>,
    /// By the name of an eval's stage.
    pub eval_power: Vec<(String, EvalPower)>,
    pub warnings: Vec<Warning>,
}

impl JobBuilder {
    pub fn job(&mut self, file: &File, stage: &StageSpec, load: &NamedLoad, at: usize) -> ParseResult<(Job, JobSetup)> {
        let (arm, keys) = (&file.arms[at], JobKeys::keys());
        let all = merged(file, stage, load, arm)?;
        let questions = stage.command.map_or(Ok(None), |command| command.check(&with_stand_ins(&all)))?;
        // A command's server is only seen to generate, before the command makes its own checks.
        let mut settings = all.only(|flag| stage.command.is_none() || TargetSpec::keys().has(flag));
        with_stand_ins(&settings).check(keys)?;
        let repeat = Setting::new("repeat", repeats(file, stage, arm).to_string(), arm.line);
        settings = settings.under(&Settings(vec![repeat]), keys);
        let filled = with_stand_ins(&settings);
        let plan = self.plan(&RunSpec::from_settings(&filled)?, filled.only(|flag| flag != "url").words());
        let plan = plan.map_err(|error| filled.problem(error))?;
        if is_compared_with_first_arm(stage) {
            let layers = [&file.settings, &stage.settings, &arm.settings];
            let given = layers.into_iter().fold(Settings::default(), |all, layer| all.under(layer, keys));
            settings.0.extend(given.get(GATE).cloned());
        }
        let RunSpec { guards, judging, .. } = RunSpec::from_settings(&with_stand_ins(&settings))?;
        let is_tested_here = |limit: &Threshold| gates::can_test(stage.command.and_then(StageCommand::answers), limit);
        let (gate, deferred): (Vec<_>, Vec<_>) =
            judging.verdict.fail_on_regression.into_iter().partition(is_tested_here);
        let line = settings.get(GATE).map_or(arm.line, |setting| setting.line);
        self.deferred_limits.extend(deferred.into_iter().map(|limit| (limit, line)));
        if let Some((items, seeds)) = questions.as_ref().and_then(|it| it.size).filter(|_| at > 0) {
            self.eval_power.push((stage.name.clone().unwrap_or_default(), power(None, items, seeds, &gate)));
        }
        if stage.command.is_none() {
            self.first_guards.get_or_insert(guards);
        }
        let setting = StageLoad { stage: stage.name.clone(), load: load.name.clone() };
        let content = plan.corpus.as_ref().map(|corpus| &corpus.sha256).or(questions.as_ref().map(|it| &it.sha256));
        let definition = definition(file, arm, &setting, stage.command, &all, content);
        let (server, checks, command) = (arm.server.clone(), arm.checks.clone(), stage.command.map(|it| (it, all)));
        Ok((Job { arm: at, setting, definition, plan, gate }, JobSetup { server, checks, settings, command }))
    }

    fn plan(&mut self, spec: &RunSpec, cache_key: Vec<String>) -> Result<Plan, Error> {
        let plan = spec.plan()?;
        spec.launcher.launcher(&plan, &spec.load.content)?;
        spec.notes.notes()?;
        spec.judging.verdict.fail_on_regression.iter().try_for_each(|limit| gates::require_testable(limit, &plan))?;
        if let Some(known) = self.plans.get(&cache_key) {
            return Ok(Plan { target: plan.target, ..known.clone() });
        }
        let ready = spec.target.offline(UnresolvedPlan::new(plan, spec.load.content.rows()?), Budget::default())?;
        self.warnings.extend(ready.warnings.into_iter().filter(|new| !self.warnings.contains(new)).collect::<Vec<_>>());
        self.plans.insert(cache_key, ready.plan.clone());
        Ok(ready.plan)
    }
}

/// Without a baseline of their own, answers are gated against the first arm's, by the experiment.
fn is_compared_with_first_arm(stage: &StageSpec) -> bool {
    stage.command.and_then(StageCommand::answers).is_some() && stage.settings.get("compare").is_none()
}

fn repeats(file: &File, stage: &StageSpec, arm: &ArmSpec) -> u32 {
    // Only a server that is started anew shows what a restart does.
    if stage.command.is_some() && arm.server.is_none() {
        return 1;
    }
    let of_flag = stage.settings.get("repeat").or(file.settings.get("repeat"));
    let of_flag = of_flag.and_then(|setting| setting.values().first()?.parse().ok());
    stage.repeats.or(file.options.repeats.map(u32::from)).or(of_flag).unwrap_or(DEFAULT_REPEATS)
}

/// The settings of `[run]`, the load, the stage and the arm, of which the later win.
fn merged(file: &File, stage: &StageSpec, load: &NamedLoad, arm: &ArmSpec) -> ParseResult<Settings> {
    let keys = stage.command.map_or(JobKeys::keys(), StageCommand::keys);
    let (is_verdict, is_compared) = (|flag: &str| VerdictSpec::keys().has(flag), is_compared_with_first_arm(stage));
    // A command's gate needs a baseline of its own.
    let shared = file.settings.only(|flag| flag != "on-inconclusive" && (stage.command.is_none() || !is_verdict(flag)));
    let answers = stage.command.and_then(StageCommand::answers);
    let [shared, of_load, of_arm] = [&shared, &load.settings, &arm.settings]
        .map(|layer| layer.only(|flag| answers.is_none_or(|kind| is_inherited_by_answers(flag, kind))));
    for setting in [&of_load, &stage.settings, &of_arm].into_iter().flat_map(|layer| &layer.0) {
        let is_the_commands_own = stage.command.is_some() && !(is_compared && is_verdict(&setting.flag));
        if !is_the_commands_own && JobKeys::keys().get(&setting.flag).is_some_and(|key| key.is_per_experiment) {
            let message = format!("--{} applies to the whole experiment, so it goes under [run]", setting.flag);
            return Err(setting.problem(message));
        }
    }
    // A running server gets the same warm-up as a rival that has just started, or the two would not be alike.
    let starts_servers = file.arms.iter().any(|arm| arm.server.is_some());
    let defaults =
        Settings(Vec::from_iter(starts_servers.then(|| Setting::new("warmup", WARMUP_AFTER_START, arm.line))));
    let all =
        [&shared, &of_load, &stage.settings, &of_arm].into_iter().fold(defaults, |all, layer| all.under(layer, keys));
    if all.get("url").is_none() && all.get("sim").is_none() {
        return Err(ParseError::at(arm.line, format!("the arm {} needs a command, a url or a sim", arm.name)));
    }
    if let Some(corpus) = all.get("corpus").filter(|setting| setting.values() == ["-"]) {
        return Err(corpus.problem("corpus: an experiment reads it for every run, so give a file, not standard input"));
    }
    Ok(all.only(|flag| !is_compared || flag != GATE))
}

/// Only how the server is reached: a load's short replies would cut answers off.
fn is_inherited_by_answers(flag: &str, kind: ResultKind) -> bool {
    let is_of_load = flag == "max-error-rate" || (flag == "temperature" && kind == ResultKind::Drift);
    !is_of_load && [TargetSpec::keys(), GuardSpec::keys(), NoteSpec::keys()].iter().any(|keys| keys.has(flag))
}

/// With fixed values for the placeholders that only the setup or a server start will fill.
fn with_stand_ins(settings: &Settings) -> Settings {
    let stand_in = |name: &str| if name.to_lowercase().ends_with(PORT) { "1".into() } else { name.replace('_', "-") };
    settings.filled(JobKeys::keys(), &stand_in)
}

/// A hash of how the arm's server is started. It leaves out secrets, so that a new key is no new server.
///
/// Stored results are matched by it, so what goes into it must never change.
pub fn shape(arm: &ArmSpec) -> Option<String> {
    let server = arm.server.as_ref()?;
    let public = |name, value| redact::variable(name, &fill_some(value, &server.values)).text;
    let variables: Vec<_> = server.env.iter().map(|(name, value)| (name, public(name, value))).collect();
    Some(short_hash(&json!([redact::command(&server.own_command()).text, variables])))
}

/// A hash of all that a job measures, given the hash of its corpus or questions as `content`.
///
/// Stored results are matched by it, so what goes into it must never change.
fn definition(
    file: &File,
    arm: &ArmSpec,
    setting: &StageLoad,
    command: Option<StageCommand>,
    all: &Settings,
    content: Option<&String>,
) -> String {
    // What judges or bounds a run is no part of what it measures.
    let is_outside = |flag: &str| {
        ["cooldown", "wait", "repeat"].contains(&flag)
            || [VerdictSpec::keys(), NoteSpec::keys(), GuardSpec::keys()].iter().any(|keys| keys.has(flag))
    };
    let mut own = all.only(|flag| command.is_some() || !is_outside(flag));
    own.0.sort_by(|a, b| a.flag.cmp(&b.flag));
    let (name, arguments) = (command.map_or("tailmark", StageCommand::name), with_stand_ins(&own).words());
    let measured = (shape(arm), arm.options.kv_tokens, content, name, redact::arguments(arguments).text);
    // A header may choose a route as well as hold a key, and the setup may choose the machine.
    let headers = own.get("header").into_iter().flat_map(Setting::values).filter_map(|it| it.split_once(':'));
    let headers: Vec<_> = headers.map(|(name, value)| redact::variable(name, value.trim()).text).collect();
    let host = [&file.host.setup, &file.host.on].map(|text| Some(redact::command(text.as_ref()?).text));
    short_hash(&json!([setting.label(&arm.name), measured, headers, arm.options.image, host]))
}

fn short_hash(value: &serde_json::Value) -> String {
    sha256(value.to_string())[..16].into()
}
