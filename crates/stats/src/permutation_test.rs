//! Which of several series depend on their order, by setting them against shuffles of themselves.
//!
//! The test assumes nothing of the noise but that its order means nothing. All series are shuffled alike and the largest
//! statistic is taken (Westfall and Young), so one level holds for them together, however they are correlated.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

/// With the true one. A level that many histories share takes more, so that a few may still be as extreme.
const MIN_ORDERS: f64 = 1000.0;
const MIN_ALLOWED: f64 = 4.0;
/// What a fit pays for leaving out the first value, which a cold cache or a new setup often makes slow.
const FIRST_HANDICAP: f64 = 4.0;
/// The highest or lowest value is an outlier if it lies this share of the others' range beyond them.
const OUTLIER_GAP: f64 = 0.5;
/// Among fewer, such a gap is common, and no value can be spared.
const MIN_VALUES_FOR_OUTLIER: usize = 8;
/// What a step pays for the choice of its place, on the scale of a likelihood ratio.
const STEP_HANDICAP: f64 = 3.0;
/// Sums that differ only in their order of addition are tied.
const TIE: f64 = 1e-6;

/// Each series is looked at in two ways: its values show a large change among few, its ranks a small one among outliers.
type Views<T> = [T; 2];

/// Whether each series has a step, a trend or a temporary shift. They have one length, and `None` where a value is missing.
///
/// The chance that any steady series is named is at most `level`. The same input gives the same answer.
pub fn unsteady(series: &[Vec<Option<f64>>], level: f64) -> Vec<bool> {
    let mut named = vec![false; series.len()];
    let orders = if level > 0.0 { MIN_ORDERS.max((MIN_ALLOWED / level).ceil()) } else { 1.0 };
    let allowed = (level * orders + TIE) as usize;
    let Some(scores) = scores_of_shuffles(series, orders as usize, allowed) else { return named };
    while let Some(next) = most_unsteady(&scores, &named, allowed) {
        named[next] = true;
    }
    named
}

/// By order, the true one first, and then by series. `None` as soon as it is plain that no series will be named.
fn scores_of_shuffles(series: &[Vec<Option<f64>>], orders: usize, allowed: usize) -> Option<Vec<Vec<Views<f64>>>> {
    let prepared: Vec<_> = series.iter().map(|values| tamed_and_ranked(values)).collect();
    let mut order: Vec<usize> = (0..series.first()?.len()).collect();
    let (mut rng, mut sums) = (ChaCha8Rng::seed_from_u64(0), Vec::new());
    let (mut scores, mut as_high) = (Vec::<Vec<_>>::new(), [0; 2]);
    for shuffle in 0..orders {
        let views = |pairs: &Vec<Option<Views<f64>>>| {
            [0, 1].map(|view| {
                let mut from =
                    |first| score(order.iter().skip(first).filter_map(|at| Some(pairs[*at]?[view])), &mut sums);
                from(0).max(from(1) - FIRST_HANDICAP)
            })
        };
        scores.push(prepared.iter().map(views).collect());
        for (view, count) in as_high.iter_mut().enumerate() {
            let highest = |order: usize| scores[order].iter().map(|it| it[view]).fold(f64::MIN, f64::max);
            *count += usize::from(highest(shuffle) >= highest(0) - TIE);
        }
        if as_high.iter().all(|count| *count > allowed) {
            return None;
        }
        order.shuffle(&mut rng);
    }
    Some(scores)
}

/// Of the series that are not yet named, if the true order is among the `allowed` most extreme for them.
fn most_unsteady(scores: &[Vec<Views<f64>>], named: &[bool], allowed: usize) -> Option<usize> {
    let left: Vec<_> = (0..named.len()).filter(|series| !named[*series]).collect();
    // For each order, how many score as high: a p-value, which makes the views comparable.
    let ranks = [0, 1].map(|view| {
        let highest = |scores: &Vec<Views<f64>>| left.iter().map(|at| scores[*at][view]).fold(f64::MIN, f64::max);
        let highest: Vec<_> = scores.iter().map(highest).collect();
        let mut falling = highest.clone();
        falling.sort_by(|a, b| b.total_cmp(a));
        highest.iter().map(|own| falling.partition_point(|other| *other >= own - TIE)).collect::<Vec<_>>()
    });
    let best = |order: usize| ranks.iter().map(|ranks| ranks[order]).min();
    let as_extreme = (0..scores.len()).filter(|order| best(*order) <= best(0)).count();
    let view = (0..ranks.len()).min_by_key(|view| ranks[*view][0])?;
    let highest = left.into_iter().max_by(|a, b| scores[0][*a][view].total_cmp(&scores[0][*b][view]));
    highest.filter(|_| as_extreme <= allowed)
}

fn tamed_and_ranked(values: &[Option<f64>]) -> Vec<Option<Views<f64>>> {
    let mut sorted: Vec<f64> = values.iter().flatten().copied().collect();
    sorted.sort_by(f64::total_cmp);
    // Even tamed, an outlier would spoil the fit of a step. Its place plays no part here, so shuffles stay fair.
    if sorted.len() >= MIN_VALUES_FOR_OUTLIER
        && let [lowest, low, .., high, highest] = sorted[..]
    {
        let gap = OUTLIER_GAP * (high - low);
        sorted.truncate(sorted.len() - usize::from(highest - high > gap));
        sorted.drain(..usize::from(low - lowest > gap));
    }
    let is_kept = |value: &f64| sorted.len() >= 4 && (sorted[0]..=sorted[sorted.len() - 1]).contains(value);
    // One value alone makes no change, however far out it lies.
    let tamed = |value: f64| value.clamp(sorted[1], sorted[sorted.len() - 2]);
    let rank =
        |value: f64| (sorted.partition_point(|it| *it < value) + sorted.partition_point(|it| *it <= value)) as f64;
    values.iter().map(|value| value.filter(is_kept).map(|value| [tamed(value), rank(value)])).collect()
}

/// The likelihood ratio of the best line, step or temporary shift through `values`. `sums` is room to work in.
fn score(values: impl Iterator<Item = f64>, sums: &mut Vec<f64>) -> f64 {
    sums.clear();
    sums.extend(values);
    let (count, n) = (sums.len(), sums.len() as f64);
    if count < 4 || sums.iter().all(|value| *value == sums[0]) {
        return f64::MIN;
    }
    let mean = sums.iter().sum::<f64>() / n;
    let (mut sum, mut squares, mut moment) = (0.0, 0.0, 0.0);
    for (place, slot) in sums.iter_mut().enumerate() {
        let offset = std::mem::replace(slot, sum) - mean;
        (sum, squares, moment) = (sum + offset, squares + offset * offset, moment + offset * place as f64);
    }
    // Each of these is the part of the squares that it explains.
    let of_part = |sum: f64, length: usize| sum * sum * n / (length * (count - length)) as f64;
    let line = moment * moment * 12.0 / (n * (n * n - 1.0));
    let step = (2..=count - 2).map(|at| of_part(sums[at], at)).fold(0.0, f64::max);
    let lengths = std::iter::successors(Some(3), |length| Some(length * 3 / 2)).take_while(|it| it + 4 <= count);
    let temporary = lengths.map(|length| {
        let parts = sums[2..].iter().zip(&sums[2 + length..count - 1]);
        of_part(parts.map(|(from, to)| (to - from).abs()).fold(0.0, f64::max), length)
    });
    let ratio = |explained: f64| -n * (1.0 - explained / squares).max(1e-6).ln();
    let temporary = ratio(temporary.fold(0.0, f64::max)) - STEP_HANDICAP - n.ln();
    ratio(line).max(ratio(step) - STEP_HANDICAP).max(temporary)
}
