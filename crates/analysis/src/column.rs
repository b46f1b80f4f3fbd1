//! The values of one metric in a run set.

use std::collections::BTreeMap;

use tailmark_stats::{MeanEstimate, find_modes, mean};

use crate::result::Mode;

/// One metric over the runs that count and have it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    pub values: Vec<f64>,
    /// Each value's run, from 1.
    pub runs: Vec<usize>,
    /// Each value's server start, from 0.
    pub units: Vec<usize>,
    /// Each run had traffic of its own, which can form groups that are no modes of the server.
    pub has_own_traffic: bool,
}

impl Column {
    pub fn sample(&self, scale: impl Fn(f64) -> f64) -> Option<MeanEstimate> {
        MeanEstimate::over(self.values.iter().copied().map(scale))
    }

    /// Over the means of its server starts.
    pub fn sample_of_units(&self, scale: impl Fn(f64) -> f64) -> Option<MeanEstimate> {
        MeanEstimate::of(&self.means_of_units(scale))
    }

    /// In the order in which they began.
    pub fn means_of_units(&self, scale: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut units = BTreeMap::<usize, Vec<f64>>::new();
        for (unit, value) in self.units.iter().zip(&self.values) {
            units.entry(*unit).or_default().push(scale(*value));
        }
        units.into_values().filter_map(mean).collect()
    }

    /// Empty where there is one mode, or the traffic hides them.
    pub fn modes(&self) -> Vec<Mode> {
        let mode = |members: Vec<usize>| {
            let mean = mean(members.iter().map(|at| self.values[*at]))?;
            let mut runs: Vec<_> = members.iter().map(|at| self.runs[*at]).collect();
            runs.sort_unstable();
            Some(Mode { mean, share: members.len() as f64 / self.values.len() as f64, runs })
        };
        if self.has_own_traffic { Vec::new() } else { find_modes(&self.values).into_iter().filter_map(mode).collect() }
    }

    pub fn value_of(&self, run: usize) -> Option<f64> {
        self.runs.binary_search(&run).ok().map(|at| self.values[at])
    }

    /// Over those of these runs that have a value.
    pub fn mean_of(&self, runs: &[usize], scale: impl Fn(f64) -> f64) -> Option<f64> {
        mean(runs.iter().filter_map(|run| self.value_of(*run)).map(scale))
    }

    /// Another metric of the same runs, for those that have it.
    pub fn with_values(&self, value_of_run: impl Fn(usize) -> Option<f64>) -> Self {
        let found =
            self.runs.iter().zip(&self.units).filter_map(|(run, unit)| Some((value_of_run(*run)?, (*run, *unit))));
        let (values, (runs, units)) = found.unzip();
        Self { values, runs, units, ..*self }
    }
}
