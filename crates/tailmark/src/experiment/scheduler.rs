//! Runs the stages, rounds and jobs that an experiment's result still lacks.

use tailmark_analysis::conclude;
use tailmark_analysis::result::experiment::{
    ArmResult, BootOutcome, CommandResult, Experiment, ExperimentStop, StageOutcome,
};
use tailmark_analysis::result::{Run, RunResult};
use tailmark_core::random::mix;
use tailmark_core::{CacheMode, Plan, StopReason, Warning, WarningCode};
use tailmark_util::text::printable;

use super::config::{ExperimentConfig, Job, StageKind};
use super::env::{CommandOutput, ExperimentEnv, JobContext, JobOutput};
use super::order::{Slot, schedule};
use super::preregistration::{folder, lay_out, start_over};
use super::server_start::NoServer;
use super::session::Session;
use super::verdicts::{judge, stage_outcome};
use crate::event::Event;

/// A job is given up when its server fails to start this often in a row.
const MAX_FAILED_STARTS: u32 = 3;

/// Runs what `result` lacks. Whatever goes wrong, it keeps what was measured and releases the host.
pub fn execute(config: &ExperimentConfig, env: &mut dyn ExperimentEnv, result: &mut Experiment) {
    lay_out(config, result);
    let mut session = Session::begin(config, env, result);
    (0..config.stages.len()).for_each(|stage| session.run_stage(stage));
    let is_partial = session.result.stages.iter().any(|stage| stage.outcome == StageOutcome::Pending);
    session.end(is_partial);
}

impl Session<'_> {
    fn run_stage(&mut self, at: usize) {
        let stage = &self.config.stages[at];
        let slots = schedule(stage, self.config.seed);
        let unmet = stage.needs.iter().find_map(|need| self.unmet_need(*need));
        if unmet.is_none() {
            self.admit_arms(at);
            let mut failed_starts = vec![0; stage.jobs.len()];
            for slot in slots.iter().filter(|_| stage.is_selected) {
                if !self.is_done(at, *slot) && self.check_limits().is_none() && self.ensure_host() {
                    self.run_slot(at, *slot, &mut failed_starts[slot.job]);
                }
            }
        }
        let is_done = slots.iter().all(|slot| self.is_done(at, *slot));
        if is_done && let StageKind::Answers(kind) = stage.kind {
            self.judge_answers(at, kind);
        }
        judge(self.config, self.result, None);
        let (outcome, reason) = match unmet {
            _ if is_done => stage_outcome(self.config, at, self.result),
            Some(reason) if stage.is_selected && self.result.stopped.is_none() => (StageOutcome::Skipped, Some(reason)),
            _ => (StageOutcome::Pending, None),
        };
        let record = &mut self.result.stages[at];
        (record.outcome, record.reason) = (outcome, reason);
        self.env.emit(Event::StageEnded(record));
    }

    /// Why a stage that needs stage `at` can't run.
    fn unmet_need(&self, at: usize) -> Option<String> {
        let need = &self.result.stages[at];
        let state = match need.outcome {
            StageOutcome::Passed | StageOutcome::Inconclusive => return None,
            // It excludes arms one by one.
            StageOutcome::Failed if self.config.stages[at].has_answers() => return None,
            StageOutcome::Failed => format!("failed: {}", need.reason.as_deref().unwrap_or("")),
            StageOutcome::Skipped => "was skipped".into(),
            StageOutcome::Pending => "has not finished".into(),
        };
        Some(format!("it needs {}, which {state}", printable(need.name.as_deref().unwrap_or(""), 100)))
    }

    /// Skips the arms whose answers exclude them, and marks the others with the gate that they came through.
    fn admit_arms(&mut self, at: usize) {
        for job in &self.config.stages[at].jobs {
            let name = &self.config.arm(job).name;
            let (quality_gate, skipped) = self.admission(at, name);
            self.result.stages[at].skipped.extend(skipped.clone().map(|why| (name.clone(), why)));
            let Some(index) = self.result_index(job) else { continue };
            let arm = &mut self.result.arms[index];
            let joins_late = arm.skipped.is_some() && skipped.is_none() && arm.result.partial;
            (arm.quality_gate, arm.skipped) = (quality_gate, skipped);
            if joins_late {
                start_over(self.config, &job.setting, self.result);
            }
        }
    }

    /// Among the result's arms. `None` for a job that runs another command.
    fn result_index(&self, job: &Job) -> Option<usize> {
        self.result.arms.iter().position(|arm| self.config.is_result_of(job, arm))
    }

    fn is_done(&self, stage: usize, slot: Slot) -> bool {
        let job = &self.config.stages[stage].jobs[slot.job];
        let (name, record) = (&self.config.arm(job).name, &self.result.stages[stage]);
        match self.result_index(job).map(|at| &self.result.arms[at]) {
            _ if record.skipped.contains_key(name) => true,
            Some(arm) => arm.abandoned.is_some() || arm.result.runs.len() > slot.round as usize,
            None => record.commands.iter().any(|done| done.arm == *name && done.round == slot.round),
        }
    }

    fn run_slot(&mut self, stage: usize, slot: Slot, failed_starts: &mut u32) {
        let job = &self.config.stages[stage].jobs[slot.job];
        let (index, round) = (self.result_index(job), slot.round);
        self.announce(job, round);
        let own_folder = folder(self.config, job, self.result.sittings.len() - 1);
        let folder = match index {
            Some(at) => self.result.arms[at].folder.clone(),
            None if round > 0 => format!("{own_folder}-boot{}", round + 1),
            None => own_folder,
        };
        let (salt, spent, deadline) = (self.salt(stage, job, round), self.result.cost.tokens, self.deadline());
        let extent = self.config.extent_of(job, self.result);
        let mut context = JobContext { stage, job: slot.job, round, salt, folder, spent, deadline, extent };
        let started = self.start_server(&mut context, self.config.arm(job));
        *failed_starts = if started.is_ok() { 0 } else { *failed_starts + 1 };
        match (started, index) {
            (Err(NoServer::Stopped(stop)), _) => self.result.stopped = Some(stop),
            (Ok(()), Some(at)) => self.measure(&context, job, at),
            (Err(NoServer::Unsuitable(why)), Some(at)) => {
                self.add_run(at, job, invalid_run(Warning::new(WarningCode::NothingMeasured, &why)));
                self.result.arms[at].abandoned = Some(why);
            }
            (Err(NoServer::Failed(warning)), Some(at)) => {
                self.add_run(at, job, invalid_run(warning));
                let arm = &mut self.result.arms[at];
                if *failed_starts >= MAX_FAILED_STARTS && arm.result.partial {
                    arm.abandoned = Some(format!("its server failed to start {MAX_FAILED_STARTS} times in a row"));
                }
            }
            (Ok(()), None) => self.run_command(&context, job),
            (Err(_), None) => self.add_command(&context, job, None),
        }
        self.save();
        if self.result.stopped.is_none() {
            self.env.pause(job.plan.cooldown);
        }
    }

    fn announce(&mut self, job: &Job, round: u32) {
        let (mut done, mut planned) = (0, 0);
        for (at, stage) in self.config.stages.iter().enumerate() {
            let slots = schedule(stage, self.config.seed);
            planned += slots.len();
            done += slots.into_iter().filter(|slot| self.is_done(at, *slot)).count();
        }
        self.env.emit(Event::JobStarted { label: &self.config.label(job), round, done, planned });
    }

    /// Arms get the same text in a round, unless they would find each other's in one server's cache.
    fn salt(&self, stage: usize, job: &Job, round: u32) -> u64 {
        if job.plan.cache != CacheMode::Cold {
            return 0;
        }
        let (arm, earlier) = (self.config.arm(job), &self.config.arms[..job.arm]);
        let sharers = earlier.iter().filter(|other| arm.address.is_some() && other.address == arm.address).count();
        let load = self.config.stages[stage].jobs.iter().position(|other| other.setting == job.setting).unwrap_or(0);
        // A server that stayed up may remember a run that was cut short.
        let invocation = if arm.shape.is_some() { 1 } else { self.result.sittings.len() };
        let parts = [invocation, stage, load, sharers, round as usize].map(|part| part as u64);
        // JSON readers hold 53 bits.
        parts.into_iter().fold(self.result.salt, mix) >> 11
    }

    fn measure(&mut self, context: &JobContext, job: &Job, at: usize) {
        let (arm, output) = (self.config.arm(job), self.env.measure(context).map_err(|error| error.to_string()));
        let JobOutput { plan, mut environment, warnings, mut run, spent, server_loss } = match output {
            Ok(output) => output,
            Err(why) => {
                self.stop_server(arm, BootOutcome::Measured, Some(why.clone()));
                return self.add_run(at, job, invalid_run(Warning::new(WarningCode::ClientResources, why)));
            }
        };
        self.result.cost.tokens = spent;
        if let Some(stop) = run.stopped.and_then(|reason| self.stop_for(reason)) {
            self.result.warnings.extend(run.warnings.iter().filter(|it| it.code == WarningCode::CannotSave).cloned());
            self.result.arms[at].cut_runs.push(run);
            self.result.stopped = Some(stop);
            return self.stop_server(arm, BootOutcome::Interrupted, None);
        }
        self.config.keep_extent(job, plan.extent(), self.result);
        if let Some(loss) = &server_loss {
            run.warnings.retain(|warning| warning.code != WarningCode::ServerLost);
            run.invalidate(Warning::new(WarningCode::ServerLost, loss));
        }
        if let Some(start) = self.current_start(arm) {
            (start.outcome, environment.server.boot) = (BootOutcome::Measured, None);
        }
        let ArmResult { result: stored, abandoned, .. } = &mut self.result.arms[at];
        let latest = RunResult::new(plan, stored.salt, environment, stored.started_at);
        let between_runs = server_change(stored, &latest, arm.shape.is_some());
        if let Some(change) = between_runs.filter(|_| !run.warns(WarningCode::ServerChanged)) {
            run.invalidate(Warning::server_changed(&change));
        }
        if let Some(change) = run.warning(WarningCode::ServerChanged) {
            *abandoned = Some(change.message.clone());
        } else {
            (stored.environment, stored.simulated, stored.warnings) =
                (latest.header.environment, latest.simulated, warnings);
            stored.plan = Plan { peeking: stored.plan.peeking.take(), ..latest.plan };
        }
        stored.spent = stored.spent.plus(spent.less(context.spent));
        // Stopping takes a while, and a kill during it must not cost the run.
        self.add_run(at, job, run);
        self.save();
        self.stop_after_use(arm, server_loss);
    }

    /// `None` where what ended a run concerns only that run.
    pub(super) fn stop_for(&mut self, reason: StopReason) -> Option<ExperimentStop> {
        match reason {
            StopReason::Interrupted => Some(ExperimentStop::Interrupted),
            StopReason::MaxTime => self.check_limits().or(Some(ExperimentStop::MaxHours)),
            StopReason::MaxCost => Some(ExperimentStop::MaxCost),
            StopReason::MaxTotalTokens => Some(ExperimentStop::MaxTotalTokens),
            StopReason::CannotSave => Some(ExperimentStop::CannotSave),
            _ => None,
        }
    }

    fn add_run(&mut self, at: usize, job: &Job, run: Run) {
        let boot = self.current_start(self.config.arm(job)).map(|start| start.number);
        let stored = &mut self.result.arms[at].result;
        let run = Run { round: Some(stored.runs.len() as u32), boot, ..run };
        self.env.emit(Event::JobEnded(&run));
        stored.runs.push(run);
        stored.partial = stored.runs.len() < job.plan.repeat.get() as usize;
        conclude(stored);
    }

    fn run_command(&mut self, context: &JobContext, job: &Job) {
        let CommandOutput { exit_code, spent, server_loss } = self.env.run_command(context);
        let (arm, exit_code) = (self.config.arm(job), exit_code.filter(|_| server_loss.is_none()));
        self.result.cost.tokens = self.result.cost.tokens.plus(spent);
        // A command that was cut short gave no verdict, so a resumed experiment runs it again.
        if exit_code.is_none_or(|code| code > 128) && self.check_limits().is_some() {
            return self.stop_server(arm, BootOutcome::Interrupted, server_loss);
        }
        self.stop_after_use(arm, server_loss);
        self.add_command(context, job, exit_code);
    }

    fn add_command(&mut self, context: &JobContext, job: &Job, exit_code: Option<i32>) {
        let (arm, definition, file) =
            (self.config.arm(job).name.clone(), job.definition.clone(), context.folder.clone());
        let command = CommandResult { arm, definition, round: context.round, exit_code, file };
        self.result.stages[context.stage].commands.push(command);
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

fn invalid_run(warning: Warning) -> Run {
    Run { warnings: vec![warning], ..Run::default() }
}
