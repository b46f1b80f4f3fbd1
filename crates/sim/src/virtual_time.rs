//! Runs a plan against the engine by jumping from event to event.

use std::collections::VecDeque;

use tailmark_core::random::mix;
use tailmark_core::{
    Backend, BackendResult, ErrorKind, Failure, Nanos, Observer, Outcome, Plan, PromptSegment, RequestRecord,
    RequestSource, RunEnd, RunInput, Schedule, ScheduledRequest, StepLimits, TelemetrySample, TelemetryValue, Tick,
    TokenCountSource,
};

use crate::Profile;
use crate::engine::{Counters, Engine, Job, Sequence};

/// One simulated server. Its prefix cache lasts from run to run, as a real one's does.
pub struct Simulator {
    engine: Engine<Reply>,
    elapsed: Nanos,
}

struct Reply {
    scheduled: ScheduledRequest,
    record: RequestRecord,
    last_token: Nanos,
}

impl Simulator {
    pub fn new(profile: Profile) -> Self {
        Self { engine: Engine::new(profile), elapsed: Nanos::ZERO }
    }

    /// In its last run.
    pub fn reached(&self) -> StepLimits {
        self.engine.extent.reached
    }
}

impl Backend for Simulator {
    fn run(&mut self, input: &RunInput, source: &dyn RequestSource, observer: &mut dyn Observer) -> BackendResult {
        self.engine.reseed(mix(input.plan.seed, input.index.into()));
        let mut run = VirtualRun {
            plan: input.plan,
            shown: self.engine.counters(),
            next_sample: (0, Nanos::ZERO),
            engine: &mut self.engine,
            schedule: Schedule::new(input, source),
            source,
            observer,
            now: Nanos::ZERO,
            arriving: VecDeque::new(),
            step_ends: None,
        };
        run.observer.began(Nanos::ZERO);
        run.sample_until(Nanos::ZERO);
        let mut next_tick = Tick::PERIOD;
        let stop = loop {
            run.advance();
            if run.schedule.ends_at().is_some_and(|end| end <= run.now) {
                break None;
            }
            if run.now >= next_tick {
                next_tick = run.now + Tick::PERIOD;
                if let Some(stop) = run.observer.tick(run.schedule.tick(run.now)) {
                    break Some(stop);
                }
            }
            run.now = run.next_event().map_or(next_tick, |event| event.min(next_tick)).max(run.now);
            run.sample_until(run.now);
        };
        run.next_sample.1 = run.now;
        run.sample_until(run.now);
        let VirtualRun { engine, mut schedule, observer, now, arriving, .. } = run;
        let mut cut = |reply: Reply| observer.record(RequestRecord { end: now, ..reply.record });
        engine.remove(|_| true, |sequence| cut(sequence.job.reply));
        arriving.into_iter().for_each(|(_, job)| cut(job.reply));
        self.elapsed += now;
        let end = schedule.close(now, stop, |record| observer.record(record));
        Ok(RunEnd { extrapolation: engine.extrapolation(), ..end })
    }

    fn pause(&mut self, span: Nanos) {
        self.elapsed += span;
    }

    fn reset_cache(&mut self) -> BackendResult<()> {
        self.engine.forget_cache();
        Ok(())
    }

    fn elapsed(&self) -> Nanos {
        self.elapsed
    }

    fn outstanding(&mut self) -> Option<u64> {
        let Counters { running, waiting, .. } = self.engine.counters();
        Some((running + waiting) as u64)
    }
}

struct VirtualRun<'a> {
    plan: &'a Plan,
    engine: &'a mut Engine<Reply>,
    schedule: Schedule<'a>,
    source: &'a dyn RequestSource,
    observer: &'a mut dyn Observer,
    now: Nanos,
    /// Sent, and not yet seen by the scheduler.
    arriving: VecDeque<(Nanos, Job<Reply>)>,
    step_ends: Option<Nanos>,
    /// As of the last step's start, like vLLM's: a request that arrives during a step is not yet in the queue.
    shown: Counters,
    /// Its number and its time.
    next_sample: (u64, Nanos),
}

impl VirtualRun<'_> {
    /// Nothing changes between events, so samples need none of their own.
    fn sample_until(&mut self, until: Nanos) {
        let Some(period) = self.plan.telemetry.sampling_period() else { return };
        while let (number, at) = self.next_sample
            && at <= until
        {
            self.observer.sample(TelemetrySample { at, source: 0, reading: TelemetryValue::Engine(self.shown.into()) });
            self.next_sample = (number + 1, at + TelemetrySample::wait_after(number, period));
        }
    }

    fn next_event(&self) -> Option<Nanos> {
        let arrival = self.arriving.front().map(|(at, _)| *at);
        [self.step_ends, arrival, self.schedule.next_release(), self.schedule.ends_at()].into_iter().flatten().min()
    }

    /// Does all that falls at `now`.
    fn advance(&mut self) {
        if self.step_ends.take_if(|end| *end <= self.now).is_some() {
            self.finish_step();
        }
        while let Some(scheduled) = self.schedule.take(self.now, |_| true) {
            if !self.send(&scheduled) {
                break;
            }
        }
        // The simulator has no requests to write ahead of need.
        self.schedule.take_upcoming();
        while let Some((_, job)) = self.arriving.pop_front_if(|(at, _)| *at <= self.now) {
            self.engine.submit(job);
        }
        if self.step_ends.is_none() {
            self.step_ends = self.engine.begin_step().map(|cost| self.now + cost);
            self.shown = self.engine.counters();
        }
    }

    /// False if the request failed at once.
    fn send(&mut self, scheduled: &ScheduledRequest) -> bool {
        let (profile, request) = (&self.engine.profile, scheduled.request);
        let record = RequestRecord { unstreamed: !request.stream, ..RequestRecord::begin(scheduled) };
        let seen_at = self.now + Nanos::from_millis_f64(profile.request_overhead_ms);
        let deadline = record.start + self.plan.timeout;
        let room = profile.room_for(request.prompt_tokens, request.output_tokens);
        let (end, failure) = match (room, self.source.layout(&request)) {
            _ if deadline <= self.now => (deadline, Failure::timeout(self.plan.timeout)),
            (_, Err(error)) => (self.now, Failure::new(ErrorKind::Client, error.0)),
            // A refusal takes time too, or a closed loop of them would never leave this instant.
            (Err(refusal), _) => (seen_at + Nanos::from_millis(1), refusal),
            (Ok(output_tokens), Ok(layout)) => {
                let prompt_hashes = block_hashes(&layout, profile.block_size);
                let reply = Reply { scheduled: *scheduled, last_token: record.start, record };
                let job = Job { prompt_tokens: request.prompt_tokens, output_tokens, prompt_hashes, reply };
                self.arriving.push_back((seen_at, job));
                return true;
            }
        };
        let record = RequestRecord { end, outcome: failure.into(), ..record };
        self.schedule.ended(scheduled, &record);
        self.observer.record(record);
        false
    }

    fn finish_step(&mut self) {
        let (now, timeout) = (self.now, self.plan.timeout);
        let is_late = |sequence: &Sequence<Reply>| sequence.job.reply.record.start + timeout < now;
        let has_left = |sequence: &Sequence<Reply>| {
            sequence.job.reply.scheduled.request.hangs_up_after == Some(sequence.generated) && !sequence.is_complete()
        };
        self.engine.finish_step(|sequence| {
            let shows = !is_late(sequence) && (sequence.job.reply.scheduled.request.stream || sequence.is_complete());
            let reply = &mut sequence.job.reply;
            if shows {
                reply.record.chunk_gaps.push(now - std::mem::replace(&mut reply.last_token, now));
            }
        });
        let is_gone = |sequence: &Sequence<Reply>| sequence.is_complete() || is_late(sequence) || has_left(sequence);
        self.engine.remove(is_gone, |sequence| {
            let (late, left) = (is_late(&sequence), has_left(&sequence));
            let Reply { scheduled, record: begun, .. } = sequence.job.reply;
            let record = if late {
                RequestRecord { end: begun.start + timeout, outcome: Failure::timeout(timeout).into(), ..begun }
            } else if left {
                RequestRecord { end: now, outcome: Outcome::HungUp, ..begun }
            } else {
                RequestRecord {
                    end: now,
                    outcome: Outcome::Ok,
                    prompt_tokens: Some(sequence.job.prompt_tokens),
                    output_tokens: Some(sequence.generated),
                    cached_tokens: sequence.cached_tokens,
                    counted_by: Some(TokenCountSource::Server),
                    ..begun
                }
            };
            self.schedule.ended(&scheduled, &record);
            self.observer.record(record);
        });
    }
}

/// A block is known by the segment that holds its last token.
fn block_hashes(layout: &[PromptSegment], block_size: u32) -> Vec<u64> {
    let (mut hashes, mut tokens) = (Vec::new(), 0);
    for segment in layout {
        tokens += u64::from(segment.tokens);
        hashes.extend((hashes.len() as u64..tokens / u64::from(block_size)).map(|block| mix(segment.key, block)));
    }
    hashes
}
