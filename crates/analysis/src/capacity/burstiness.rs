//! Whether recorded arrivals are burstier than Poisson arrivals.

use tailmark_stats::MeanEstimate;

/// Groups of this many arrivals show bursts. Those 10, 100 and more times as large show slower swings.
const SMALLEST_GROUP: usize = 20;
/// The times must hold this many of the smallest groups, and this many of any larger one.
const MIN_GROUPS: [usize; 2] = [10, 20];
const BURSTY: f64 = 2.0;

/// Indices of dispersion for intervals, where they are well above the 1 of Poisson arrivals.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Burstiness {
    /// Over the smallest groups.
    pub short: Option<f64>,
    /// The highest over groups of any size.
    pub any: Option<f64>,
}

impl Burstiness {
    pub fn of(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        // A coarse clock makes bursts that never were, so the rows of one tick are spread over it.
        let gaps = times.windows(2).map(|pair| pair[1] - pair[0]);
        let tick = gaps.filter(|gap| *gap > 0.0).reduce(f64::min).unwrap_or(0.0);
        for same in times.chunk_by_mut(|a, b| a == b) {
            let step = tick / same.len() as f64;
            same.iter_mut().enumerate().for_each(|(place, time)| *time += place as f64 * step);
        }
        let dispersion = |group: usize| {
            let spans: Vec<f64> = times.windows(group + 1).map(|arrivals| arrivals[group] - arrivals[0]).collect();
            Some(group as f64 * MeanEstimate::of(&spans)?.cv()?.powi(2)).filter(|it| *it > BURSTY)
        };
        let fits = |group: &usize| group * MIN_GROUPS[usize::from(*group > SMALLEST_GROUP)] <= times.len();
        let groups = std::iter::successors(Some(SMALLEST_GROUP), |group| Some(10 * group)).take_while(fits);
        let each: Vec<Option<f64>> = groups.map(dispersion).collect();
        Self { short: each.first().copied().flatten(), any: each.into_iter().flatten().reduce(f64::max) }
    }
}

#[cfg(test)]
mod tests {
    use tailmark_core::random::Rng;

    use super::*;

    /// Of 24,000 arrivals with gamma gaps, at a rate for each row, as a clock shows them.
    fn burstiness(shape: f64, rate: fn(u32) -> f64, clock: fn(f64) -> f64) -> Burstiness {
        let (mut rng, mut now) = (Rng::new(1), 0.0);
        let next = |row: u32| {
            now += rng.gamma(shape) / shape / rate(row);
            clock(now)
        };
        Burstiness::of((0..24_000).map(next).collect())
    }

    #[test]
    fn bursts_and_a_late_peak_are_told_from_chance_and_from_a_coarse_clock() {
        assert_eq!(burstiness(1.0, |_| 100.0, |it| it), Burstiness::default());
        assert_eq!(burstiness(1.0, |_| 100.0, f64::floor), Burstiness::default());
        assert!((8.0..12.0).contains(&burstiness(0.1, |_| 100.0, |it| it).short.unwrap()));
        let peak = burstiness(1.0, |row| if (21_000..23_000).contains(&row) { 200.0 } else { 100.0 }, |it| it);
        assert!(peak.short.is_none() && peak.any.is_some(), "{peak:?}");
    }
}
