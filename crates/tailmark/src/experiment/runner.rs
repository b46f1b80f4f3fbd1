//! Takes a study from wherever it stands to its end.

use std::collections::BTreeMap;

use tailmark_analysis::conclude;
use tailmark_analysis::result::experiment::{
    ArmResult, BootOutcome, CommandResult, Experiment, ExperimentStop, Host, Invocation, StageOutcome,
};
use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::random::mix;
use tailmark_core::{CacheMode, Nanos, StopReason, Warning, WarningCode};
use tailmark_util::text::printable;

use super::boots::NoServer;
use super::eval_stage::admission;
use super::preregistration::{folder, lay_out, start_over};
use super::verdicts::{judge, outcome_of};
use super::{CommandOutput, Event, ExperimentConfig, ExperimentEnv, Job, JobContext, JobOutput, Slot, schedule};

/// A job whose server fails this often in a row is not worth a rented hour more.
const MAX_FAILED_STARTS: u32 = 3;
const SECONDS_IN_AN_HOUR: f64 = 3600.0;

pub(super) struct ExperimentRunner<'a> {
    pub study: &'a ExperimentConfig,
    pub site: &'a mut dyn ExperimentEnv,
    pub result: &'a mut Experiment,
    /// When the present host's setup began.
    rented_at: Option<Nanos>,
    /// By stage and job.
    failed_starts: BTreeMap<(usize, usize), u32>,
}

/// Runs what `result` lacks. Whatever goes wrong, it keeps what was measured and releases the host.
pub fn conduct(study: &ExperimentConfig, site: &mut dyn ExperimentEnv, result: &mut Experiment) {
    lay_out(study, result);
    (result.partial, result.stopped) = (true, None);
    result.warnings.retain(|warning| warning.code != WarningCode::CannotSave);
    result.sittings.push(Invocation { started_at: site.now(), hours: 0.0 });
    let mut conductor = ExperimentRunner { study, site, result, rented_at: None, failed_starts: BTreeMap::new() };
    conductor.save();
    (0..study.stages.len()).for_each(|stage| conductor.stage(stage));
    conductor.release();
    let result = &mut *conductor.result;
    result.partial = result.stages.iter().any(|stage| stage.outcome == StageOutcome::Pending);
    result.stopped = result.stopped.filter(|_| result.partial);
    conductor.save();
}

impl ExperimentRunner<'_> {
    fn stage(&mut self, at: usize) {
        let stage = &self.study.stages[at];
        // A stage that judges answers bars arms one by one.
        let is_met = |need: usize| match self.result.stages[need].outcome {
            StageOutcome::Failed => self.study.stages[need].answers.is_some(),
            outcome => matches!(outcome, StageOutcome::Passed | StageOutcome::Inconclusive),
        };
        let unmet = stage.needs.iter().find(|need| !is_met(**need)).map(|need| &self.result.stages[*need]);
        let refusal = unmet.map(|need| {
            let name = printable(need.name.as_deref().unwrap_or(""), 100);
            match need.outcome {
                StageOutcome::Failed => {
                    format!("it needs {name}, which failed: {}", need.reason.as_deref().unwrap_or(""))
                }
                StageOutcome::Skipped => format!("it needs {name}, which was skipped"),
                _ => format!("it needs {name}, which has not been run to its end"),
            }
        });
        if refusal.is_none() {
            self.admit(at);
        }
        if refusal.is_none() && stage.is_wanted {
            for slot in schedule(stage, self.study.seed) {
                if !self.is_done(at, slot) && self.halt().is_none() && self.has_host() {
                    self.take(at, slot);
                }
            }
        }
        let is_done = schedule(stage, self.study.seed).into_iter().all(|slot| self.is_done(at, slot));
        if let Some(kind) = stage.answers.filter(|_| is_done) {
            self.judge_answers(at, kind);
        }
        judge(self.study, self.result, None);
        let (outcome, reason) = match refusal {
            _ if is_done => outcome_of(self.study, at, self.result),
            Some(reason) if stage.is_wanted && self.result.stopped.is_none() => (StageOutcome::Skipped, Some(reason)),
            _ => (StageOutcome::Pending, None),
        };
        let record = &mut self.result.stages[at];
        (record.outcome, record.reason) = (outcome, reason);
        self.site.tell(Event::StageEnded(record));
    }

    /// Leaves out the arms whose answers bar them, and marks the others with the gate that they came through.
    fn admit(&mut self, at: usize) {
        for job in &self.study.stages[at].jobs {
            let name = &self.study.arms[job.arm].name;
            let (quality_gate, skipped) = match admission(self.study, self.result, at, name) {
                Ok(gate) => (gate, None),
                Err(why) => (None, Some(why)),
            };
            self.result.stages[at].skipped.extend(skipped.clone().map(|why| (name.clone(), why)));
            let Some(place) = self.cell_at(job) else { continue };
            let cell = &mut self.result.arms[place];
            let comes_late = cell.skipped.is_some() && skipped.is_none() && cell.result.partial;
            (cell.quality_gate, cell.skipped) = (quality_gate, skipped);
            if comes_late {
                start_over(self.study, at, &job.setting, self.result);
            }
        }
    }

    fn cell_at(&self, job: &Job) -> Option<usize> {
        let name = &self.study.arms[job.arm].name;
        self.result.arms.iter().position(|cell| cell.name == *name && cell.setting == job.setting)
    }

    fn is_done(&self, stage: usize, slot: Slot) -> bool {
        let job = &self.study.stages[stage].jobs[slot.job];
        let (name, record) = (&self.study.arms[job.arm].name, &self.result.stages[stage]);
        match self.cell_at(job).map(|at| &self.result.arms[at]) {
            _ if record.skipped.contains_key(name) => true,
            Some(cell) => cell.abandoned.is_some() || cell.result.runs.len() > slot.round as usize,
            None => record.commands.iter().any(|done| done.arm == *name && done.round == slot.round),
        }
    }

    fn take(&mut self, stage: usize, slot: Slot) {
        let job = &self.study.stages[stage].jobs[slot.job];
        let (arm, cell) = (&self.study.arms[job.arm], self.cell_at(job));
        self.announce(&job.setting.label(&arm.name), slot.round);
        let mut errand = JobContext {
            stage,
            job: slot.job,
            round: slot.round,
            salt: self.salt(stage, job, slot.round),
            folder: match cell {
                Some(at) => self.result.arms[at].folder.clone(),
                None if slot.round > 0 => {
                    format!("{}-boot{}", folder(&arm.name, job, self.result.sittings.len() - 1), slot.round + 1)
                }
                None => folder(&arm.name, job, self.result.sittings.len() - 1),
            },
            spent: self.result.cost.tokens,
            deadline: self.deadline(),
        };
        let started = self.start(&mut errand, arm);
        let failures = self.failed_starts.entry((stage, slot.job)).or_default();
        *failures = if started.is_ok() { 0 } else { *failures + 1 };
        let is_hopeless = *failures >= MAX_FAILED_STARTS;
        match (started, cell) {
            (Err(NoServer::Halted(halt)), _) => self.result.stopped = Some(halt),
            (Ok(()), Some(cell)) => self.measure(&errand, job, cell),
            (Err(NoServer::Unfit(why)), Some(cell)) => {
                self.add_run(cell, job, invalid(Warning::new(WarningCode::NothingMeasured, &why)));
                self.result.arms[cell].abandoned = Some(why);
            }
            (Err(NoServer::Failed(warning)), Some(cell)) => {
                self.add_run(cell, job, invalid(warning));
                let cell = &mut self.result.arms[cell];
                let has_more = cell.result.runs.len() < job.plan.repeat.get() as usize;
                let why = format!("its server failed to start {MAX_FAILED_STARTS} times in a row");
                cell.abandoned = (is_hopeless && has_more).then_some(why);
            }
            (started, None) => self.command(&errand, job, started.is_ok()),
        }
        self.save();
        if self.result.stopped.is_none() {
            self.site.pause(job.plan.cooldown);
        }
    }

    fn announce(&mut self, label: &str, round: u32) {
        let stages = self.study.stages.iter().enumerate();
        let slots =
            stages.flat_map(|(at, stage)| schedule(stage, self.study.seed).into_iter().map(move |slot| (at, slot)));
        let (done, planned) =
            slots.fold((0, 0), |(done, all), (at, slot)| (done + usize::from(self.is_done(at, slot)), all + 1));
        self.site.tell(Event::Beginning { label, round, done, planned });
    }

    /// Arms get the same text in a round, unless they would find each other's in one server's cache.
    fn salt(&self, stage: usize, job: &Job, round: u32) -> u64 {
        let (arms, jobs) = (&self.study.arms, &self.study.stages[stage].jobs);
        let place = &arms[job.arm].place;
        let twins = arms[..job.arm].iter().filter(|other| place.is_some() && other.place == *place).count();
        let load = jobs.iter().position(|other| other.setting == job.setting).unwrap_or(0);
        // A server that stayed up may remember a run that was cut short.
        let sitting = if arms[job.arm].shape.is_some() { 1 } else { self.result.sittings.len() };
        let parts = [sitting, stage, load, twins, round as usize];
        // JSON readers hold 53 bits.
        if job.plan.cache == CacheMode::Cold {
            parts.map(|part| part as u64).into_iter().fold(self.result.salt, mix) >> 11
        } else {
            0
        }
    }

    fn measure(&mut self, errand: &JobContext, job: &Job, at: usize) {
        let arm = &self.study.arms[job.arm];
        let JobOutput { plan, mut environment, warnings, mut run, spent, loss } = match self.site.measure(errand) {
            Ok(measured) => measured,
            Err(why) => {
                self.stop(arm, BootOutcome::Measured, Some(why.clone()));
                return self.add_run(at, job, invalid(Warning::new(WarningCode::ClientResources, why)));
            }
        };
        self.result.cost.tokens = spent;
        let halt = match run.stopped {
            Some(StopReason::Interrupted) => Some(ExperimentStop::Interrupted),
            Some(StopReason::MaxTime) => self.halt().or(Some(ExperimentStop::MaxHours)),
            Some(StopReason::MaxCost) => Some(ExperimentStop::MaxCost),
            Some(StopReason::MaxTotalTokens) => Some(ExperimentStop::MaxTotalTokens),
            Some(StopReason::CannotSave) => Some(ExperimentStop::CannotSave),
            _ => None,
        };
        if halt.is_some() {
            self.result.warnings.extend(run.warnings.iter().filter(|it| it.code == WarningCode::CannotSave).cloned());
            self.result.arms[at].cut_runs.push(run);
            self.result.stopped = halt;
            return self.stop(arm, BootOutcome::Interrupted, None);
        }
        if let Some(loss) = &loss {
            run.warnings.retain(|warning| warning.code != WarningCode::ServerLost);
            run.invalidate(Warning::new(WarningCode::ServerLost, loss));
        }
        if arm.shape.is_some() {
            environment.server.boot = None;
        }
        let ArmResult { result: cell, abandoned, .. } = &mut self.result.arms[at];
        let fresh = RunResult::new(plan, cell.salt, environment, cell.started_at);
        let between_runs = server_change(cell, &fresh, arm.shape.is_some());
        if let Some(change) = between_runs.filter(|_| !run.warns(WarningCode::ServerChanged)) {
            run.invalidate(Warning::server_changed(&change));
        }
        if let Some(change) = run.warning(WarningCode::ServerChanged) {
            *abandoned = Some(change.message.clone());
        } else {
            (cell.header.environment, cell.simulated) = (fresh.header.environment, fresh.simulated);
            cell.plan = tailmark_core::Plan { peeking: cell.plan.peeking.take(), ..fresh.plan };
            cell.warnings = warnings;
        }
        cell.spent = cell.spent.plus(spent.less(errand.spent));
        if let Some(boot) = self.result.boots.last_mut().filter(|_| arm.shape.is_some()) {
            boot.outcome = BootOutcome::Measured;
        }
        // Stopping takes a while, and a kill during it must not cost the run.
        self.add_run(at, job, run);
        self.save();
        self.stop(arm, if loss.is_some() { BootOutcome::Lost } else { BootOutcome::Measured }, loss);
    }

    fn add_run(&mut self, at: usize, job: &Job, run: Run) {
        let boot =
            self.result.boots.last().filter(|_| self.study.arms[job.arm].shape.is_some()).map(|boot| boot.number);
        let ArmResult { result: cell, .. } = &mut self.result.arms[at];
        let run = Run { round: Some(cell.runs.len() as u32), boot, ..run };
        self.site.tell(Event::Ran(&run));
        cell.runs.push(run);
        cell.partial = cell.runs.len() < job.plan.repeat.get() as usize;
        conclude(cell);
    }

    fn command(&mut self, errand: &JobContext, job: &Job, has_server: bool) {
        let arm = &self.study.arms[job.arm];
        let CommandOutput { exit_code, spent, loss } =
            if has_server { self.site.command(errand) } else { <_>::default() };
        let exit_code = exit_code.filter(|_| loss.is_none());
        self.result.cost.tokens = self.result.cost.tokens.plus(spent);
        // A command that was ended gave no verdict.
        let was_ended = has_server && exit_code.is_none_or(|code| code > 128) && self.halt().is_some();
        if has_server {
            let unended = if loss.is_some() { BootOutcome::Lost } else { BootOutcome::Measured };
            self.stop(arm, if was_ended { BootOutcome::Interrupted } else { unended }, loss);
        }
        let (arm, definition, file) = (arm.name.clone(), job.definition.clone(), errand.folder.clone());
        self.result.stages[errand.stage].commands.extend((!was_ended).then_some(CommandResult {
            arm,
            definition,
            round: errand.round,
            exit_code,
            file,
        }));
    }

    /// Rents one when the first run needs it, so that a study with nothing left to do costs nothing.
    fn has_host(&mut self) -> bool {
        let attempts = if self.study.rents { self.study.host_attempts } else { 1 };
        for attempt in 1..=attempts {
            if self.rented_at.is_some() || self.halt().is_some() {
                break;
            }
            self.site.tell(Event::Renting { attempt });
            self.rented_at = Some(self.site.elapsed());
            self.result.hosts.push(Host { price_per_hour: self.study.price_per_hour, ..Host::default() });
            self.save();
            let deadline = self.deadline();
            let rental = self.site.rent(self.result.hosts.len(), deadline);
            let (price_per_hour, refused) =
                (rental.price_per_hour.or(self.study.price_per_hour), rental.refusal.clone());
            self.result.hosts.pop();
            self.result.hosts.push(Host { values: rental.values, price_per_hour, refused, ..Host::default() });
            if let Some(why) = rental.refusal {
                self.site.tell(Event::Refused(&why));
                self.release();
            }
        }
        if self.rented_at.is_none() && self.halt().is_none() {
            self.result.stopped = Some(ExperimentStop::NoHost);
        }
        self.rented_at.is_some()
    }

    fn release(&mut self) {
        if self.rented_at.is_some() {
            self.save();
            let trouble = self.site.release();
            self.result.warnings.extend(trouble.iter().map(|trouble| Warning::new(WarningCode::Cleanup, trouble)));
            self.result.hosts.last_mut().into_iter().for_each(|host| host.teardown_failed = trouble.is_some());
            self.account();
            self.rented_at = None;
        }
    }

    fn account(&mut self) {
        let (now, result) = (self.site.elapsed(), &mut *self.result);
        if let Some(sitting) = result.sittings.last_mut() {
            sitting.hours = now.secs() / SECONDS_IN_AN_HOUR;
        }
        if let Some((host, since)) = result.hosts.last_mut().zip(self.rented_at) {
            host.hours = (now - since).secs() / SECONDS_IN_AN_HOUR;
        }
        result.cost.hours = result.sittings.iter().map(|sitting| sitting.hours).sum();
        let of_hosts = result.hosts.iter().filter_map(|host| Some(host.hours * host.price_per_hour?));
        let of_tokens = self.study.token_prices.map(|prices| result.cost.tokens.cost(prices));
        result.cost.dollars = of_hosts.chain(of_tokens).reduce(|a, b| a + b);
    }

    /// The time until `max_time` is reached, and until `max_cost` is.
    fn time_left(&mut self) -> [Nanos; 2] {
        self.account();
        let of_hours = |hours: f64| Nanos::from_secs_f64(hours * SECONDS_IN_AN_HOUR);
        let (cost, price) = (self.result.cost, self.result.hosts.last().and_then(|host| host.price_per_hour));
        let by_cost = self.study.max_cost.map(|most| match most - cost.dollars.unwrap_or(0.0) {
            ..=0.0 => Nanos::ZERO,
            left => of_hours(left / price.unwrap_or(0.0)),
        });
        [self.study.max_time.map(|most| most - of_hours(cost.hours)), by_cost].map(|left| left.unwrap_or(Nanos::MAX))
    }

    fn deadline(&mut self) -> Nanos {
        let [by_time, by_cost] = self.time_left();
        self.site.elapsed() + by_time.min(by_cost)
    }

    pub(super) fn halt(&mut self) -> Option<ExperimentStop> {
        // Hours are kept as a fraction, which may leave a moment over at the deadline.
        let [no_time, no_money] = self.time_left().map(|left| left < Nanos::from_millis(1));
        let halts = [
            (self.site.is_interrupted(), ExperimentStop::Interrupted),
            (no_time, ExperimentStop::MaxHours),
            (no_money, ExperimentStop::MaxCost),
        ];
        self.result.stopped =
            self.result.stopped.or(halts.into_iter().find_map(|(applies, halt)| applies.then_some(halt)));
        self.result.stopped
    }

    pub(super) fn save(&mut self) {
        self.account();
        if let Err(error) = self.site.save(self.result)
            && self.result.stopped.replace(ExperimentStop::CannotSave) != Some(ExperimentStop::CannotSave)
        {
            self.result.warnings.push(Warning::new(WarningCode::CannotSave, error.to_string()));
        }
    }
}

/// Between an arm's earlier runs and its latest. Behind a URL, versions may differ from one replica to the next.
fn server_change(earlier: &RunResult, latest: &RunResult, is_launched: bool) -> Option<String> {
    let both = [earlier, latest];
    let facts = [
        ("model", both.map(|it| Some(&it.plan.target.model))),
        ("version", both.map(|it| it.environment.server.version.as_ref().filter(|_| is_launched))),
    ];
    facts.into_iter().filter(|_| !earlier.counted_runs().is_empty()).find_map(|(name, [before, now])| {
        (before? != now?).then_some(format!("{name} {} → {}", printable(before?, 80), printable(now?, 80)))
    })
}

fn invalid(warning: Warning) -> Run {
    Run { warnings: vec![warning], ..Run::default() }
}
