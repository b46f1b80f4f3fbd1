//! Moves the costs until the simulator's metrics are the measured ones, and tries it on runs that it has not seen.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use tailmark_analysis::result::fit::{Fit, FitCheck, FitError, FitSplit, FittedParam};
use tailmark_core::{StepLimits, Warning, WarningCode, metric};
use tailmark_sim::{CostParam, FitMetadata, Profile};
use tailmark_stats::{MeanEstimate, Solution, Sorted, least_squares};
use tailmark_util::text::{percent, significant};

use crate::fit::Observation;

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
/// Predictions for other loads rest on these.
const MAIN_COSTS: [&str; 3] = ["step_ms", "prefill_us_per_token", "decode_us_per_seq"];
const LOOSE_FACTOR: f64 = 2.0;
const POOR_ERROR: f64 = 0.15;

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
        let damped = || (HUBER_THRESHOLD * (2.0 * off.abs() - HUBER_THRESHOLD)).sqrt().copysign(off);
        if off.abs() <= HUBER_THRESHOLD { off } else { damped() }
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
        let within_factor = error.map(|it| (2.0 * it).min(20.0).exp());
        FittedParam { key: param.key.into(), value: *(param.of)(&mut profile.clone()), within_factor }
    };
    let of_jitter = FittedParam { key: "run_jitter".into(), value: profile.run_jitter, within_factor: None };
    let costs = CostParam::ALL.iter().map(cost).chain([of_jitter]);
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

/// The preset, scaled to the quickest step and the quickest prefill that were seen. It errs fast, since a simulator that
/// is too slow falls behind and shows no slope.
fn first_guess(observations: &[Observation]) -> Profile {
    let min_of = |of: &dyn Fn(&Observation) -> Option<f64>| {
        observations.iter().filter_map(of).filter(|it| *it > 0.0).reduce(f64::min)
    };
    let mean = |it: &Observation, key| Some(it.measured(key)?.mean);
    let step = |it: &Observation| {
        let whole = || Some(mean(it, "e2e_p50_ms")? / it.plan.mean_tokens().1);
        ["itl_p50_ms", "tpot_p50_ms", "worst_gap_p50_ms"].iter().find_map(|key| mean(it, key)).or_else(whole)
    };
    // Behind a queue, TTFT is mostly waiting, and the rate of input is the nearer bound.
    let prefill = |it: &Observation| {
        let by_ttft = mean(it, "ttft_mean_ms").map(|millis| millis / it.plan.mean_tokens().0);
        by_ttft.into_iter().chain(mean(it, metric::INPUT_THROUGHPUT).map(|rate| 1e3 / rate)).reduce(f64::min)
    };
    let preset = Profile::default();
    let step_ms = min_of(&step).map_or(preset.step_ms, |step| 0.7 * step);
    let scale = step_ms / preset.step_ms;
    let prefill_us = min_of(&prefill).map_or(scale * preset.prefill_us_per_token, |millis| 700.0 * millis);
    Profile {
        step_ms,
        prefill_step_ms: 0.05 * step_ms,
        batch_step_ms: 0.02 * step_ms,
        prefill_us_per_token: prefill_us,
        decode_us_per_seq: prefill_us.min(100.0 * step_ms),
        context_ns_per_token: scale * preset.context_ns_per_token,
        attention_ns_per_pair: prefill_us * preset.attention_ns_per_pair / preset.prefill_us_per_token,
        ..preset
    }
}

/// Why a fit may not be trusted. The profile keeps these, and each prediction repeats them.
fn doubts<'a>(fit: &Fit, all: impl Iterator<Item = &'a Observation> + Clone, knows_noise: bool) -> Vec<String> {
    let assumed =
        Vec::from_iter(all.clone().flat_map(|it| it.settings.assumed.iter().copied()).collect::<BTreeSet<_>>());
    let servers = Vec::from_iter(all.clone().map(|it| it.server.as_str()).collect::<BTreeSet<_>>());
    let is_loose = |cost: &&FittedParam| cost.within_factor > Some(LOOSE_FACTOR) && MAIN_COSTS.contains(&&*cost.key);
    let loose: Vec<_> = fit.costs.iter().filter(is_loose).map(|cost| cost.key.as_str()).collect();
    let errors = fit.trials.iter().flat_map(|trial| trial.metrics.iter().map(move |it| (trial, it)));
    let worst =
        errors.max_by(|a, b| a.1.error.abs().total_cmp(&b.1.error.abs())).filter(|(_, it)| it.error.abs() > POOR_ERROR);
    let has = |role| fit.trials.iter().any(|trial| trial.role == role);
    let messages = [
        (servers.len() > 1)
            .then(|| format!("the results are of {}; a profile describes one", servers.join(" and of "))),
        (!knows_noise).then(|| {
            "no load had two runs, so the preset's noise is used and intervals are unreliable; fit on repeated \
             runs"
                .into()
        }),
        (!assumed.is_empty()).then(|| {
            format!(
                "the server did not show its {}, so the preset's are assumed; if one was a bottleneck, the costs \
             are wrong. Give them with --set",
                assumed.join(", ")
            )
        }),
        (!loose.is_empty()).then(|| {
            format!(
                "these loads do not determine {}, so predictions for other loads may be far off; add loads of other \
             lengths and concurrency, or fit with --url",
                loose.join(", ")
            )
        }),
        worst.map(|(trial, it)| {
            format!(
                "{} is off by {} on {}: the server was noisy or differs from the simulator; expect that error in \
             predictions",
                metric::label(&it.metric),
                percent(it.error.abs()),
                trial.load
            )
        }),
        match (has(FitSplit::HeldOutRuns), has(FitSplit::HeldOutLoad)) {
            (_, true) => None,
            (true, false) => Some("the fit was tested only on its own loads; --check FILE tests it on another".into()),
            (false, false) => {
                Some("no run was held out, so its error is unknown; --check FILE tests it on another load".into())
            }
        },
    ];
    let own: BTreeSet<_> = all.flat_map(|it| it.doubts.iter().cloned()).collect();
    messages.into_iter().flatten().chain(own).collect()
}
