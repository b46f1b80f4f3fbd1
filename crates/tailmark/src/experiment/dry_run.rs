//! What a study will do, and what that will take.

use std::collections::BTreeSet;

use tailmark_analysis::result::experiment::{ExperimentPlan, ScheduledRun};
use tailmark_core::{Nanos, Plan, RequestStream, UpperBound};

use super::{ExperimentConfig, schedule};
use crate::dry_run::forecast;

pub fn itinerary(study: &ExperimentConfig, boot_time: Nanos) -> ExperimentPlan {
    let (mut turns, mut shapes, mut boots) = (Vec::new(), BTreeSet::new(), 0);
    let (mut least_seconds, mut has_all_seconds) = (0.0, true);
    let (mut requests, mut least_token_cost, mut bounds) = (Some(0), 0.0, Vec::new());
    for stage in study.stages.iter().filter(|stage| stage.is_wanted) {
        let one_run =
            |plan: &Plan| forecast(&Plan { repeat: std::num::NonZeroU32::MIN, ..plan.clone() }, study.token_prices);
        let forecasts: Vec<_> =
            stage.jobs.iter().map(|job| Some(one_run(&job.plan)).filter(|_| !stage.is_command)).collect();
        for slot in schedule(stage, study.seed) {
            let (job, known) = (&stage.jobs[slot.job], forecasts[slot.job]);
            let arm = &study.arms[job.arm];
            turns.push(ScheduledRun { round: slot.round + 1, arm: arm.name.clone(), setting: job.setting.clone() });
            boots += usize::from(arm.shape.is_some());
            shapes.extend(arm.shape.as_ref().filter(|_| study.discard_first_boot));
            // The simulator takes no time worth telling.
            if job.plan.target.url.is_some() {
                let parts =
                    [RequestStream::Warmup, RequestStream::Main].map(|lane| known.and(job.plan.seconds_of(lane)));
                least_seconds += parts.iter().flatten().sum::<f64>() + job.plan.cooldown.secs();
                has_all_seconds &= !parts.contains(&None);
            }
            requests = requests.zip(known.and_then(|it| it.requests)).map(|(before, more)| before + more);
            bounds.push(known.and_then(|it| it.upper_bound(job.plan.images.is_some())));
            least_token_cost += known.and_then(|it| it.cost).unwrap_or(0.0);
        }
    }
    boots += shapes.len();
    least_seconds += boots as f64 * boot_time.secs();
    let costs = [
        study.price_per_hour.map(|price| price * least_seconds / 3600.0),
        study.token_prices.map(|_| least_token_cost),
    ];
    let least_cost = costs.into_iter().flatten().reduce(|a, b| a + b);
    let has_all_costs = (has_all_seconds || costs[0].is_none()) && (requests.is_some() || costs[1].is_none());
    ExperimentPlan {
        schedule: turns,
        boots,
        boot_time,
        requests,
        least_duration_s: least_seconds,
        duration_s: has_all_seconds.then_some(least_seconds),
        least_cost,
        cost: least_cost.filter(|_| has_all_costs),
        upper_bound: UpperBound::sum(bounds),
    }
}
