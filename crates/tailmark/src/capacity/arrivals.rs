//! The arrivals of a search on a corpus that has times.

use tailmark_analysis::capacity::Burstiness;
use tailmark_core::Arrivals;
use tailmark_util::text::significant;
use tailmark_workload::corpus::RawCorpus;

/// Sessions are looked for among this many rows.
const FIRST_ROWS: usize = 1000;
const MIN_GAMMA_SHAPE: f64 = 0.01;

/// Arrivals that keep a corpus's bursts. `None` where it has no times, or Poisson arrivals are as bursty.
///
/// They are its own times, at another speed. That would also scale the pauses in sessions, and needs rows that may be
/// sent again; in those cases they are gamma gaps that vary as much, which keep only short bursts.
pub(crate) fn bursty_arrivals(corpus: &RawCorpus, may_repeat_rows: bool) -> Option<Arrivals> {
    let Burstiness { short, any } = Burstiness::of(corpus.times()?);
    let has_sessions = || corpus.contents().take(FIRST_ROWS).flatten().any(|row| row.turns.len() > 1);
    if any.is_some() && may_repeat_rows && !has_sessions() {
        return Some(Arrivals::Recorded(1.0));
    }
    Some(Arrivals::Gamma(significant(short?.recip(), 2).max(MIN_GAMMA_SHAPE)))
}
