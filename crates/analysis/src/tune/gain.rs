//! The winner's gain over today's setting, from the confirmation alone.

use tailmark_stats::{Interval, MeanEstimate, mean, t_quantile};

use crate::result::tune::{TODAY, Trial, TrialPhase, TuneSearch};
use crate::sim_sweep::MARGIN;

/// Short windows favour some settings, however often they are repeated: by about this over the root of their requests,
/// and by this share of the gain.
const WINDOW_BIAS: f64 = 0.3;
const GAIN_BIAS: f64 = 0.04;
/// After this many pairs, a confirmation ends once its interval is this narrow on each side.
const SETTLED: (u32, f64) = (5, 0.045);

/// The confirmation's trials of today's setting and of the winner, by sample. Only those in which both held some load.
pub(super) fn pairs(search: &TuneSearch) -> Vec<[&Trial; 2]> {
    let held = || search.trials.iter().filter(|it| it.phase == TrialPhase::Confirm && it.capacity > Some(0.0));
    let partner = |today: &Trial| held().find(|other| other.sample == today.sample && other.setting != TODAY);
    held().filter(|trial| trial.setting == TODAY).filter_map(|today| Some([today, partner(today)?])).collect()
}

/// In logarithms of the capacity per GPU.
#[derive(Clone, Copy)]
pub(super) struct Gain {
    mean: f64,
    /// Of the 95% interval. It is Student's, so it holds whatever the noise between starts is.
    half_width: Option<f64>,
    pub pairs: u32,
}

impl Gain {
    /// `None` before the first pair.
    pub fn of(search: &TuneSearch, winner: usize) -> Option<Self> {
        let pairs: Vec<_> = pairs(search).into_iter().filter(|[_, own]| own.setting == winner).collect();
        let gpus = f64::from(search.gpus_of(TODAY)) / f64::from(search.gpus_of(winner));
        let gains = MeanEstimate::over(
            pairs.iter().filter_map(|[today, own]| Some((gpus * own.capacity? / today.capacity?).ln())),
        )?;
        Some(Self { mean: gains.mean, half_width: half_width(&pairs, gains), pairs: pairs.len() as u32 })
    }

    /// As fractions.
    pub fn interval(self) -> Option<Interval> {
        Some(Interval::around(self.mean, self.half_width?).map(f64::exp_m1))
    }

    /// More pairs would add little: it is known closely, or too small to matter.
    pub fn is_settled(self) -> bool {
        self.half_width.is_some_and(|half| self.mean + half < MARGIN || (self.pairs >= SETTLED.0 && half <= SETTLED.1))
    }
}

fn half_width(pairs: &[[&Trial; 2]], gains: MeanEstimate) -> Option<f64> {
    let (trials, count) = (|| pairs.iter().flatten(), pairs.len() as f64);
    let of_crossings = 2.0 * mean(trials().filter_map(|trial| Some(trial.error?.powi(2))))?;
    let requests = mean(trials().filter_map(|trial| Some(trial.capacity? * trial.window_s)))?;
    let (bias, normal) =
        ((WINDOW_BIAS / requests.sqrt()).hypot(GAIN_BIAS * gains.mean), t_quantile(0.975, f64::INFINITY));
    // A few pairs may agree by chance more closely than their crossings are known.
    let noise = (gains.interval(0.95)?.high - gains.mean).max(normal * (of_crossings / count).sqrt());
    Some(noise.hypot(normal * bias))
}
