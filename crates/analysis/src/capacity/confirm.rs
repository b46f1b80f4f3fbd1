//! The end of a search: long windows that confirm a load under the estimate.

use super::estimate::is_refuted;
use super::posterior::Estimate;
use super::search::{NextStep, PlannedStep, SearchState, is_firm_miss, size};
use crate::result::capacity::{SearchConfig, SearchEnd, SearchStep, StepPhase, StepVerdict};
use crate::result::{LoadAxis, LoadLevel};

/// In the fixed recipe, a miss costs more than the whole search. So it begins under the estimate by this, and by these
/// shares of the estimate's error and of a confirming window's noise.
const MARGIN: f64 = 0.065;
const MARGIN_FOR_ERROR: f64 = 0.5;
const MARGIN_FOR_NOISE: f64 = 0.4;
/// Confirming windows that are shorter than the default let more rates that are too high pass. The margin grows by up
/// to this.
const MARGIN_FOR_SHORT_WINDOWS: f64 = 0.05;
/// There, after a miss the load drops by a share in this range, and by at least this share of a window's noise.
const DROP: [f64; 2] = [0.025, 0.1];
const DROP_FOR_NOISE: f64 = 0.5;
/// One window at the safe load may miss by chance. So the load drops by only this at first, and twice as far each time.
const FIRST_DROP: f64 = 0.01;
/// After this many misses the estimate is no guide, and each drop is the largest.
const MAX_SMALL_DROPS: usize = 10;
const MAX_MISSES: usize = 20;

impl SearchState<'_> {
    pub fn likely_to_hold(&self, estimate: Estimate) -> f64 {
        if self.config.precision.is_some() || self.config.by == LoadAxis::Concurrency {
            return estimate.safe();
        }
        let noise = self.window_noise(StepPhase::Confirm, estimate.load);
        let length = self.config.confirm_window.secs() / SearchConfig::fixed_for(LoadAxis::Rate).confirm_window.secs();
        let margin = MARGIN
            + MARGIN_FOR_ERROR * estimate.error
            + MARGIN_FOR_NOISE * noise
            + MARGIN_FOR_SHORT_WINDOWS * (1.0 - length.sqrt()).max(0.0);
        estimate.load / margin.exp()
    }

    pub fn begin_to_confirm(&self, level: LoadLevel) -> NextStep {
        if self.config.confirm_repeats == 0 { self.found() } else { self.attempt(StepPhase::Confirm, level) }
    }

    fn found(&self) -> NextStep {
        let is_under_ceiling = self.estimate().is_some_and(|it| it.load < self.config.most && !self.holds_ceiling());
        let has_missed = is_under_ceiling || self.steps.iter().any(|step| is_firm_miss(step, self.steps));
        NextStep::End(if has_missed { SearchEnd::Found } else { SearchEnd::Ceiling })
    }

    fn holds_ceiling(&self) -> bool {
        self.highest_pass().is_some_and(|step| size(step) >= self.config.most)
    }

    /// `None` before the first confirming window.
    pub fn confirm(&self) -> Option<NextStep> {
        let steps = self.of_phase(StepPhase::Confirm).rev();
        let last = steps.clone().next()?;
        let confirmed = steps.clone().filter(|step| step.level() == last.level() && step.passed).count() as u32;
        let misses = steps.clone().filter(|step| step.ruling == StepVerdict::Missed).count();
        Some(match last.ruling {
            StepVerdict::Missed => match self.level_under(last, misses) {
                lower if misses >= MAX_MISSES || lower == last.level() => NextStep::End(SearchEnd::NothingMeets),
                lower => self.attempt(StepPhase::Confirm, lower),
            },
            _ if confirmed >= self.config.confirm_repeats => self.found(),
            _ if self.ends_in_voids(StepPhase::Confirm) => NextStep::End(SearchEnd::ClientBound),
            _ => NextStep::Try(PlannedStep { confirmed, ..self.planned(StepPhase::Confirm, last.level()) }),
        })
    }

    fn level_under(&self, miss: &SearchStep, misses: usize) -> LoadLevel {
        let is_guide = misses <= MAX_SMALL_DROPS && !is_refuted(self.plan, self.steps);
        let drop = self.estimate().filter(|_| is_guide).map_or(DROP[1], |estimate| {
            let min = match self.config.precision {
                Some(_) => FIRST_DROP * 2_f64.powi(misses as i32 - 1),
                None => (DROP_FOR_NOISE * self.window_noise(StepPhase::Confirm, size(miss))).max(DROP[0]),
            };
            (1.0 - self.likely_to_hold(estimate) / size(miss)).max(min).min(DROP[1])
        });
        match self.level((1.0 - drop) * size(miss)) {
            lower if lower == miss.level() && self.config.by == LoadAxis::Concurrency => self.level(size(miss) - 1.0),
            lower => lower,
        }
    }
}
