//! One measured load, and the same load on the simulator.

use std::collections::BTreeMap;
use std::sync::Arc;

use tailmark_analysis::result::Metrics;
use tailmark_analysis::{RunConfig, RunEntry, RunSet};
use tailmark_core::{
    Budget, CacheMode, Environment, Nanos, Phase, Plan, RequestSource, RunLength, ServerInfo, Slo, StepLimits, Target,
    Telemetry, WarningCode, metric,
};
use tailmark_sim::{CostParam, Profile, ProfileError, Simulator};
use tailmark_stats::MeanEstimate;
use tailmark_store::read_run_records;
use tailmark_util::file::FileError;
use tailmark_util::text::{counted, percent};

use crate::driver::{Driver, RunParams, stop_above};
use crate::event::Events;
use crate::fit::Settings;
use crate::fit::replay::Replay;
use crate::preflight::PreparedRun;

const MAX_ERRORS: f64 = 0.01;
/// Longer runs are simulated for their first so many requests.
const MAX_REQUESTS: f64 = 4000.0;
/// A load is simulated again, with other jitter, until it has had about so many requests.
const ENOUGH_REQUESTS: f64 = 400.0;
const MAX_TRIES: usize = 6;
/// A try with costs so high that this many pile up is ended.
const MAX_IN_FLIGHT: u64 = 20_000;
/// With one of these, a run's metrics are not those of the engine alone.
const DISTURBANCES: [WarningCode; 4] =
    [WarningCode::ForeignTraffic, WarningCode::GpuSlowdown, WarningCode::BunchedChunks, WarningCode::HiddenReasoning];

/// One load on one setting of a server, as it was measured.
#[derive(Clone, Debug)]
pub struct Observation {
    /// As reports name it.
    pub name: String,
    /// The engine, its version and its GPUs, in words.
    pub server: String,
    /// Why the model may not suit these runs.
    pub doubts: Vec<String>,
    /// The load.
    pub plan: Plan,
    /// The server's settings.
    pub settings: Settings,
    /// Those that are whole and valid.
    pub runs: Vec<ObservedRun>,
}

/// The metrics of one run, and its requests where its plan can't make them again.
#[derive(Clone, Debug, Default)]
pub struct ObservedRun {
    /// Its place among the repeats, from which its traffic follows.
    index: u32,
    metrics: Metrics,
    replay: Option<Arc<Replay>>,
}

impl From<Metrics> for ObservedRun {
    fn from(metrics: Metrics) -> Self {
        Self { metrics, ..Self::default() }
    }
}

fn server_in_words(environment: &Environment) -> String {
    let gpus = environment.deployment.machine.iter().flat_map(|machine| machine.gpus.first());
    let gpus: String = gpus.map(|gpu| format!(" ({})", gpu.name)).collect();
    let ServerInfo { engine, version, .. } = &environment.server;
    format!("{engine}{}{gpus}", version.as_ref().map(|it| format!(" {it}")).unwrap_or_default())
}

/// Why runs can't be fitted.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unfit {
    #[error("another tool measured it, and its load can't be sent again")]
    Imported,
    #[error("the simulator has no model of {0}")]
    NotText(&'static str),
    #[error("the simulator models one server with one model")]
    SeveralTargets,
    #[error("its sessions branch or start part way, which its records don't show; fit on a plain load")]
    AgentSessions,
    #[error("its lengths are only in its records, and {0}")]
    NoRecords(#[from] FileError),
    #[error("it has no complete, valid run with under {} errors", percent(MAX_ERRORS))]
    NoRun,
    #[error(transparent)]
    Settings(#[from] ProfileError),
    #[error("the simulator refuses its requests; give --set max_model_len and kv_tokens")]
    Refused,
}

pub(super) fn require_simulable(plan: &Plan) -> Result<(), Unfit> {
    let Target { api, replicas, models, .. } = &plan.target;
    let faults = [
        (plan.imported.is_some(), Unfit::Imported),
        (!api.generates(), Unfit::NotText(api.plural())),
        (plan.images.is_some(), Unfit::NotText("images")),
        (replicas.len() > 1 || models.len() > 1, Unfit::SeveralTargets),
        (plan.steady_state().is_some() || plan.corpus.as_ref().is_some_and(|it| it.has_branches), Unfit::AgentSessions),
    ];
    faults.into_iter().find_map(|(applies, why)| applies.then_some(why)).map_or(Ok(()), Err)
}

impl Observation {
    /// Of the run set's result at `setup`. `given` are the user's settings.
    pub(super) fn of(run_set: &RunSet, setup: usize, given: &[String]) -> Result<Self, Unfit> {
        let RunConfig { plan, environment, .. } = &run_set.setups[setup];
        require_simulable(plan)?;
        let own = (1..).zip(&run_set.entries).filter(|(_, entry)| entry.setup == Some(setup));
        let is_sound =
            |entry: &RunEntry| entry.run.is_whole() && entry.run.metrics.get(metric::ERROR_RATE) <= Some(MAX_ERRORS);
        let (mut runs, mut doubts) = (Vec::new(), Vec::new());
        for (index, (number, entry)) in (0..).zip(own.clone()).filter(|(_, (_, entry))| is_sound(entry)) {
            let mut metrics = entry.run.metrics.clone();
            // Behind a growing queue these grow with the run, of which only the beginning is simulated.
            if entry.run.warns(WarningCode::QueueGrowing) && metrics.get(metric::REQUESTS) > Some(MAX_REQUESTS) {
                metrics.retain(|key, _| !key.starts_with("ttft_") && !key.starts_with("e2e_"));
            }
            let disturbance = entry.run.warnings.iter().find(|it| DISTURBANCES.contains(&it.code) && doubts.is_empty());
            doubts.extend(disturbance.map(|warning| format!("in {}, {}", run_set.name, warning.message)));
            let [got, asked] = [metric::OUTPUT_TOKENS, metric::ASKED_OUTPUT_TOKENS].map(|key| metrics.get(key));
            let share = got.zip(asked).map(|(got, asked)| got / asked);
            let is_as_planned = plan.corpus.is_none()
                && (plan.hang_up.is_some() || share.is_none_or(|share| (share - 1.0).abs() < 0.02));
            let mut records = Vec::new();
            if !is_as_planned {
                let mut kept = [0, 0];
                let keep = |mut record: tailmark_core::RequestRecord| {
                    let kept = &mut kept[usize::from(record.phase == Phase::Warmup)];
                    (record.chunk_gaps, *kept) = (Vec::new(), *kept + 1);
                    records.extend((*kept <= 4 * MAX_REQUESTS as usize).then_some(record));
                };
                read_run_records(run_set, number, keep)?;
            }
            let replay = (!is_as_planned).then(|| Arc::new(Replay::new(plan, &records)));
            runs.push(ObservedRun { index, metrics, replay });
        }
        if runs.is_empty() {
            return Err(Unfit::NoRun);
        }
        let settings = Settings::of(&plan.target.model, environment, given)?;
        let (name, server) = (run_set.name.clone(), server_in_words(environment));
        let lost = own.count() - runs.len();
        doubts.extend(
            (lost > 0).then(|| format!("{name} lost {} to errors or invalid runs", counted(lost as u64, "run"))),
        );
        let engine = environment.server.engine;
        doubts.extend((!engine.capabilities().schedules_like_vllm).then(|| {
            format!(
                "the simulator schedules as vLLM does, and this is {engine}; check the fit's errors before you \
                 trust it"
            )
        }));
        doubts.extend(
            settings.unmodelled.iter().map(|it| format!("the server had {it}, which the simulator does not model")),
        );
        let observation = Self { name, server, doubts, plan: plan.clone(), settings, runs };
        let (simulated, _) = observation.simulate(&observation.settings.profile);
        if simulated.get(metric::ERROR_RATE) > Some(0.5) { Err(Unfit::Refused) } else { Ok(observation) }
    }

    /// Results of one load on one setting become one, so that their runs show the noise.
    pub(super) fn merged(all: Vec<Self>) -> Vec<Self> {
        let load = |it: &Self| {
            let target = Target { url: None, ..it.plan.target.clone() };
            Plan { target, repeat: Plan::default().repeat, ..it.plan.clone() }
        };
        let mut merged: Vec<Self> = Vec::new();
        for next in all {
            let is_same = |it: &&mut Self| {
                it.server == next.server && it.settings.profile == next.settings.profile && load(it) == load(&next)
            };
            match merged.iter_mut().find(is_same) {
                Some(same) => {
                    same.runs.extend(next.runs);
                    same.doubts.extend(next.doubts);
                }
                None => merged.push(next),
            }
        }
        merged
    }

    pub(crate) fn measured(&self, key: &str) -> Option<MeanEstimate> {
        MeanEstimate::of(&self.runs.iter().filter_map(|run| run.metrics.get(key)).collect::<Vec<_>>())
    }

    fn plan_to_simulate(&self) -> (Plan, usize) {
        let requests = self.measured(metric::REQUESTS).map_or(ENOUGH_REQUESTS, |it| it.mean);
        let part = (MAX_REQUESTS / requests).min(1.0);
        let length = match self.plan.length {
            RunLength::Requests(count) => RunLength::Requests((count as f64 * part).round() as u64),
            // A load that changes in its course can't be cut short.
            RunLength::Time(span) if self.plan.course.is_none() => {
                RunLength::Time(Nanos::from_secs_f64(span.secs() * part))
            }
            whole => whole,
        };
        let telemetry = Telemetry { sampled: false, ..Telemetry::default() };
        // Recorded gaps have the course in them already.
        let is_replayed = self.runs.iter().any(|run| run.replay.is_some()) && self.plan.shape.rate().is_some();
        let course = self.plan.course.clone().filter(|_| !is_replayed);
        // A reset would empty a cache that has just been primed.
        let cache = if self.plan.cache == CacheMode::Reset { CacheMode::Cold } else { self.plan.cache };
        let plan = Plan { length, telemetry, course, cache, slo: Slo::default(), peeking: None, ..self.plan.clone() };
        (plan, ((ENOUGH_REQUESTS / requests).ceil() as usize).clamp(1, MAX_TRIES))
    }

    /// The mean of each metric with the costs of this profile, and the most that a step held.
    pub fn simulate(&self, costs: &Profile) -> (Metrics, StepLimits) {
        let (mut profile, mut costs) = (self.settings.profile.clone(), costs.clone());
        CostParam::ALL.iter().for_each(|cost| *(cost.of)(&mut profile) = *(cost.of)(&mut costs));
        let (plan, tries) = self.plan_to_simulate();
        let (mut sums, mut reached) = (BTreeMap::<String, (f64, f64)>::new(), StepLimits::default());
        let Ok(ready) = PreparedRun::without_checks(Plan::default(), None, ServerInfo::default(), Budget::default())
        else {
            return Default::default();
        };
        let events = Events::silent();
        for (jitter_seed, seen) in (0..).zip(self.runs.iter().cycle().take(tries)) {
            let mut server = Simulator::new(Profile { run_jitter: 0.0, jitter_seed, fit: None, ..profile.clone() });
            let mut run = |plan: &Plan, index, replay: Option<&Replay>| {
                let (requests, watch) = (replay.map(|it| it as &dyn RequestSource), &mut stop_above(MAX_IN_FLIGHT));
                let params = RunParams { requests, watch: Some(watch), ..RunParams::new(plan, index, 0) };
                Driver::new(&ready, &mut server, &events).run_once(params).ok()
            };
            if let Some(primer) = seen.replay.as_ref().and_then(|replay| replay.primer()) {
                run(&primer.plan, 0, Some(&primer));
            }
            // A later run found what the one before had left in the cache.
            if plan.cache == CacheMode::Warm && seen.index > 0 && seen.replay.is_none() {
                run(&plan, seen.index - 1, None);
            }
            let taken = run(&plan, seen.index, seen.replay.as_deref());
            for (key, value) in taken.iter().flat_map(|taken| taken.run.metrics.iter()) {
                let (sum, count) = sums.entry(key.into()).or_default();
                (*sum, *count) = (*sum + value, *count + 1.0);
            }
            reached = reached.join(server.reached());
        }
        let mut means = Metrics::default();
        sums.into_iter().for_each(|(key, (sum, count))| means.set(key, sum / count));
        (means, reached)
    }
}
