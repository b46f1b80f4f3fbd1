//! Whether values fall into separate groups.
//!
//! The evidence is a gap, set against the ranges of the groups beside it. Unlike the dip test, that finds a group of
//! two among fourteen.

/// The gap ratio that one mode passes about once in a thousand samples of each size, whether it is normal, uniform or
/// exponential. Larger samples take the last.
const RATIO_NEEDED: [(usize, f64); 10] =
    [(4, 45.0), (5, 17.0), (6, 9.5), (7, 7.0), (8, 5.7), (10, 4.2), (12, 3.4), (14, 3.0), (20, 2.2), (40, 1.6)];
/// A smaller gap, as a share of the values, is of no practical weight.
const SMALLEST_GAP: f64 = 0.03;
const MAX_GROUPS: usize = 4;

/// The positions in `values` of each mode's members, from the lowest mode up. Empty where there is one mode.
///
/// A mode has at least two members. One outlier beside several modes belongs to none.
pub fn find_modes(values: &[f64]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|a, b| values[*a].total_cmp(&values[*b]));
    let sorted: Vec<f64> = order.iter().map(|position| values[*position]).collect();
    let gap_before = |rank: usize| sorted[rank] - sorted[rank - 1];
    let is_tie = |rank: &usize| gap_before(*rank) <= 1e-9 * sorted[*rank].abs();
    let (ties, mut cuts): (Vec<_>, Vec<_>) = (1..sorted.len()).partition(is_tie);
    cuts.sort_by(|a, b| gap_before(*b).total_cmp(&gap_before(*a)));
    // Ties mean rounding, which can hide up to one step of each group's range.
    let step = cuts.last().filter(|_| !ties.is_empty()).map_or(0.0, |rank| gap_before(*rank));

    let split = |count: usize| {
        let mut bounds = [&[0], cuts.get(..count)?, &[sorted.len()]].concat();
        let is_wide =
            |rank: &usize| gap_before(*rank) >= SMALLEST_GAP * sorted[*rank].abs().max(sorted[rank - 1].abs());
        let narrowest = gap_before(cuts[count - 1]);
        bounds.sort_unstable();
        let groups: Vec<_> = bounds.windows(2).map(|pair| pair[0]..pair[1]).filter(|group| group.len() > 1).collect();
        let widest = groups.iter().map(|group| sorted[group.end - 1] - sorted[group.start]).fold(0.0, f64::max) + step;
        // Each further cut is another chance to be fooled, and uses up values.
        let needed = ratio_needed(sorted.len().checked_sub(3 * (count - 1))?)? * if count > 1 { 1.25 } else { 1.0 };
        let stands = groups.len() >= count.max(2) && cuts[..count].iter().all(is_wide) && narrowest > needed * widest;
        stands.then(|| groups.into_iter().map(|group| order[group].to_vec()).collect())
    };
    (1..MAX_GROUPS).rev().find_map(split).unwrap_or_default()
}

fn ratio_needed(size: usize) -> Option<f64> {
    RATIO_NEEDED.iter().rfind(|(least, _)| size >= *least).map(|(_, ratio)| *ratio)
}
