//! What a search's steps add up to.

use std::collections::BTreeMap;

use tailmark_core::metric::{self, LatencyMetric, Stat};
use tailmark_core::{Plan, StopReason, Warning, WarningCode};
use tailmark_util::text::{counted, grouped, significant};

use super::estimate::stretch_error;
use super::posterior::Estimate;
use super::search::{SearchState, is_firm_miss, size};
use crate::result::capacity::{
    Capacity, CapacityResult, LimitingFactor, ReplicaEstimate, SearchEnd, SearchStep, StepPhase, StepVerdict,
};
use crate::result::{LoadAxis, SloCheck, Summary};

/// A limit with less room than this at the capacity is the one that binds, whatever missed further up.
const TIGHT: f64 = 1.4;
/// The requests of a window that must lie beyond a percentile.
const MIN_IN_TAIL: f64 = 10.0;
/// An interval is worth a warning where it is this many times as wide as was asked.
const TOO_WIDE: f64 = 1.5;

/// Sets the capacity, and the warnings that go with it.
pub fn conclude(search: &mut CapacityResult) {
    let is_own = |code| matches!(code, WarningCode::Unconfirmed | WarningCode::FewSamples);
    search.series.warnings.retain(|warning| !is_own(warning.code));
    search.capacity = capacity(search);
    let Some(capacity) = &search.capacity else { return };
    let few_samples =
        search.recipe.precision.map_or_else(|| thin(search, capacity), |asked| wide(search, capacity, asked));
    let warnings = [unconfirmed(search, capacity), few_samples];
    search.series.warnings.extend(warnings.into_iter().flatten());
}

/// The windows that stand for the capacity. Those that confirmed it, if any did. Else the passing ones nearest to the
/// safe load, or without an estimate the highest under every miss.
fn supporting_steps(search: &CapacityResult, estimate: Option<Estimate>) -> Vec<(usize, &SearchStep)> {
    let of = |phase| (1..).zip(&search.steps).filter(move |(_, step)| step.phase == phase);
    let passes_of = |phase, ruling| {
        let target = estimate.filter(|_| phase == StepPhase::Search && search.recipe.by == LoadAxis::Rate);
        let misses = of(phase).chain(of(StepPhase::Confirm)).filter(|(_, step)| is_firm_miss(step, &search.steps));
        let bound = misses.filter(|_| target.is_none()).map(|(_, step)| size(step)).fold(f64::INFINITY, f64::min);
        let passes = of(phase).filter(move |(_, step)| step.ruling == ruling && size(step) < bound);
        let distance = |size: &f64| target.map_or(-size, |it| (size / it.safe()).ln().abs());
        let best = passes.clone().map(|(_, step)| size(step)).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        Some(passes.filter(|(_, step)| size(step) == best).collect::<Vec<_>>())
    };
    let whole =
        passes_of(StepPhase::Confirm, StepVerdict::Met).or_else(|| passes_of(StepPhase::Search, StepVerdict::Met));
    whole.or_else(|| estimate.and(passes_of(StepPhase::Search, StepVerdict::Ample))).unwrap_or_default()
}

/// `None` unless the server's own limit was reached.
fn bounded_estimate(search: &CapacityResult) -> Option<Estimate> {
    let has_missed = || search.steps.iter().any(|step| is_firm_miss(step, &search.steps));
    SearchState::of(search).estimate().filter(|_| search.ending.map_or_else(has_missed, |end| end == SearchEnd::Found))
}

/// The load to plan on, where `held` is one of the windows that stand for it.
fn safe_size(search: &CapacityResult, held: &SearchStep, estimate: Option<Estimate>) -> f64 {
    let Some(estimate) = estimate else { return size(held) };
    let safe = significant(estimate.safe(), 3);
    match held.phase {
        _ if search.recipe.by == LoadAxis::Concurrency => size(held),
        StepPhase::Confirm if search.recipe.precision.is_none() => size(held),
        StepPhase::Confirm => safe.min(size(held)),
        StepPhase::Search | StepPhase::Alone => {
            let misses =
                search.steps.iter().filter(|it| it.phase == StepPhase::Confirm && it.ruling == StepVerdict::Missed);
            misses.map(size).fold(safe.min(search.recipe.most), f64::min)
        }
    }
}

/// Moves goodput and the costs of GPU time from the requests that some windows happened to have, to `rate` of them.
fn scale_to(summary: &mut BTreeMap<String, Summary>, rate: f64, plan: &Plan) {
    let mean = |key: &str| summary.get(key).map(|it| it.mean).filter(|mean| *mean > 0.0);
    let of_requests = mean(metric::REQUEST_RATE).map(|served| rate / served);
    let of_tokens = mean(metric::OUTPUT_TOKENS).zip(mean(metric::REQUESTS)).zip(mean(metric::THROUGHPUT));
    let of_tokens = of_tokens.map(|((tokens, requests), throughput)| rate * tokens / requests / throughput);
    let cost = |factor: Option<f64>| factor.filter(|_| plan.telemetry.token_prices.is_none()).map(f64::recip);
    let factors = [
        (metric::GOODPUT, of_tokens),
        (metric::COST_PER_MTOK, cost(of_tokens)),
        (metric::COST_PER_1K_REQUESTS, cost(of_requests)),
    ];
    for (key, factor) in factors {
        let Some((it, factor)) = summary.get_mut(key).zip(factor) else { continue };
        it.mean *= factor;
        [&mut it.stdev, &mut it.low, &mut it.high].into_iter().flatten().for_each(|value| *value *= factor);
    }
}

fn capacity(search: &CapacityResult) -> Option<Capacity> {
    let (plan, estimate) = (&search.series.plan, bounded_estimate(search));
    let (windows, steps): (Vec<_>, Vec<_>) = supporting_steps(search, estimate).into_iter().unzip();
    let first =
        steps.first().filter(|_| !matches!(search.ending, Some(SearchEnd::NothingMeets | SearchEnd::Errors)))?;
    let safe = safe_size(search, first, estimate);
    let runs = steps.iter().map(|step| step.run.clone()).collect();
    let mut held = search.series.part(first.level().over(plan), runs);
    crate::conclude(&mut held);
    let mut summary = held.summary;
    if first.concurrency.is_none() {
        scale_to(&mut summary, safe * plan.mean_turns(), plan);
    }
    let confirmed = first.phase == StepPhase::Confirm && steps.len() as u32 >= search.recipe.confirm_repeats;
    let short = search.steps.iter().filter(|step| step.phase == StepPhase::Search && step.ruling == StepVerdict::Met);
    let short_window_level = short.map(size).reduce(f64::max).filter(|_| confirmed);
    let worst = |place: usize| {
        let checks = steps.iter().filter_map(|step| step.run.slo.get(place));
        checks.reduce(|a, b| if b.value_ms > a.value_ms { b } else { a }).cloned()
    };
    let limits: Vec<_> = (0..plan.slo.0.len()).filter_map(worst).collect();
    let goodput = summary.get(metric::GOODPUT);
    let completions = summary.get(metric::REQUEST_RATE).filter(|_| first.concurrency.is_some());
    let [low, high] = estimate.map_or([None; 2], |it| it.interval().map(Some));
    Some(Capacity {
        rate: completions.map_or(safe, |it| it.mean),
        concurrency: first.concurrency,
        speed: plan.shape.replay_speed().and(plan.shape.rate()).map(|recorded| safe / recorded),
        estimate: estimate.map(|it| it.load),
        low,
        high,
        confirmed,
        goodput_tok_s: goodput.map(|it| it.mean),
        goodput_low: goodput.and_then(|it| it.low),
        goodput_high: goodput.and_then(|it| it.high),
        windows,
        binding: binding(search, safe, &limits).map(|factor| of_the_slo(factor, plan)),
        limits,
        overstated: short_window_level.map(|short| short / safe - 1.0),
        short_window_level,
        summary,
    })
}

fn binding(search: &CapacityResult, held: f64, limits: &[SloCheck]) -> Option<LimitingFactor> {
    let misses = search.steps.iter().filter(|step| step.phase != StepPhase::Alone && is_firm_miss(step, &search.steps));
    // A limit that is reached before the server's throughput also shows as a backlog, further up.
    let is_of_limit = |step: &&SearchStep| step.served.is_none() && size(step) <= TIGHT * held;
    let (misses, lower) =
        (misses.filter(|step| size(step) > held), |a: &&SearchStep, b: &&SearchStep| size(a).total_cmp(&size(b)));
    let nearest = misses.clone().filter(is_of_limit).min_by(lower).or_else(|| misses.min_by(lower));
    let Some(nearest) = nearest else {
        return bounded_estimate(search).and(SearchState::of(search).highest_pass()?.binding.clone());
    };
    let rooms = limits.iter().filter_map(|check| Some((check.limit_ms / check.value_ms?, &check.metric)));
    let tightest = rooms.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(room, _)| *room < TIGHT);
    // A limit can be tight at every load, so a near miss knows better.
    match tightest.filter(|_| size(nearest) > TIGHT * held) {
        Some((_, metric)) => Some(LimitingFactor::Limit(metric.clone())),
        None => nearest.binding.clone(),
    }
}

/// A stretch of a corpus is judged at another percentile than the SLO's.
fn of_the_slo(factor: LimitingFactor, plan: &Plan) -> LimitingFactor {
    let LimitingFactor::Limit(key) = &factor else { return factor };
    let (own, metrics) = (key.parse::<LatencyMetric>().ok(), plan.slo.0.iter().map(|limit| limit.metric));
    let alike = metrics.filter(|metric| Some(metric.latency) == own.map(|it| it.latency));
    alike.min_by_key(|metric| Some(*metric) != own).map_or(factor.clone(), |it| LimitingFactor::Limit(it.key()))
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
    let message =
        format!("this capacity is unconfirmed: short windows can miss trouble that builds over minutes; {advice}");
    (!capacity.confirmed).then(|| Warning::new(WarningCode::Unconfirmed, message))
}

fn wide(search: &CapacityResult, capacity: &Capacity, asked: f64) -> Option<Warning> {
    let reached = (capacity.high? / capacity.low?).ln() / 2.0;
    let advice = match stretch_error(&search.series.plan, &search.steps) > 0.0 {
        true => "only the corpus's busiest stretch was sent, and --replay sends all of it",
        false => "a smaller --precision allows more time",
    };
    let message = format!(
        "the maximum load is known only to ±{:.0}%, and the load to plan on allows for that; {advice}",
        100.0 * reached
    );
    let is_wide = capacity.confirmed
        && reached > TOO_WIDE * asked
        && capacity.high? - capacity.low? > 2.0 * f64::from(capacity.concurrency.is_some());
    is_wide.then(|| Warning::new(WarningCode::FewSamples, message))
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
