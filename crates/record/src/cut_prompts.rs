//! Notices a server that cuts prompts, where their lengths are known only roughly.

use std::collections::BTreeSet;

use crate::text::grouped;

/// Less than this may be a template's doing.
const MIN_LOSS: u32 = 128;
const MIN_CONTEXT: u32 = 250;
/// So many different prompts don't share the highest count by chance.
const MIN_TIES: usize = 5;

/// A prompt was cut if the server counted under half of it, or if longer prompts all stop at one count.
#[derive(Clone, Debug, Default)]
pub struct CutPrompts {
    prompts: u64,
    halved: Sums,
    highest_count: u32,
    /// The prompts that were expected to be longer than the highest count and got it, and some of their lengths.
    capped: Sums,
    capped_lengths: BTreeSet<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    prompts: u64,
    expected: u64,
    counted: u64,
}

impl Sums {
    fn add(&mut self, expected: u32, counted: u32) {
        self.prompts += 1;
        self.expected += u64::from(expected);
        self.counted += u64::from(counted);
    }
}

impl CutPrompts {
    /// `min_expected` leaves out what may rightly be missing, such as earlier replies that ended early.
    pub fn add(&mut self, expected: u32, min_expected: u32, counted: u32) {
        self.prompts += 1;
        if counted < min_expected / 2 && min_expected - counted >= MIN_LOSS {
            self.halved.add(expected, counted);
        }
        if counted > self.highest_count {
            (self.highest_count, self.capped, self.capped_lengths) = (counted, Sums::default(), BTreeSet::new());
        }
        if counted == self.highest_count && counted >= MIN_CONTEXT && expected > counted.saturating_add(counted / 10) {
            self.capped.add(expected, counted);
            self.capped_lengths.extend((self.capped_lengths.len() < MIN_TIES).then_some(expected));
        }
    }

    fn cut(&self) -> Sums {
        // Contexts are mostly powers of two, of which a server may keep a token for the reply.
        let is_round = [0, 1].iter().any(|kept| self.highest_count.saturating_add(*kept).is_power_of_two());
        let is_limit = self.capped_lengths.len() >= MIN_TIES || (is_round && self.highest_count > 2000);
        if is_limit && self.capped.prompts > self.halved.prompts { self.capped } else { self.halved }
    }

    pub fn share(&self) -> f64 {
        self.cut().prompts as f64 / self.prompts.max(1) as f64
    }

    /// What was seen, if any prompt was cut.
    pub fn finding(&self) -> Option<String> {
        let Sums { prompts, expected, counted } = self.cut();
        Some(format!(
            "{} of {} prompts seem to have been cut: the server counted {} tokens on average, where about {} were sent",
            grouped(prompts),
            grouped(self.prompts),
            grouped(counted.checked_div(prompts)?),
            grouped(expected / prompts)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Draws;

    /// Of 200 prompts of up to 6,000 tokens, whose estimates are off by up to a third.
    fn share_found(seed: u64, context: u32) -> f64 {
        let (mut draws, mut cut) = (Draws::new(seed), CutPrompts::default());
        for _ in 0..200 {
            let tokens = 1 + draws.below(6000) as u32;
            let expected = (f64::from(tokens) * (2.0 + 2.0 * draws.uniform()) / 3.0) as u32;
            cut.add(expected, expected, tokens.min(context));
        }
        cut.share()
    }

    #[test]
    fn a_limit_is_found_and_a_rough_estimate_is_not_taken_for_one() {
        for seed in 0..500 {
            assert_eq!(share_found(seed, u32::MAX), 0.0);
            assert!([500, 3000, 4096].iter().all(|context| share_found(seed, *context) > 0.05), "{seed}");
        }
    }
}
