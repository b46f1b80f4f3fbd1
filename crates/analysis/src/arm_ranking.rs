//! An experiment's arms under each load, in the order of merit.

use std::collections::BTreeMap;

use tailmark_core::{GateOutcome, LoadModel, metric};
use tailmark_stats::{mean, t_quantile};

use crate::result::experiment::{ArmRanking, ArmResult, RankedArm};

/// Two arms need no more than their comparison.
const MIN_ARMS: usize = 3;
const MIN_REPLY_SHARE: f64 = 0.8;

/// For each load that has three arms or more. `metrics` are the main ones, which were registered.
pub fn rank_arms(arms: &[ArmResult], metrics: &[String]) -> Vec<ArmRanking> {
    let loads = arms.chunk_by(|a, b| a.setting == b.setting).filter(|arms| arms.len() >= MIN_ARMS);
    loads.filter_map(|arms| rank(arms, metrics)).collect()
}

/// Where the server sets the pace, its goodput or throughput. At a fixed load all arms that keep up have the same, so
/// there it is a latency: the SLO's first, or else the first that was registered.
fn criterion(arms: &[ArmResult], metrics: &[String]) -> Option<String> {
    let plan = &arms[0].result.plan;
    let is_paced = !matches!(plan.shape, LoadModel::Open { .. }) && plan.mean_think().is_zero();
    let rates = [metric::GOODPUT, metric::THROUGHPUT, metric::INPUT_THROUGHPUT].map(String::from);
    let rates = rates.into_iter().filter(|key| is_paced && (key != metric::GOODPUT || !plan.slo.is_empty()));
    let latencies = plan.slo.0.iter().map(|limit| limit.metric.key());
    let latencies = latencies.chain(metrics.iter().filter(|key| is_latency(key)).cloned());
    rates
        .chain(latencies)
        .find(|key| arms.iter().any(|arm| arm.result.summary.get(key).is_some_and(|it| it.mean > 0.0)))
}

/// Shorter replies than the baseline's would flatter a latency.
fn does_less(arm: &ArmResult, baseline: &ArmResult) -> bool {
    let total =
        |arm: &ArmResult, key| arm.result.counted_runs().iter().filter_map(|run| run.metrics.get(key)).sum::<f64>();
    let reply = |arm| total(arm, metric::OUTPUT_TOKENS) / total(arm, metric::REQUESTS);
    reply(arm) < MIN_REPLY_SHARE * reply(baseline)
}

fn is_latency(key: &str) -> bool {
    key.parse::<metric::LatencyMetric>().is_ok()
}

fn rank(arms: &[ArmResult], metrics: &[String]) -> Option<ArmRanking> {
    let key = criterion(arms, metrics)?;
    let sign = if is_latency(&key) { -1.0 } else { 1.0 };
    // By arm and round, in logarithms. More is better.
    let of_arm = |arm: &ArmResult| -> BTreeMap<_, _> {
        let runs = arm.result.counted_runs().into_iter();
        runs.filter_map(|run| Some((run.round?, sign * run.metrics.get(&key).filter(|it| *it > 0.0)?.ln()))).collect()
    };
    let scores: Vec<_> = arms.iter().map(of_arm).collect();
    let (levels, noise) = two_way(&scores);
    let is_sound = |at: usize| {
        let result = &arms[at].result;
        result.slo_outcome() != Some(GateOutcome::Fail)
            && result.too_many_errors().is_none()
            && !does_less(&arms[at], &arms[0])
    };
    let mut order: Vec<_> = (0..arms.len()).collect();
    let merit = |at: &usize| (levels[*at].is_some(), is_sound(*at), levels[*at]);
    order.sort_by(|a, b| merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal));
    let (leader, rivals) = (order[0], levels.iter().flatten().count().max(2) - 1);
    let is_behind = |at: usize| {
        let ((variance, freedom), gap) = (noise?, levels[leader]? - levels[at]?);
        let error = (variance / scores[at].len() as f64 + variance / scores[leader].len() as f64).sqrt();
        // As in multiple comparisons with the best: the truly best arm is called behind at most 5% of the time.
        Some(gap > t_quantile(1.0 - 0.05 / rivals as f64, freedom) * error)
    };
    let describe = |at: usize| RankedArm {
        arm: arms[at].name.clone(),
        runs: arms[at].result.counted_runs().len(),
        value: arms[at].result.summary.get(&key).map(|summary| summary.mean),
        is_sound: is_sound(at),
        behind: is_behind(at).unwrap_or(false),
    };
    let ranked = order.iter().copied().map(describe).collect();
    Some(ArmRanking { setting: arms[0].setting.clone(), metric: key.clone(), arms: ranked })
}

/// Each arm's level with the rounds' own taken out, and the variance that is left with its degrees of freedom.
fn two_way(scores: &[BTreeMap<u32, f64>]) -> (Vec<Option<f64>>, Option<(f64, f64)>) {
    let mut rounds: BTreeMap<_, _> = scores.iter().flat_map(BTreeMap::keys).map(|round| (*round, 0.0)).collect();
    let mut levels = Vec::new();
    // One pass is exact where no run is missing.
    for _ in 0..8 {
        levels = scores.iter().map(|own| mean(own.iter().map(|(round, score)| score - rounds[round]))).collect();
        for (round, effect) in &mut rounds {
            *effect = mean(scores.iter().zip(&levels).filter_map(|(own, level)| Some(own.get(round)? - (*level)?)))
                .unwrap_or(0.0);
        }
    }
    let residuals = scores
        .iter()
        .zip(&levels)
        .flat_map(|(own, level)| own.iter().map(|(round, score)| score - rounds[round] - level.unwrap_or(0.0)));
    let residuals: Vec<_> = residuals.collect();
    let freedom = (residuals.len() + 1).saturating_sub(rounds.len() + levels.iter().flatten().count()) as f64;
    (levels, (freedom > 0.0).then(|| (residuals.iter().map(|it| it * it).sum::<f64>() / freedom, freedom)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_that_only_some_arms_had_does_not_move_them() {
        // The second round is 1 higher for all, and the last arm missed it.
        let scores = [vec![(0, 0.0), (1, 1.0)], vec![(0, 0.2), (1, 1.2)], vec![(0, 0.5)]].map(BTreeMap::from_iter);
        let (levels, noise) = two_way(&scores);
        let gaps: Vec<_> = levels.iter().map(|level| level.unwrap() - levels[0].unwrap()).collect();
        assert!((gaps[1] - 0.2).abs() < 1e-3 && (gaps[2] - 0.5).abs() < 1e-3, "{gaps:?}");
        assert!(noise.is_some_and(|(variance, freedom)| variance < 1e-6 && freedom == 1.0));
    }
}
