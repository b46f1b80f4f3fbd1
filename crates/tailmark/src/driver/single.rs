//! One run: its requests, its limits, and what came of it.

use tailmark_analysis::RunContext;
use tailmark_analysis::result::{ResultHeader, Run};
use tailmark_core::metric::{self, LatencyMetric};
use tailmark_core::random::mix;
use tailmark_core::{
    Backend, BackendError, Budget, CacheMode, Failure, Nanos, Plan, RequestSource, RunEnd, RunInput, StopReason, Tick,
    TokenUsage, Warning, WarningCode,
};
use tailmark_store::files::{RecordLog, Store};
use tailmark_util::file::FileError;

use super::observer::{RunObserver, Watch};
use super::priming::Priming;
use crate::event::{Event, Events};
use crate::{Limits, PreparedRun};

/// Sends runs to one server that has passed its checks.
pub struct Driver<'a> {
    /// What the checks found.
    pub ready: &'a PreparedRun,
    /// What sends the load.
    pub backend: &'a mut dyn Backend,
    /// Who follows the runs.
    pub events: &'a Events<'a>,
    /// What ends them early.
    pub limits: Limits,
    /// Those that are wanted beside the default ones.
    pub percentiles: &'a [LatencyMetric],
    /// Where a protocol saves its result as it grows, and the records of each run.
    pub store: Option<&'a Store>,
    /// False leaves the records out.
    pub keeps_records: bool,
}

/// What sets one run apart from the others on its server.
pub struct RunParams<'a> {
    /// The load to send.
    pub plan: &'a Plan,
    /// Which repeat of the plan it is, from 0. Its traffic follows from that.
    pub index: u32,
    /// The text of its prompts follows from this.
    pub salt: u64,
    /// Begins the id of each request.
    pub tag: String,
    /// Before it.
    pub spent: TokenUsage,
    /// Takes its records.
    pub log: Option<RecordLog>,
    /// Its place among the runs of its load, and their number, as events give them.
    pub place: (u32, u32),
    /// In place of the plan's own requests.
    pub requests: Option<&'a dyn RequestSource>,
    /// Sees each record and each tick, and may end the run at a tick.
    pub watch: Option<Watch<'a>>,
}

impl<'a> RunParams<'a> {
    /// With no tag, log or watch, and nothing spent.
    pub fn new(plan: &'a Plan, index: u32, salt: u64) -> Self {
        let (tag, spent, place) = (String::new(), TokenUsage::default(), (index, plan.repeat.get()));
        Self { plan, index, salt, tag, spent, log: None, place, requests: None, watch: None }
    }
}

/// What came of one run.
pub struct RunOutput {
    /// Its metrics and warnings.
    pub run: Run,
    /// With all that was spent before.
    pub spent: TokenUsage,
    /// Why some of its records are missing from the log.
    pub unsaved: Option<FileError>,
}

impl<'a> Driver<'a> {
    /// With no limits and no files.
    pub fn new(ready: &'a PreparedRun, backend: &'a mut dyn Backend, events: &'a Events<'a>) -> Self {
        Self { ready, backend, events, limits: Limits::default(), percentiles: &[], store: None, keeps_records: true }
    }

    /// One run, which is saved in no result.
    pub fn run_once(&mut self, params: RunParams) -> Result<RunOutput, BackendError> {
        let RunParams { plan, index, salt, tag, spent, log, place, requests, watch } = params;
        if let stopped @ Some(_) = self.wait_for_retry_after(plan) {
            return Ok(RunOutput { run: Run { stopped, salt, tag, ..Run::default() }, spent, unsaved: None });
        }
        let is_first_shard = plan.shard_id().index() == 0;
        if plan.cache == CacheMode::Reset && is_first_shard {
            self.backend.reset_cache()?;
        }
        let PreparedRun { environment, carryover, .. } = self.ready;
        let context = RunContext::new(plan, environment, self.percentiles);
        let planned = self.ready.requests(plan, index, salt);
        let source = requests.unwrap_or(planned.as_ref());
        let budget = Budget { spent, excess: carryover.get().excess, ..self.limits.budget };
        let mut input = RunInput { plan, index, tag: &tag, budget };
        let priming = Priming { events: self.events, place, time_left: self.time_left() };
        let (RunEnd { spent, stop, .. }, unprimed) = priming.run(self.backend, &input, source)?;
        if stop.is_some() {
            return Ok(RunOutput { run: Run { stopped: stop, salt, tag, ..Run::default() }, spent, unsaved: None });
        }
        input.budget.spent = spent;
        let (limits, unwatched) = (Limits { max_time: self.time_left(), ..self.limits }, &mut |_: Event| None);
        let watch: Watch = if let Some(watch) = watch { watch } else { unwatched };
        let mut observer = RunObserver::new(context, place, log, limits, self.events, watch);
        self.events.emit(Event::RunStarted(plan));
        let end = self.backend.run(&input, source, &mut observer)?;
        carryover.extend(observer.carryover(self.backend.elapsed()));
        let (accumulator, unsaved) = observer.finish();
        let mut run = Run { tag, ..accumulator.finish(&end, salt) };
        run.warnings.extend(unprimed);
        let may_ask =
            is_first_shard && end.stop != Some(StopReason::Interrupted) && !run.warns(WarningCode::ServerLost);
        if let Some(change) = may_ask.then(|| self.backend.server_change()).flatten() {
            run.invalidate(Warning::server_changed(&change));
        }
        self.events.emit(Event::RunEnded { index: place.0, runs: place.1, run: &run });
        Ok(RunOutput { run, spent: end.spent, unsaved })
    }

    fn time_left(&self) -> Option<Nanos> {
        self.limits.max_time.map(|limit| limit - self.backend.elapsed())
    }

    /// Run `index` of a stored result, whose `header` then says why no other may follow. `None` where it could not be run.
    pub(super) fn run_into(
        &mut self,
        header: &mut ResultHeader,
        spent: &mut TokenUsage,
        index: u32,
        params: RunParams,
    ) -> Option<Run> {
        let log = self.store.filter(|_| self.keeps_records).map(|store| store.begin_run(index as usize));
        let log = log.transpose().map_err(|error| cannot_save(header, &error)).ok()?;
        match self.run_once(RunParams { spent: *spent, log, ..params }) {
            Ok(RunOutput { run, spent: total, unsaved }) => {
                *spent = total;
                header.stopped =
                    run.stopped.filter(|stop| *stop != StopReason::Decided).or_else(|| self.stop_after(&run));
                unsaved.iter().for_each(|error| cannot_save(header, error));
                Some(run)
            }
            Err(error) => {
                header.warn(Warning::new(WarningCode::ClientFailed, error.to_string()));
                header.stopped = Some(StopReason::ClientFailed);
                None
            }
        }
    }

    pub(super) fn save(&self, result: &impl serde::Serialize) -> Result<(), FileError> {
        self.store.map_or(Ok(()), |store| store.save(result))
    }

    /// Why no further run should follow this one, though it ran to its end.
    pub(crate) fn stop_after(&self, run: &Run) -> Option<StopReason> {
        let error_rate = run.metrics.get(metric::ERROR_RATE).unwrap_or(0.0);
        if run.warns(WarningCode::ServerLost) {
            Some(StopReason::ServerLost)
        } else if run.warns(WarningCode::ServerChanged) {
            Some(StopReason::ServerChanged)
        } else if self.limits.max_error_rate.is_some_and(|limit| error_rate > limit) {
            Some(StopReason::MaxErrorRate)
        } else {
            let has_only_failed_warmup = run.metrics.count(metric::REQUESTS) == 0 && run.warns(WarningCode::Errors);
            (error_rate == 1.0 || has_only_failed_warmup).then_some(StopReason::AllFailed)
        }
    }

    /// A shard does not wait: it keeps to its timetable.
    pub(super) fn wait_for_retry_after(&mut self, plan: &Plan) -> Option<StopReason> {
        let until = self.ready.carryover.get().retry_at;
        match until - self.backend.elapsed() {
            wait if wait > Failure::MAX_RETRY_AFTER => Some(StopReason::RetryAfter),
            wait if wait.is_zero() || plan.shard.is_some() => None,
            _ => self.wait_until(until),
        }
    }

    /// `until` is on the backend's clock.
    pub(super) fn wait_until(&mut self, until: Nanos) -> Option<StopReason> {
        loop {
            let now = self.backend.elapsed();
            let stop = self.stop_by(until.max(now));
            if stop.is_some() || now >= until {
                return stop;
            }
            self.backend.pause((until - now).min(Tick::PERIOD));
        }
    }

    /// Why nothing may begin at `time` on the backend's clock.
    pub(super) fn stop_by(&self, time: Nanos) -> Option<StopReason> {
        let is_late = self.limits.max_time.is_some_and(|limit| time >= limit);
        self.events.is_cancelled().then_some(StopReason::Interrupted).or(is_late.then_some(StopReason::MaxTime))
    }
}

pub(super) fn cannot_save(header: &mut ResultHeader, error: &FileError) {
    header.warn(Warning::new(WarningCode::CannotSave, error.to_string()));
    header.stopped.get_or_insert(StopReason::CannotSave);
}

/// A watch that ends a run once more than `max_in_flight` requests have piled up.
pub fn stop_above(max_in_flight: u64) -> impl FnMut(Event) -> Option<StopReason> {
    move |event| {
        matches!(event, Event::Progress { tick, .. } if tick.in_flight > max_in_flight).then_some(StopReason::Decided)
    }
}

/// The tag of run `number`, from 1, of a result that was begun at `started_at`.
pub fn run_tag(started_at: jiff::Timestamp, number: u32) -> String {
    format!("tailmark-{:x}-{number}", started_at.as_millisecond())
}

/// The salt of a later run, which follows from the first one's.
pub fn later_salt(first: u64, index: u32) -> u64 {
    // JSON readers hold 53 bits.
    mix(first, index.into()) >> 11
}
