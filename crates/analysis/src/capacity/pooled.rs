//! The capacity of traffic in which a few very long requests make the tail.
//!
//! Its slow requests come in rare episodes, as when two long replies overlap. A window has none or far too many, and the
//! surrogate can't tell which. So the counts of all windows are pooled, in a quasi-Poisson regression on the rate.

use super::posterior::{Estimate, summarise};
use crate::result::capacity::{SearchStep, TailCount};

/// Lengths are that uneven from this squared CV on.
const UNEVEN: f64 = 6.0;
/// The share over a limit may grow with any of these powers of the rate.
const POWERS: [f64; 10] = [1.5, 2.0, 2.7, 3.6, 5.0, 7.0, 10.0, 14.0, 20.0, 28.0];
/// A window's slow requests are taken to come in this many episodes.
const EPISODES: f64 = 3.0;
/// The capacity is sought from this far under the lowest window's rate to this far above the highest's, in logarithms.
const REACH: [f64; 2] = [1.5, 0.7];

/// `None` unless lengths are uneven, and some request was over a limit.
pub(super) fn pooled(steps: &[SearchStep]) -> Option<Estimate> {
    let open = steps.iter().filter(|step| step.is_evidence() && step.concurrency.is_none());
    regress(&open.filter_map(|step| Some((step.rate.ln(), step.tail?))).collect::<Vec<_>>())
}

/// Each window comes with the logarithm of its rate.
fn regress(windows: &[(f64, TailCount)]) -> Option<Estimate> {
    let over: f64 = windows.iter().map(|(_, it)| it.over).sum();
    if over == 0.0 || !windows.iter().any(|(_, it)| it.length_spread >= UNEVEN) {
        return None;
    }
    let episode = (windows.iter().map(|(_, it)| it.over * it.over).sum::<f64>() / over / EPISODES).max(1.0);
    let likelihood = |capacity: f64, power: f64| {
        let deviances = windows.iter().map(|(rate, it)| {
            let expected = it.allowed * (power * (rate - capacity)).exp();
            expected - it.over + if it.over > 0.0 { it.over * (it.over / expected).ln() } else { 0.0 }
        });
        (-deviances.sum::<f64>() / episode).exp()
    };
    let rates = windows.iter().map(|(rate, _)| *rate);
    let (from, to) = (rates.clone().reduce(f64::min)? - REACH[0], rates.reduce(f64::max)? + REACH[1]);
    // A steep curve fits a narrower range of capacities, which must not count against it.
    summarise(from, to, |capacity| POWERS.into_iter().map(|power| power * likelihood(capacity, power)).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From windows of 3,000 requests under a limit on p99, each with its rate and its share over.
    fn interval(length_spread: f64, windows: &[(f64, f64)]) -> Option<[f64; 2]> {
        let count = |share: f64| TailCount { over: 3000.0 * share, allowed: 30.0, length_spread };
        let windows: Vec<_> = windows.iter().map(|(rate, share)| (rate.ln(), count(*share))).collect();
        regress(&windows).map(Estimate::interval)
    }

    #[test]
    fn lucky_passes_do_not_outweigh_episodes_and_a_steep_curve_stays_steep() {
        // Simulated windows of a server that holds about 3.2 req/s.
        let rare =
            [(10.3, 0.13), (9.3, 0.15), (8.9, 0.0), (9.5, 0.03), (6.9, 0.08), (5.6, 0.05), (5.0, 0.02), (4.5, 0.0)];
        let [low, high] = interval(40.0, &rare).unwrap();
        assert!(low < 3.2 && high < 7.5 && interval(1.0, &rare).is_none(), "{low} to {high}");
        let [low, high] = interval(40.0, &[(8.0, 0.0), (9.0, 0.0), (10.0, 0.01), (10.7, 0.05), (11.4, 0.2)]).unwrap();
        assert!(low > 6.0 && low < 10.0 && high > 10.0, "{low} to {high}");
    }
}
