//! One capacity against another.
//!
//! Each search's estimate and its error come from its own windows. The variance between starts of a server is assumed.

use std::collections::BTreeMap;

use tailmark_core::metric::{self, Direction};
use tailmark_core::{GateCheck, GateOutcome, Sign, Threshold, Warning, WarningCode};
use tailmark_stats::{Difference, GateDecision, Worsening};
use tailmark_util::text::{printable, signed_percent};
use tailmark_util::{ParseError, bail};

use super::options::{LEVEL, MetricThreshold};
use super::{assemble, gate, restart};
use crate::RunSet;
use crate::capacity::{Estimate, estimate};
use crate::gate::explain;
use crate::result::capacity::{CAPACITY, CapacityResult, SearchEnd};
use crate::result::{Comparison, MetricChange, Verdict};
use crate::statistic::tail_share;

/// A window's share inside the SLO varies by about the share that may be outside, up to this.
const MAX_SHARE_ERROR: f64 = 0.1;
/// Those that follow from the capacity, and so share its error.
const METRICS: [&str; 4] = [CAPACITY, metric::GOODPUT, metric::COST_PER_MTOK, metric::COST_PER_1K_REQUESTS];

impl MetricThreshold {
    /// For a comparison of capacities, which has only the metrics that follow from the load that was found.
    pub fn for_capacity(limit: &Threshold) -> Result<Self, ParseError> {
        let (name, share, sign) = match limit {
            Threshold::Cap { metric, max } => return Ok(Self::Cap { key: metric, max: *max }),
            Threshold::Change { metric, share, sign } => (metric, *share, *sign),
            Threshold::Points { .. } => bail!("a limit in points is for `eval` and `drift`"),
        };
        let key = METRICS.into_iter().find(|key| key == name || metric::key_of(name).is_some_and(|it| it == *key));
        let Some(key) = key else {
            bail!(
                "two capacities are at different loads, so {} can't be compared; gate capacity, goodput, \
                 cost_per_mtok or errors, as in capacity:-15%",
                printable(name, 60)
            );
        };
        match (is_gain(key), sign) {
            (true, Some(Sign::Plus)) => bail!("more {name} is better, so its limit is a fall"),
            (false, Some(Sign::Minus)) => bail!("less {name} is better, so its limit is a rise"),
            (true, _) if share >= 1.0 => bail!("{name} can't fall by 100% or more"),
            (falls, _) => Ok(Self::Change { key: key.into(), limit: if falls { -share } else { share } }),
        }
    }
}

fn is_gain(key: &str) -> bool {
    metric::direction(key) != Some(Direction::Lower)
}

/// `None` unless the search found the server's limit and confirmed a load under it.
fn confirmed_estimate(search: &CapacityResult) -> Option<Estimate> {
    let capacity = search.capacity.as_ref().filter(|it| it.confirmed && search.ending == Some(SearchEnd::Found))?;
    let found = estimate(&search.series.plan, &search.steps)?;
    // A stored search without an estimate has only passes and misses. In simulation they overstate a rate by this much.
    let has_only_verdicts = capacity.estimate.is_none() && capacity.concurrency.is_none();
    Some(if has_only_verdicts { Estimate { load: found.load / found.error.exp(), ..found } } else { found })
}

/// At the estimate, if there is one. The loads to plan on have margins that differ, which would pass for a change.
fn value_of(search: &CapacityResult, estimate: Option<Estimate>, key: &str) -> Option<f64> {
    let capacity = search.capacity.as_ref()?;
    // A price by the token does not move with the load.
    let estimate = estimate.filter(|_| is_gain(key) || search.series.plan.telemetry.token_prices.is_none());
    let safe = capacity.level().size();
    let factor = estimate.map_or(1.0, |it| it.load / safe);
    let value = if key == CAPACITY { safe } else { capacity.summary.get(key)?.mean };
    (value > 0.0).then(|| if is_gain(key) { value * factor } else { value / factor })
}

/// What the confirming windows add to the error of a metric that follows from the capacity: their replies' lengths
/// are a sample, and so is their share inside the SLO.
fn window_error(search: &CapacityResult, key: &str) -> f64 {
    let requests = search.capacity.as_ref().and_then(|it| it.summary.get(metric::REQUESTS));
    let of_lengths = requests.map_or(0.0, |it| (it.mean * it.n as f64).max(1.0).sqrt().recip());
    let tails = search.series.plan.slo.0.iter().map(|limit| tail_share(limit.metric.stat));
    match key {
        CAPACITY => 0.0,
        metric::GOODPUT => of_lengths.hypot(tails.fold(0.0, f64::max).min(MAX_SHARE_ERROR)),
        _ => of_lengths,
    }
}

fn set(name: &str, search: &CapacityResult) -> RunSet {
    let windows = search.capacity.iter().flat_map(|capacity| &capacity.windows);
    let runs = windows.filter_map(|number| Some(search.steps.get(number.checked_sub(1)?)?.run.clone())).collect();
    RunSet::of(name, &search.series.part(search.series.plan.clone(), runs))
}

/// Each with its name.
pub fn compare(
    baseline: (&str, &CapacityResult),
    current: (&str, &CapacityResult),
    margin: f64,
    restart_noise: f64,
    gate: &[MetricThreshold],
) -> Comparison {
    let sets = [baseline, current].map(|(name, search)| set(name, search));
    let restart_error = restart::assumed_error([&sets[0], &sets[1]], restart_noise);
    let estimates = confirmed_estimate(baseline.1).zip(confirmed_estimate(current.1));
    let error = estimates.map(|(a, b)| a.error.hypot(b.error).hypot(restart_error));
    let difference = |key: &str| {
        let (of_baseline, of_current) = estimates.unzip();
        let both = [(baseline.1, of_baseline), (current.1, of_current)];
        let [before, after] = both.map(|(search, estimate)| value_of(search, estimate, key));
        let (before, after) = before.zip(after)?;
        let test = |standard_error| Difference { estimate: (after / before).ln(), standard_error, freedom: f64::MAX };
        let of_windows = window_error(baseline.1, key).hypot(window_error(current.1, key));
        Some((before, after, error.map(|error| test(error.hypot(of_windows)))))
    };
    let change = |key: &str| Some((key.to_string(), change(key, difference(key)?, margin)));
    let metrics: BTreeMap<_, _> = METRICS.into_iter().filter_map(change).collect();
    let check = |gated: &MetricThreshold| {
        let (key, limit) = match gated {
            MetricThreshold::Cap { key, max } => return gate::cap(&sets[1], key, *max),
            MetricThreshold::Change { key, limit } => (key, *limit),
        };
        let (outcome, reason) = match (current.1.ending, difference(key)) {
            (Some(SearchEnd::NothingMeets), _) => (GateOutcome::Fail, "no load meets the SLO".into()),
            (Some(SearchEnd::Errors), _) => (GateOutcome::Fail, "requests fail at any load".into()),
            (_, Some((.., Some(difference)))) => judge(difference, limit),
            (_, Some(_)) => (GateOutcome::Inconclusive, "only two confirmed capacities can be judged".into()),
            (_, None) => (GateOutcome::Inconclusive, "the baseline or the candidate lacks this metric".into()),
        };
        GateCheck::new(key, Some(limit), outcome, reason)
    };
    let gate_checks: Vec<_> = gate.iter().map(check).collect();
    let mut warnings: Vec<_> = [baseline, current].into_iter().filter_map(doubt).collect();
    let restart_noise = (restart_error > 0.0 && error.is_some()).then_some(restart_noise);
    warnings.extend(restart_noise.map(restart::assumption));
    Comparison { restart_noise, warnings, ..assemble(sets.each_ref(), metrics, gate_checks, true) }
}

fn change(key: &str, (baseline, current, difference): (f64, f64, Option<Difference>), margin: f64) -> MetricChange {
    let bounds = difference.map(|it| it.interval(1.0 - LEVEL).map(f64::exp_m1));
    // The metrics are one fact in several units, so there is nothing to correct for.
    let significant = difference.is_some_and(|it| it.p_two_sided() < LEVEL);
    let verdict = Verdict::of(bounds, margin, significant, (current > baseline) == is_gain(key));
    MetricChange { significant, verdict, ..MetricChange::new([baseline, current], current / baseline - 1.0, bounds) }
}

fn judge(difference: Difference, limit: f64) -> (GateOutcome, String) {
    let (sign, limit) = (limit.signum(), limit.ln_1p().abs());
    let worse = Difference { estimate: sign * difference.estimate, ..difference };
    let bound = Some(worse.interval(1.0 - 2.0 * LEVEL).high);
    let worsening = Worsening { estimate: worse.estimate, bound, is_significant: worse.p_above() < LEVEL };
    let decision = match worsening.against(limit) {
        // Repeats would not help, so the bound is what the reader needs.
        GateDecision::MayBeNoise(bound) => GateDecision::MayExceed(bound),
        decision => decision,
    };
    let (outcome, reason) = explain(decision, worse.estimate, limit, |it| signed_percent((sign * it).exp_m1()));
    let advice = "; search with a smaller --precision, or gate runs at the baseline's capacity";
    (outcome, if outcome == GateOutcome::Inconclusive { reason + advice } else { reason })
}

fn doubt((name, search): (&str, &CapacityResult)) -> Option<Warning> {
    let why = match (search.ending, &search.capacity) {
        (Some(SearchEnd::NothingMeets | SearchEnd::Errors), _) => "met the SLO at no load",
        (Some(SearchEnd::Ceiling | SearchEnd::ClientBound), _) => "never reached the server's limit",
        (_, Some(capacity)) if capacity.confirmed => return None,
        _ => "is unconfirmed",
    };
    let message = format!("{} {why}, so no difference from it can be judged", printable(name, 200));
    Some(Warning::new(WarningCode::Unconfirmed, message))
}
