//! The servers that a search starts: real ones through an experiment's machinery, or simulated ones in virtual time.

use tailmark_analysis::result::Run;
use tailmark_analysis::result::experiment::{ExperimentStop, ServerLog};
use tailmark_analysis::result::tune::{Trial, TrialPhase, TuneResult};
use tailmark_analysis::tune::PlannedWindow;
use tailmark_core::{Backend, Environment, GateOutcome, Nanos, Warning, WarningCode};
use tailmark_sim::{Profile, Simulator};

use super::windows::simulate;
use crate::driver::{Driver, Watch, later_salt};
use crate::event::Events;
use crate::experiment::{Restarts, Trouble};
use crate::preflight::PreparedRun;

/// What servers and windows have found goes into the `result`.
pub(super) trait Servers {
    /// Over all invocations.
    fn elapsed(&mut self) -> Nanos;
    fn log(&mut self) -> ServerLog;
    /// Trial `number` of the search. After it succeeds, [`Self::stop`] follows.
    fn start(&mut self, trial: &Trial, number: usize) -> Result<(), Trouble>;
    fn send(
        &mut self,
        window: PlannedWindow,
        sample: u32,
        watch: Watch,
        result: &mut TuneResult,
    ) -> Result<Run, Trouble>;
    fn stop(&mut self);
    /// Fails where the setting does not pass the accuracy gate.
    fn check_accuracy(&mut self, setting: usize, result: &mut TuneResult) -> Result<(), Trouble>;
}

pub(super) struct RealServers<'a, 'b> {
    pub restarts: &'a mut Restarts<'b>,
    pub salt: u64,
    /// Whether the result has the environment of a server yet.
    pub is_described: bool,
    /// The least warm-up of a server's first window, and whether that is still to come.
    pub first_warmup: Nanos,
    pub is_fresh: bool,
}

impl Servers for RealServers<'_, '_> {
    fn elapsed(&mut self) -> Nanos {
        self.restarts.elapsed()
    }

    fn log(&mut self) -> ServerLog {
        self.restarts.log()
    }

    fn start(&mut self, trial: &Trial, number: usize) -> Result<(), Trouble> {
        let (folder, salt) = (format!("trial-{:03}", number + 1), later_salt(self.salt, number as u32));
        self.is_fresh = true;
        self.restarts.start(trial.setting, trial.phase != TrialPhase::Confirm, folder, salt)
    }

    fn send(
        &mut self,
        window: PlannedWindow,
        sample: u32,
        watch: Watch,
        result: &mut TuneResult,
    ) -> Result<Run, Trouble> {
        let least = if std::mem::take(&mut self.is_fresh) { self.first_warmup } else { Nanos::ZERO };
        let window = PlannedWindow { warmup: window.warmup.max(least), ..window };
        let output = self.restarts.measure(&|plan| window.over(plan), sample, watch)?;
        if !std::mem::replace(&mut self.is_described, true) {
            let command = result.environment.command.take();
            result.plan.target.model = output.plan.target.model;
            result.environment = Environment { command, ..output.environment };
        }
        output.warnings.into_iter().for_each(|warning| result.warn(warning));
        Ok(output.run)
    }

    fn stop(&mut self) {
        self.restarts.stop(None);
    }

    fn check_accuracy(&mut self, setting: usize, result: &mut TuneResult) -> Result<(), Trouble> {
        let judged = self.restarts.judge_answers(setting)?;
        if judged.gate == Some(GateOutcome::Inconclusive) && judged.barred.is_none() {
            let message = format!(
                "the accuracy gate is inconclusive for {}, so a loss is not ruled out; give it more items or seeds",
                judged.arm
            );
            result.warnings.push(Warning::new(WarningCode::Unconfirmed, message));
        }
        judged.barred.map_or(Ok(()), |why| Err(Trouble::Failed(why)))
    }
}

pub(super) struct SimulatedServers<'a> {
    pub ready: &'a PreparedRun,
    /// By setting, or why an engine would refuse it.
    pub profiles: &'a [Result<Profile, String>],
    pub events: &'a Events<'a>,
    pub start_time: Nanos,
    pub max_time: Nanos,
    /// Before the running server began.
    pub elapsed: Nanos,
    pub running: Option<Simulator>,
}

impl Servers for SimulatedServers<'_> {
    fn elapsed(&mut self) -> Nanos {
        self.elapsed + self.running.as_ref().map_or(Nanos::ZERO, Simulator::elapsed)
    }

    fn log(&mut self) -> ServerLog {
        let mut log = ServerLog::default();
        log.cost.hours = self.elapsed().secs() / 3600.0;
        log
    }

    fn start(&mut self, trial: &Trial, number: usize) -> Result<(), Trouble> {
        self.elapsed = (self.elapsed + self.start_time).min(self.max_time);
        if self.elapsed == self.max_time {
            return Err(Trouble::Stopped(ExperimentStop::MaxHours));
        }
        let profile = self.profiles[trial.setting].clone().map_err(Trouble::Failed)?;
        // Each start has a speed of its own, by the profile's `run_jitter`.
        let jitter_seed = profile.jitter_seed.wrapping_add(number as u32);
        self.running = Some(Simulator::new(Profile { jitter_seed, ..profile }));
        Ok(())
    }

    fn send(&mut self, window: PlannedWindow, sample: u32, watch: Watch, _: &mut TuneResult) -> Result<Run, Trouble> {
        let server = self.running.as_mut().ok_or_else(|| Trouble::Failed("there is no server".into()))?;
        // Virtual time passes too fast to follow.
        let (events, salt) = (Events::silent().with_cancel(self.events.cancel_handle()), server.elapsed().0);
        let mut driver = Driver::new(self.ready, server, &events);
        driver.limits.max_time = Some(self.max_time - self.elapsed);
        simulate(driver, &window.over(&self.ready.plan), (sample, salt), watch).map_err(Trouble::Stopped)
    }

    fn stop(&mut self) {
        (self.elapsed, self.running) = (self.elapsed(), None);
    }

    fn check_accuracy(&mut self, _: usize, _: &mut TuneResult) -> Result<(), Trouble> {
        Err(Trouble::Failed("the simulator gives no answers".into()))
    }
}
