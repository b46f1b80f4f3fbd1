//! The simulated results that arms name as `predicted`: each is checked, and its figures go into the registration.

use std::path::Path;

use tailmark::experiment::Job;
use tailmark::fit::settings_unlike;
use tailmark_analysis::result::experiment::Experiment;
use tailmark_analysis::result::prediction::{PredictedMetric, SimPrediction};
use tailmark_analysis::result::{Run, RunResult};
use tailmark_analysis::workload_differences;
use tailmark_core::metric::{self, Latency, LatencyMetric, Stat};
use tailmark_core::{Plan, Warning, WarningCode};
use tailmark_store::files::{AnyResult, parse_result};
use tailmark_util::file::read_text;
use tailmark_util::text::printable;

use super::arms::ArmSpec;
use super::document::ConfigError;
use super::resolve::ResolvedExperiment;

const TOLERANCE: f64 = 0.05;
const TOLERANCE_OF_COUNTERS: f64 = 0.10;

/// `begun` is the study that is being resumed. What it has sealed stands in for a file that is gone.
pub fn seal(design: &mut ResolvedExperiment, begun: Option<&Experiment>) -> Result<(), ConfigError> {
    let last = begun.map(|study| study.amendments.last().map_or(&study.registration, |it| &it.registration));
    let mut sealed: Vec<SimPrediction> = Vec::new();
    for (at, arm) in design.file.arms.iter().enumerate() {
        let of_runs = design.study.stages.iter().filter(|stage| !stage.is_command).flat_map(|stage| &stage.jobs);
        let jobs: Vec<_> = of_runs.filter(|job| job.arm == at).collect();
        let first = sealed.len();
        for entry in &arm.predicted {
            let file = entry.text()?;
            let is_kept =
                |it: &&SimPrediction| it.file == file && jobs.iter().any(|job| job.definition == it.definition);
            let kept: Vec<_> = last.iter().flat_map(|it| &it.sealed).filter(is_kept).cloned().collect();
            let seals = match kept.is_empty() || Path::new(&file).exists() {
                true => of_file(&file, arm, &jobs, design).map_err(|why| entry.problem(why))?,
                false => kept,
            };
            for seal in seals {
                if let Some(other) = sealed[first..].iter().find(|other| other.setting == seal.setting) {
                    let [one, another] = [&other.file, &file].map(|name| printable(name, 200));
                    let label = seal.setting.label(&arm.name);
                    return Err(
                        entry.problem(format!("{one} and {another} both predict {label}; keep one for each load"))
                    );
                }
                sealed.push(seal);
            }
        }
    }
    let line = |it: &SimPrediction| {
        let (label, file) = (printable(&it.setting.label(&it.arm), 200), printable(&it.file, 200));
        format!("The simulated prediction for {label} is {file}, SHA-256 {:.12}\n", printable(&it.sha256, 64))
    };
    design.outlook.extend(sealed.iter().map(line));
    design.warnings.extend(sealed.iter().flat_map(|seal| {
        let placed = |it: &Warning| Warning { message: format!("{}: {}", seal.file, it.message), ..it.clone() };
        seal.warnings.iter().map(placed)
    }));
    design.study.registration.sealed = sealed;
    Ok(())
}

/// One for each of `jobs` that asks what the simulation was asked.
fn of_file(
    file: &str,
    arm: &ArmSpec,
    jobs: &[&Job],
    design: &ResolvedExperiment,
) -> Result<Vec<SimPrediction>, String> {
    let (result, sha256) = read(file)?;
    let nearest = jobs.iter().map(|job| (differences(&result.plan, &job.plan), job)).min_by_key(|(all, _)| all.len());
    let (unlike, job) = nearest.ok_or("this arm is under no load, so there is nothing to predict")?;
    if !unlike.is_empty() {
        return Err(format!(
            "{} is of no load that this arm runs; beside {} it differs in {}. Simulate it with the study's flags",
            printable(file, 200),
            job.setting.label(&arm.name),
            printable(&unlike.join("; "), 600)
        ));
    }
    let seal = |job: &&Job| SimPrediction {
        arm: arm.name.clone(),
        setting: job.setting.clone(),
        definition: job.definition.clone(),
        file: file.into(),
        sha256: sha256.clone(),
        figures: figures(&result, design),
        warnings: warnings(&result, arm, &job.plan),
    };
    Ok(jobs.iter().filter(|job| differences(&result.plan, &job.plan).is_empty()).map(seal).collect())
}

/// With the hash of its bytes.
fn read(file: &str) -> Result<(RunResult, String), String> {
    let sha256 = tailmark_host::system::hash_file(Path::new(file)).map_err(|error| error.to_string())?.sha256;
    let text = read_text(Path::new(file)).map_err(|error| error.to_string())?;
    let advice = "give what `tailmark run --sim PROFILE --output FILE.json` writes";
    let why = match parse_result(&text) {
        Err(why) => why,
        Ok(AnyResult::Experiment(_)) => format!("is a study; {advice}"),
        Ok(AnyResult::Measurement(result)) if !result.simulated => format!("is no simulated result; {advice}"),
        Ok(AnyResult::Measurement(result)) if !result.runs.iter().any(Run::is_whole) => {
            "has no valid run that came to its end, so it predicts nothing".into()
        }
        Ok(AnyResult::Measurement(result)) => return Ok((*result, sha256)),
    };
    Err(format!("{} {why}", printable(file, 200)))
}

fn differences(simulated: &Plan, planned: &Plan) -> Vec<String> {
    let draws = |plan: &Plan| {
        let traffic = if plan.varies() { "new for each run" } else { "one trace (--same-trace)" };
        [("seed", plan.seed.to_string()), ("traffic", traffic.into()), ("length", plan.length.to_string())]
    };
    let pairs = draws(simulated).into_iter().zip(draws(planned)).filter(|(one, other)| one != other);
    let of_draws = pairs.map(|((name, one), (_, other))| format!("{name}: {one}, against {other}"));
    workload_differences(simulated, planned).into_iter().chain(of_draws).collect()
}

fn figures(result: &RunResult, design: &ResolvedExperiment) -> Vec<PredictedMetric> {
    let usual = [Latency::Ttft.at(Stat::P50), Latency::Ttft.at(Stat::P95), Latency::Tpot.at(Stat::P50)];
    let registered = design.study.registration.metrics.iter().filter_map(|key| key.parse().ok());
    let latencies = usual.into_iter().chain(registered).map(LatencyMetric::key);
    // A load may have no such figure, as one without streaming has no TTFT. One that the study names is owed all the same.
    let is_owed = |key: &String| result.summary.contains_key(key) || design.file.metrics.contains(key);
    let speeds = [metric::THROUGHPUT.into()].into_iter().chain(latencies).filter(is_owed).map(|key| (key, TOLERANCE));
    let counters = [metric::PREEMPTIONS, metric::HIT_RATE].map(|key| (key.into(), TOLERANCE_OF_COUNTERS));
    let mut figures: Vec<PredictedMetric> = Vec::new();
    for (metric, tolerance) in speeds.chain(counters) {
        if figures.iter().all(|known| known.metric != metric) {
            figures.push(PredictedMetric {
                predicted: result.summary.get(&metric).map(|it| it.mean),
                metric,
                tolerance,
            });
        }
    }
    figures
}

fn warnings(result: &RunResult, arm: &ArmSpec, planned: &Plan) -> Vec<Warning> {
    let of_runs = tailmark_analysis::result::worst_warnings(result.counted_runs().into_iter().enumerate())
        .into_iter()
        .map(|(first, _)| first);
    let (own, other) = (result.plan.warmup, planned.warmup);
    let of_warmup = (own != other && !(own.is_empty() && other.is_empty())).then(|| {
        let message =
            format!("its warm-up was {own} and the arm's is {other}, so their runs may begin in different states");
        Warning::new(WarningCode::DifferentWorkload, message)
    });
    let unlike =
        arm.server.as_ref().map(|server| settings_unlike(&result.environment, &server.own_command()).join("; "));
    let of_settings = unlike.filter(|all| !all.is_empty()).map(|all| {
        let message = format!(
            "it was simulated with other settings than the arm's command has ({}), so its score says little of the twin; \
             simulate it with --set",
            printable(&all, 600)
        );
        Warning::new(WarningCode::MixedSettings, message)
    });
    of_settings.into_iter().chain(result.warnings.iter().chain(of_runs).cloned()).chain(of_warmup).collect()
}
