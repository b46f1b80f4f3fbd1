//! The Pareto front of cost against latency, the best settings, and where the default stands.

use tailmark_stats::{ConservativeDifference, MeanEstimate};

use super::{MARGIN, logs};
use crate::result::sim_sweep::{DefaultStatus, DefaultVsBest, GridPoint, RelativeDiff, SimSweep, Status};

const SHORTLIST: usize = 3;
/// One sample of traffic, and the windows that place its crossing, may favour a setting by up to this share.
const CAPACITY_NOISE: f64 = 0.06;

#[derive(Clone, Copy)]
struct Candidate {
    place: usize,
    cost: f64,
    latency: f64,
}

/// The quickest first. Of settings with the same metrics, only the one nearest to the default.
fn candidates(sweep: &SimSweep, status: Status) -> Vec<Candidate> {
    let candidate = |place: usize| {
        let (cost, latency) = sweep.point(&sweep.settings[place]).filter(|_| sweep.settings[place].status == status)?;
        Some(Candidate { place, cost, latency })
    };
    let changes = |it: &Candidate| sweep.settings[it.place].changes_from(&sweep.settings[0]).count();
    let mut all: Vec<_> = (0..sweep.settings.len()).filter_map(candidate).collect();
    all.sort_by(|a, b| {
        a.latency.total_cmp(&b.latency).then(a.cost.total_cmp(&b.cost)).then(changes(a).cmp(&changes(b)))
    });
    all.dedup_by_key(|it| (it.cost, it.latency));
    all
}

/// A slower setting earns its place by saving more than the margin: under an open load that all keep up with, costs
/// differ only by where the window's edges fall.
fn front(candidates: &[Candidate]) -> Vec<usize> {
    let (mut front, mut cheapest) = (Vec::new(), f64::INFINITY);
    for candidate in candidates {
        if candidate.cost < (1.0 - MARGIN) * cheapest {
            front.push(candidate.place);
            cheapest = candidate.cost;
        }
    }
    front
}

pub(super) fn front_and_best(sweep: &SimSweep) -> (Vec<usize>, Option<usize>) {
    let feasible = front(&candidates(sweep, Status::Feasible));
    match feasible.last().copied() {
        None => (front(&candidates(sweep, Status::MissesSlo)), None),
        cheapest => (feasible, by_capacity(sweep).first().copied().or(cheapest)),
    }
}

/// The feasible settings, the one with the most capacity first. Of equals, only the one nearest to the default. Empty
/// without an SLO.
fn by_capacity(sweep: &SimSweep) -> Vec<usize> {
    let feasible = sweep.settings.iter().enumerate().filter(|(_, it)| it.status == Status::Feasible);
    let rank =
        |(place, it): (usize, &GridPoint)| Some((it.capacity?, it.changes_from(&sweep.settings[0]).count(), place));
    let mut all: Vec<_> = feasible.filter_map(rank).filter(|(capacity, ..)| *capacity > 0.0).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    all.dedup_by_key(|it| it.0);
    all.into_iter().map(|(.., place)| place).collect()
}

/// The best, then the best of the rest, and so on.
pub(super) fn shortlist(sweep: &SimSweep) -> Vec<usize> {
    let mut left = candidates(sweep, Status::Feasible);
    let next = || {
        let best = *front(&left).last()?;
        left.retain(|it| it.place != best);
        Some(best)
    };
    let ranked = by_capacity(sweep);
    let by_cost = std::iter::from_fn(next).take(if ranked.is_empty() { usize::MAX } else { 0 });
    ranked.into_iter().chain(by_cost).filter(|place| *place != 0).take(SHORTLIST).collect()
}

fn is_gain(gap: &RelativeDiff) -> bool {
    gap.delta < -MARGIN
}

pub fn is_sure_gain(gap: &RelativeDiff) -> bool {
    is_gain(gap) && gap.high.is_some_and(|high| high < 0.0)
}

/// The simulator gives every setting the same jitter, which real servers won't have, so runs of one trace are not paired.
/// Runs that each draw their own traffic are, and the profile's jitter is added back.
pub(super) fn default_against(sweep: &SimSweep, best: usize) -> DefaultVsBest {
    let (default, rivals) = (&sweep.settings[0], sweep.settings.iter().skip(1).filter(|it| it.is_sound()).count());
    // Any rival could have come out best, on either metric.
    let confidence = 1.0 - 0.05 / (2 * rivals.max(1)) as f64;
    let jitter = super::run_jitter(&sweep.environment);
    let gap = |key: &String| {
        let (before, after) = (logs(default, key), logs(&sweep.settings[best], key));
        let contrast = if sweep.plan.draws_each_run() {
            let differences: Vec<_> = before.iter().zip(&after).map(|(before, after)| after - before).collect();
            let error = jitter * (2.0 / differences.len() as f64).sqrt();
            ConservativeDifference::paired(MeanEstimate::of(&differences)?).widened(error, f64::INFINITY)
        } else {
            ConservativeDifference::of(MeanEstimate::of(&before)?, MeanEstimate::of(&after)?)
        };
        let (low, high) = contrast.interval(confidence).map(|it| (it.low.exp_m1(), it.high.exp_m1())).unzip();
        let [low, high] = [low, high].map(|end| end.filter(|end| end.is_finite()));
        Some(RelativeDiff { metric: key.clone(), delta: contrast.estimate.exp_m1(), low, high })
    };
    let is_comparable = best != 0 && default.is_sound();
    let gaps: Vec<_> = [&sweep.cost, &sweep.latency].into_iter().filter(|_| is_comparable).filter_map(gap).collect();
    let capacities = sweep.settings[best].capacity.zip(default.capacity.filter(|capacity| *capacity > 0.0));
    let capacity_gain = capacities.map(|(best, default)| best / default - 1.0);
    let status = match () {
        () if default.status != Status::Feasible => DefaultStatus::Infeasible,
        () if capacity_gain.is_some_and(|gain| gain <= MARGIN) => DefaultStatus::AsGood,
        () if capacity_gain.is_some_and(|gain| gain <= CAPACITY_NOISE) => DefaultStatus::WithinLuck,
        () if capacity_gain.is_some() => DefaultStatus::Behind,
        () if !gaps.iter().any(is_gain) => DefaultStatus::AsGood,
        () if default.runs.len() < 2 => DefaultStatus::Untested,
        () if gaps.iter().any(is_sure_gain) => DefaultStatus::Behind,
        () => DefaultStatus::WithinLuck,
    };
    DefaultVsBest { standing: status, gaps, capacity_gain }
}
