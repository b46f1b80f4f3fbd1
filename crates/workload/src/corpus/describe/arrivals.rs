//! How fast and how unevenly rows arrive.

use serde::Serialize;
use tailmark_core::Nanos;
use tailmark_stats::MeanEstimate;

const PEAK_WINDOWS_S: [u64; 3] = [1, 10, 60];
const HOUR: Nanos = Nanos::from_secs(3600);
/// From two hours to a year.
const LONG_TRACE_HOURS: std::ops::RangeInclusive<u64> = 2..=366 * 24;

#[derive(Debug, Serialize)]
pub struct Arrivals {
    /// The gaps between rows, over their time.
    pub rate_per_s: f64,
    /// Of the gaps: 0 for even arrivals, 1 for Poisson, more for bursts.
    pub gap_cv: Option<f64>,
    /// The share of gaps that are 0. A coarse clock makes these, and with them bursts that never were.
    pub simultaneous_share: f64,
    /// For the windows that fit in the trace.
    pub peaks: Vec<Peak>,
    /// Each whole hour from the first row, for a trace of two hours to a year.
    pub by_hour: Vec<Hour>,
}

#[derive(Debug, Serialize)]
pub struct Hour {
    pub start_s: u64,
    pub rate_per_s: f64,
}

#[derive(Debug, Serialize)]
pub struct Peak {
    pub window_s: u64,
    pub rate_per_s: f64,
}

impl Arrivals {
    /// `times` are in order.
    pub(super) fn of(times: &[Nanos]) -> Option<Self> {
        let duration = Some(*times.last()? - times[0]).filter(|duration| !duration.is_zero())?;
        let gaps: Vec<f64> = times.windows(2).map(|pair| (pair[1] - pair[0]).secs()).collect();
        let peak = |window_s: u64| {
            let mut first = 0;
            let ending_at = |(last, time): (usize, &Nanos)| {
                first +=
                    times[first..].iter().take_while(|early| *time - **early >= Nanos::from_secs(window_s)).count();
                last + 1 - first
            };
            let max = times.iter().enumerate().map(ending_at).max().unwrap_or(0);
            Peak { window_s, rate_per_s: max as f64 / window_s as f64 }
        };
        let hour = |number: u64| {
            let [from, to] =
                [number, number + 1].map(|it| times.partition_point(|time| (*time - times[0]).0 < it * HOUR.0));
            Hour { start_s: number * 3600, rate_per_s: (to - from) as f64 / HOUR.secs() }
        };
        let hours = Some(duration.0 / HOUR.0).filter(|hours| LONG_TRACE_HOURS.contains(hours));
        Some(Self {
            by_hour: (0..hours.unwrap_or(0)).map(hour).collect(),
            rate_per_s: gaps.len() as f64 / duration.secs(),
            gap_cv: MeanEstimate::of(&gaps).and_then(MeanEstimate::cv),
            simultaneous_share: gaps.iter().filter(|gap| **gap == 0.0).count() as f64 / gaps.len() as f64,
            peaks: PEAK_WINDOWS_S.into_iter().filter(|secs| Nanos::from_secs(*secs) <= duration).map(peak).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use tailmark_core::random::Rng;

    use super::*;

    #[test]
    fn even_arrivals_have_no_bursts_and_poisson_ones_a_cv_of_1() {
        let even = Arrivals::of(&(0..=80).map(|n| Nanos::from_millis(250 * n)).collect::<Vec<_>>()).unwrap();
        assert_eq!((even.rate_per_s, even.gap_cv), (4.0, Some(0.0)));
        assert_eq!(even.peaks.iter().map(|peak| peak.rate_per_s).collect::<Vec<_>>(), [4.0, 4.0]);
        let (mut rng, mut now) = (Rng::new(1), Nanos::ZERO);
        let next = |_| {
            now += Nanos::from_secs_f64(rng.exponential());
            now
        };
        let poisson = Arrivals::of(&(0..20_000).map(next).collect::<Vec<_>>()).unwrap();
        assert!((poisson.gap_cv.unwrap() - 1.0).abs() < 0.03, "{poisson:?}");
    }
}
