//! A candidate against a baseline.

mod bursts;
pub(crate) mod capacities;
mod compared_sets;
mod config_diff;
mod delivered;
mod deployment;
pub(crate) mod gate;
mod metric_test;
mod options;
mod power;
mod ranking;
mod request_classes;
pub(crate) mod restart;
pub(crate) mod sweeps;

mod validity;
mod warnings;
mod workload;

use std::collections::BTreeMap;

use tailmark_core::{GateCheck, metric};
use tailmark_stats::weighted_holm;

use self::compared_sets::ComparedSets;
pub(crate) use self::config_diff::mixed_settings;
pub use self::config_diff::setup_changes;
use self::metric_test::MetricTest;
use self::options::LEVEL;
pub use self::options::{CompareOptions, DEFAULT_MARGIN, DEFAULT_RESTART_NOISE, MetricThreshold};
pub use self::power::{GatePower, gate_power, has_runs_enough, unreachable_limit};
pub use self::ranking::rank;
pub use self::request_classes::{pairs_requests, request_kinds};
pub use self::validity::MAX_LOST_SHARE;
pub(crate) use self::validity::VALIDITY_CHECK;
pub use self::workload::{shares_trace, table_load_differences, workload_differences, workload_in_words};
use crate::RunSet;
use crate::metric_role::{is_gain, is_main};
use crate::result::{Comparison, MetricChange, OverallVerdict, Verdict};

/// Runs are never quite normal, so verdicts use this part of the level, and the whole is a bound that holds.
const HEADROOM: f64 = 0.9;
/// The part of the level that all other metrics share.
const MINOR_SHARE: f64 = 0.2;

pub fn compare(baseline: &RunSet, current: &RunSet, options: &CompareOptions) -> Comparison {
    compare_sets(&ComparedSets::new(baseline, current, options), options, 1)
}

/// As one of this many comparisons, any of which fails one gate.
fn compare_sets(compared: &ComparedSets, options: &CompareOptions, gates: usize) -> Comparison {
    let evidence: BTreeMap<&String, MetricTest> =
        compared.common().filter_map(|key| Some((key, compared.evidence(key)?))).collect();
    let mut metrics = judge(&evidence, options);
    let more_errors = warnings::more_errors(compared, &mut metrics);
    // One run may have fallen in a rare mode. Only a spread over several starts says how likely that is.
    let has_one_run = compared.sets.iter().any(|set| set.runs().count() == 1);
    if has_one_run && compared.sets.iter().all(|set| set.starts() == 1) {
        let gains = metrics.values_mut().filter(|change| change.verdict == Verdict::Better);
        gains.for_each(|change| change.verdict = Verdict::Inconclusive);
    }
    let mut gate_checks = gate::check(compared, &options.gate, gates);
    if !gate_checks.is_empty() {
        let is_gated = |key: &String| options.gate.iter().any(|test| test.key() == key);
        let gain_hides_errors = more_errors.iter().flat_map(|warning| &warning.metrics).any(is_gated);
        gate_checks.extend(validity::check(compared, &options.gate, gain_hides_errors));
    }
    let mut comparison = Comparison {
        pairs: Some(compared.rounds.len()).filter(|pairs| *pairs > 0),
        paired_traces: Some(compared.traces.len()).filter(|pairs| *pairs > 0),
        restart_noise: (compared.restart_error > 0.0).then_some(options.restart_noise),
        ..assemble(compared.sets, metrics, gate_checks, !has_one_run)
    };
    let others = warnings::warnings(compared, &comparison);
    comparison.warnings = more_errors.into_iter().chain(warnings::doubts(&evidence)).chain(others).collect();
    comparison
}

fn judge(evidence: &BTreeMap<&String, MetricTest>, options: &CompareOptions) -> BTreeMap<String, MetricChange> {
    // With no headline metric at all, as in a wide table of other percentiles, none is lesser.
    let has_headlines = evidence.keys().any(|key| is_main(key, usize::MAX));
    let is_gated = |key: &str| options.gate.iter().any(|test| test.key() == key);
    let has_chosen = options.main.iter().any(|key| evidence.contains_key(key));
    let is_main = |key: &str| match has_chosen {
        true => options.main.iter().any(|chosen| chosen == key) || is_gated(key),
        false => !has_headlines || is_main(key, evidence.len()) || is_gated(key),
    };
    let mains = evidence.keys().filter(|key| is_main(key)).count() as f64;
    let minor_weight = MINOR_SHARE / (1.0 - MINOR_SHARE) * mains / (evidence.len() as f64 - mains);
    let tests =
        evidence.iter().map(|(key, it)| (it.p_changed(), if is_main(key) { 1.0 } else { minor_weight.min(1.0) }));
    let adjusted = weighted_holm(&tests.collect::<Vec<_>>());
    let change = |((key, evidence), p): ((&&String, &MetricTest), f64)| {
        let (bounds, delta) = (evidence.bounds(), evidence.delta());
        let margin = if evidence.absolute { options.margin * evidence.baseline.abs() } else { options.margin };
        let significant = p < HEADROOM * LEVEL / options.rivals as f64;
        let verdict = Verdict::of(bounds, margin, significant, is_gain(key, delta > 0.0));
        let change = MetricChange::new([evidence.baseline, evidence.current], delta, bounds);
        let (absolute, main, [baseline_modes, current_modes]) =
            (evidence.absolute, is_main(key), evidence.modes.clone());
        ((*key).clone(), MetricChange { significant, verdict, absolute, main, baseline_modes, current_modes, ..change })
    };
    evidence.iter().zip(adjusted).map(change).collect()
}

/// Without warnings. A gain makes a setting better only where `counts_gains`, and never in an engine's gauge, which no
/// user feels.
fn assemble(
    [baseline, current]: [&RunSet; 2],
    metrics: BTreeMap<String, MetricChange>,
    gate_checks: Vec<GateCheck>,
    counts_gains: bool,
) -> Comparison {
    let has_gain = metrics.iter().any(|(key, change)| change.verdict == Verdict::Better && !metric::is_gauge(key));
    let has_loss = metrics.values().any(|change| change.verdict == Verdict::Worse);
    let mut mains = metrics.values().filter(|change| change.main).peekable();
    let is_same = mains.peek().is_some() && mains.all(|change| change.verdict == Verdict::Same);
    let setups = baseline.setup().zip(current.setup());
    let (changes, settings_visible) = setups.map(|(before, after)| setup_changes(before, after)).unwrap_or_default();
    Comparison {
        baseline: baseline.info(),
        current: current.info(),

        outcome: OverallVerdict::of(has_gain && counts_gains, has_loss, is_same),
        metrics,
        changes,
        settings_visible,

        gate: GateCheck::worst(&gate_checks),
        gate_checks,
        ..Comparison::default()
    }
}
