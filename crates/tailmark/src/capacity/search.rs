//! The search for the load that holds an SLO.

use tailmark_analysis::capacity::{EarlyStop, NextStep, PlannedStep, StepData, conclude, next_move};
use tailmark_analysis::filled;
use tailmark_analysis::result::capacity::{CapacityResult, LimitingFactor, StepPhase, StepVerdict};
use tailmark_core::{Plan, RunLength, StopReason};

use crate::driver::{DrainState, Driver, SeriesRun};
use crate::event::Event;

impl Driver<'_> {
    /// Goes on from the steps that `search` has. Whatever goes wrong, it keeps them and says why it stopped.
    pub fn search(&mut self, search: &mut CapacityResult) {
        (search.series.stopped, search.series.partial, search.ending) = (None, true, None);
        let mut drain = DrainState::default();
        while search.series.stopped.is_none() && search.ending.is_none() {
            match next_move(search) {
                NextStep::Try(trial) => self.try_step(search, &mut drain, trial),
                NextStep::End(ending) => (search.ending, search.series.partial) = (Some(ending), false),
            }
            conclude(search);
            self.save_series(search);
        }
    }

    fn try_step(&mut self, search: &mut CapacityResult, drain: &mut DrainState, trial: PlannedStep) {
        let plan =
            Plan { length: RunLength::Time(trial.window), vary_seed: true, ..trial.level.over(&self.ready.plan) };
        let plan = filled(plan, trial.fill);
        let (name, runs) = match trial.phase {
            StepPhase::Confirm => ("confirm", search.recipe.confirm_repeats),
            StepPhase::Search | StepPhase::Alone => ("search", 1),
        };
        self.events.emit(Event::LoadStarted(&format!("{name} {}", trial.level.in_words(&plan))));
        let (mut referee, index) = (EarlyStop::new(&plan, trial.may_pass_early), search.series.runs_begun);
        let watch = &mut |event: Event| {
            if let Event::Record(record) = event {
                referee.record(record);
            }
            matches!(event, Event::Progress { tick, .. } if referee.pulse(tick)).then_some(StopReason::Decided)
        };
        let next = SeriesRun { plan: &plan, text: index, place: (trial.confirmed, runs), watch };
        let Some((run, load_time)) = self.run_in_series(search, drain, next) else { return };
        // Failures are a miss like any other.
        search.series.stopped.take_if(|stop| *stop == StopReason::AllFailed);
        let step =
            StepData { trial, plan: &plan, referee, run, run_number: index + 1, load_time }.into_step(&search.steps);
        if step.ruling == StepVerdict::ServerLost || step.binding == Some(LimitingFactor::Crash) {
            search.series.stopped.get_or_insert(StopReason::ServerLost);
        }
        self.events.emit(Event::StepEnded(&step));
        search.steps.push(step);
    }
}
