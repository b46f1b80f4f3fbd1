//! Each key's share of the variance of a metric's logarithm over the grid.
//!
//! Keys are taken in turn, switches first. A key's variance is that between its values, with the earlier keys held
//! and the later ones averaged. Two values are compared only where all other keys agree, so that the holes which
//! refused settings leave don't lend one key the effect of another.

use std::collections::BTreeMap;

use tailmark_stats::{MeanEstimate, mean};

use super::logs;
use crate::result::sim_sweep::{GridParam, GridPoint, ParamValue, Sensitivity, SimSweep, VarianceShare};

/// With this share of the variance, noise leaves nothing for the settings to explain.
pub(super) const ALL_NOISE: f64 = 0.9;

struct Cell {
    /// In the grid's order of keys.
    positions: Vec<ParamValue>,
    logs: Vec<f64>,
}

/// The runs at one value of a key, by the values of the later keys.
type Slice<'a> = BTreeMap<Vec<ParamValue>, &'a [f64]>;

/// `None` with fewer than two settings to compare.
pub(super) fn effect(sweep: &SimSweep, key: &str) -> Option<Sensitivity> {
    let cell = |setting: &GridPoint| {
        let on_grid =
            |param: &GridParam| setting.set.get(&param.key).copied().filter(|value| param.values.contains(value));
        Some(Cell { positions: sweep.grid.iter().map(on_grid).collect::<Option<_>>()?, logs: logs(setting, key) })
    };
    let sound = || sweep.settings.iter().filter(|setting| setting.is_sound());
    let cells: Vec<_> = sound().filter_map(cell).collect();
    if cells.len() < 2 {
        return None;
    }
    let (switches, numbers): (Vec<_>, Vec<_>) = (0..sweep.grid.len()).partition(|at| sweep.grid[*at].is_switch());
    // In both orders, so that two switches, or two numbers, halve what they do only together.
    let backward = switches.iter().rev().chain(numbers.iter().rev()).copied().collect();
    let mut variances = vec![0.0; sweep.grid.len()];
    for order in [[switches, numbers].concat(), backward] {
        (0..order.len()).for_each(|turn| variances[order[turn]] += variance(&cells, &order, turn) / 2.0);
    }
    variances.iter_mut().for_each(|variance| *variance = variance.max(0.0));
    let noise = mean(cells.iter().filter_map(|cell| MeanEstimate::of(&cell.logs)?.variance));
    let total = Some(variances.iter().sum::<f64>() + noise.unwrap_or(0.0)).filter(|total| *total > 0.0);

    let mut params: Vec<_> = sweep.grid.iter().zip(variances).collect();
    params.sort_by(|(a, of_a), (b, of_b)| b.is_switch().cmp(&a.is_switch()).then(of_b.total_cmp(of_a)));
    let share =
        |(param, variance): (&GridParam, f64)| Some(VarianceShare { key: param.key.clone(), share: variance / total? });
    let means = || sound().filter_map(|setting| setting.mean(key));
    Some(Sensitivity {
        metric: key.into(),
        spread: means().fold(0.0, f64::max) / means().fold(f64::INFINITY, f64::min) - 1.0,
        shares: params.into_iter().filter_map(share).collect(),
        luck: noise.zip(total).map(|(noise, total)| noise / total),
    })
}

/// Of the key whose turn it is. It may be below 0, by chance.
fn variance(cells: &[Cell], order: &[usize], turn: usize) -> f64 {
    let mut groups: BTreeMap<Vec<ParamValue>, BTreeMap<ParamValue, Slice>> = BTreeMap::new();
    for cell in cells {
        let of = |keys: &[usize]| keys.iter().map(|at| cell.positions[*at]).collect::<Vec<_>>();
        let slice = groups.entry(of(&order[..turn])).or_default().entry(cell.positions[order[turn]]).or_default();
        slice.insert(of(&order[turn + 1..]), &cell.logs);
    }
    let mut sum = 0.0;
    for group in groups.values() {
        let slices: Vec<_> = group.values().collect();
        let size: usize = slices.iter().map(|slice| slice.len()).sum();
        for (at, a) in slices.iter().enumerate() {
            for b in &slices[..at] {
                sum += (a.len() * b.len()) as f64 / size as f64 * squared_step(a, b);
            }
        }
    }
    sum / cells.len() as f64
}

/// The square of the mean difference, less what noise adds to a square.
fn squared_step(a: &Slice, b: &Slice) -> f64 {
    let pairs: Vec<_> = a.iter().filter_map(|(rest, runs)| Some((*runs, *b.get(rest)?))).collect();
    let runs = pairs.iter().map(|(a, b)| a.len().min(b.len())).min().unwrap_or(0);
    let step = |run: usize| pairs.iter().map(|(a, b)| a[run] - b[run]).sum::<f64>() / pairs.len() as f64;
    let steps = MeanEstimate::over((0..runs).map(step));
    steps.map_or(0.0, |steps| steps.mean.powi(2) - steps.variance.unwrap_or(0.0) / runs as f64)
}
