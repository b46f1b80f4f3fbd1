//! The end of a search: windows that sharpen the estimate, then those that confirm a load under it.

use super::estimate::Estimate;
use super::search::{NextStep, PlannedStep, SearchState, is_firm_miss, size};
use crate::result::capacity::{LimitingFactor, SearchConfig, SearchEnd, SearchStep, StepPhase, StepVerdict};
use crate::result::{LoadAxis, LoadLevel};

/// The search goes on until the estimate has this standard error, or until it has lasted this many windows.
const TARGET_ERROR: f64 = 0.03;
const MAX_SEARCH_WINDOWS: f64 = 13.0;
/// One miss may be a stall, so there must be two within these factors of the highest pass. Else the search goes higher.
const NEAR: std::ops::Range<f64> = 0.91..1.3;
const PROBE: f64 = 1.15;
/// A confirmation that misses costs more than the whole search. So it begins under the estimate by this, and by these
/// shares of the estimate's error and of a confirming window's noise.
const MARGIN: f64 = 0.065;
const MARGIN_FOR_ERROR: f64 = 0.5;
const MARGIN_FOR_NOISE: f64 = 0.4;
/// Confirming windows that are shorter than the default let more rates that are too high pass. The margin grows by up
/// to this.
const MARGIN_FOR_SHORT_WINDOWS: f64 = 0.05;
/// After a miss the load drops by a share in this range, and by at least this share of a window's noise.
const DROP: [f64; 2] = [0.025, 0.1];
const DROP_FOR_NOISE: f64 = 0.5;
/// After this many misses the estimate is no guide, and each drop is the largest.
const MAX_SMALL_DROPS: usize = 10;
const MAX_MISSES: usize = 20;

impl SearchState<'_> {
    /// Follows the bracket of a search by rate.
    pub fn refine(&self) -> NextStep {
        let (Some(estimate), Some(highest)) = (self.estimate(), self.highest_pass().map(size)) else {
            return self.begin_to_confirm(self.level(self.highest_pass().map_or(self.config.start, size)));
        };
        let searched = self.of_phase(StepPhase::Search);
        let near = searched.clone().filter(|step| NEAR.contains(&(size(step) / highest)));
        let count = |verdict| near.clone().filter(|step| step.ruling == verdict).count();
        let load_secs: f64 = searched.clone().map(|step| step.load_time.secs()).sum();
        let has_time = load_secs < MAX_SEARCH_WINDOWS * self.config.search_window.secs();
        let has_crashed = searched.clone().any(|step| step.binding == Some(LimitingFactor::Crash));
        let may_probe = count(StepVerdict::Missed) < 2
            && count(StepVerdict::Void) < 2
            && self.level(PROBE * highest).size() > highest;
        let search_at = |rate| self.attempt(StepPhase::Search, self.level(rate));
        match () {
            () if !has_crashed && has_time && estimate.standard_error > TARGET_ERROR => search_at(estimate.rate),
            () if !has_crashed && may_probe => search_at(PROBE * highest),
            () => self.begin_to_confirm(self.level(self.likely_to_hold(estimate).min(highest))),
        }
    }

    fn likely_to_hold(&self, estimate: Estimate) -> f64 {
        let noise = self.window_noise(StepPhase::Confirm, estimate.rate);
        let length =
            self.config.confirm_window.secs() / SearchConfig::default_for(LoadAxis::Rate).confirm_window.secs();
        let margin = MARGIN
            + MARGIN_FOR_ERROR * estimate.standard_error
            + MARGIN_FOR_NOISE * noise
            + MARGIN_FOR_SHORT_WINDOWS * (1.0 - length.sqrt()).max(0.0);
        estimate.rate / margin.exp()
    }

    pub fn begin_to_confirm(&self, level: LoadLevel) -> NextStep {
        if self.config.confirm_repeats == 0 { self.found() } else { self.attempt(StepPhase::Confirm, level) }
    }

    fn found(&self) -> NextStep {
        let has_missed = self.steps.iter().any(|step| is_firm_miss(step, self.steps));
        NextStep::End(if has_missed { SearchEnd::Found } else { SearchEnd::Ceiling })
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
            _ if steps.take_while(|step| step.ruling == StepVerdict::Void).count() >= 3 => {
                NextStep::End(SearchEnd::ClientBound)
            }
            _ => NextStep::Try(PlannedStep { confirmed, ..self.planned(StepPhase::Confirm, last.level()) }),
        })
    }

    fn level_under(&self, miss: &SearchStep, misses: usize) -> LoadLevel {
        let drop = self.estimate().filter(|_| misses <= MAX_SMALL_DROPS).map_or(DROP[1], |estimate| {
            let for_noise = DROP_FOR_NOISE * self.window_noise(StepPhase::Confirm, size(miss));
            (1.0 - self.likely_to_hold(estimate) / size(miss)).max(for_noise).clamp(DROP[0], DROP[1])
        });
        match self.level((1.0 - drop) * size(miss)) {
            lower if lower == miss.level() && self.config.by == LoadAxis::Concurrency => self.level(size(miss) - 1.0),
            lower => lower,
        }
    }
}
