//! From an experiment's file to its jobs, each checked as far as that can be done without a server.

mod gates;
mod job;
pub(super) mod predictions;

use tailmark_analysis::result::eval::EvalPower;
use tailmark_analysis::result::experiment::Preregistration;
use tailmark_core::metric::{self, LatencyMetric};
use tailmark_core::{Threshold, Warning};
use tailmark_util::{ParseResult, bail, ensure};

use self::gates::GATE;
use self::job::{JobBuilder, shape};
use crate::experiment::config::{Arm, ExperimentConfig, Job, Stage, StageKind};
use crate::experiment::file::arms::ArmSpec;
use crate::experiment::file::spec::{ExperimentSpec, File};
use crate::experiment::file::stages::{NamedLoad, StageSpec, chosen};
use crate::experiment::local::env::LocalSetup;
use crate::experiment::local::host::HostSetup;
use crate::experiment::local::server::JobSetup;
use crate::spec::{GuardSpec, OnInconclusive, Spec, VerdictSpec};

const MAX_RUNS: u64 = 100_000;

/// A spec that has passed every check that needs no server.
pub struct Resolved {
    pub config: ExperimentConfig,
    pub setup: LocalSetup,
    pub verdict: VerdictSpec,
    pub eval_power: Vec<(String, EvalPower)>,
    pub warnings: Vec<Warning>,
}

impl Resolved {
    pub fn new(spec: &ExperimentSpec) -> ParseResult<Self> {
        let (ExperimentSpec { file, source, selected_stages, .. }, mut builder) = (spec, JobBuilder::default());
        let is_named = |name: &String| file.stages.iter().any(|stage| stage.name.as_ref() == Some(name));
        if let Some(name) = selected_stages.iter().find(|name| !is_named(name)) {
            bail!("--stage: there is no stage named '{name}'");
        }
        let (mut stages, mut jobs) = (Vec::new(), Vec::new());
        for stage in &file.stages {
            let (own_jobs, setups) = stage_jobs(&mut builder, file, stage)?.into_iter().unzip();
            stages.push(self::stage(stage, own_jobs, &stages, selected_stages));
            jobs.push(setups);
        }
        let JobBuilder { first_guards, deferred_limits, eval_power, warnings, .. } = builder;
        file.settings.check(VerdictSpec::keys())?;
        let verdict = VerdictSpec::from_values(&|key| file.settings.values_of(key))?;
        let guards = first_guards.unwrap_or(GuardSpec::from_settings(&file.settings)?);
        let registration = Preregistration {
            at: jiff::Timestamp::now(),
            file: source.public_text.clone(),
            sha256: source.sha256.clone(),
            metrics: if file.metrics.is_empty() { default_metrics(&stages) } else { file.metrics.clone() },
            gates: gate_lines(file, &stages, &jobs),
            predictions: file.arms.iter().flat_map(|arm| &arm.predictions).map(|(_, it)| it.clone()).collect(),
            sealed: Vec::new(),
        };
        let mut config = ExperimentConfig {
            registration,
            seed: stages.iter().find_map(|stage| stage.jobs.first()).map_or(0, |job| job.plan.seed),
            arms: file.arms.iter().map(|spec| arm(file, spec)).collect(),
            stages,
            discard_first_start: file.options.discard_first_boot,
            start_attempts: file.options.boot_attempts.get(),
            host_attempts: file.host.setup.as_ref().map(|_| file.host.host_attempts.get()),
            price_per_hour: file.host.price_per_hour,
            token_prices: guards.prices(),
            max_time: file.options.max_hours.into_iter().chain(guards.max_time).min(),
            max_cost: file.options.max_cost,
            margin: verdict.margin,
            inconclusive_fails: verdict.on_inconclusive == Some(OnInconclusive::Fail),
        };
        config.share_length_rules(&percentiles(&config));
        let runs: u64 = config.jobs().map(|job| u64::from(job.plan.repeat.get())).sum();
        ensure!((1..=MAX_RUNS).contains(&runs), "an experiment has 1 to 100,000 runs, and this one has {runs}");
        gates::require_tested(&deferred_limits, &config)?;
        gates::require_baselines(file, &config)?;
        let host = HostSetup {
            spec: file.host.clone(),
            requirements: file.preflight.clone(),
            values: file.setup_values(),
            needs_price: config.max_cost.is_some() && file.host.setup.is_some() && file.host.price_per_hour.is_none(),
        };
        let setup = LocalSetup { host, jobs, percentiles: percentiles(&config), secrets: source.secrets.clone() };
        Ok(Self { config, setup, verdict, eval_power, warnings })
    }
}

/// Ordered by load, then by arm.
fn stage_jobs(builder: &mut JobBuilder, file: &File, stage: &StageSpec) -> ParseResult<Vec<(Job, JobSetup)>> {
    let load_names: Vec<_> = file.loads.iter().map(|load| load.name.as_deref().unwrap_or("")).collect();
    let arm_names: Vec<_> = file.arms.iter().map(|arm| arm.name.as_str()).collect();
    let arms = chosen(stage.options.entry("arms"), &arm_names)?;
    let loads = match stage.options.entry("loads") {
        None if stage.command.is_some() => vec![None],
        loads => chosen(loads, &load_names)?.into_iter().map(Some).collect(),
    };
    let (mut jobs, no_load) = (Vec::new(), NamedLoad::default());
    for load in loads {
        for &arm in &arms {
            let own_loads = chosen(file.arms[arm].options.entry("loads"), &load_names)?;
            if load.is_none_or(|load| own_loads.contains(&load)) {
                jobs.push(builder.job(file, stage, load.map_or(&no_load, |load| &file.loads[load]), arm)?);
            }
        }
    }
    Ok(jobs)
}

fn stage(spec: &StageSpec, jobs: Vec<Job>, earlier: &[Stage], selected: &[String]) -> Stage {
    let kind = spec.command.map_or(StageKind::Runs, |it| it.answers().map_or(StageKind::Command, StageKind::Answers));
    // A stage of load needs every gate on answers that comes before it.
    let needs_gates = !spec.is_independent() && !matches!(kind, StageKind::Answers(_));
    let is_needed = |at: &usize| spec.needs.contains(at) || (needs_gates && earlier[*at].gates_answers());
    let is_selected = selected.is_empty() || spec.name.as_ref().is_some_and(|name| selected.contains(name));
    Stage { name: spec.name.clone(), needs: (0..earlier.len()).filter(is_needed).collect(), is_selected, jobs, kind }
}

fn arm(file: &File, spec: &ArmSpec) -> Arm {
    let url = spec.settings.get("url").or(file.settings.get("url")).filter(|_| spec.server.is_none());
    let url = url.map(|setting| setting.values().join(" "));
    Arm {
        name: spec.name.clone(),
        shape: shape(spec),
        kv_tokens: spec.options.kv_tokens.map(|tokens| tokens.get().into()),
        kv_tolerance: spec.checks.kv_tolerance,
        address: url.map(|url| url.trim_end_matches('/').trim_end_matches("/v1").replace("localhost", "127.0.0.1")),
        is_screening: false,
    }
}

/// Those of the first run, or else of the first command.
fn default_metrics(stages: &[Stage]) -> Vec<String> {
    let of_runs = stages.iter().filter(|stage| stage.kind == StageKind::Runs);
    let headlines = of_runs.chain(stages).flat_map(|stage| &stage.jobs).take(1).flat_map(|job| job.plan.headlines());
    headlines.chain([metric::GOODPUT, metric::ERROR_RATE].map(String::from)).collect()
}

/// Each gate as it was written, after the label of its job.
fn gate_lines(file: &File, stages: &[Stage], setups: &[Vec<JobSetup>]) -> Vec<String> {
    let line = |(job, setup): (&Job, &JobSetup)| {
        let limits = setup.settings.get(GATE).filter(|_| job.arm > 0)?.values().join(",");
        Some(format!("{}: {limits}", job.setting.label(&file.arms[job.arm].name)))
    };
    stages.iter().flat_map(|stage| &stage.jobs).zip(setups.iter().flatten()).filter_map(line).collect()
}

/// Those that the experiment names, which each run must work out.
fn percentiles(config: &ExperimentConfig) -> Vec<LatencyMetric> {
    let Preregistration { metrics, predictions, .. } = &config.registration;
    let named = metrics.iter().chain(predictions.iter().map(|expected| &expected.metric)).map(String::as_str);
    let gated = config.jobs().flat_map(|job| &job.gate).map(Threshold::metric);
    named.chain(gated).filter_map(|name| name.parse().ok()).collect()
}
