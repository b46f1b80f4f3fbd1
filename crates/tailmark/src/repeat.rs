//! The plainest protocol: the same run, again and again.

use tailmark_analysis::result::{Run, RunResult};
use tailmark_analysis::{RunContext, conclude, loose_metrics};
use tailmark_core::metric::LatencyMetric;
use tailmark_core::random::mix;
use tailmark_core::{
    Backend, BackendError, Budget, CacheMode, Failure, Nanos, Plan, Progress, RequestRecord, RequestSource, RunInput,
    StopReason, TargetCiWidth, Tick, TokenUsage, Warning, WarningCode, metric,
};
use tailmark_store::files::{RecordLog, Store};
use tailmark_util::file::FileError;
use tailmark_util::text::{counted, percent};
use tailmark_workload::corpus::Corpus;
use tailmark_workload::{CorpusRequests, PromptGenerator, SyntheticRequests};

use crate::carryover::SharedCarryover;
use crate::run_observer::RunObserver;
use crate::{Limits, PreparedRun};

/// A shard writes its first requests and opens its connections this long before a run's set time.
pub const SHARD_LEAD: Nanos = Nanos::from_secs(3);

/// Whoever follows a measurement.
pub trait EventSink {
    fn is_interrupted(&self) -> bool;
    /// Whether the server is known to have crashed or hung.
    fn has_lost_server(&mut self) -> bool {
        false
    }
    fn record(&mut self, _record: &RequestRecord) {}
    /// Whether the run has shown what it was for.
    fn calls_off(&mut self, _pulse: Tick) -> bool {
        false
    }
    fn progress(&mut self, progress: &Progress);
    fn run_ended(&mut self, index: u32, run: &Run);
}

/// What sets one run apart from the others of its plan.
pub struct RunParams {
    pub index: u32,
    pub salt: u64,
    pub tag: String,
    /// Before it.
    pub spent: TokenUsage,
    pub template_tokens: u32,
    pub log: Option<RecordLog>,
}

pub struct RunOutput {
    pub run: Run,
    /// With all that was spent before.
    pub spent: TokenUsage,
    /// Why some of its records are missing from the log.
    pub unsaved: Option<FileError>,
}

pub struct RepeatRunner<'a> {
    pub plan: &'a Plan,
    pub writer: &'a PromptGenerator,
    pub corpus: Option<&'a Corpus>,
    pub guards: Limits,
    pub carryover: &'a SharedCarryover,
    /// Percentiles that are wanted beside the usual ones.
    pub extra: &'a [LatencyMetric],
    /// The result is saved here before the first run and after each.
    pub store: Option<&'a Store>,
    /// Asked after each run of a plan that goes on until a gate is decided.
    pub is_decided: &'a dyn Fn(&RunResult) -> bool,
}

impl<'a> RepeatRunner<'a> {
    /// With no guards, files or gate.
    pub fn plain(ready: &'a PreparedRun) -> Self {
        let (plan, writer, corpus) = (&ready.plan, &ready.writer, ready.corpus.as_ref());
        Self {
            plan,
            writer,
            corpus,
            guards: Limits::default(),
            carryover: &ready.carryover,
            extra: &[],
            store: None,
            is_decided: &|_| true,
        }
    }
}

impl RepeatRunner<'_> {
    /// Adds the plan's runs to `measurement`. Whatever goes wrong, it keeps what was measured and says why it stopped.
    pub fn measure(&self, backend: &mut dyn Backend, measurement: &mut RunResult, listener: &mut dyn EventSink) {
        measurement.spent = self.guards.budget.spent;
        self.save(measurement);
        while measurement.stopped.is_none() && measurement.partial {
            let index = measurement.runs.len() as u32;
            measurement.stopped = self.cool_down(backend, listener, index);
            if measurement.stopped.is_none()
                && let Err(error) = self.run(backend, measurement, listener, index)
            {
                measurement.warnings.push(Warning::new(WarningCode::ClientFailed, error.to_string()));
                measurement.stopped = Some(StopReason::ClientFailed);
            }
            conclude(measurement);
            let has_all = measurement.runs.len() as u32 == self.plan.repeat.get() || self.has_enough(measurement);
            measurement.partial = !has_all || measurement.runs.iter().any(|run| run.stopped.is_some());
            self.save(measurement);
        }
        let warning = |(wanted, reached): (&TargetCiWidth, Option<f64>)| {
            let reached = reached.map_or("has no interval".into(), |share| format!("is known to ±{}", percent(share)));
            let message = format!(
                "after {}, {} {reached}, not ±{}; raise --max-repeats, or make each run longer",
                counted(measurement.runs.len() as u64, "run"),
                metric::label(&wanted.metric),
                percent(wanted.share)
            );
            Warning::new(WarningCode::NotTight, message).about([&wanted.metric])
        };
        let loose: Vec<_> = loose_metrics(measurement).into_iter().map(warning).collect();
        measurement.warnings.extend(loose);
    }

    fn has_enough(&self, measurement: &RunResult) -> bool {
        self.plan.peeking.as_ref().is_some_and(|peeking| {
            measurement.counted_runs().len() as u32 >= peeking.from_run
                && loose_metrics(measurement).is_empty()
                && (!peeking.for_gate || (self.is_decided)(measurement))
        })
    }

    fn cool_down(&self, backend: &mut dyn Backend, listener: &dyn EventSink, index: u32) -> Option<StopReason> {
        let pause = match self.plan.timetable() {
            Some(timetable) => backend.time_until(timetable.start_of(index)) - SHARD_LEAD,
            None if index == 0 => Nanos::ZERO,
            None => self.plan.cooldown,
        };
        let until = backend.elapsed() + pause;
        self.wait_until(until, backend, listener).or_else(|| self.wait_for_retry_after(backend, listener))
    }

    /// A shard keeps to its timetable.
    fn wait_for_retry_after(&self, backend: &mut dyn Backend, listener: &dyn EventSink) -> Option<StopReason> {
        let until = self.carryover.get().retry_at;
        match until - backend.elapsed() {
            wait if wait > Failure::MAX_RETRY_AFTER => Some(StopReason::RetryAfter),
            wait if wait.is_zero() || self.plan.shard.is_some() => None,
            _ => self.wait_until(until, backend, listener),
        }
    }

    fn wait_until(&self, until: Nanos, backend: &mut dyn Backend, listener: &dyn EventSink) -> Option<StopReason> {
        loop {
            if listener.is_interrupted() {
                return Some(StopReason::Interrupted);
            }
            if self.guards.max_time.is_some_and(|limit| until.max(backend.elapsed()) >= limit) {
                return Some(StopReason::MaxTime);
            }
            if backend.elapsed() >= until {
                return None;
            }
            backend.pause((until - backend.elapsed()).min(Tick::PERIOD));
        }
    }

    fn run(
        &self,
        backend: &mut dyn Backend,
        measurement: &mut RunResult,
        listener: &mut dyn EventSink,
        index: u32,
    ) -> Result<(), BackendError> {
        let log = match self.store.map(|store| store.begin_run(index as usize)).transpose() {
            Ok(log) => log,
            Err(error) => {
                cannot_save(measurement, &error);
                return Ok(());
            }
        };
        let turn = RunParams {
            index,
            salt: salt_of_run(measurement, index),
            tag: tag_of_run(measurement, index),
            spent: measurement.spent,
            template_tokens: measurement.environment.template_tokens,
            log,
        };
        let RunOutput { run, spent, unsaved } = self.run_once(backend, turn, listener)?;
        measurement.spent = spent;
        measurement.stopped = run.stopped.or_else(|| self.hopeless(&run));
        measurement.runs.push(run);
        if let Some(error) = unsaved {
            cannot_save(measurement, &error);
        }
        Ok(())
    }

    /// One run, which is saved in no result.
    pub fn run_once(
        &self,
        backend: &mut dyn Backend,
        turn: RunParams,
        listener: &mut dyn EventSink,
    ) -> Result<RunOutput, BackendError> {
        self.run_from(self.source(turn.index, turn.salt).as_ref(), backend, turn, listener)
    }

    /// The requests of run `index`, from 0.
    pub fn source(&self, index: u32, salt: u64) -> Box<dyn RequestSource + '_> {
        let (plan, writer) = (self.plan, self.writer);
        let seed = plan.seed_of_run(index);
        match plan.corpus.as_ref().zip(self.corpus) {
            Some((usage, corpus)) => {
                Box::new(CorpusRequests { plan, usage, corpus, writer, seed, salt, run: index.into() })
            }
            None => Box::new(SyntheticRequests { plan, writer, seed, salt }),
        }
    }

    /// One run, with requests of the caller's own.
    pub fn run_from(
        &self,
        source: &dyn RequestSource,
        backend: &mut dyn Backend,
        turn: RunParams,
        listener: &mut dyn EventSink,
    ) -> Result<RunOutput, BackendError> {
        let (RunParams { index, salt, tag, spent, template_tokens, log }, plan) = (turn, self.plan);
        if let stopped @ Some(_) = self.wait_for_retry_after(backend, listener) {
            return Ok(RunOutput { run: Run { stopped, salt, tag, ..Run::default() }, spent, unsaved: None });
        }
        if plan.cache == CacheMode::Reset && plan.shard_id().index() == 0 {
            backend.reset_cache()?;
        }
        let context = RunContext { plan, template_tokens, extra: self.extra };
        let time_left = self.guards.max_time.map(|limit| limit - backend.elapsed());
        let mut watch = RunObserver::new(context, index, log, time_left, self.guards.max_error_rate, listener);
        let budget = Budget { spent, excess: self.carryover.get().excess, ..self.guards.budget };
        let order = RunInput { plan, index, tag: &tag, budget };
        let end = backend.run(&order, source, &mut watch)?;
        let carryover = watch.carryover(backend.elapsed());
        self.carryover.extend(carryover);
        let (tally, unsaved) = watch.finish();
        let mut run = Run { tag, ..tally.finish(&end, salt) };
        let is_checked = plan.shard_id().index() == 0
            && end.stop != Some(StopReason::Interrupted)
            && !run.warns(WarningCode::ServerLost);
        if let Some(change) = is_checked.then(|| backend.server_change()).flatten() {
            run.invalidate(Warning::server_changed(&change));
        }
        listener.run_ended(index, &run);
        Ok(RunOutput { run, spent: end.spent, unsaved })
    }

    /// Why no further run should follow this one.
    pub fn hopeless(&self, run: &Run) -> Option<StopReason> {
        let error_rate = run.metrics.get(metric::ERROR_RATE).unwrap_or(0.0);
        if run.warns(WarningCode::ServerLost) {
            Some(StopReason::ServerLost)
        } else if run.warns(WarningCode::ServerChanged) {
            Some(StopReason::ServerChanged)
        } else if self.guards.max_error_rate.is_some_and(|limit| error_rate > limit) {
            Some(StopReason::MaxErrorRate)
        } else {
            let has_only_failed_warmup = run.metrics.count(metric::REQUESTS) == 0 && run.warns(WarningCode::Errors);
            (error_rate == 1.0 || has_only_failed_warmup).then_some(StopReason::AllFailed)
        }
    }

    fn save(&self, measurement: &mut RunResult) {
        if let Some(Err(error)) = self.store.map(|store| store.save(measurement)) {
            cannot_save(measurement, &error);
        }
    }
}

fn cannot_save(measurement: &mut RunResult, error: &FileError) {
    if !measurement.warnings.iter().any(|warning| warning.code == WarningCode::CannotSave) {
        measurement.warnings.push(Warning::new(WarningCode::CannotSave, error.to_string()));
    }
    measurement.stopped.get_or_insert(StopReason::CannotSave);
}

pub(crate) fn salt_of_run(measurement: &RunResult, index: u32) -> u64 {
    match measurement.plan.cache {
        CacheMode::Cold if index > 0 => later_salt(measurement.salt, index),
        _ => measurement.salt,
    }
}

pub(crate) fn tag_of_run(measurement: &RunResult, index: u32) -> String {
    format!("tailmark-{:x}-{}", measurement.started_at.as_millisecond(), index + 1)
}

pub fn later_salt(first: u64, index: u32) -> u64 {
    // JSON readers hold 53 bits.
    mix(first, index.into()) >> 11
}
