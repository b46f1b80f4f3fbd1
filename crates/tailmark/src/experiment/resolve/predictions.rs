//! The simulated results that arms name as `predicted`: each is checked, and its values are preregistered.

use std::path::Path;

use tailmark_analysis::result::experiment::Preregistration;
use tailmark_analysis::result::prediction::{PredictedMetric, SimPrediction};
use tailmark_analysis::result::{ResultKind, Run, RunResult, worst_warnings};
use tailmark_analysis::workload_differences;
use tailmark_core::metric::{self, Latency, LatencyMetric, Stat};
use tailmark_core::{Plan, Warning, WarningCode};
use tailmark_host::system::hash_file;
use tailmark_store::AnyResult;
use tailmark_util::ParseResult;
use tailmark_util::text::printable;

use crate::error::Error;
use crate::experiment::config::{ExperimentConfig, Job};
use crate::experiment::file::arms::ArmSpec;
use crate::experiment::file::spec::File;
use crate::fit::settings_unlike;
use crate::spec::document::Entry;

const TOLERANCE: f64 = 0.05;
const COUNTER_TOLERANCE: f64 = 0.10;

/// `earlier` is of the result that is being resumed. Its predictions stand in for files that are gone. A load that was
/// given no length takes that of its prediction.
pub fn preregister(
    file: &File,
    config: &mut ExperimentConfig,
    earlier: Option<&Preregistration>,
) -> ParseResult<Vec<SimPrediction>> {
    let (mut all, mut simulated) = (Vec::<SimPrediction>::new(), Vec::new());
    for (at, arm) in file.arms.iter().enumerate() {
        let jobs: Vec<_> = config.run_jobs().filter(|job| job.arm == at).collect();
        let entries = arm.options.entry("predicted").map_or(&[][..], Entry::items);
        for (entry, path) in entries.iter().zip(&arm.options.predicted) {
            let is_kept =
                |it: &&SimPrediction| it.file == *path && jobs.iter().any(|job| job.definition == it.definition);
            let mut own: Vec<_> = earlier.iter().flat_map(|it| &it.sealed).filter(is_kept).cloned().collect();
            if own.is_empty() || Path::new(path).exists() {
                let (read, plan) = of_file(path, arm, &jobs, [&config.registration.metrics, &file.metrics])
                    .map_err(|why| entry.problem(why))?;
                simulated.extend(read.iter().map(|it| (plan.clone(), it.setting.clone())));
                own = read;
            }
            for new in own {
                if let Some(other) = all.iter().find(|other| other.arm == arm.name && other.setting == new.setting) {
                    let [one, another] = [&other.file, path].map(|it| printable(it, 200));
                    let both = format!("{one} and {another} both predict {}", new.setting.label(&arm.name));
                    return Err(entry.problem(format!("{both}; keep one for each load")));
                }
                all.push(new);
            }
        }
    }
    simulated.iter().for_each(|(plan, setting)| config.take_length_of(plan, setting));
    Ok(all)
}

/// One for each of `jobs` that asks what the simulation was asked, and the plan of that.
fn of_file(
    path: &str,
    arm: &ArmSpec,
    jobs: &[&Job],
    metrics: [&[String]; 2],
) -> Result<(Vec<SimPrediction>, Plan), Error> {
    let (sha256, result) = (hash_file(Path::new(path))?.sha256, read_simulation(path)?);
    let nearest = jobs.iter().map(|job| (differences(&result.plan, &job.plan), job)).min_by_key(|(all, _)| all.len());
    let (unlike, job) = nearest.ok_or(Error::usage("this arm has no load, so there is nothing to predict"))?;
    if !unlike.is_empty() {
        return Err(Error::usage(format!(
            "{} matches none of this arm's loads; from {} it differs in {}. Simulate it with the experiment's \
             flags",
            printable(path, 200),
            job.setting.label(&arm.name),
            printable(&unlike.join("; "), 600)
        )));
    }
    let prediction = |job: &&Job| SimPrediction {
        arm: arm.name.clone(),
        setting: job.setting.clone(),
        definition: job.definition.clone(),
        file: path.into(),
        sha256: sha256.clone(),
        figures: predicted_metrics(&result, metrics),
        warnings: warnings(&result, arm, &job.plan),
    };
    let predictions = jobs.iter().filter(|job| differences(&result.plan, &job.plan).is_empty()).map(prediction);
    Ok((predictions.collect(), result.plan.clone()))
}

fn read_simulation(path: &str) -> Result<RunResult, Error> {
    let advice = "give what `tailmark run --sim PROFILE --output FILE.json` writes";
    let why = match AnyResult::read(Path::new(path))? {
        AnyResult::Run(result) if !result.simulated => format!("is not a simulated result; {advice}"),
        AnyResult::Run(result) if result.runs.iter().any(Run::is_whole) => return Ok(*result),
        AnyResult::Run(_) => "has no valid, complete run, so it predicts nothing".into(),
        other => format!("is {}; {advice}", other.kind().map_or("no run", ResultKind::noun)),
    };
    Err(Error::usage(format!("{} {why}", printable(path, 200))))
}

fn differences(simulated: &Plan, planned: &Plan) -> Vec<String> {
    let are_automatic = simulated.auto_length.is_some() && planned.auto_length.is_some();
    let draws = |plan: &Plan| {
        let length = if are_automatic { "automatic".into() } else { plan.length.to_string() };
        let traffic = if plan.varies() { "new for each run" } else { "one trace (--same-trace)" };
        [("seed", plan.seed.to_string()), ("traffic", traffic.into()), ("length", length)]
    };
    let pairs = draws(simulated).into_iter().zip(draws(planned)).filter(|(one, other)| one != other);
    let of_draws = pairs.map(|((name, one), (_, other))| format!("{name}: {one}, against {other}"));
    workload_differences(simulated, planned).into_iter().chain(of_draws).collect()
}

/// `registered` are the experiment's main metrics, and `named` those that its file chose.
fn predicted_metrics(result: &RunResult, [registered, named]: [&[String]; 2]) -> Vec<PredictedMetric> {
    let defaults = [Latency::Ttft.at(Stat::P50), Latency::Ttft.at(Stat::P95), Latency::Tpot.at(Stat::P50)];
    let latencies =
        defaults.into_iter().chain(registered.iter().filter_map(|key| key.parse().ok())).map(LatencyMetric::key);
    // A load may lack a metric, as one without streaming has no TTFT. One that the file names is listed all the same.
    let is_listed = |key: &String| result.summary.contains_key(key) || named.contains(key);
    let speeds = [metric::THROUGHPUT.into()].into_iter().chain(latencies).filter(is_listed).map(|key| (key, TOLERANCE));
    let counters = [metric::PREEMPTIONS, metric::HIT_RATE].map(|key| (key.into(), COUNTER_TOLERANCE));
    let mut metrics: Vec<PredictedMetric> = Vec::new();
    for (metric, tolerance) in speeds.chain(counters) {
        if metrics.iter().all(|known| known.metric != metric) {
            let predicted = result.summary.get(&metric).map(|it| it.mean);
            metrics.push(PredictedMetric { predicted, metric, tolerance });
        }
    }
    metrics
}

fn warnings(result: &RunResult, arm: &ArmSpec, planned: &Plan) -> Vec<Warning> {
    let of_runs = worst_warnings(result.counted_runs().into_iter().enumerate()).into_iter().map(|(first, _)| first);
    let (own, other) = (result.plan.warmup, planned.warmup);
    let is_given = planned.auto_length.is_none_or(|rule| !rule.sets_warmup);
    let of_warmup = (is_given && own != other && !(own.is_empty() && other.is_empty())).then(|| {
        let message =
            format!("its warm-up was {own} and the arm's is {other}, so their runs may begin in different states");
        Warning::new(WarningCode::DifferentWorkload, message)
    });
    let unlike =
        arm.server.as_ref().map(|server| settings_unlike(&result.environment, &server.own_command()).join("; "));
    let of_settings = unlike.filter(|all| !all.is_empty()).map(|all| {
        let message = format!(
            "it was simulated with other settings than the arm's command has ({}), so its score says little \
             about the fitted simulator; simulate it with --set",
            printable(&all, 600)
        );
        Warning::new(WarningCode::MixedSettings, message)
    });
    of_settings.into_iter().chain(result.warnings.iter().chain(of_runs).cloned()).chain(of_warmup).collect()
}
