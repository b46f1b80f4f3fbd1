//! How far a shard's clock is ahead of this one, by round trips through the launcher.

use std::time::Duration;

use jiff::SignedDuration;
use tailmark_core::ClockOffset;

#[derive(Clone, Copy)]
pub(crate) struct ClockOffsetBounds {
    min: SignedDuration,
    max: SignedDuration,
}

impl ClockOffsetBounds {
    pub const UNKNOWN: Self = Self { min: SignedDuration::MIN, max: SignedDuration::MAX };

    /// The shard's clock showed `later` than this one did at the question, and the answer was back after `trip`.
    pub fn narrow(&mut self, later: SignedDuration, trip: Duration) {
        let fresh = Self { min: later - SignedDuration::from_secs_f64(trip.as_secs_f64()), max: later };
        let both = Self { min: self.min.max(fresh.min), max: self.max.min(fresh.max) };
        // They disagree only where a clock was set in between.
        *self = if both.min <= both.max { both } else { fresh };
    }

    /// `srun` may hold a line for 40 ms in one direction alone, so clocks that may agree are taken to.
    pub fn guess(self) -> SignedDuration {
        if (self.min..=self.max).contains(&SignedDuration::ZERO) { SignedDuration::ZERO } else { self.middle() }
    }

    /// What may be left once the guess is taken off.
    pub fn error(self) -> ClockOffset {
        ClockOffset {
            ahead_s: (self.middle() - self.guess()).as_secs_f64(),
            within_s: (self.max - self.middle()).as_secs_f64(),
        }
    }

    fn middle(self) -> SignedDuration {
        self.min / 2 + self.max / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a clock that is `ahead`, over trips with these delays out and back. All are milliseconds.
    fn guess(ahead: i64, trips: &[(i64, i64)]) -> i128 {
        let mut bounds = ClockOffsetBounds::UNKNOWN;
        for (out, back) in trips {
            bounds.narrow(SignedDuration::from_millis(ahead + out), Duration::from_millis((out + back) as u64));
        }
        let (missed, error) = ((SignedDuration::from_millis(ahead) - bounds.guess()).as_secs_f64(), bounds.error());
        assert!((missed - error.ahead_s).abs() <= error.within_s + 1e-9);
        bounds.guess().as_millis()
    }

    #[test]
    fn a_wrong_clock_is_made_up_for_and_a_one_sided_delay_is_not_taken_for_one() {
        assert_eq!(guess(-90_000, &[(1, 41), (41, 1)]), -90_000);
        assert_eq!(guess(5000, &[(1, 41)]), 4980);
        assert_eq!(guess(0, &[(1, 41), (2, 40)]), 0);
    }
}
