//! The search for the load that holds an SLO.

use tailmark_analysis::capacity::{EarlyStop, NextStep, PlannedStep, StepData, conclude, next_step};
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
            match next_step(search) {
                NextStep::Try(planned) => self.try_step(search, &mut drain, planned),
                NextStep::End(ending) => (search.ending, search.series.partial) = (Some(ending), false),
            }
            conclude(search);
            self.save_series(search);
        }
    }

    fn try_step(&mut self, search: &mut CapacityResult, drain: &mut DrainState, planned: PlannedStep) {
        let plan =
            Plan { length: RunLength::Time(planned.window), vary_seed: true, ..planned.level.over(&self.ready.plan) };
        let plan = filled(plan, planned.fill);
        let (name, runs) = match planned.phase {
            StepPhase::Confirm => ("confirm", search.recipe.confirm_repeats),
            StepPhase::Search | StepPhase::Alone => ("search", 1),
        };
        self.events.emit(Event::LoadStarted(&format!("{name} {}", planned.level.in_words(&plan))));
        let (mut early_stop, index) = (EarlyStop::new(&plan, planned.may_pass_early), search.series.runs_begun);
        let watch = &mut |event: Event| {
            if let Event::Record(record) = event {
                early_stop.record(record);
            }
            matches!(event, Event::Progress { tick, .. } if early_stop.tick(tick)).then_some(StopReason::Decided)
        };
        let next = SeriesRun { plan: &plan, text: index, place: (planned.confirmed, runs), watch };
        let Some((run, load_time)) = self.run_in_series(search, drain, next) else { return };
        // Failures are a miss like any other.
        search.series.stopped.take_if(|stop| *stop == StopReason::AllFailed);
        let step = StepData { planned, plan: &plan, early_stop, run, run_number: index + 1, load_time }
            .into_step(&search.steps);
        if step.ruling == StepVerdict::ServerLost || step.binding == Some(LimitingFactor::Crash) {
            search.series.stopped.get_or_insert(StopReason::ServerLost);
        }
        self.events.emit(Event::StepEnded(&step));
        search.steps.push(step);
    }
}
