//! One result against another.

use tailmark_record::metric::{self, Better};
use tailmark_record::{Comparison, Measurement, MetricChange, Verdict, Warning, WarningCode};
use tailmark_stats::{Difference, Sample, holm};

use crate::summary::columns;

const ALPHA: f64 = 0.05;
const MARGIN: f64 = 0.02;

/// Welch's t on logarithms, with Holm's correction over the headline metrics and the error rate.
pub fn compare(baseline: &Measurement, current: &Measurement) -> Comparison {
    let (before, after) = (columns(&baseline.counted_runs()), columns(&current.counted_runs()));
    let keys = metric::headlines().into_iter().chain([metric::ERROR_RATE.into()]);
    let tested: Vec<_> = keys.filter_map(|key| Some((test(before.get(&key)?, after.get(&key)?)?, key))).collect();
    let adjusted = holm(&tested.iter().map(|((_, p), _)| *p).collect::<Vec<_>>());
    let judged = tested.into_iter().zip(adjusted).map(|(((mut change, _), key), p)| {
        let margin = if change.absolute { 0.0 } else { MARGIN };
        let falls_for_the_better = metric::meaning(&key).and_then(|it| it.better) == Some(Better::Lower);
        change.significant = p < ALPHA;
        change.verdict = match change.low.zip(change.high) {
            Some((low, high)) if -margin <= low && high <= margin => Verdict::Same,
            _ if !change.significant => Verdict::Inconclusive,
            _ if (change.delta < 0.0) == falls_for_the_better => Verdict::Better,
            _ => Verdict::Worse,
        };
        (key, change)
    });
    let workload = |it: &Measurement| (it.plan.shape, it.plan.prompt_tokens, it.plan.output_tokens, it.plan.cache);
    let differs = workload(baseline) != workload(current);
    let warning = Warning::new(WarningCode::DifferentWorkload, "the two results measured different workloads");
    Comparison { metrics: judged.collect(), warnings: differs.then_some(warning).into_iter().collect() }
}

fn test(before: &[f64], after: &[f64]) -> Option<(MetricChange, f64)> {
    let absolute = before.iter().chain(after).any(|value| *value <= 0.0);
    let scaled =
        |values: &[f64]| Sample::of(&values.iter().map(|it| if absolute { *it } else { it.ln() }).collect::<Vec<_>>());
    let back = |estimate: f64| if absolute { estimate } else { estimate.exp_m1() };
    let difference = Difference::welch(scaled(before)?, scaled(after)?);
    let (low, high) = difference.map(|it| it.interval(0.95).map(back)).map(|it| (it.low, it.high)).unzip();
    let change = MetricChange {
        baseline: Sample::of(before)?.mean,
        current: Sample::of(after)?.mean,
        delta: back(scaled(after)?.mean - scaled(before)?.mean),
        absolute,
        low,
        high,
        significant: false,
        verdict: Verdict::Inconclusive,
    };
    Some((change, difference.map_or(1.0, Difference::p_two_sided)))
}
