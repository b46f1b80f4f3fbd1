//! Least squares: a linear fit without negative weights, and Levenberg and Marquardt's method for residuals that are
//! rough at small scales, as a simulation's are.

/// The steps of its finite differences: the wide one rides over the roughness.
const WIDTHS: [f64; 3] = [0.2, 0.08, 0.03];
const MAX_ROUNDS: usize = 10;
const DAMPINGS: [f64; 6] = [1e-4, 1e-2, 0.1, 1.0, 10.0, 100.0];
const LONGEST_MOVE: f64 = 1.0;
const MIN_GAIN: f64 = 0.003;

pub struct Solution {
    pub at: Vec<f64>,
    /// Of each coordinate, for residuals of unit variance or more.
    pub errors: Vec<f64>,
    /// For each coordinate, how each residual moves with it.
    pub slopes: Vec<Vec<f64>>,
}

impl Solution {
    /// How far each coordinate would move to take up this change in the residuals.
    pub fn moved_by(&self, change: &[f64]) -> Vec<f64> {
        solve(normal(&self.slopes, 0.0), self.slopes.iter().map(|column| -dot(column, change)).collect())
    }
}

/// The weights, none below zero, whose sums of each sample's features come nearest to its value. By coordinate descent,
/// so where features move together, the first takes their weight.
pub fn nonnegative_fit<const N: usize>(samples: &[([f64; N], f64)]) -> [f64; N] {
    const SWEEPS: usize = 5000;
    let sum = |of: &dyn Fn(&[f64; N], f64) -> f64| samples.iter().map(|(it, value)| of(it, *value)).sum::<f64>();
    let products: [[f64; N]; N] = std::array::from_fn(|a| std::array::from_fn(|b| sum(&|it, _| it[a] * it[b])));
    let with_values: [f64; N] = std::array::from_fn(|a| sum(&|it, value| it[a] * value));
    let mut weights = [0.0; N];
    for at in (0..SWEEPS * N).map(|step| step % N).filter(|at| products[*at][*at] > 0.0) {
        weights[at] = (weights[at] + (with_values[at] - dot(&products[at], &weights)) / products[at][at]).max(0.0);
    }
    weights
}

fn squares(residuals: &[f64]) -> f64 {
    residuals.iter().map(|residual| residual * residual).sum()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `residuals` takes several points at once, so that it can work on them side by side. Coordinates are of a scale near 1.
pub fn least_squares(start: Vec<f64>, residuals: impl Fn(&[Vec<f64>]) -> Vec<Vec<f64>>) -> Solution {
    let (mut now, mut at) = (residuals(std::slice::from_ref(&start)).swap_remove(0), start);
    let slopes = |at: &[f64], width: f64| {
        let moved = |index: usize| {
            at.iter().enumerate().map(move |(own, value)| match (own == index / 2, index % 2) {
                (false, _) => *value,
                (true, end) => value + [width, -width][end],
            })
        };
        let ends = residuals(&(0..2 * at.len()).map(|index| moved(index).collect()).collect::<Vec<_>>());
        let slope =
            |pair: &[Vec<f64>]| pair[0].iter().zip(&pair[1]).map(|(up, down)| (up - down) / (2.0 * width)).collect();
        ends.chunks(2).map(slope).collect::<Vec<Vec<f64>>>()
    };
    for width in WIDTHS {
        for _ in 0..MAX_ROUNDS {
            let columns = slopes(&at, width);
            let downhill: Vec<_> = columns.iter().map(|column| -dot(column, &now)).collect();
            let candidate = |damping| {
                let step = solve(normal(&columns, damping), downhill.clone());
                at.iter().zip(step).map(|(value, step)| value + step.clamp(-LONGEST_MOVE, LONGEST_MOVE)).collect()
            };
            let candidates: Vec<Vec<f64>> = DAMPINGS.map(candidate).into();
            let tried = residuals(&candidates).into_iter().zip(candidates);
            let before = squares(&now);
            match tried.min_by(|a, b| squares(&a.0).total_cmp(&squares(&b.0))) {
                Some(best) if squares(&best.0) < before => (now, at) = best,
                _ => break,
            }
            if squares(&now) > (1.0 - MIN_GAIN) * before {
                break;
            }
        }
    }
    let slopes = slopes(&at, WIDTHS[0]);
    let (matrix, misfit) = (normal(&slopes, 0.0), (squares(&now) / now.len() as f64).max(1.0));
    let error = |index: usize| {
        let unit = (0..at.len()).map(|own| f64::from(own == index)).collect();
        (solve(matrix.clone(), unit)[index] * misfit).sqrt()
    };
    Solution { errors: (0..at.len()).map(error).collect(), at, slopes }
}

fn normal(columns: &[Vec<f64>], damping: f64) -> Vec<Vec<f64>> {
    let mut matrix: Vec<Vec<_>> = columns.iter().map(|a| columns.iter().map(|b| dot(a, b)).collect()).collect();
    matrix.iter_mut().enumerate().for_each(|(at, row)| row[at] = row[at] * (1.0 + damping) + 1e-9);
    matrix
}

/// Solves linear equations. The matrix must be positive definite, so elimination needs no pivoting.
pub fn solve(mut matrix: Vec<Vec<f64>>, mut right: Vec<f64>) -> Vec<f64> {
    for pivot in 0..right.len() {
        let row = matrix[pivot].clone();
        for other in (0..right.len()).filter(|other| *other != pivot) {
            let factor = matrix[other][pivot] / row[pivot];
            matrix[other].iter_mut().zip(&row).for_each(|(cell, own)| *cell -= factor * own);
            right[other] -= factor * right[pivot];
        }
    }
    right.iter().enumerate().map(|(at, value)| value / matrix[at][at]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rough_curve_is_fitted_and_an_idle_coordinate_has_no_bound() {
        let residuals = |at: &Vec<f64>| {
            let roughness = 0.002 * (997.0 * (at[0] + 3.0 * at[1])).sin();
            let one = |x: f64| ((at[0].exp() + at[1].exp() * x).ln() + roughness - (5.0 + 0.5 * x).ln()) / 0.01;
            (0..40).map(f64::from).map(one).collect()
        };
        let solution = least_squares(vec![-1.0, 2.0, 0.0], |points| points.iter().map(residuals).collect());
        let (Solution { at, errors, .. }, moved) = (&solution, solution.moved_by(&[-10.0; 40]));
        assert!(moved[..2].iter().all(|it| (it - 0.1).abs() < 0.01), "data 10% higher: {moved:?}");
        assert!((at[0].exp() - 5.0).abs() < 0.05 && (at[1].exp() - 0.5).abs() < 0.005, "{at:?}");
        assert!(errors[0] < 0.01 && errors[2] > 100.0, "{errors:?}");
    }
}
