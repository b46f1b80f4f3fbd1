//! An event whose rate is measured, and its target.

use rayon::prelude::*;
use tailmark_core::random::{Rng, mix};

use crate::world::Shape;

/// Before the division by a scenario's cost.
const MAX_COSTLY_TRIALS: u64 = 8000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// Measured so that it is known.
    Stated,
}

/// Whether the event came about under tailmark's rule, and under the naive one.
pub(crate) type Trial = dyn Fn(Shape, &mut Rng) -> [bool; 2] + Sync;

pub struct Scenario {
    pub event: String,
    pub naive_rule: &'static str,
    /// By [`Shape::ALL`]; `None` for a shape that the question is not about.
    pub targets: [Option<Target>; 3],
    trial: Box<Trial>,
    /// It has this many times fewer trials than the others.
    cost: u64,
}

impl Scenario {
    pub(crate) fn new(
        event: &str,
        naive_rule: &'static str,
        targets: [Option<Target>; 3],
        trial: impl Fn(Shape, &mut Rng) -> [bool; 2] + Sync + 'static,
    ) -> Self {
        Self { event: event.into(), naive_rule, targets, trial: Box::new(trial), cost: 1 }
    }

    pub(crate) fn costing(self, cost: u64) -> Self {
        Self { cost, ..self }
    }

    /// Its own trials, where a cheap scenario has `usual`.
    pub fn trials(&self, usual: u64) -> u64 {
        if self.cost > 1 { usual.min(MAX_COSTLY_TRIALS).div_ceil(self.cost) } else { usual }
    }

    /// How often the event came about under tailmark's rule, and under the naive one.
    pub fn rates(&self, shape: Shape, trials: u64) -> [f64; 2] {
        let seed = self.event.bytes().map(u64::from).fold(shape as u64, mix);
        let outcomes: Vec<_> =
            (0..trials).into_par_iter().map(|trial| (self.trial)(shape, &mut Rng::new(mix(seed, trial)))).collect();
        [0, 1].map(|rule| outcomes.iter().filter(|outcome| outcome[rule]).count() as f64 / trials as f64)
    }
}
