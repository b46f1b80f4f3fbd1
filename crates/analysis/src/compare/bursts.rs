//! Whether a gate has seen enough samples of an open loop's traffic to pass.
//!
//! A change that hurts only in bursts, such as a smaller batch, leaves many short runs untouched. A few such runs
//! agree closely, so their interval is narrow and wrong. The rest of the latency's distribution shows most of these
//! changes sooner than the gated percentile does. The numbers here were set by simulation.

use tailmark_core::metric::{self, LatencyMetric, Stat};
use tailmark_util::text::{counted, signed_percent};

use super::compared_sets::ComparedSets;

const MIN_SAMPLES: usize = 3;
/// With fewer, every statistic of the latency must stay within half of the limit in every sample.
pub(super) const FEW_SAMPLES: usize = 5;
/// With fewer, its mean must stay within the limit in every sample.
const MANY_SAMPLES: usize = 10;

/// The latency that `key` names, if it is a tail or a mean in an open loop that draws new traffic for each run.
pub(super) fn exposed(compared: &ComparedSets, key: &str) -> Option<LatencyMetric> {
    let is_open = compared.sets[1].setup()?.plan.shape.rate().is_some() && !compared.traces.is_empty();
    let gated: LatencyMetric = key.parse().ok()?;
    (is_open && !matches!(gated.stat, Stat::Percentile(..=50.0))).then_some(gated)
}

/// Why a bound inside `limit`, a share of the baseline, is no pass.
pub(super) fn doubt(compared: &ComparedSets, key: &str, limit: f64) -> Option<String> {
    let (gated, samples) = (exposed(compared, key)?, compared.traces.len());
    let few = format!(
        "{} of traffic may have missed the bursts in which it is slower; give the baseline and the candidate \
         ten runs each",
        counted(samples as u64, "sample")
    );
    let (stats, allowed) = match samples {
        ..MIN_SAMPLES => return Some(few),
        MIN_SAMPLES..FEW_SAMPLES => (&Stat::DEFAULT[..], limit / 2.0),
        FEW_SAMPLES..MANY_SAMPLES => (&[Stat::Mean][..], limit),
        _ => return None,
    };
    let worst = |stat: &Stat| {
        let key = gated.latency.at(*stat).key();
        let columns = [compared.columns[0].get(&key)?, compared.columns[1].get(&key)?];
        let rise = |[before, after]: &[Vec<usize>; 2]| {
            Some((columns[1].mean_of(after, f64::ln)? - columns[0].mean_of(before, f64::ln)?).exp_m1())
        };
        Some((compared.traces.iter().filter_map(rise).reduce(f64::max)?, key))
    };
    let (rise, key) = stats.iter().filter_map(worst).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (rise > allowed).then(|| format!("{} was {} in one run, and {few}", metric::label(&key), signed_percent(rise)))
}
