//! The middle of a search: windows near the capacity, until its estimate is precise enough.

use tailmark_core::Nanos;

use super::estimate::stretch_error;
use super::posterior::Estimate;
use super::search::{NextStep, PlannedStep, SearchState, size};
use crate::result::LoadAxis;
use crate::result::capacity::{LimitingFactor, SearchConfig, SearchEnd, SearchStep, StepPhase, StepVerdict};

/// A window tells most a little above the capacity, where enough requests cross the limit.
const AIM: f64 = 1.07;
/// Where windows give no more than a pass or a miss, they go to either side of the estimate by this factor.
const STRADDLE: f64 = 1.02;
/// A window is stretched to hold this many requests, once the estimate has this standard error.
const REQUESTS: f64 = 3000.0;
const STRETCH_FROM: f64 = 0.15;
/// One miss may be a stall, so this many windows must have met the limit within this factor of the estimate.
const MIN_WITNESSES: usize = 2;
const NEAR: f64 = 1.3;
/// The precision of the fixed recipe's search.
const ROUGH: f64 = 0.06;
/// The search lasts this many of its windows at the default precision, or the second number while it is this many
/// times as wide as was asked. Half the width is allowed four times as long.
const MAX_WINDOWS: [f64; 2] = [9.0, 15.0];
const TOO_WIDE: f64 = 1.3;
/// Steps that may be spent on witnesses, and on whole replays, however long they take.
const MAX_STEPS_WITHOUT_WITNESSES: usize = 30;
const MAX_WHOLE_REPLAYS: usize = 5;
/// On a stretch of a corpus, the search ends once its error is within this factor of the stretch's own.
const ABOVE_STRETCH: f64 = 1.1;
/// A number of users is known once its standard error is under this.
const USERS_ERROR: f64 = 0.35;

impl SearchState<'_> {
    /// Follows the bracket.
    pub fn refine(&self) -> NextStep {
        let Some(estimate) = self.estimate() else {
            return self.begin_to_confirm(self.level(self.highest_pass().map_or(self.config.start, size)));
        };
        if self.ends_in_voids(StepPhase::Search) {
            return NextStep::End(SearchEnd::ClientBound);
        }
        let has_crashed = self.steps.iter().any(|step| step.binding == Some(LimitingFactor::Crash));
        if !has_crashed && self.needs_more(estimate) {
            return NextStep::Try(self.measuring(estimate));
        }
        let is_bounded = has_crashed || self.config.by == LoadAxis::Concurrency || self.config.precision.is_none();
        let bound = self.highest_pass().filter(|_| is_bounded).map_or(f64::MAX, size);
        self.begin_to_confirm(self.level(self.likely_to_hold(estimate).min(bound)))
    }

    fn needs_more(&self, estimate: Estimate) -> bool {
        let searched = self.of_phase(StepPhase::Search);
        let is_witness = |step: &&SearchStep| {
            let missed = (step.ruling == StepVerdict::Missed).then(|| size(step));
            // The fixed recipe ends on passes and misses, and trusts no extrapolation.
            let reach = step.implied.filter(|_| self.config.precision.is_some()).map_or(missed, |it| it.high);
            reach.is_some_and(|reach| reach <= NEAR * (estimate.load + self.whole_user()))
        };
        let lacks_witnesses = searched.clone().filter(is_witness).count() < MIN_WITNESSES || self.lacks_pass(estimate);
        if lacks_witnesses && estimate.load < self.config.most && searched.clone().count() < MAX_STEPS_WITHOUT_WITNESSES
        {
            return true;
        }
        // No number of windows reduces the error of a corpus's stretch.
        let least = Estimate { error: ABOVE_STRETCH * stretch_error(self.plan, self.steps), ..estimate }.precision();
        let asked = self.config.precision.unwrap_or(ROUGH).max(least);
        if estimate.precision() <= asked || estimate.error * estimate.load <= USERS_ERROR * self.whole_user() {
            return false;
        }
        let effort = (SearchConfig::DEFAULT_PRECISION / asked).powi(2).max(1.0);
        if self.plan.shape.replay_speed().is_some() {
            let whole = searched.filter(|step| step.run.stopped.is_none()).count();
            return (whole as f64) < effort * MAX_WHOLE_REPLAYS as f64
                && self.steps.len() < MAX_STEPS_WITHOUT_WITNESSES;
        }
        let windows = searched.map(|step| step.load_time.secs()).sum::<f64>() / self.config.search_window.secs();
        let is_too_wide = self.config.precision.is_some() && estimate.precision() > TOO_WIDE * asked;
        windows < effort * MAX_WINDOWS[usize::from(is_too_wide)]
    }

    /// The fixed recipe confirms no rate above its highest whole pass, so it needs one near the estimate.
    fn lacks_pass(&self, estimate: Estimate) -> bool {
        let is_fixed = self.config.precision.is_none() && self.config.by == LoadAxis::Rate;
        is_fixed && self.highest_pass().is_none_or(|step| size(step) < self.likely_to_hold(estimate))
    }

    /// 1 in a closed loop, and otherwise 0.
    fn whole_user(&self) -> f64 {
        f64::from(self.config.by == LoadAxis::Concurrency)
    }

    fn measuring(&self, estimate: Estimate) -> PlannedStep {
        let mut searched = self.of_phase(StepPhase::Search).filter(|step| step.is_evidence());
        let has_value = searched.clone().any(|step| step.implied.is_some_and(|it| it.value().is_some()));
        let last = searched.next_back();
        let has_passed = last.is_some_and(|step| step.passed);
        let aim = match (self.config.by, has_passed) {
            (LoadAxis::Concurrency, true) => (estimate.load + 0.5).ceil(),
            (LoadAxis::Concurrency, false) => (estimate.load + 0.5).floor(),
            _ if self.lacks_pass(estimate) => estimate.load / STRADDLE,
            // A replay is its own long run, so it is best measured at the limit.
            _ if self.plan.shape.replay_speed().is_some() => estimate.load * STRADDLE,
            _ if has_value && (has_passed || last.is_some_and(|step| step.implied.is_some())) => estimate.load * AIM,
            (_, true) => estimate.load * AIM.min(estimate.error.exp()).max(STRADDLE),
            (_, false) => estimate.load / STRADDLE,
        };
        let planned = self.planned(StepPhase::Search, self.level(aim));
        let may_stretch = self.plan.is_steady_open_loop() && estimate.error < STRETCH_FROM;
        let longest = self.config.search_window.secs() * self.config.max_stretch.filter(|_| may_stretch).unwrap_or(1.0);
        let stretched = Nanos::from_secs_f64((REQUESTS / self.turns / planned.level.size()).min(longest).round());
        PlannedStep { window: planned.window.max(stretched), measures: self.config.by == LoadAxis::Rate, ..planned }
    }
}
