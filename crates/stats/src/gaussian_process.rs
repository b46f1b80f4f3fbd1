//! The posterior of a Gaussian process, from the covariances of its observations.

use std::f64::consts::{SQRT_2, TAU};

use statrs::function::erf::erfc;

/// Observations with a prior mean of 0.
pub struct GaussianProcess {
    /// The rows of the Cholesky factor of their covariance, one after another.
    factor: Vec<f64>,
    whitened: Vec<f64>,
    /// Without its constant.
    pub log_likelihood: f64,
}

impl GaussianProcess {
    /// `covariance` is asked for each pair with `j <= i`, and includes the noise. `None` unless it is positive definite.
    pub fn fit(values: &[f64], covariance: &dyn Fn(usize, usize) -> f64) -> Option<Self> {
        let mut process = Self { factor: Vec::new(), whitened: Vec::new(), log_likelihood: 0.0 };
        for (i, value) in values.iter().enumerate() {
            let row = process.whiten((0..i).map(|j| covariance(i, j)).collect());
            let deviation = Some(covariance(i, i) - dot(&row, &row)).filter(|variance| *variance > 0.0)?.sqrt();
            let own = (value - dot(&row, &process.whitened)) / deviation;
            process.factor.extend(row.into_iter().chain([deviation]));
            process.whitened.push(own);
            process.log_likelihood -= own * own / 2.0 + deviation.ln();
        }
        Some(process)
    }

    /// For a quantity that has these `covariances` with the observations: its posterior mean, and the part of its prior
    /// variance that they explain.
    pub fn predict(&self, covariances: Vec<f64>) -> (f64, f64) {
        let whitened = self.whiten(covariances);
        (dot(&whitened, &self.whitened), dot(&whitened, &whitened))
    }

    fn whiten(&self, mut values: Vec<f64>) -> Vec<f64> {
        for i in 0..values.len() {
            let row = &self.factor[i * (i + 1) / 2..][..=i];
            values[i] = (values[i] - dot(&row[..i], &values[..i])) / row[i];
        }
        values
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The mean of a normal value, with its negative outcomes counted as 0.
pub fn expected_improvement(mean: f64, deviation: f64) -> f64 {
    let z = mean / deviation.max(1e-12);
    mean * erfc(-z / SQRT_2) / 2.0 + deviation * (-z * z / 2.0).exp() / TAU.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noisy_readings_of_one_value_give_the_conjugate_posterior() {
        // A value of variance 4, read three times with noise of variance 1.
        let process = GaussianProcess::fit(&[1.0, 2.0, 6.0], &|i, j| 4.0 + f64::from(i == j)).unwrap();
        let (mean, explained) = process.predict(vec![4.0; 3]);
        assert!((mean - 36.0 / 13.0).abs() < 1e-12 && (4.0 - explained - 4.0 / 13.0).abs() < 1e-12);
        assert!((process.log_likelihood + (41.0 - 324.0 / 13.0 + 13f64.ln()) / 2.0).abs() < 1e-12);
        assert!(GaussianProcess::fit(&[1.0, 2.0], &|_, _| 1.0).is_none());
        assert!((expected_improvement(-1.0, 1.0) - 0.083_315).abs() < 1e-6);
    }
}
