//! Lengths in tokens, held as a count of each, so that any number of rows takes little memory.

use std::collections::BTreeMap;

use serde::Serialize;

use super::TokenizedTurn;

const DENSE_LENGTHS: u32 = 1 << 18;

#[derive(Default)]
pub(crate) struct Distribution {
    /// By length, for those under [`DENSE_LENGTHS`].
    short: Vec<u64>,
    long: BTreeMap<u32, u64>,
    total: u64,
}

/// Percentiles are interpolated linearly, as NumPy does.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LengthSummary {
    /// The requests that have this length.
    pub n: u64,
    pub sum: u64,
    pub mean: f64,
    pub min: u32,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: u32,
    /// In bins that double, from the lowest that holds anything to the highest.
    pub histogram: Vec<Bin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Bin {
    pub from: u32,
    /// Included.
    pub to: u32,
    pub count: u64,
}

impl Distribution {
    fn add(&mut self, tokens: u32) {
        if tokens < DENSE_LENGTHS {
            self.short.resize(self.short.len().max(tokens as usize + 1), 0);
            self.short[tokens as usize] += 1;
        } else {
            *self.long.entry(tokens).or_default() += 1;
        }
        self.total += 1;
    }

    /// In rising order of length.
    fn counts(&self) -> impl Iterator<Item = (u32, u64)> {
        let short = (0..).zip(self.short.iter().copied()).filter(|(_, count)| *count > 0);
        short.chain(self.long.iter().map(|(tokens, count)| (*tokens, *count)))
    }

    pub fn summary(&self) -> Option<LengthSummary> {
        let (min, max) = (self.counts().next()?.0, self.counts().last()?.0);
        let sum = self.counts().map(|(tokens, count)| u64::from(tokens) * count).sum();
        let bin = |power: u32| {
            let (from, to) = (if min == 0 && power == 0 { 0 } else { 1 << power }, u32::MAX >> (31 - power));
            Bin { from, to, count: self.counts().filter(|it| (from..=to).contains(&it.0)).map(|it| it.1).sum() }
        };
        let histogram = (min.max(1).ilog2()..=max.max(1).ilog2()).map(bin).collect();
        let [p50, p95, p99] = [0.5, 0.95, 0.99].map(|level| self.quantile(level));
        let mean = sum as f64 / self.total as f64;
        Some(LengthSummary { n: self.total, sum, mean, min, p50, p95, p99, max, histogram })
    }

    /// Each length, with how many are that long or shorter.
    fn cumulative(&self) -> impl Iterator<Item = (u32, u64)> {
        self.counts().scan(0, |so_far, (tokens, count)| {
            *so_far += count;
            Some((tokens, *so_far))
        })
    }

    fn quantile(&self, level: f64) -> f64 {
        let position = level * (self.total - 1) as f64;
        let at = |rank: f64| self.cumulative().find(|(_, so_far)| *so_far > rank as u64).map_or(0.0, |it| it.0.into());
        at(position.floor()) + (at(position.ceil()) - at(position.floor())) * position.fract()
    }

    /// The largest gap between the shares of the two that lie below any length: Kolmogorov and Smirnov's distance.
    pub fn distance(&self, other: &Self) -> f64 {
        let mut steps = BTreeMap::<u32, f64>::new();
        for (lengths, sign) in [(self, 1.0), (other, -1.0)] {
            for (tokens, count) in lengths.counts() {
                *steps.entry(tokens).or_default() += sign * count as f64 / lengths.total as f64;
            }
        }
        steps.values().fold((0.0, 0.0_f64), |(gap, widest), step| (gap + step, widest.max((gap + step).abs()))).1
    }
}

/// A sample is a row, and in an agent trace a model call.
#[derive(Default)]
pub(crate) struct RowCounts {
    pub samples: u64,
    pub sessions: u64,
}

impl RowCounts {
    pub fn add(&mut self, is_agent: bool, turns: usize) {
        self.samples += if is_agent { turns as u64 } else { 1 };
        self.sessions += u64::from(is_agent || turns > 1);
    }
}

/// Of a set of requests.
#[derive(Default)]
pub(crate) struct Distributions {
    pub prompts: Distribution,
    pub outputs: Distribution,
    pub limits: Distribution,
}

impl Distributions {
    pub fn add(&mut self, turns: &[TokenizedTurn]) {
        for turn in turns {
            self.prompts.add(turn.prompt_tokens);
            turn.reply_tokens.into_iter().for_each(|tokens| self.outputs.add(tokens));
            turn.output_limit.into_iter().for_each(|tokens| self.limits.add(tokens));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tailmark_stats::Sorted;

    use super::*;

    fn of(lengths: &[u32]) -> Distribution {
        let mut distribution = Distribution::default();
        lengths.iter().for_each(|tokens| distribution.add(*tokens));
        distribution
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

        #[test]
        fn counts_give_what_the_sorted_lengths_do(lengths in prop::collection::vec(prop_oneof![0u32..300, DENSE_LENGTHS - 2..DENSE_LENGTHS + 2], 1..60)) {
            let summary = of(&lengths).summary().unwrap();
            let sorted = Sorted::new(lengths.iter().copied().map(f64::from).collect()).unwrap();
            for (found, level) in [(summary.p50, 0.5), (summary.p95, 0.95), (summary.p99, 0.99)] {
                prop_assert!((found - sorted.quantile(level)).abs() < 1e-6);
            }
            prop_assert_eq!(summary.histogram.iter().map(|bin| bin.count).sum::<u64>(), lengths.len() as u64);
        }
    }

    #[test]
    fn the_distance_is_the_widest_gap_between_shares() {
        assert_eq!(of(&[1, 2, 3, 4]).distance(&of(&[1, 1, 2, 2, 3, 3, 4, 4])), 0.0);
        assert_eq!(of(&[1, 2, 3, 4]).distance(&of(&[3, 4])), 0.5);
    }
}
