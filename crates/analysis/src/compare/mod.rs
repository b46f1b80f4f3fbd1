//! One side against another.

mod bursts;
pub(crate) mod capacities;
mod config_diff;
mod delivered;
mod deployment;
mod gate;
mod metric_test;
mod power;
mod ranking;
mod request_classes;
pub(crate) mod restart;
mod sides;
pub(crate) mod sweeps;
mod table_loads;
mod validity;
mod warnings;
mod workload;

use std::collections::BTreeMap;

use tailmark_core::metric::{self, Direction, LatencyMetric};
use tailmark_stats::weighted_holm;

pub(crate) use self::config_diff::mixed_settings;
pub use self::config_diff::setup_changes;
pub use self::gate::MetricThreshold;
use self::metric_test::MetricTest;
pub use self::power::{GatePower, has_runs_enough, outlook, unreachable_limit};
pub use self::ranking::rank;
pub use self::request_classes::{pairs_requests, request_kinds};
pub use self::restart::DEFAULT_RESTART_NOISE;
use self::sides::Sides;
pub use self::table_loads::table_load_differences;
pub use self::validity::MAX_LOST_SHARE;
pub use self::workload::{shares_trace, workload_differences, workload_in_words};
use crate::RunSet;
use crate::result::{Comparison, MetricChange, OverallVerdict, Verdict};

const LEVEL: f64 = 0.05;
/// A measurement that looked after each of up to 20 runs errs as often at this level as one look does at `LEVEL`.
const PEEKED_LEVEL: f64 = 0.01;
/// Runs are never quite normal, so verdicts use this part of the level, and the whole is a bound that holds.
const HEADROOM: f64 = 0.9;
/// In a table of more metrics than this, only the headline ones are main.
const SMALL_TABLE: usize = 16;
/// The part of the level that all other metrics share.
const MINOR_SHARE: f64 = 0.2;

#[derive(Clone, Debug)]
pub struct CompareOptions {
    /// A change whose interval lies within this share is no change.
    pub margin: f64,
    pub gate: Vec<MetricThreshold>,
    /// How many sides are set against this baseline, and so share the level.
    pub rivals: usize,
    /// The main metrics, where they were chosen beforehand.
    pub main: Vec<String>,
    /// Assumed between server starts, as a share, where the runs don't show it.
    pub restart_noise: f64,
    /// Metrics are tested even where the servers delivered other lengths.
    pub allow_different_workloads: bool,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self {
            margin: 0.02,
            gate: Vec::new(),
            rivals: 1,
            main: Vec::new(),
            restart_noise: DEFAULT_RESTART_NOISE,
            allow_different_workloads: false,
        }
    }
}

pub(crate) fn is_main(key: &str, metrics: usize) -> bool {
    let is_headline =
        || [metric::GOODPUT, metric::ERROR_RATE].contains(&key) || metric::headlines().iter().any(|it| it == key);
    metric::is_merit(key) && (metrics <= SMALL_TABLE || metric::meaning(key).is_none() || is_headline())
}

pub fn compare(baseline: &RunSet, current: &RunSet, rules: &CompareOptions) -> Comparison {
    compare_sides(&Sides::new(baseline, current, rules), rules, 1)
}

/// As one of this many comparisons, any of which fails one gate.
fn compare_sides(sides: &Sides, rules: &CompareOptions, gates: usize) -> Comparison {
    let [baseline, current] = sides.sides;
    let evidence: BTreeMap<&String, MetricTest> =
        sides.common().filter_map(|key| Some((key, sides.evidence(key)?))).collect();
    let mut metrics = judge(&evidence, rules);
    let more_errors = warnings::more_errors(sides, &mut metrics);
    // One run may have fallen in a rare mode. Only a spread over several starts says how likely that is.
    let has_one_run = sides.sides.iter().any(|side| side.counted().count() == 1);
    if has_one_run && sides.sides.iter().all(|side| side.starts() == 1) {
        let gains = metrics.values_mut().filter(|change| change.verdict == Verdict::Better);
        gains.for_each(|change| change.verdict = Verdict::Inconclusive);
    }
    let mut gate_checks = gate::check(sides, &rules.gate, gates);
    if !gate_checks.is_empty() {
        let is_gated = |key: &String| rules.gate.iter().any(|test| test.key() == key);
        let gain_hides_errors = more_errors.iter().flat_map(|warning| &warning.metrics).any(is_gated);
        gate_checks.extend(validity::check(sides, &rules.gate, gain_hides_errors));
    }
    let (changes, settings_visible) = config_diff::between(baseline, current);
    let mut comparison = Comparison {
        baseline: baseline.info(),
        current: current.info(),
        pairs: Some(sides.rounds.len()).filter(|pairs| *pairs > 0),
        paired_traces: Some(sides.traces.len()).filter(|pairs| *pairs > 0),
        restart_noise: (sides.restart_error > 0.0).then_some(rules.restart_noise),
        outcome: overall(&metrics, !has_one_run),
        metrics,
        changes,
        settings_visible,
        request_kinds: Vec::new(),
        gate: gate_checks.iter().map(|check| check.outcome).max(),
        gate_checks,
        warnings: Vec::new(),
    };
    let doubts = warnings::doubts(&evidence);
    comparison.warnings = more_errors.into_iter().chain(doubts).chain(warnings::warnings(sides, &comparison)).collect();
    comparison
}

fn judge(evidence: &BTreeMap<&String, MetricTest>, rules: &CompareOptions) -> BTreeMap<String, MetricChange> {
    // With no headline metric at all, as in a wide table of other percentiles, none is lesser.
    let has_headlines = evidence.keys().any(|key| is_main(key, usize::MAX));
    let is_gated = |key: &str| rules.gate.iter().any(|test| test.key() == key);
    let has_chosen = rules.main.iter().any(|key| evidence.contains_key(key));
    let is_main = |key: &str| match has_chosen {
        true => rules.main.iter().any(|chosen| chosen == key) || is_gated(key),
        false => !has_headlines || is_main(key, evidence.len()) || is_gated(key),
    };
    let mains = evidence.keys().filter(|key| is_main(key)).count() as f64;
    let minor_weight = MINOR_SHARE / (1.0 - MINOR_SHARE) * mains / (evidence.len() as f64 - mains);
    let tests =
        evidence.iter().map(|(key, it)| (it.p_changed(), if is_main(key) { 1.0 } else { minor_weight.min(1.0) }));
    let adjusted = weighted_holm(&tests.collect::<Vec<_>>());
    let change = |((key, evidence), p): ((&&String, &MetricTest), f64)| {
        let (low, high) = evidence.bounds().map(|it| (it.low, it.high)).unzip();
        let margin = if evidence.absolute { rules.margin * evidence.baseline.abs() } else { rules.margin };
        let significant = p < HEADROOM * LEVEL / rules.rivals as f64;
        let verdict = match low.zip(high) {
            Some((low, high)) if -margin <= low && high <= margin => Verdict::Same,
            _ if !significant => Verdict::Inconclusive,
            _ if (evidence.delta() > 0.0) == (metric::direction(key) == Some(Direction::Higher)) => Verdict::Better,
            _ => Verdict::Worse,
        };
        let change = MetricChange {
            baseline: evidence.baseline,
            current: evidence.current,
            delta: evidence.delta(),
            absolute: evidence.absolute,
            low,
            high,
            significant,
            verdict,
            main: is_main(key),
            baseline_modes: evidence.modes[0].clone(),
            current_modes: evidence.modes[1].clone(),
        };
        ((*key).clone(), change)
    };
    evidence.iter().zip(adjusted).map(change).collect()
}

/// A gain makes a setting better only where `counts_gains`, and never in an engine's gauge, which no user feels.
fn overall(metrics: &BTreeMap<String, MetricChange>, counts_gains: bool) -> OverallVerdict {
    let has_gain = metrics.iter().any(|(key, change)| change.verdict == Verdict::Better && !metric::is_gauge(key));
    let has_loss = metrics.values().any(|change| change.verdict == Verdict::Worse);
    let mut mains = metrics.values().filter(|change| change.main).peekable();
    match (has_gain && counts_gains, has_loss) {
        (true, true) => OverallVerdict::TradeOff,
        (true, false) => OverallVerdict::Better,
        (false, true) => OverallVerdict::Worse,
        _ if mains.peek().is_some() && mains.all(|change| change.verdict == Verdict::Same) => OverallVerdict::Same,
        _ => OverallVerdict::Inconclusive,
    }
}

fn is_latency(key: &str) -> bool {
    let is_waste = ["error", "fail", "cost"].iter().any(|word| key.contains(word));
    key.parse::<LatencyMetric>().is_ok() || (metric::direction(key) == Some(Direction::Lower) && !is_waste)
}
