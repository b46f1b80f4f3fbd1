//! What a search's steps add up to.

use tailmark_core::metric::{self, Stat};
use tailmark_core::{StopReason, Warning, WarningCode};
use tailmark_util::text::{counted, grouped};

use super::search::{SearchState, is_firm_miss, size};
use crate::result::SloCheck;
use crate::result::capacity::{
    Capacity, CapacityResult, LimitingFactor, ReplicaEstimate, SearchEnd, SearchStep, StepPhase, StepVerdict,
};

/// A limit with less room than this at the capacity is the one that binds, whatever missed further up.
const TIGHT: f64 = 1.4;
/// The requests of a window that must lie beyond a percentile.
const MIN_IN_TAIL: f64 = 10.0;

/// Sets the capacity, and the warnings that go with it.
pub fn conclude(search: &mut CapacityResult) {
    let is_own = |code| matches!(code, WarningCode::Unconfirmed | WarningCode::FewSamples);
    search.series.warnings.retain(|warning| !is_own(warning.code));
    search.capacity = capacity(search);
    let Some(capacity) = &search.capacity else { return };
    let warnings = [unconfirmed(search, capacity), thin(search, capacity)];
    search.series.warnings.extend(warnings.into_iter().flatten());
}

/// The whole windows of the highest load that passed, and is under all that missed. Windows of the search that
/// missed under the estimate were noise.
fn supporting_steps(search: &CapacityResult) -> Vec<(usize, &SearchStep)> {
    let of = |phase| (1..).zip(&search.steps).filter(move |(_, step)| step.phase == phase);
    let estimate = SearchState::of(search).estimate().map_or(0.0, |estimate| estimate.rate);
    let bounds =
        |step: &SearchStep| if step.phase == StepPhase::Search { size(step).max(estimate) } else { size(step) };
    let passes_of = |phase| {
        let misses = of(phase).chain(of(StepPhase::Confirm)).filter(|(_, step)| is_firm_miss(step, &search.steps));
        let bound = misses.map(|(_, step)| bounds(step)).fold(f64::INFINITY, f64::min);
        let passes = of(phase).filter(move |(_, step)| step.ruling == StepVerdict::Met && size(step) < bound);
        let best = passes.clone().map(|(_, step)| size(step)).fold(0.0, f64::max);
        Some(passes.filter(|(_, step)| size(step) == best).collect::<Vec<_>>()).filter(|steps| !steps.is_empty())
    };
    passes_of(StepPhase::Confirm).or_else(|| passes_of(StepPhase::Search)).unwrap_or_default()
}

fn capacity(search: &CapacityResult) -> Option<Capacity> {
    let (windows, steps): (Vec<_>, Vec<_>) = supporting_steps(search).into_iter().unzip();
    let first =
        steps.first().filter(|_| !matches!(search.ending, Some(SearchEnd::NothingMeets | SearchEnd::Errors)))?;
    let runs = steps.iter().map(|step| step.run.clone()).collect();
    let mut held = search.series.part(first.level().over(&search.series.plan), runs);
    crate::conclude(&mut held);
    let confirmed = first.phase == StepPhase::Confirm && steps.len() as u32 >= search.recipe.confirm_repeats;
    let short = search.steps.iter().filter(|step| step.phase == StepPhase::Search && step.ruling == StepVerdict::Met);
    let short_window_level = short.map(size).reduce(f64::max).filter(|_| confirmed);
    let worst = |place: usize| {
        let checks = steps.iter().filter_map(|step| step.run.slo.get(place));
        checks.reduce(|a, b| if b.value_ms > a.value_ms { b } else { a }).cloned()
    };
    let limits: Vec<_> = (0..search.series.plan.slo.0.len()).filter_map(worst).collect();
    let goodput = held.summary.get(metric::GOODPUT);
    let completions = held.summary.get(metric::REQUEST_RATE).filter(|_| first.concurrency.is_some());
    Some(Capacity {
        rate: completions.map_or(first.rate, |it| it.mean),
        concurrency: first.concurrency,
        confirmed,
        goodput_tok_s: goodput.map(|it| it.mean),
        goodput_low: goodput.and_then(|it| it.low),
        goodput_high: goodput.and_then(|it| it.high),
        windows,
        binding: binding(search, size(first), &limits),
        limits,
        overstated: short_window_level.map(|short| short / size(first) - 1.0),
        short_window_level,
        summary: held.summary,
    })
}

fn binding(search: &CapacityResult, held: f64, limits: &[SloCheck]) -> Option<LimitingFactor> {
    let misses = search.steps.iter().filter(|step| step.phase != StepPhase::Alone && is_firm_miss(step, &search.steps));
    let nearest = misses.filter(|step| size(step) > held).min_by(|a, b| size(a).total_cmp(&size(b)))?;
    let rooms = limits.iter().filter_map(|check| Some((check.limit_ms / check.value_ms?, &check.metric)));
    let tightest = rooms.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(room, _)| *room < TIGHT);
    // A limit can be tight at every load, so a near miss knows better.
    match tightest.filter(|_| size(nearest) > TIGHT * held) {
        Some((_, metric)) => Some(LimitingFactor::Limit(metric.clone())),
        None => nearest.binding.clone(),
    }
}

fn unconfirmed(search: &CapacityResult, capacity: &Capacity) -> Option<Warning> {
    let advice = match search.ending {
        Some(SearchEnd::ClientBound) => "give tailmark cores of its own or another machine",
        Some(_) => "give the same command with --resume in place of --quick to confirm it",
        None if search.series.stopped == Some(StopReason::CorpusSpent) => {
            "begin again with a larger corpus, or shorter windows"
        }
        None => "give the same command with --resume to go on",
    };
    let message = format!("this capacity is unconfirmed, and short windows overstate what holds; {advice}");
    (!capacity.confirmed).then(|| Warning::new(WarningCode::Unconfirmed, message))
}

fn thin(search: &CapacityResult, capacity: &Capacity) -> Option<Warning> {
    let requests = capacity.summary.get(metric::REQUESTS)?.mean.round() as u64;
    let needs = search.series.plan.slo.0.iter().filter_map(|limit| match limit.metric.stat {
        Stat::Percentile(rank) if limit.metric.latency != metric::Latency::Itl => {
            Some(((100.0 * MIN_IN_TAIL / (100.0 - rank)).round() as u64, limit.metric.key()))
        }
        _ => None,
    });
    let (needed, key) = needs.max().filter(|(needed, _)| requests < *needed)?;
    let (requests, needed, label) = (counted(requests, "request"), grouped(needed), metric::label(&key));
    let message = format!(
        "this capacity rests on windows of {requests}, and it takes about {needed} to pin {label}, so a longer run at \
         it may miss; give it longer windows"
    );
    Some(Warning::new(WarningCode::FewSamples, message).about([key]))
}

/// The replicas that carry `target`, each with `headroom` of its capacity free.
pub fn fleet(search: &CapacityResult, target: f64, headroom: f64) -> Option<ReplicaEstimate> {
    let measured = search.series.plan.target.replicas.len().max(1) as f64;
    let each = search.capacity.as_ref()?.level().size() / measured * (1.0 - headroom);
    // Rounding must not add a replica to a target that just fits.
    Some(ReplicaEstimate { target, headroom, replicas: (target / each - 1e-9).ceil().max(1.0) as u64 })
}
