//! A trial's windows as a capacity search would judge them, for the capacity that is reported.
//!
//! A crossing has the bursts of its one sample, and short windows overstate it. That cancels in a gain, but not in a rate.

use tailmark_core::{Nanos, Plan, RequestRecord, Tick};

use super::trial::PlannedWindow;
use crate::capacity::{EarlyStop, PlannedStep, StepData};
use crate::result::capacity::{SearchStep, StepPhase};
use crate::result::{LoadAxis, Run};

/// Follows a window without ending it. [`estimate`](crate::capacity::estimate) takes the steps that come of it.
pub struct StepWatch<'a> {
    plan: &'a Plan,
    planned: PlannedStep,
    early_stop: EarlyStop<'a>,
}

impl<'a> StepWatch<'a> {
    /// `plan` is that of the `window`.
    pub fn new(plan: &'a Plan, window: PlannedWindow) -> Self {
        let planned = PlannedStep {
            phase: StepPhase::Search,
            level: LoadAxis::Rate.at(window.rate),
            window: window.length,
            fill: window.warmup,
            may_pass_early: false,
            measures: true,
            confirmed: 0,
        };
        Self { plan, planned, early_stop: EarlyStop::new(plan, planned) }
    }

    pub fn record(&mut self, record: &RequestRecord) {
        self.early_stop.record(record);
    }

    pub fn tick(&mut self, tick: Tick) {
        self.early_stop.tick(tick);
    }

    pub fn finish(self, run: Run, load_time: Nanos) -> SearchStep {
        let Self { plan, planned, early_stop } = self;
        StepData { planned, plan, early_stop, run, run_number: 0, load_time }.into_step(&[])
    }
}
