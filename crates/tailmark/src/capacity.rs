//! The search for the load that holds an SLO.

use tailmark_analysis::capacity::{EarlyStop, NextStep, PlannedStep, StepData, conclude, next_move};
use tailmark_analysis::filled;
use tailmark_analysis::result::LoadSeries;
use tailmark_analysis::result::capacity::{CapacityResult, LimitingFactor, StepPhase, StepVerdict};
use tailmark_core::{Plan, RequestRecord, RunLength, StopReason, Tick};

use crate::SeriesRunner;
use crate::series_runner::{DrainState, HasHeader, Order, Ran, StopRule};

impl HasHeader for CapacityResult {
    fn series(&mut self) -> &mut LoadSeries {
        &mut self.series
    }
}

impl StopRule for EarlyStop<'_> {
    fn record(&mut self, record: &RequestRecord) {
        EarlyStop::record(self, record);
    }

    fn pulse(&mut self, pulse: Tick) -> bool {
        EarlyStop::pulse(self, pulse)
    }
}

impl SeriesRunner<'_> {
    /// Goes on from the steps that `search` has. Whatever goes wrong, it keeps them and says why it stopped.
    pub fn search(&mut self, search: &mut CapacityResult) {
        (search.series.stopped, search.series.partial, search.ending) = (None, true, None);
        let mut residue = DrainState::default();
        while search.series.stopped.is_none() && search.ending.is_none() {
            match next_move(search) {
                NextStep::Try(trial) => self.try_window(search, &mut residue, trial),
                NextStep::End(ending) => (search.ending, search.series.partial) = (Some(ending), false),
            }
            conclude(search);
            self.save(search);
        }
    }

    fn try_window(&mut self, search: &mut CapacityResult, residue: &mut DrainState, trial: PlannedStep) {
        let plan =
            Plan { length: RunLength::Time(trial.window), vary_seed: true, ..trial.level.over(&self.ready.plan) };
        let plan = filled(plan, trial.fill);
        let (name, runs) = match trial.phase {
            StepPhase::Confirm => ("confirm", search.recipe.confirm_repeats),
            StepPhase::Search | StepPhase::Alone => ("search", 1),
        };
        self.audience.load_begins(&format!("{name} {}", trial.level.in_words(&plan)));
        let order = Order { plan: &plan, text: search.series.runs_begun, place: (trial.confirmed, runs) };
        let mut referee = EarlyStop::new(&plan, trial.may_pass_early);
        let Some(Ran { run, number, load_time }) = self.take(search, residue, order, &mut referee) else { return };
        // Failures are a miss like any other.
        search.series.stopped.take_if(|stop| *stop == StopReason::AllFailed);
        let step =
            StepData { trial, plan: &plan, referee, run, run_number: number, load_time }.into_step(&search.steps);
        if step.ruling == StepVerdict::ServerLost || step.binding == Some(LimitingFactor::Crash) {
            search.series.stopped.get_or_insert(StopReason::ServerLost);
        }
        self.audience.step_ended(&step);
        search.steps.push(step);
    }
}
