//! Moves the costs until the simulator's metrics are the measured ones, and tries it on runs that it has not seen.

use std::collections::BTreeMap;

use rayon::prelude::*;
use tailmark_analysis::result::fit::{Fit, FitCheck, FitError, FitSplit, FittedParam};
use tailmark_core::{StepLimits, Warning, WarningCode, metric};
use tailmark_sim::{CostParam, FitMetadata, Profile};
use tailmark_stats::{MeanEstimate, Solution, Sorted, least_squares};
use tailmark_util::text::significant;

use crate::fit::Observation;
use crate::fit::costs::first_guess;
use crate::fit::warnings::doubts;

/// Each with the model's expected relative error.
const FITTED: [(&str, f64); 14] = [
    (metric::THROUGHPUT, 0.02),
    ("ttft_mean_ms", 0.03),
    ("ttft_p50_ms", 0.04),
    ("ttft_p95_ms", 0.06),
    ("ttft_p99_ms", 0.08),
    ("tpot_mean_ms", 0.03),
    ("tpot_p50_ms", 0.03),
    ("itl_p50_ms", 0.03),
    ("itl_p90_ms", 0.06),
    ("worst_gap_p50_ms", 0.08),
    ("worst_gap_p99_ms", 0.12),
    ("e2e_mean_ms", 0.03),
    ("e2e_p50_ms", 0.05),
    ("e2e_p99_ms", 0.06),
];
const REPORTED: [&str; 5] = [metric::THROUGHPUT, "ttft_p50_ms", "ttft_p95_ms", "tpot_p50_ms", "e2e_p95_ms"];
/// The prior's standard deviation, in logarithms. It keeps a cost that the data says nothing of near its first guess.
const PRIOR_SIGMA: f64 = 2.0;
/// Huber loss threshold, in standard deviations.
const HUBER_THRESHOLD: f64 = 2.0;
/// The log error of a metric that the simulator does not give.
const MISSING_ERROR: f64 = 5.0;

/// Those of [`FITTED`] that it has, each of which gives one residual.
fn fitted_metrics(observation: &Observation) -> impl Iterator<Item = (&'static str, f64, MeanEstimate)> {
    let found =
        FITTED.into_iter().filter_map(|(key, model_error)| Some((key, model_error, observation.measured(key)?)));
    found.filter(|(.., measured)| measured.mean > 0.0)
}

fn residuals(observation: &Observation, costs: &Profile) -> Vec<f64> {
    let (simulated, _) = observation.simulate(costs);
    let one = |(key, model_error, measured): (&str, f64, MeanEstimate)| {
        let noise = measured.cv().map_or(model_error, |cv| cv / (measured.n as f64).sqrt());
        let off = simulated.get(key).filter(|it| *it > 0.0).map_or(MISSING_ERROR, |it| (it / measured.mean).ln())
            / model_error.hypot(noise);
        if off.abs() <= HUBER_THRESHOLD {
            off
        } else {
            (HUBER_THRESHOLD * (2.0 * off.abs() - HUBER_THRESHOLD)).sqrt().copysign(off)
        }
    };
    fitted_metrics(observation).map(one).collect()
}

/// The CV of the engine's speed from run to run, by its median step.
fn run_jitter<'a>(observations: impl Iterator<Item = &'a Observation>) -> Option<f64> {
    let cv =
        |it: &Observation| ["itl_p50_ms", "tpot_p50_ms", "e2e_p50_ms"].iter().find_map(|key| it.measured(key)?.cv());
    Sorted::new(observations.filter_map(cv).map(|cv| cv * cv).collect()).map(|it| it.mean().sqrt().min(1.0))
}

/// Least squares takes each metric for fresh evidence, but those of one load all share how fast the engine then was.
fn with_shared_noise(solution: &Solution, free: &[&CostParam], fitted: &[Observation], run_jitter: f64) -> Vec<f64> {
    let of_speed = || free.iter().zip(&solution.slopes).filter(|(param, _)| param.key != "step_jitter");
    let (mut errors, mut first) = (solution.errors.clone(), 0);
    for observation in fitted {
        let count = fitted_metrics(observation).count();
        let noise = run_jitter / (observation.runs.len() as f64).sqrt();
        let change = |at: usize| match at {
            _ if at < first => 0.0,
            _ => noise * of_speed().map(|(_, slopes)| slopes[at]).sum::<f64>(),
        };
        let moved = solution.moved_by(&(0..first + count).map(change).collect::<Vec<_>>());
        errors.iter_mut().zip(moved).for_each(|(error, moved)| *error = error.hypot(moved));
        first += count;
    }
    errors
}

fn check(observation: &Observation, role: FitSplit, profile: &Profile) -> (FitCheck, StepLimits) {
    let (simulated, reached) = observation.simulate(profile);
    let error = |key: &&str| {
        let (measured, simulated) =
            (observation.measured(key).filter(|it| it.mean > 0.0)?.mean, simulated.get(key).unwrap_or(0.0));
        Some(FitError { metric: key.to_string(), measured, simulated, error: simulated / measured - 1.0 })
    };
    let metrics = REPORTED.iter().filter_map(error).collect();
    (FitCheck { load: observation.name.clone(), role, runs: observation.runs.len(), metrics }, reached)
}

/// The last third of each load's runs is held out, and so are the `checks`. The profile has the first load's settings.
pub fn fit(
    observations: &[Observation],
    checks: &[Observation],
    measured_on: Option<String>,
) -> Option<(Profile, Fit)> {
    let (mut fitted, mut later) = (observations.to_vec(), Vec::new());
    for observation in &mut fitted {
        let runs = observation.runs.split_off(observation.runs.len() - (observation.runs.len() + 1) / 3);
        later.extend((!runs.is_empty()).then(|| Observation { runs, ..observation.clone() }));
    }
    let (settings, mut guess) = (&observations.first()?.settings, first_guess(&fitted));
    let is_given = |key: &str| settings.given.iter().any(|own| own == key);
    let free: Vec<&CostParam> = CostParam::ALL.iter().filter(|param| !is_given(param.key)).collect();
    let start: Vec<_> = free.iter().map(|param| (param.of)(&mut guess).ln()).collect();
    let profile_at = |at: &[f64]| {
        let mut profile = settings.profile.clone();
        free.iter().zip(at).for_each(|(param, at)| {
            *(param.of)(&mut profile) = significant(at.exp().clamp(param.least, param.most), 4)
        });
        profile
    };
    let all_residuals = |at: &Vec<f64>| {
        let (costs, pulls) = (profile_at(at), at.iter().zip(&start).map(|(at, start)| (at - start) / PRIOR_SIGMA));
        fitted.iter().flat_map(|observation| residuals(observation, &costs)).chain(pulls).collect()
    };
    let solution = least_squares(start.clone(), |points| points.par_iter().map(all_residuals).collect());

    let mut profile = profile_at(&solution.at);
    let jitter = run_jitter(observations.iter()).filter(|_| !is_given("run_jitter"));
    profile.run_jitter = jitter.map_or(profile.run_jitter, |cv| significant(cv, 2));
    let errors = with_shared_noise(&solution, &free, &fitted, profile.run_jitter);
    let cost = |param: &CostParam| {
        let error = free.iter().position(|own| own.key == param.key).map(|at| errors[at]);
        FittedParam {
            key: param.key.into(),
            value: *(param.of)(&mut profile.clone()),
            within_factor: error.map(|it| (2.0 * it).min(20.0).exp()),
        }
    };
    let costs = CostParam::ALL.iter().map(cost).chain([FittedParam {
        key: "run_jitter".into(),
        value: profile.run_jitter,
        within_factor: None,
    }]);
    let roles = [(&fitted[..], FitSplit::Fitted), (&later, FitSplit::HeldOutRuns), (checks, FitSplit::HeldOutLoad)];
    let tried: Vec<_> = roles.iter().flat_map(|(all, role)| all.iter().map(|it| check(it, *role, &profile))).collect();
    let range = tried[..fitted.len()].iter().fold(StepLimits::default(), |range, (_, reached)| range.join(*reached));
    let trials = tried.into_iter().map(|(trial, _)| trial).collect();
    let engine = format!("{} on {}", settings.profile.model, observations[0].server);
    let mut fit = Fit { engine: engine.clone(), costs: costs.collect(), range, trials, warnings: Vec::new() };
    let mut held_out_error = BTreeMap::new();
    for it in fit.trials.iter().filter(|trial| trial.role != FitSplit::Fitted).flat_map(|trial| &trial.metrics) {
        let worst = held_out_error.entry(it.metric.clone()).or_insert(0.0);
        *worst = significant(it.error.abs(), 2).max(*worst);
    }
    let doubts = doubts(&fit, observations.iter().chain(checks), jitter.is_some() || is_given("run_jitter"));
    fit.warnings = doubts.iter().map(|doubt| Warning::new(WarningCode::LooseFit, doubt)).collect();
    profile.fit = Some(FitMetadata { engine, measured_on, doubts, range, held_out_error });
    Some((profile, fit))
}
