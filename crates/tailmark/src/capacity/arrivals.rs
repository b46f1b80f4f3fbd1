//! The arrivals of a search on a corpus that has times.

use tailmark_core::Arrivals;
use tailmark_stats::MeanEstimate;
use tailmark_util::text::significant;
use tailmark_workload::corpus::RawCorpus;

/// Burstiness is judged on the first rows, and not on fewer than the second number.
const MAX_ROWS: usize = 20_000;
const MIN_ROWS: usize = 200;
/// The time that this many arrivals take is bursty if it varies this many times as much as Poisson arrivals would.
const GROUP: usize = 20;
const BURSTY: f64 = 2.0;
const MIN_GAMMA_SHAPE: f64 = 0.01;

/// Arrivals that keep a corpus's bursts. `None` where it has no times, or Poisson arrivals are as bursty.
///
/// They are its own times, at another speed. That would also scale the pauses in sessions, and needs rows that may be
/// sent again; in those cases they are gamma gaps that vary as much.
pub(crate) fn bursty_arrivals(corpus: &RawCorpus, may_repeat_rows: bool) -> Option<Arrivals> {
    let (mut times, mut has_sessions) = (Vec::new(), false);
    for row in corpus.contents().take(MAX_ROWS) {
        let row = row.ok()?;
        times.push(row.time?.secs());
        has_sessions |= row.turns.len() > 1;
    }
    let dispersion = dispersion(&mut times).filter(|dispersion| *dispersion > BURSTY)?;
    let shape = significant(dispersion.recip(), 2).max(MIN_GAMMA_SHAPE);
    Some(if may_repeat_rows && !has_sessions { Arrivals::Recorded(1.0) } else { Arrivals::Gamma(shape) })
}

/// The index of dispersion for intervals: 1 for Poisson arrivals, and 0 for even ones.
fn dispersion(times: &mut [f64]) -> Option<f64> {
    times.sort_by(f64::total_cmp);
    if times.len() < MIN_ROWS {
        return None;
    }
    // A coarse clock makes bursts that never were, so the rows of one tick are spread over it.
    let tick = times.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0).reduce(f64::min)?;
    for same in times.chunk_by_mut(|a, b| a == b) {
        let step = tick / same.len() as f64;
        (0..).zip(same).for_each(|(place, time)| *time += f64::from(place) * step);
    }
    let spans: Vec<_> = times.windows(GROUP + 1).map(|arrivals| arrivals[GROUP] - arrivals[0]).collect();
    Some(GROUP as f64 * MeanEstimate::of(&spans)?.cv()?.powi(2))
}

#[cfg(test)]
mod tests {
    use tailmark_core::random::Rng;

    use super::*;

    #[test]
    fn bursts_are_told_from_chance_and_from_a_coarse_clock() {
        let of = |shape: f64, clock: fn(f64) -> f64| {
            let (mut rng, mut now) = (Rng::new(1), 0.0);
            let mut next = || {
                now += rng.gamma(shape) / shape / 100.0;
                clock(now)
            };
            dispersion(&mut Vec::from_iter((0..MAX_ROWS).map(|_| next()))).unwrap()
        };
        assert!((0.8..1.2).contains(&of(1.0, |it| it)) && (8.0..12.0).contains(&of(0.1, |it| it)));
        assert!(of(1.0, f64::floor) < BURSTY, "{}", of(1.0, f64::floor));
    }
}
