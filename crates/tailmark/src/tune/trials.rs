//! Makes the trials that the search asks for, and saves the result after each.

use tailmark_analysis::result::experiment::ExperimentStop;
use tailmark_analysis::result::tune::{TODAY, Trial, TrialPhase, TuneFindings, TuneResult};
use tailmark_analysis::tune::{conclude, end_trial, next_trial};
use tailmark_core::{Warning, WarningCode};
use tailmark_report::tune::{trial_result, trial_title, window_title};
use tailmark_store::files::Store;

use super::servers::Servers;
use super::windows::send_windows;
use crate::event::{Event, Events};
use crate::experiment::Trouble;

pub(super) struct Trials<'a> {
    pub result: &'a mut TuneResult,
    pub store: Option<&'a Store>,
    pub events: &'a Events<'a>,
    /// By setting: what starts it.
    pub commands: &'a [String],
}

impl Trials<'_> {
    /// Whatever goes wrong, the result keeps what was measured and says why it stopped.
    pub fn run(&mut self, servers: &mut dyn Servers) {
        (self.result.partial, self.result.stopped) = (true, None);
        self.save(servers);
        while self.result.stopped.is_none()
            && let Some(mut trial) = next_trial(&mut self.result.search)
        {
            let (search, began) = (&self.result.search, servers.elapsed());
            let title = trial_title(search, &trial);
            self.events.emit(Event::StepStarted { title: &title, done: search.trials.len(), planned: None });
            let outcome = self.make(servers, &mut trial);
            servers.stop();
            trial.total_s = (servers.elapsed() - began).secs();
            match outcome {
                Ok(()) => {}
                Err(Trouble::Failed(why)) => trial.failure = Some(why),
                Err(Trouble::Stopped(stop)) => self.result.stopped = Some(stop),
            }
            let (is_whole, search) = (self.result.stopped.is_none(), &mut self.result.search);
            // A trial of the accuracy gate that has no failure has passed.
            if is_whole || trial.phase != TrialPhase::Accuracy {
                end_trial(search, trial, is_whole);
                search
                    .trials
                    .last()
                    .iter()
                    .for_each(|it| self.events.emit(Event::StepResult(&trial_result(&self.result.plan, search, it))));
            }
            self.save(servers);
        }
        // Its time is there to be used.
        self.result.stopped.take_if(|stop| *stop == ExperimentStop::MaxHours);
        self.result.partial = self.result.stopped.is_some();
        self.update(servers);
    }

    fn make(&mut self, servers: &mut dyn Servers, trial: &mut Trial) -> Result<(), Trouble> {
        if self.events.is_cancelled() {
            return Err(Trouble::Stopped(ExperimentStop::Interrupted));
        } else if trial.phase == TrialPhase::Accuracy {
            return servers.check_accuracy(trial.setting, self.result);
        }
        servers.start(trial, self.result.search.trials.len())?;
        let (result, events, sample) = (&mut *self.result, self.events, trial.sample);
        let (search, plan) = (result.search.clone(), result.plan.clone());
        let is_reported = trial.phase == TrialPhase::Confirm || trial.setting == TODAY;
        let warnings = send_windows((&search, &plan), trial, is_reported, &mut |planned, watch| {
            if !result.simulated {
                events.emit(Event::LoadStarted(&window_title(&plan, planned.rate)));
            }
            servers.send(planned, sample, watch, result)
        })?;
        warnings.into_iter().for_each(|warning| result.warn(warning));
        Ok(())
    }

    fn update(&mut self, servers: &mut dyn Servers) {
        let result = &mut *self.result;
        (result.search.elapsed, result.servers) = (servers.elapsed(), servers.log());
        result.findings = conclude(&result.search, result.plan.telemetry.gpu_price, self.commands);
        let (has_rates, TuneFindings { best, challenger, .. }) = (result.has_rates(), &mut result.findings);
        best.iter_mut().chain(challenger).filter(|_| !has_rates).for_each(|it| it.dollars_per_mtok = None);
    }

    fn save(&mut self, servers: &mut dyn Servers) {
        self.update(servers);
        if let Err(error) = self.store.map_or(Ok(()), |store| store.save(self.result)) {
            self.result.warn(Warning::new(WarningCode::CannotSave, error.to_string()));
            self.result.stopped = Some(ExperimentStop::CannotSave);
        }
    }
}
