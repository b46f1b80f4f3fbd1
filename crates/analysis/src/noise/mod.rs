//! How much of each metric is noise.

mod mode_attribution;

use std::collections::BTreeMap;

pub use mode_attribution::explain_modes;
use tailmark_core::{Warning, WarningCode as Code, metric};
use tailmark_stats::{least_size, t_quantile, trend};
use tailmark_util::text::percent;

use crate::RunSet;
use crate::column::Column;
use crate::compare::mixed_settings;
use crate::metric_role::{is_main, warn_about};
use crate::result::{MetricNoise, Mode, Noise, RepeatsNeeded};
use crate::summary::{confidence, summary_of};

/// One run can be trusted when another would fall within this share of the mean.
const ONE_RUN_TOLERANCE: f64 = 0.05;
const MAX_REPEATS: u64 = 1_000_000_000;
/// Shared among the main metrics.
const TREND_LEVEL: f64 = 0.02;
const SMALLEST_TREND: f64 = 0.02;
const MIN_FOR_A_TREND: usize = 4;

/// Without the attribution of modes, which needs the records: see [`explain_modes`].
pub fn noise(set: &RunSet) -> Noise {
    let columns = set.columns();
    let is_main = |key: &str| is_main(key, columns.len());
    let trend_level = TREND_LEVEL / columns.keys().filter(|key| is_main(key)).count().max(1) as f64;
    let analyse = |(key, column): (&String, &Column)| {
        let summary = summary_of(column, confidence(set))?;
        let modes = if metric::is_merit(key) { column.modes() } else { Vec::new() };
        // Runs that are all 0 agree perfectly, though they have no CV.
        let cv = summary.cv.or(summary.stdev.filter(|stdev| *stdev == 0.0));
        let n = summary.n as f64;
        let one_run_error = cv.map(|cv| t_quantile(0.975, n - 1.0) * cv * (1.0 + 1.0 / n).sqrt());
        let starts = column.means_of_units(|value| value);
        let series = if starts.len() > 1 { &starts } else { &column.values };
        let drift = trend(series).filter(|it| series.len() >= MIN_FOR_A_TREND && it.p_two_sided() < trend_level);
        let drift =
            drift.map(|it| it.estimate / summary.mean.abs()).filter(|it| it.is_finite() && it.abs() >= SMALLEST_TREND);
        let only_mode = || vec![Mode { mean: summary.mean, share: 1.0, runs: column.runs.clone() }];
        let noise = MetricNoise {
            summary,
            one_run_error,
            one_run_suffices: modes.is_empty() && one_run_error.is_some_and(|error| error <= ONE_RUN_TOLERANCE),
            repeats_needed: RepeatsNeeded { for_10_percent: repeats(cv, 0.10), for_5_percent: repeats(cv, 0.05) },
            modes: if modes.is_empty() { only_mode() } else { modes },
            trace: set.trace_bounds(key),
            trend: drift.filter(|_| is_main(key)),
            values: column.values.clone(),
        };
        Some((key.clone(), noise))
    };
    let metrics: BTreeMap<_, _> = columns.iter().filter_map(analyse).collect();
    let (info, own) = (set.info(), warnings(set, &metrics).into_iter().chain(between_starts(&columns)));
    Noise {
        runs: info.runs,
        sittings: info.sittings,
        simulated: info.simulated,
        varied_traffic: set.varies_traffic(),
        warnings: own.chain(mixed_settings(set)).chain(set.caveats()).collect(),
        metrics,
        flips: Vec::new(),
        forensics: None,
    }
}

fn repeats(cv: Option<f64>, half_width: f64) -> Option<u64> {
    cv.and_then(|cv| least_size(MAX_REPEATS, |n| t_quantile(0.975, n - 1.0) * cv / n.sqrt() <= half_width))
}

/// Warns of the main metric in which server starts differ most, where that is more than their runs explain.
fn between_starts(columns: &BTreeMap<String, Column>) -> Option<Warning> {
    let excess = |(key, column): (&String, &Column)| {
        let (runs, starts) = (column.sample(|value| value)?, column.sample_of_units(|value| value)?);
        let is_excessive = starts.variance? / starts.n as f64 > 2.0 * runs.variance? / runs.n as f64;
        Some((starts.cv()?, key.clone())).filter(|_| is_excessive && is_main(key, columns.len()))
    };
    let (cv, key) = columns.iter().filter_map(excess).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let (seen, needed) = (format!("{} has a CV of {}", metric::label(&key), percent(cv)), repeats(Some(cv), 0.05)?);
    let message =
        format!("{seen} between server starts, which more runs on one start don't reduce; ±5% needs {needed} starts");
    Some(Warning::new(Code::BetweenSittings, message).about([key]))
}

fn warnings(set: &RunSet, metrics: &BTreeMap<String, MetricNoise>) -> Vec<Warning> {
    let keys = |test: fn(&MetricNoise) -> bool| metrics.iter().filter(move |(_, it)| test(it)).map(|(key, _)| key);
    let one_run = "one run can't show how much is noise; measure at least three";
    let modes = "the runs fall into separate modes in {metrics}; quote the modes, since no run gives the mean";
    let trend = format!(
        "the runs drift in {{metrics}} by up to {}, so intervals are too narrow; look for heat, a leak or a \
         filling cache, or lengthen --warmup or --cooldown",
        percent(metrics.values().filter_map(|noise| noise.trend).map(f64::abs).fold(0.0, f64::max))
    );
    let same = "every run has exactly the same {metrics}; rounded values would hide the noise";
    let constant = keys(|it| it.summary.stdev == Some(0.0) && it.summary.mean != 0.0);
    let constant = constant.filter(|key| is_main(key, metrics.len()) && *key != metric::SLO_SHARE);
    let found = [
        (set.runs().count() == 1).then(|| Warning::new(Code::OneRun, one_run)),
        warn_about(Code::Modes, keys(|it| it.modes.len() > 1), modes),
        warn_about(Code::Trend, keys(|it| it.trend.is_some()), &trend),
        warn_about(Code::NoVariance, constant, same),
    ];
    found.into_iter().flatten().collect()
}
