//! A sequence of arrivals with their lengths: those of one window, or enough of them to stand for a long run.

use tailmark_core::Arrivals;
use tailmark_core::random::Rng;

#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub secs: f64,
    /// Each as a multiple of the plan's mean.
    pub prompt: f64,
    pub output: f64,
}

/// Arrivals in the order of their times.
#[derive(Clone, Debug)]
pub(super) struct Traffic {
    pub arrivals: Vec<Arrival>,
    /// The prompts and outputs up to and including each arrival.
    totals: Vec<[f64; 2]>,
}

impl Traffic {
    pub fn new(arrivals: Vec<Arrival>) -> Self {
        let totals = arrivals.iter().scan([0.0; 2], |total, it| {
            *total = [total[0] + it.prompt, total[1] + it.output];
            Some(*total)
        });
        Self { totals: totals.collect(), arrivals }
    }

    /// Arrivals a second.
    pub fn rate(&self) -> f64 {
        self.arrivals.len() as f64 / self.arrivals.last().map_or(0.0, |last| last.secs).max(1e-9)
    }

    /// The same arrivals, closer together or further apart.
    pub fn at_rate(mut self, rate: f64) -> Self {
        let stretch = self.rate() / rate;
        self.arrivals.iter_mut().for_each(|it| it.secs *= stretch);
        self
    }

    /// `count` new arrivals at one a second. Their lengths are drawn from these, and scaled to the plan's means.
    pub fn resampled(&self, kind: Arrivals, count: usize, seed: u64) -> Self {
        let (mut rng, mut secs, own) = (Rng::new(seed), 0.0, self.arrivals.len());
        let means = self.totals.last().map_or([1.0; 2], |totals| totals.map(|total| total / own as f64));
        let draw = |_| {
            secs += match kind {
                Arrivals::Poisson => rng.exponential(),
                Arrivals::Gamma(shape) => rng.gamma(shape),
                Arrivals::Constant | Arrivals::Recorded(_) => 1.0,
            };
            let Arrival { prompt, output, .. } = self.arrivals[rng.below(own as u64) as usize];
            Arrival { secs, prompt: prompt / means[0], output: output / means[1] }
        };
        Self::new((0..count).map(draw).collect()).at_rate(1.0)
    }

    /// For each arrival, the prompts and outputs that arrive during its reply. A reply of the mean length takes
    /// `reply_secs`.
    pub fn during_replies(&self, reply_secs: f64) -> Vec<[f64; 2]> {
        let (arrivals, rate) = (&self.arrivals[..], self.rate());
        let during = |(at, it): (usize, &Arrival)| {
            let (span, end) = (it.output * reply_secs, it.secs + it.output * reply_secs);
            // The mean rate lands near the last of them.
            let mut last = at.saturating_add((span * rate) as usize).min(arrivals.len() - 1);
            while last > at && arrivals[last].secs > end {
                last -= 1;
            }
            while last + 1 < arrivals.len() && arrivals[last + 1].secs <= end {
                last += 1;
            }
            [self.totals[last][0] - self.totals[at][0], self.totals[last][1] - self.totals[at][1]]
        };
        arrivals.iter().enumerate().map(during).collect()
    }
}
