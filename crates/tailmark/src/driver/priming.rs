//! Fills the server's cache with the contexts of the sessions that start part way, before their run begins.
//!
//! A server in the steady state has computed those already. Inside the run they would be a burst of prefills that no
//! warm-up of a set length is sure to outlast.

use std::num::NonZeroU32;

use tailmark_core::{
    Backend, BackendResult, Failure, LoadModel, Nanos, Observer, Phase, Plan, Progress, Prompt, PromptSegment, Request,
    RequestRecord, RequestSource, RequestStream, RunEnd, RunInput, RunLength, SteadyState, StopReason, Telemetry, Tick,
    Warning, WarningCode,
};
use tailmark_util::text::{counted, grouped};

use crate::event::{Event, Events};

/// The requests are sent in about this many rounds, so that a larger deployment gets more at once.
const ROUNDS: usize = 8;
const CONCURRENCY: (usize, usize) = (4, 64);

pub(super) struct Priming<'a> {
    pub events: &'a Events<'a>,
    /// The run's place among those of its load, and their number.
    pub place: (u32, u32),
    pub time_left: Option<Nanos>,
}

impl Priming<'_> {
    /// How it ended, with a warning if requests failed. It sends nothing where no session starts part way.
    pub fn run(
        self,
        backend: &mut dyn Backend,
        input: &RunInput,
        source: &dyn RequestSource,
    ) -> BackendResult<(RunEnd, Option<Warning>)> {
        // An open loop may never resume its last sessions, so those are the first that a full cache evicts.
        let sessions = input.plan.resumed_sessions().rev().filter(|session| input.plan.owns(*session));
        let requests: Vec<_> = sessions.filter_map(|session| source.resume(session)).flat_map(|it| it.cached).collect();
        let (count, users) = (requests.len() as u64, (requests.len() / ROUNDS).clamp(CONCURRENCY.0, CONCURRENCY.1));
        if count == 0 {
            return Ok((RunEnd { spent: input.budget.spent, ..RunEnd::default() }, None));
        }
        let plan = Plan {
            shape: LoadModel::Closed { concurrency: NonZeroU32::new(users as u32).unwrap_or(NonZeroU32::MIN) },
            course: None,
            warmup: RunLength::Requests(count),
            length: RunLength::Requests(0),
            shard: None,
            telemetry: Telemetry { sampled: false, ..Telemetry::default() },
            ..input.plan.clone()
        };
        let (tag, (run, runs)) = (format!("{}-prime{}", input.tag, input.plan.shard_id().index()), self.place);
        let progress = Progress { run, runs, phase: Phase::Warmup, ..Progress::default() };
        self.events.emit(Event::PrimingStarted(input.plan));
        let mut observer = PrimingObserver { priming: self, count, progress, first_failure: None };
        let input = RunInput { plan: &plan, tag: &tag, ..*input };
        let end = backend.run(&input, &PrimingRequests { source, requests }, &mut observer)?;
        let warning = observer.first_failure.map(|failure| {
            let (failed, all) = (grouped(observer.progress.errors), counted(count, "request"));
            let message = format!(
                "{failed} of the {all} that fill the cache before the run failed, so their sessions began with a miss; \
                 the first with {}: {failure}",
                failure.kind
            );
            Warning::new(WarningCode::Unsettled, message)
        });
        Ok((end, warning))
    }
}

/// Each is a session of one turn, with the prompt of one of `requests`.
struct PrimingRequests<'a> {
    source: &'a dyn RequestSource,
    requests: Vec<Request>,
}

impl RequestSource for PrimingRequests<'_> {
    fn request(&self, sequence: RequestStream, session: u64, _: u32) -> Option<Request> {
        let own = *self.requests.get(session as usize)?;
        let output_tokens = own.output_tokens.min(SteadyState::PRIMING_OUTPUT_TOKENS);
        Some(Request {
            sequence,
            session,
            turn: 0,
            turns: 1,
            output_tokens,
            hangs_up_after: None,
            gap: Nanos::ZERO,
            keeps_reply: false,
            ..own
        })
    }

    fn render(&self, request: &Request, _: &[String]) -> BackendResult<Prompt> {
        self.source.render(&self.requests[request.session as usize], &[])
    }

    fn layout(&self, request: &Request) -> BackendResult<Vec<PromptSegment>> {
        self.source.layout(&self.requests[request.session as usize])
    }

    fn count_tokens(&self, _: &str) -> Option<u32> {
        None
    }
}

struct PrimingObserver<'a> {
    priming: Priming<'a>,
    count: u64,
    progress: Progress,
    first_failure: Option<Failure>,
}

impl Observer for PrimingObserver<'_> {
    fn record(&mut self, record: RequestRecord) {
        self.progress.finished += 1;
        self.progress.errors += u64::from(record.failure().is_some());
        self.first_failure = self.first_failure.take().or_else(|| record.failure().cloned());
    }

    fn tick(&mut self, tick: Tick) -> Option<StopReason> {
        let Priming { events, time_left, .. } = self.priming;
        (self.progress.now, self.progress.in_flight) = (tick.now, tick.in_flight);
        self.progress.done = self.progress.finished as f64 / self.count as f64;
        events.emit(Event::Progress { progress: &self.progress, tick });
        let is_late = time_left.is_some_and(|left| tick.now >= left);
        events.is_cancelled().then_some(StopReason::Interrupted).or(is_late.then_some(StopReason::MaxTime))
    }
}
