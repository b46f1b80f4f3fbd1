//! What an experiment will do, and what that will take.

use std::collections::BTreeSet;

use tailmark_analysis::result::eval::EvalPower;
use tailmark_analysis::result::experiment::{ExperimentPlan, ScheduleCut, ScheduledRun};
use tailmark_analysis::result::prediction::SimPrediction;
use tailmark_core::{Nanos, Plan, RequestStream, UpperBound, Warning};

use super::config::{ExperimentConfig, StageKind};
use super::order::schedule;
use crate::dry_run::forecast;

/// All that is known of an experiment before anything is started.
#[derive(Clone, Debug)]
pub struct ExperimentDryRun {
    /// Its schedule, time and cost.
    pub plan: ExperimentPlan,
    /// How small a drop each eval can resolve, with the name of its stage.
    pub eval_power: Vec<(String, EvalPower)>,
    /// The simulated results that are preregistered.
    pub predictions: Vec<SimPrediction>,
    /// Of its loads and those results.
    pub warnings: Vec<Warning>,
}

/// The schedule, time and cost, where each server start takes `start_time`.
pub(super) fn plan(config: &ExperimentConfig, start_time: Nanos) -> ExperimentPlan {
    let (mut turns, mut shapes, mut starts) = (Vec::new(), BTreeSet::new(), 0);
    let (mut min_seconds, mut has_all_seconds) = (0.0, true);
    let (mut requests, mut min_token_cost, mut bounds) = (Some(0), 0.0, Vec::new());
    let by_cost = config.max_cost.zip(config.price_per_hour).map(|(max, price)| 3600.0 * max / price);
    let limit_s = config.max_time.map(Nanos::secs).into_iter().chain(by_cost).fold(f64::INFINITY, f64::min);
    let mut cut = None;
    for stage in config.stages.iter().filter(|stage| stage.is_selected) {
        let one_run =
            |plan: &Plan| forecast(&Plan { repeat: std::num::NonZeroU32::MIN, ..plan.clone() }, config.token_prices);
        let longest: Vec<_> = stage.jobs.iter().map(|job| job.plan.longest()).collect();
        let forecasts: Vec<_> =
            longest.iter().map(|plan| (stage.kind == StageKind::Runs).then(|| one_run(plan))).collect();
        let mut begun = Vec::new();
        for slot in schedule(stage, config.seed) {
            let (job, mut known, mut pilot) = (&stage.jobs[slot.job], forecasts[slot.job], Nanos::ZERO);
            // The first run of a load may follow a pilot.
            if !begun.contains(&&job.setting) {
                (known, pilot) = (known.map(|_| one_run(&job.plan)), job.plan.pilot_time());
                begun.push(&job.setting);
            }
            let arm = config.arm(job);
            turns.push(ScheduledRun { round: slot.round + 1, arm: arm.name.clone(), setting: job.setting.clone() });
            starts += usize::from(arm.shape.is_some());
            shapes.extend(arm.shape.as_ref().filter(|_| config.discard_first_start));
            // The simulator takes next to no time.
            if job.plan.target.url.is_some() {
                let parts = [RequestStream::Warmup, RequestStream::Main]
                    .map(|stream| known.and(longest[slot.job].seconds_of(stream)));
                min_seconds += parts.iter().flatten().sum::<f64>() + (job.plan.cooldown + pilot).secs();
                has_all_seconds &= !parts.contains(&None);
            }
            if min_seconds + (starts + shapes.len()) as f64 * start_time.secs() > limit_s {
                cut.get_or_insert(ScheduleCut { limit_s, runs: turns.len() - 1 });
            }
            requests = requests.zip(known.and_then(|it| it.requests)).map(|(before, more)| before + more);
            bounds.push(known.and_then(|it| it.upper_bound(job.plan.images.is_some())));
            min_token_cost += known.and_then(|it| it.cost).unwrap_or(0.0);
        }
    }
    starts += shapes.len();
    min_seconds += starts as f64 * start_time.secs();
    let costs =
        [config.price_per_hour.map(|price| price * min_seconds / 3600.0), config.token_prices.map(|_| min_token_cost)];
    let least_cost = costs.into_iter().flatten().reduce(|a, b| a + b);
    let has_all_costs = (has_all_seconds || costs[0].is_none()) && (requests.is_some() || costs[1].is_none());
    ExperimentPlan {
        schedule: turns,
        boots: starts,
        boot_time: start_time,
        requests,
        least_duration_s: min_seconds,
        duration_s: has_all_seconds.then_some(min_seconds),
        least_cost,
        cost: least_cost.filter(|_| has_all_costs),
        upper_bound: UpperBound::sum(bounds),
        cut,
    }
}
